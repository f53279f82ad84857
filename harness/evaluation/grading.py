"""Gives a row of results its counts, the run's metric, and what any other metric needs to be read later."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.arrays import Array
from harness.errors import RunStopped
from harness.interfaces.metric import Metric
from harness.leaderboard.measurements import rounded
from harness.leaderboard.row_measures import RowMeasures
from harness.leaderboard.scorecard import ERROR_RATE, figures_of
from harness.leaderboard.tokens import TestSet
from harness.registry.discovery import Registry
from harness.registry.specs import usual_plugins

SUREST = 1e-7
"""No stored confidence is nearer than this to 0 or to 1."""

log = logging.getLogger("harness")


def stored_metrics(registry: Registry, test_set: TestSet) -> list[Metric]:
    """The metrics stored with each row: those that suit the task, and need some probabilities but not all classes'."""
    suitable = (m for m in usual_plugins(registry, Metric) if not m.objection(len(test_set.class_counts)))
    return [metric for metric in suitable if metric.needs and "probabilities" not in metric.needs]


@dataclass
class Grader:
    test_set: TestSet
    metric: Metric
    """The run's metric."""
    stored: list[Metric]

    def columns(self, predictions: Array, beliefs: Mapping[str, Array]) -> dict[str, Any]:
        measures = RowMeasures(self.test_set, predictions, self.test_set.errors(predictions), lambda: beliefs)
        edits = self.test_set.edits(predictions)
        confidence = np.clip(beliefs["confidence"].astype(float), SUREST, 1 - SUREST)
        return {
            "predictions": predictions,
            "log_odds": rounded(np.log(confidence / (1 - confidence))),
            "tokens": int(measures.lengths.sum()),
            "errors": sum(edits),
            **dict(zip(("substitutions", "deletions", "insertions"), edits, strict=True)),
            **dict(zip(("wer", "wer_low", "wer_high"), figures_of(measures, ERROR_RATE), strict=True)),
            "metric": self.metric.spec,
            **dict(zip(("value", "low", "high"), figures_of(measures, self.metric), strict=True)),
            "measurements": self._measurements(measures),
        }

    def _measurements(self, measures: RowMeasures) -> list[dict[str, Any]]:
        """The records of the metrics that need probabilities. Only the run's own metric stops it by failing."""
        records = {}
        if self.metric.needs:
            records[self.metric.spec] = measures.by(self.metric).measurement.record(self.metric)
        for metric in list(self.stored):
            try:
                records[metric.spec] = measures.by(metric).measurement.record(metric)
            except RunStopped as error:
                log.warning("%s. It is not stored.", str(error).rstrip("."))
                self.stored.remove(metric)
        return list(records.values())
