"""One system's results with each token's outcome, ready for paired statistics."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any, Self, TypeAlias

import numpy as np
import pyarrow as pa

from harness.arrays import Array
from harness.errors import UserError, suggest
from harness.leaderboard.names import rule_names
from harness.leaderboard.schema import SUMMARY, upgraded
from harness.leaderboard.statistics import Difference
from harness.leaderboard.tokens import TestSet

Row: TypeAlias = dict[str, Any]

_MEANS = ("errors", "substitutions", "deletions", "insertions", "wer", "seconds", "scoring_seconds")


def rows_of(results: pa.Table) -> list[Row]:
    """Each holds the summary columns, `predictions` as an array, and the `test_set` that they index."""
    test_set, rows = TestSet.of(results), upgraded(results).select(SUMMARY.names).to_pylist()
    for row, predictions in zip(rows, results["predictions"], strict=True):
        row.update(predictions=predictions.values.to_numpy(), test_set=test_set)
    return rows


@dataclass
class Scorecard:
    """Rows on the same test tokens. Seeds are repeats: their errors are averaged within each unit."""

    test_set: TestSet
    repeats: Mapping[tuple[str, str], Mapping[int, Row]]
    """By rule and condition, then by seed."""
    _errors: dict[tuple[str, str], Array] = field(default_factory=dict)

    @classmethod
    def of(cls, results: pa.Table) -> Self:
        """From the table of one run."""
        rows = rows_of(results)
        names, repeats = rule_names(rows)[0], dict[tuple[str, str], dict[int, Row]]()
        for row in rows:
            repeats.setdefault((names[row["fusion"], row["fusion_id"]], row["condition"]), {})[row["seed"]] = row
        return cls(rows[0]["test_set"], repeats)

    def on(self, seeds: Collection[int]) -> "Scorecard":
        """Only these seeds, of the rules and conditions that have them all."""
        full = {cell: found for cell, found in self.repeats.items() if seeds and all(seed in found for seed in seeds)}
        return Scorecard(self.test_set, {cell: {seed: found[seed] for seed in seeds} for cell, found in full.items()})

    def seeds(self, rule: str, conditions: Sequence[str]) -> set[int]:
        """Those on which the rule has all of the conditions."""
        return set.intersection(*(set(self.repeats.get((rule, condition), ())) for condition in conditions))

    @cached_property
    def rows(self) -> dict[tuple[str, str], Row]:
        """By rule and condition: the first seed's row, with the counts and times as means over the seeds."""
        return {
            cell: {
                **next(iter(found.values())),
                **{name: fmean(r[name] for r in found.values()) for name in _MEANS if len(found) > 1},
            }
            for cell, found in self.repeats.items()
        }

    @cached_property
    def rules(self) -> list[str]:
        return list(dict.fromkeys(rule for rule, _ in self.repeats))

    @cached_property
    def conditions(self) -> list[str]:
        return list(dict.fromkeys(condition for _, condition in self.repeats))

    def token_errors(self, rule: str, condition: str) -> Array:
        """`(tokens,)`"""
        if (rule, condition) not in self.repeats:
            hint = suggest(rule, self.rules) if rule not in self.rules else suggest(condition, self.conditions)
            raise UserError(f"There is no row of '{rule}' under '{condition}'. {hint}")
        return np.mean(
            [r["test_set"].comparable_errors(r["predictions"]) for r in self.repeats[rule, condition].values()], axis=0
        )

    def errors(self, rule: str, conditions: str | Sequence[str]) -> Array:
        """`(clusters,)` errors of each speaker or recording, as a mean over the conditions."""
        if not isinstance(conditions, str):
            return np.mean([self.errors(rule, condition) for condition in conditions], axis=0)
        if (key := (rule, conditions)) not in self._errors:
            self._errors[key] = self.test_set.clusters.count(self.token_errors(*key))
        return self._errors[key]

    def fewest_errors(self, rules: Iterable[str], conditions: str | Sequence[str]) -> Array:
        """The `errors` of whichever of the rules makes the fewest. Of equals, the first counts."""
        return min((self.errors(rule, conditions) for rule in rules), key=np.sum)

    def wer(self, rule: str, conditions: str | Sequence[str]) -> float:
        """The mean word error rate over the conditions, in per cent."""
        return float(self.test_set.clusters.rate(self.errors(rule, conditions)))

    def wer_by_seed(self, rule: str, conditions: Sequence[str]) -> Array:
        seeds = sorted(self.seeds(rule, conditions))
        return np.array([fmean(self.repeats[rule, c][seed]["wer"] for c in conditions) for seed in seeds])

    def interval(self, rule: str, conditions: Sequence[str]) -> tuple[float, float]:
        """The 95% interval of `wer`."""
        low, high = self.test_set.clusters.interval(self.errors(rule, conditions), len(conditions))
        return float(low), float(high)

    def test(self, differences: Iterable[Array]) -> list[Difference]:
        """Paired tests of differences between `errors`, corrected as one family."""
        return self.test_set.clusters.test(np.array(list(differences)))


def spread(values: Array) -> float | None:
    """The standard deviation between seeds."""
    return float(values.std(ddof=1)) if len(values) > 1 else None
