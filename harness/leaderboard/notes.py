"""The sentences that go with any table of results: what its entries knew, and how to read it."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from harness.interfaces.metric import Metric
from harness.leaderboard.tokens import TestSet

type Entries = Sequence[tuple[str, Mapping[str, Any]]]
"""Names, each with one of its rows."""


def met_notes(entries: Entries) -> Iterator[str]:
    """What the entries were fitted or trained on, what joint models cost, and what rules ask every ranking to say."""
    by_met: dict[str, dict[str, Mapping[str, Any]]] = {}
    for name, row in entries:
        by_met.setdefault(row["met"], {})[name] = row
    for met, rows in by_met.items():
        labels = json.loads(next(iter(rows.values()))["met_conditions"])
        if met:
            listing = f" ({', '.join(labels)})" if met.endswith(" conditions") else ""
            yield f"{', '.join(rows)}: {met}{listing}."
    if costs := {name: f"{name} {row['fit_seconds']:.0f} s" for name, row in entries if row["joint"]}:
        yield f"Training the joint models of one seed took: {', '.join(costs.values())}."
    yield from rule_notes(entries)


def rule_notes(entries: Entries) -> Iterator[str]:
    for note in dict.fromkeys(row["note"] for _, row in entries if row["note"]):
        names = dict.fromkeys(name for name, row in entries if row["note"] == note)
        yield f"{', '.join(names)}: {note}."


def condition_notes(provenances: Iterable[Mapping[str, Any]], conditions: Sequence[str]) -> list[str]:
    """The caveats that some runs recorded for these conditions, each once."""
    recorded = [provenance.get("caveats", {}) for provenance in provenances]
    return list(dict.fromkeys(note for caveats in recorded for label in conditions for note in caveats.get(label, ())))


def uneven_note(test_set: TestSet, beside: Metric) -> str:
    """Why a second metric is shown."""
    counts = test_set.class_counts
    commonest, share = test_set.vocabulary[int(counts.argmax())], 100 * counts.max() / counts.sum()
    return (
        f"The classes are far from even: always answering '{commonest}' is right for {share:.1f}% of the "
        f"{test_set.wording.token}s. So {beside.title}, in which every class counts equally, is shown beside the error."
    )
