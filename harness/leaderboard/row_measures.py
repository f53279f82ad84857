"""One row of results by any metric: from its predictions, or from what its run stored."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from harness.arrays import Array
from harness.errors import UserError
from harness.interfaces.metric import GradedAnswers, Metric
from harness.leaderboard.measurements import Measurement, loss_of, measure
from harness.leaderboard.schema import UNTESTED
from harness.leaderboard.statistics import Clusters
from harness.leaderboard.tokens import TestSet


class Measured(NamedTuple):
    measurement: Measurement
    losses: Array
    """`(clusters,)` each one's part of the metric, in errors: `Clusters.rate` gives per cent of the metric's scale."""


class MetricUnavailable(UserError):
    """The stored results can't give a metric."""


@dataclass
class RowMeasures:
    test_set: TestSet
    predictions: Array
    errors: Array
    """`(tokens,)` of the predictions."""
    beliefs: Callable[[], Mapping[str, Array]] = dict
    """Gives those optional fields of `GradedAnswers` that are at hand."""
    stored: Callable[[Metric], Measurement | None] = lambda metric: None
    _known: dict[str, Measured] = field(default_factory=dict)

    @property
    def tested(self) -> Array:
        """`(tokens,)`"""
        return self.predictions != UNTESTED

    @cached_property
    def lengths(self) -> Array:
        """`(tokens,)` what the error rate divides by."""
        return self.test_set.lengths_under(self.predictions)

    def by(self, metric: Metric) -> Measured:
        if metric.spec not in self._known:
            clusters = self.test_set.clusters_for(metric)
            sizes = clusters.sizes if self.lengths is self.test_set.lengths else clusters.count(self.lengths)
            shares = sizes / max(sizes.sum(), 1)
            measurement = self.stored(metric) if metric.needs else None
            if measurement is None:
                measurement = measure(metric, self.graded(clusters, self._beliefs_for(metric)), shares)
            deviations = -measurement.deviations if metric.higher_is_better else measurement.deviations
            losses = (shares * loss_of(metric, measurement.value) + deviations) * (clusters.sizes.sum() / metric.scale)
            # Rounding makes equal counts of errors exactly equal again.
            self._known[metric.spec] = Measured(measurement, losses.round(8))
        return self._known[metric.spec]

    def graded(self, clusters: Clusters, beliefs: Mapping[str, Array]) -> GradedAnswers:
        """The tested tokens, as a metric gets them. `beliefs` are the optional fields, for those tokens."""
        tested = slice(None) if self.predictions.min() > UNTESTED else self.tested
        arrays = self.test_set.labels, self.predictions, self.errors, self.lengths
        labels, answers, errors, lengths = (values[tested] for values in arrays)
        classes, units = len(self.test_set.class_counts), clusters.of_token[tested]
        return GradedAnswers(labels, answers, errors, lengths, classes, units, len(clusters.sizes), **beliefs)

    def _beliefs_for(self, metric: Metric) -> dict[str, Array]:
        beliefs = self.beliefs() if metric.needs else {}
        if not metric.needs <= beliefs.keys():
            raise MetricUnavailable(metric.spec)
        return {name: np.asarray(beliefs[name], float) for name in metric.needs}
