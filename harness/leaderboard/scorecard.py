"""One system's results with each token's outcome, ready for paired statistics by any metric."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from statistics import fmean
from typing import Any

import numpy as np
import pyarrow as pa

from harness.arrays import Array
from harness.errors import UserError, suggest
from harness.interfaces.metric import ErrorRate, Metric
from harness.leaderboard.measurements import StoredMeasurements, loss_of
from harness.leaderboard.names import rule_names
from harness.leaderboard.row_measures import Measured, MetricUnavailable, RowMeasures
from harness.leaderboard.schema import SUMMARY, upgraded
from harness.leaderboard.statistics import Clusters, Difference
from harness.leaderboard.tokens import TestSet
from harness.tasks.calibration import sigmoid

type Row = dict[str, Any]
type Conditions = str | Sequence[str]

ERROR_RATE = ErrorRate()
_MEANS = ("errors", "substitutions", "deletions", "insertions", "wer", "seconds", "scoring_seconds")


def rows_of(results: pa.Table) -> list[Row]:
    """A table's rows as dictionaries.

    Each holds the summary columns, `predictions` as an array, the `test_set` that they index, and `measures`.
    """
    test_set, results = TestSet.of(results), upgraded(results)
    rows, stored = results.select(SUMMARY.names).to_pylist(), StoredMeasurements(results["measurements"])

    def beliefs(number: int) -> dict[str, Array]:
        log_odds = results["log_odds"][number].values
        return {} if log_odds is None else {"confidence": sigmoid(log_odds.to_numpy().astype(float))}

    answers = results["predictions"].combine_chunks().flatten().to_numpy().reshape(len(rows), -1)
    errors = test_set.errors(answers)
    for number, row in enumerate(rows):
        measures = RowMeasures(
            test_set, answers[number], errors[number], partial(beliefs, number), partial(stored.get, number)
        )
        row.update(predictions=answers[number], test_set=test_set, measures=measures)
    return rows


@dataclass
class Scorecard:
    """Rows on the same test tokens, measured by one metric. Seeds are repeats: they are averaged within each unit."""

    test_set: TestSet
    repeats: Mapping[tuple[str, str], Mapping[int, Row]]
    """By rule and condition, then by seed."""
    metric: Metric = field(default_factory=lambda: ERROR_RATE)
    _by_metric: dict[str, Scorecard] = field(default_factory=dict)
    _values: dict[tuple[str, str], float] = field(default_factory=dict)
    _losses: dict[tuple[str, str], Array] = field(default_factory=dict)

    @classmethod
    def of(cls, results: pa.Table, metric: Metric = ERROR_RATE) -> Scorecard:
        """From the table of one run."""
        rows = rows_of(results)
        names, _ = rule_names(rows)
        repeats: dict[tuple[str, str], dict[int, Row]] = {}
        for row in rows:
            repeats.setdefault((names[row["fusion"], row["fusion_id"]], row["condition"]), {})[row["seed"]] = row
        return cls(rows[0]["test_set"], repeats).by(metric)

    def by(self, metric: Metric) -> Scorecard:
        """The same rows, measured by another metric."""
        if reason := metric.objection(len(self.test_set.class_counts)):
            raise UserError(f"The metric {metric.spec} {reason}.")
        if metric.spec == self.metric.spec:
            return self
        return self._by_metric.setdefault(metric.spec, Scorecard(self.test_set, self.repeats, metric))

    def on(self, seeds: Collection[int]) -> Scorecard:
        """Only these seeds, of the rules and conditions that have them all."""
        repeats = {
            cell: {seed: by_seed[seed] for seed in seeds}
            for cell, by_seed in self.repeats.items()
            if seeds and all(seed in by_seed for seed in seeds)
        }
        return Scorecard(self.test_set, repeats, self.metric)

    def seeds(self, rule: str, conditions: Sequence[str]) -> set[int]:
        """The seeds on which the rule has all of the conditions."""
        return set.intersection(*(set(self.repeats.get((rule, condition), ())) for condition in conditions))

    @cached_property
    def rows(self) -> dict[tuple[str, str], Row]:
        """By rule and condition: the first seed's row, with the counts and times as means over the seeds."""
        return {
            cell: {
                **next(iter(by_seed.values())),
                **{name: fmean([row[name] for row in by_seed.values()]) for name in _MEANS if len(by_seed) > 1},
            }
            for cell, by_seed in self.repeats.items()
        }

    @cached_property
    def rules(self) -> list[str]:
        return list(dict.fromkeys(rule for rule, _ in self.repeats))

    @cached_property
    def conditions(self) -> list[str]:
        return list(dict.fromkeys(condition for _, condition in self.repeats))

    @property
    def clusters(self) -> Clusters:
        return self.test_set.clusters_for(self.metric)

    # By the card's metric

    def can_measure(self, rule: str, conditions: Sequence[str]) -> bool:
        """False if a row was stored without what the metric needs."""
        try:
            self.losses(rule, conditions)
        except MetricUnavailable:
            return False
        return True

    def losses(self, rule: str, conditions: Conditions) -> Array:
        """`(clusters,)` each unit's part of the metric, as a mean over the conditions. Less is always better."""
        if not isinstance(conditions, str):
            return np.mean([self.losses(rule, condition) for condition in conditions], axis=0)
        if (key := (rule, conditions)) not in self._losses:
            by_seed = [measured.losses for measured in self._measured(rule, [conditions])]
            self._losses[key] = sum(by_seed[1:], by_seed[0]) / len(by_seed)
        return self._losses[key]

    def loss(self, rule: str, conditions: Conditions) -> float:
        """How far the mean `value` is from perfect."""
        return float(loss_of(self.metric, self.value(rule, conditions)))

    def value(self, rule: str, conditions: Conditions) -> float:
        """The metric's mean over the conditions and seeds."""
        if not isinstance(conditions, str):
            return fmean([self.value(rule, condition) for condition in conditions])
        if (key := (rule, conditions)) not in self._values:
            self._values[key] = fmean([measured.measurement.value for measured in self._measured(rule, [conditions])])
        return self._values[key]

    def value_by_seed(self, rule: str, conditions: Sequence[str]) -> Array:
        def value(condition: str, seed: int) -> float:
            return self.repeats[rule, condition][seed]["measures"].by(self.metric).measurement.value

        return np.array([fmean([value(c, seed) for c in conditions]) for seed in sorted(self.seeds(rule, conditions))])

    def interval(self, rule: str, conditions: Sequence[str]) -> tuple[float, float]:
        """The 95% interval of `value`."""
        ((low, high),) = self.intervals([rule], conditions).tolist()
        return low, high

    def intervals(self, rules: Sequence[str], conditions: Sequence[str]) -> Array:
        """`(rules, 2)` the 95% interval of each rule's `value`."""
        losses = np.array([self.losses(rule, conditions) for rule in rules])
        biases = [fmean([measured.measurement.bias for measured in self._measured(rule, conditions)]) for rule in rules]
        clusters = self._clusters_under(conditions)
        return metric_intervals(self.metric, self.test_set, clusters, losses, biases, len(conditions))

    def curve(self, rule: str, conditions: Sequence[str]) -> tuple[Array, Array]:
        """The x and y of the metric's diagram, as a mean over the conditions and seeds."""
        curves = [measured.measurement.curve for measured in self._measured(rule, conditions)]
        return self.metric.points(np.mean(curves, axis=0))

    def test(self, differences: Iterable[Array], conditions: Iterable[Sequence[str]] = ()) -> list[Difference]:
        """Paired tests of differences between `losses`, corrected as one family, in the metric's own unit and sign.

        `conditions` are those that each difference is a mean over. They matter if some test only part of the tokens.
        """
        factor = self.metric.scale / 100 * (-1 if self.metric.higher_is_better else 1)
        scopes = list(map(tuple, conditions))
        by_scope = {scope: self._clusters_under(scope).sizes for scope in set(scopes)}
        sizes = np.array([by_scope[scope] for scope in scopes]) if scopes else None
        return [difference.times(factor) for difference in self.clusters.test(np.array(list(differences)), sizes)]

    def _clusters_under(self, conditions: Sequence[str]) -> Clusters:
        """The clusters, sized for a mean over these conditions. A condition that this system lacks is left out."""
        rows = [self._any_row[condition] for condition in conditions if condition in self._any_row]
        return self.test_set.clusters_under(self.metric, [row["measures"].tested for row in rows])

    @cached_property
    def _any_row(self) -> dict[str, Row]:
        """One row of each condition."""
        return {condition: next(iter(by_seed.values())) for (_, condition), by_seed in self.repeats.items()}

    # By the error rate, whatever the card's metric

    def token_errors(self, rule: str, condition: str) -> Array:
        """`(tokens,)` errors, as a mean over the seeds."""
        return np.mean([row["measures"].errors for row in self._rows(rule, condition)], axis=0)

    def errors(self, rule: str, conditions: Conditions) -> Array:
        """`(clusters,)` errors of each speaker or recording, as a mean over the conditions."""
        return self.by(ERROR_RATE).losses(rule, conditions)

    def fewest_errors(self, rules: Iterable[str], conditions: Conditions) -> Array:
        """The `errors` of whichever of the rules makes the fewest. Of equals, the first counts."""
        return min((self.errors(rule, conditions) for rule in rules), key=np.sum)

    def wer(self, rule: str, conditions: Conditions) -> float:
        """The mean error rate over the conditions, in per cent."""
        return self.by(ERROR_RATE).value(rule, conditions)

    def _rows(self, rule: str, condition: str) -> Iterable[Row]:
        if (rule, condition) not in self.repeats:
            hint = suggest(rule, self.rules) if rule not in self.rules else suggest(condition, self.conditions)
            raise UserError(f"There is no row of '{rule}' under '{condition}'. {hint}")
        return self.repeats[rule, condition].values()

    def _measured(self, rule: str, conditions: Sequence[str]) -> list[Measured]:
        try:
            results = [row["measures"].by(self.metric) for c in conditions for row in self._rows(rule, c)]
        except MetricUnavailable:
            raise MetricUnavailable(why_unavailable(rule, self.metric)) from None
        if any(np.isnan(measured.measurement.value) for measured in results):
            raise UserError(f"The metric {self.metric.spec} is undefined for {rule} on this test set.")
        return results


def metric_intervals(
    metric: Metric, test_set: TestSet, clusters: Clusters, losses: Array, biases: Sequence[float], repeats: int = 1
) -> Array:
    """`(rules, 2)` 95% intervals from `(rules, clusters)` losses, which are means over `repeats` conditions."""
    counts = test_set.class_counts[test_set.class_counts > 0]
    worth: float = 1
    if metric.weighs_classes and len(counts):
        # Where every class counts equally, uneven classes give the precision of fewer tokens.
        worth = len(counts) ** 2 / (1 / counts).sum() / counts.sum()
    least, most = np.multiply(clusters.interval(losses, repeats, metric.unit != "%", worth), metric.scale / 100)
    return np.sort(loss_of(metric, np.column_stack([np.maximum(least - biases, 0), most])), axis=1)


def figures_of(measures: RowMeasures, metric: Metric) -> list[float]:
    """One row's value, and the ends of its interval."""
    measurement, losses = measures.by(metric)
    clusters = measures.test_set.clusters_under(metric, [measures.tested])
    intervals = metric_intervals(metric, measures.test_set, clusters, losses[None], [measurement.bias])
    return [measurement.value, *intervals[0].tolist()]


def row_figures(row: Row, metric: Metric) -> Row:
    """A row's columns `metric`, `value`, `low` and `high` for another metric. They are null if it can't give that."""
    figures: Sequence[float | None] = row["wer"], row["wer_low"], row["wer_high"]
    if metric.spec != ERROR_RATE.spec:
        try:
            figures = figures_of(row["measures"], metric)
        except MetricUnavailable:
            figures = None, None, None
    return {"metric": metric.spec, **dict(zip(("value", "low", "high"), figures, strict=True))}


def why_unavailable(rule: str, metric: Metric) -> str:
    return (
        f"The stored results of {rule} can't give {metric.spec}: they lack the probabilities that it needs. "
        f"Formats 1 and 2 hold only the answers. Run the rule again with --metric {metric.spec}."
    )


def spread(values: Array) -> float | None:
    """The standard deviation between seeds."""
    return float(values.std(ddof=1)) if len(values) > 1 else None
