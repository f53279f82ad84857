"""One row of results by any metric: from its predictions, or from what its run stored."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from harness.arrays import Array
from harness.errors import UserError
from harness.interfaces.metric import Metric
from harness.leaderboard.measurements import Measurement, loss_of, measure
from harness.leaderboard.schema import UNTESTED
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
    beliefs: Callable[[], Mapping[str, Array]] = dict
    """Gives those optional fields of `GradedAnswers` that are at hand."""
    stored: Callable[[Metric], Measurement | None] = lambda metric: None
    _known: dict[str, Measured] = field(default_factory=dict)

    @property
    def tested(self) -> Array:
        """`(tokens,)`"""
        return self.predictions != UNTESTED

    def by(self, metric: Metric) -> Measured:
        if metric.spec not in self._known:
            clusters = self.test_set.clusters_for(metric)
            lengths = self.test_set.lengths_under(self.predictions)
            sizes = clusters.sizes if lengths is self.test_set.lengths else clusters.count(lengths)
            shares = sizes / max(sizes.sum(), 1)
            found = (metric.needs and self.stored(metric)) or self._measure(metric, shares)
            deviations = -found.deviations if metric.higher_is_better else found.deviations
            losses = (shares * loss_of(metric, found.value) + deviations) * (clusters.sizes.sum() / metric.scale)
            # Rounding makes equal counts of errors exactly equal again.
            self._known[metric.spec] = Measured(found, losses.round(8))
        return self._known[metric.spec]

    def _measure(self, metric: Metric, shares: Array) -> Measurement:
        beliefs = self.beliefs() if metric.needs else {}
        if not metric.needs <= beliefs.keys():
            raise MetricUnavailable(metric.spec)
        wanted = {name: np.asarray(beliefs[name], float) for name in metric.needs}
        return measure(
            metric, self.test_set.graded(self.predictions, self.test_set.clusters_for(metric), wanted), shares
        )
