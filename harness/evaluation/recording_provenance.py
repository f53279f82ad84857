"""How an experiment on recordings describes itself: its board, its system, and all that is behind them."""

from collections.abc import Mapping, Sequence
from typing import Any

from harness.data.corpora import argument_for, local_paths, settings_of, title_of
from harness.data.inventory import Inventory
from harness.data.splits import Split
from harness.digests import digest
from harness.evaluation.provenance import REVISION, Provenance, as_flags
from harness.interfaces.corruption import Corruption
from harness.interfaces.plugin import Plugin
from harness.pipeline.training import Trainer
from harness.registry.conditions import Condition

MARK_DIGITS = 2
"""The digits kept of each recording's digest: enough to tell a user which recordings differ from a board's."""
_JOINING_WORDS = {"recogniser": "with", "train_noise": "trained on", "grammar": "under"}


def content_marks(inventory: Inventory) -> dict[str, str]:
    """By token id, a few digits that stand for its recording's content."""
    return {name: usable.content[:MARK_DIGITS] for usable in inventory.recordings for name in usable.tokens.ids}


def describe_recordings(
    inventory: Inventory,
    trainer: Trainer,
    conditions: Mapping[str, Condition],
    options: Mapping[str, Any],
    train_noise: str,
    tested_ids: Sequence[str],
    plugins: Sequence[Plugin],
) -> Provenance:
    """The provenance of a run on recordings.

    `options` are the keywords of `run` that set the board and the system. `tested_ids` are sorted.
    """
    corpus, task, extractor = inventory.corpus, inventory.task, trainer.extractor
    system = " ".join(
        [options["features"], *(f"{word} {options[k]}" for k, word in _JOINING_WORDS.items() if k in options)]
    )
    system_id = digest(
        REVISION,
        (corpus.full_name, corpus.version, settings_of(corpus), extractor.signals.sample_rate),
        [(s.name, s.signal, [p.fingerprint for p in (*s.features, s.recogniser)]) for s in extractor.streams],
        [condition.fingerprint for condition in trainer.conditions],
        task.system_identity,
    )
    marks = content_marks(inventory)
    trained_under = [step for condition in trainer.conditions for step in condition.steps]
    in_system = (plugin for plugin in plugins if not isinstance(plugin, Corruption) or plugin in trained_under)
    details = {
        "options": dict(options),
        "revisions": {"core": str(REVISION)} | {f"{p.kind} {p.full_name}": p.version for p in in_system},
        "signals": inventory.streams.record,
        "reader": corpus.name,
        "recordings": len(inventory.recordings),
        "recordings_left_out": inventory.left_out,
        "content_marks": "".join(marks[name] for name in tested_ids),
        **task.details,
        "streams": {
            stream.name: {
                "features": list(map(_described, stream.features)),
                "recogniser": _described(stream.recogniser),
                "frame_rate": layout.framing.rate,
                "states": layout.framing.shortest,
            }
            for stream, layout in zip(extractor.streams, extractor.layouts, strict=True)
        },
        "train_conditions": [condition.label for condition in trainer.conditions],
        "conditions": {label: list(map(_described, condition.steps)) for label, condition in conditions.items()},
        "caveats": _caveats(inventory, conditions),
    }
    return Provenance(
        corpus=title_of(corpus) + _which_part(options),
        synthetic=corpus.synthetic,
        system=system + (f", {options['nbest']} best" if "nbest" in options else ""),
        board_id=_board_id(inventory, trainer.plan.split, not options.get("split"), options.get("limit")),
        system_id=system_id,
        condition_ids={label: condition.fingerprint for label, condition in conditions.items()},
        command=["run", "--corpus", argument_for(corpus), *as_flags(options)],
        local_paths=local_paths(plugins) | task.local_paths,
        details=details,
        trained_on=(train_noise, [condition.label for condition in trainer.conditions]),
    )


def _which_part(options: Mapping[str, Any]) -> str:
    """A suffix for the corpus's title, if the board tests only a part of it."""
    parts = [f"sample of {options['limit']}"] if "limit" in options else []
    if options.get("split") == "holdout":
        parts.append("holdout")
    return f" ({', '.join(parts)})" if parts else ""


def _described(plugin: Plugin) -> dict[str, Any]:
    return {"name": plugin.name, **plugin.parameters}


def _caveats(inventory: Inventory, conditions: Mapping[str, Condition]) -> dict[str, list[str]]:
    """By condition, what its corruptions want said about their results on this corpus."""
    speakers = {usable.recording.speaker for usable in inventory.recordings} - {""}
    said = {label: [step.caveat(speakers) for step in condition.steps] for label, condition in conditions.items()}
    return {label: list(filter(None, caveats)) for label, caveats in said.items() if any(caveats)}


def _board_id(inventory: Inventory, split: Split, uses_own_split: bool, limit: int | None) -> str:
    """A digest of the data and their split. The seed is not part of it: seeds are repeats on one board."""
    parts = [usable.recording.split for usable in inventory.recordings]
    corpus_split = parts if uses_own_split and any(parts) else None
    return digest(inventory.content, split.description, corpus_split, *([limit] if limit else []))
