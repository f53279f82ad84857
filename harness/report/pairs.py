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
    """The page's data on pairs. Its lists have an item for each pair, in the order of `itertools.combinations`."""
    all_entries = [(system, rule) for system, rules in enumerate(entries) for rule in rules]
    by_choice: defaultdict[tuple[str, str], dict[int, View]] = defaultdict(dict)
    for view in views:
        by_choice[view.suite, view.metric.spec][view.system] = view
    pairs: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    examples, by_suite = _Examples(), {}
    for (suite, metric), by_system in by_choice.items():
        grounds = _shared_grounds(by_system, all_entries)
        options = shlex.join(["--board", views[0].ranking.commands.board, *next(iter(by_system.values())).options])
        pairs[suite][metric] = {"options": options, "gaps": _gaps(by_system, grounds)}
        if suite not in by_suite and not views[0].ranking.card.test_set.task.fixed_classes:
            by_suite[suite] = [ground and examples.of(by_system, ground) for ground in grounds]
    systems = {view.system: view.ranking.system.name for view in views}
    names = [shlex.quote(f"{systems[system]}/{rule}") for system, rule in all_entries]
    return {"entries": all_entries, "typed": names, "pairs": pairs, "examples": by_suite, **examples.tables}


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

    def rounded(difference: Difference) -> list[float]:
        ends = (difference.estimate, difference.low, difference.high)
        return [*(round(value, max(first.decimals, 2)) for value in ends), round(difference.p_value, 4)]

    return [rounded(next(tested)) if ground else None for ground in grounds]


@dataclass
class _Examples:
    """Picks example sentences for pairs of entries. Many pairs share a sentence, so each alignment is listed once."""

    _alignments: dict[tuple[int, str], int] = field(default_factory=dict)
    _aligned: list[list[Any]] = field(default_factory=list)
    _ids: dict[int, str] = field(default_factory=dict)
    _errors: dict[tuple[Entry, tuple[str, ...], int], Array] = field(default_factory=dict)

    @property
    def tables(self) -> dict[str, Any]:
        return {"alignments": self._aligned, "ids": self._ids}

    def of(self, views: dict[int, View], ground: _Ground) -> list[list[int]]:
        """The sentences on which each entry is farthest ahead, on one seed.

        Each is (condition, token, first alignment, second alignment). A condition is its place among those of the
        first entry's view.
        """
        rows_of_entries = [self._rows(views, entry, ground) for entry in ground.entries]
        errors = []
        for entry, rows in zip(ground.entries, rows_of_entries, strict=True):
            key = entry, ground.conditions, rows[0]["seed"]
            if key not in self._errors:
                self._errors[key] = np.concatenate([row["test_set"].errors(row["predictions"]) for row in rows])
            errors.append(self._errors[key])
        gaps, examples = errors[0] - errors[1], []
        conditions = views[ground.entries[0][0]].ranking.conditions
        for pick in (np.argmin, np.argmax):
            for _ in range(EXAMPLES_EACH_WAY):
                cell = int(pick(gaps))
                if gaps[cell]:
                    place, token = divmod(cell, len(gaps) // len(ground.conditions))
                    alignments = [self._alignment(rows[place], token) for rows in rows_of_entries]
                    examples.append([conditions.index(ground.conditions[place]), token, *alignments])
                    gaps[cell] = 0
        return examples

    def _rows(self, views: dict[int, View], entry: Entry, ground: _Ground) -> list[Row]:
        repeats = [views[entry[0]].ranking.system.card.repeats[entry[1], c] for c in ground.conditions]
        return [by_seed[ground.seeds[0] if ground.seeds else min(by_seed)] for by_seed in repeats]

    def _alignment(self, row: Row, token: int) -> int:
        test_set = row["test_set"]
        hypothesis = test_set.vocabulary[row["predictions"][token]]
        key = token, hypothesis
        if key not in self._alignments:
            self._alignments[key] = len(self._aligned)
            self._ids[token] = test_set.tokens.field("id")[token].as_py()
            pairs = test_set.task.aligned(test_set.references[token], hypothesis)
            self._aligned.append([said if said == heard else [said, heard] for said, heard in pairs])
        return self._alignments[key]
