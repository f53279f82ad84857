"""Explains a board's conditions to a page's reader: what each corruption does, and which streams it hits."""

from collections.abc import Mapping, Sequence
from typing import Any

from harness.errors import UserError
from harness.interfaces.corruption import CLEAN, Corruption
from harness.interfaces.presets import Suite
from harness.interfaces.signals import Signal
from harness.leaderboard.ranking import Ranking
from harness.registry.conditions import StreamKinds, choose_conditions


def describe_conditions(ranking: Ranking, labels: Sequence[str]) -> dict[str, Any]:
    """`suites` and `corruptions` with their summaries, and the streams that each of the `conditions` hits."""
    registry, streams = ranking.asked.registry, StreamKinds.from_record(ranking.system.newest.get("signals"))
    suites = {name: registry.find(Suite, name).summary() for name in ranking.asked.suites_in(ranking.system)}
    conditions, corruptions = {}, dict[str, Corruption]()
    for label in labels:
        if label == CLEAN or not streams:
            continue
        try:
            steps = choose_conditions(registry, label)[-1].steps
        except UserError:  # its plugin is not installed here, or it names a file
            continue
        conditions[label] = "; ".join(f"{step.name} hits {_targets(step, streams.kinds)}" for step in steps)
        corruptions |= {step.name: step for step in steps}
    summaries = {name: _summary(step) for name, step in corruptions.items()}
    return {"suites": suites, "conditions": conditions, "corruptions": summaries}


def _summary(step: Corruption) -> str:
    described = [
        f"{name}: {field.description}"
        for name, field in type(step).parameter_fields().items()
        if name not in Corruption.model_fields and field.description
    ]
    return " ".join([step.summary(), *described])


def _targets(step: Corruption, streams: Mapping[str, type[Signal]]) -> str:
    suitable = [
        name for name, kind in streams.items() if step.stream in (None, name) and issubclass(kind, step.acts_on)
    ]
    if step.hits is None or step.stream:
        return " and ".join(suitable) if len(suitable) < 3 else f"all {len(suitable)} streams"
    if step.hits == "random":
        return f"1 to {max(len(suitable) - 1, 1)} of the {len(suitable)} streams, drawn anew for each recording"
    return f"{step.hit_count(len(suitable))} of the {len(suitable)} streams, drawn anew for each recording"
