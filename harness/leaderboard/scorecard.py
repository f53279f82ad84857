"""One system's results with each token's outcome, ready for paired statistics."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias

import numpy as np
import pyarrow as pa

from harness.arrays import Array
from harness.leaderboard.schema import SUMMARY, TestSet
from harness.leaderboard.statistics import Difference

Row: TypeAlias = dict[str, Any]


def rule_of(row: Mapping[str, Any]) -> str:
    """A rule fitted on other than the usual conditions is another entry."""
    return f"{row['fusion']} (fitted on {row['fit_noise']})" if row["fit_noise"] else row["fusion"]


@dataclass
class Scorecard:
    """At most one row for each rule and condition, all on the same test tokens."""

    test_set: TestSet
    rows: Mapping[tuple[str, str], Row]
    """By rule and condition. Each holds the summary columns, and `predictions` as an array."""
    _errors: dict[tuple[str, str], Array] = field(default_factory=dict)

    @classmethod
    def of(cls, results: pa.Table) -> Self:
        """From the table of one run."""
        rows = results.select(SUMMARY.names).to_pylist()
        for row, predictions in zip(rows, results["predictions"], strict=True):
            row["predictions"] = predictions.values.to_numpy()
        return cls(TestSet.of(results), {(rule_of(row), row["condition"]): row for row in rows})

    @property
    def rules(self) -> list[str]:
        return list(dict.fromkeys(rule for rule, _ in self.rows))

    @property
    def conditions(self) -> list[str]:
        return list(dict.fromkeys(condition for _, condition in self.rows))

    def errors(self, rule: str, conditions: str | Sequence[str]) -> Array:
        """`(clusters,)` errors of each speaker or recording, as a mean over the conditions."""
        if not isinstance(conditions, str):
            return np.mean([self.errors(rule, condition) for condition in conditions], axis=0)
        if (key := (rule, conditions)) not in self._errors:
            self._errors[key] = self.test_set.clusters.count(self.rows[key]["predictions"] != self.test_set.labels)
        return self._errors[key]

    def fewest_errors(self, rules: Iterable[str], conditions: str | Sequence[str]) -> Array:
        """The `errors` of whichever of the rules makes the fewest. Of equals, the first counts."""
        return min((self.errors(rule, conditions) for rule in rules), key=np.sum)

    def wer(self, rule: str, conditions: str | Sequence[str]) -> float:
        """The mean word error rate over the conditions, in per cent."""
        return float(self.test_set.clusters.rate(self.errors(rule, conditions)))

    def interval(self, rule: str, conditions: Sequence[str]) -> tuple[float, float]:
        """The 95% interval of `wer`."""
        low, high = self.test_set.clusters.interval(self.errors(rule, conditions), len(conditions))
        return float(low), float(high)

    def test(self, differences: Iterable[Array]) -> list[Difference]:
        """Paired tests of differences between `errors`, corrected as one family."""
        return self.test_set.clusters.test(np.array(list(differences)))
