"""For a page: the paired test of every two entries, across systems too, and the sentences on which they differ most."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np

from harness.arrays import Array
from harness.leaderboard.scorecard import Row, Scorecard
from harness.leaderboard.statistics import Difference
from harness.report.page_views import View

type Entry = tuple[int, str]
"""A system's number, and a rule."""

EXAMPLES_EACH_WAY = 2


def pair_data(views: Sequence[View], entries: Sequence[Sequence[str]]) -> dict[str, Any]:
    """Lists have an item for each pair of `entries`, in the order of `itertools.combinations`."""
    every = [(system, rule) for system, rules in enumerate(entries) for rule in rules]
    alike: defaultdict[tuple[str, str], dict[int, View]] = defaultdict(dict)
    for view in views:
        alike[view.suite, view.metric.spec][view.system] = view
    pairs: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    examples, by_suite = _Examples(), {}
    for (suite, metric), by_system in alike.items():
        grounds = _shared_grounds(by_system, every)
        options = shlex.join(["--board", views[0].ranking.commands.board, *next(iter(by_system.values())).options])
        pairs[suite][metric] = {"options": options, "gaps": _gaps(by_system, grounds)}
        if suite not in by_suite and not views[0].ranking.card.test_set.task.fixed_classes:
            by_suite[suite] = [ground and examples.of(by_system, ground) for ground in grounds]
    systems = {view.system: view.ranking.system.name for view in views}
    names = [shlex.quote(f"{systems[system]}/{rule}") for system, rule in every]
    return {"entries": every, "typed": names, "pairs": pairs, "examples": by_suite, **examples.tables}


@dataclass(frozen=True)
class _Ground:
    """Two entries, with the conditions and seeds that both have. `compare` takes the same."""

    entries: tuple[Entry, Entry]
    conditions: tuple[str, ...]
    seeds: tuple[int, ...]


def _shared_grounds(views: dict[int, View], entries: Sequence[Entry]) -> list[_Ground | None]:
    @cache
    def shared_conditions(first: int, second: int) -> tuple[str, ...]:
        return tuple(c for c in views[first].ranking.conditions if c in views[second].ranking.conditions)

    @cache
    def seeds(entry: Entry, conditions: tuple[str, ...]) -> set[int]:
        return views[entry[0]].ranking.system.card.seeds(entry[1], conditions)

    def ground(a: Entry, b: Entry) -> _Ground | None:
        if not {a, b} <= present or not (conditions := shared_conditions(a[0], b[0])):
            return None
        return _Ground((a, b), conditions, tuple(sorted(seeds(a, conditions) & seeds(b, conditions))))

    present = {(system, rule) for system, view in views.items() for rule in view.ranking.complete}
    return [ground(a, b) for a, b in combinations(entries, 2)]


def _gaps(views: dict[int, View], grounds: Sequence[_Ground | None]) -> list[list[float] | None]:
    """The first entry's value minus the second's, its interval, and its p-value."""
    first = next(iter(views.values()))

    @cache
    def card(system: int, seeds: tuple[int, ...]) -> Scorecard:
        whole = views[system].ranking.system.card.by(first.metric)
        return whole.on(seeds) if seeds else whole

    @cache
    def losses(entry: Entry, conditions: tuple[str, ...], seeds: tuple[int, ...]) -> Array:
        return card(entry[0], seeds).losses(entry[1], conditions)

    known = [ground for ground in grounds if ground]
    differences = [np.subtract(*(losses(entry, g.conditions, g.seeds) for entry in g.entries)) for g in known]
    tested = iter(first.ranking.card.test(differences, [ground.conditions for ground in known]) if known else [])

    def rounded(found: Difference) -> list[float]:
        ends = (found.estimate, found.low, found.high)
        return [*(round(value, max(first.decimals, 2)) for value in ends), round(found.p_value, 4)]

    return [rounded(next(tested)) if ground else None for ground in grounds]


@dataclass
class _Examples:
    """Many pairs share a sentence, so each alignment is listed once."""

    _alignments: dict[tuple[int, str], int] = field(default_factory=dict)
    _aligned: list[list[Any]] = field(default_factory=list)
    _ids: dict[int, str] = field(default_factory=dict)
    _errors: dict[tuple[Entry, tuple[str, ...], int], Array] = field(default_factory=dict)

    @property
    def tables(self) -> dict[str, Any]:
        return {"alignments": self._aligned, "ids": self._ids}

    def of(self, views: dict[int, View], ground: _Ground) -> list[list[int]]:
        """(condition, token, first alignment, second alignment) where each entry is farthest ahead, on one seed.

        A condition is its place among those of the first entry's view.
        """
        rows = [self._rows(views, entry, ground) for entry in ground.entries]
        for entry, own in zip(ground.entries, rows, strict=True):
            if (key := (entry, ground.conditions, own[0]["seed"])) not in self._errors:
                self._errors[key] = np.concatenate([row["test_set"].errors(row["predictions"]) for row in own])
        first, second = (
            self._errors[e, ground.conditions, r[0]["seed"]] for e, r in zip(ground.entries, rows, strict=True)
        )
        gaps, chosen, conditions = first - second, [], views[ground.entries[0][0]].ranking.conditions
        for pick in (np.argmin, np.argmax):
            for _ in range(EXAMPLES_EACH_WAY):
                if gaps[cell := int(pick(gaps))]:
                    place, token = divmod(cell, len(gaps) // len(ground.conditions))
                    alignments = [self._alignment(own[place], token) for own in rows]
                    chosen.append([conditions.index(ground.conditions[place]), token, *alignments])
                    gaps[cell] = 0
        return chosen

    def _rows(self, views: dict[int, View], entry: Entry, ground: _Ground) -> list[Row]:
        repeats = [views[entry[0]].ranking.system.card.repeats[entry[1], c] for c in ground.conditions]
        return [by_seed[ground.seeds[0] if ground.seeds else min(by_seed)] for by_seed in repeats]

    def _alignment(self, row: Row, token: int) -> int:
        test_set = row["test_set"]
        if (key := (token, test_set.vocabulary[row["predictions"][token]])) not in self._alignments:
            self._alignments[key], self._ids[token] = len(self._aligned), test_set.tokens.field("id")[token].as_py()
            pairs = test_set.task.aligned(test_set.references[token], key[1])
            self._aligned.append([said if said == heard else [said, heard] for said, heard in pairs])
        return self._alignments[key]
