"""Calibrates a fold's decisions, so that no token's label bears on its own probability."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from harness.arrays import Array
from harness.evaluation.cross_fitting import cross_fit, part_of
from harness.evaluation.source import EvidenceSource
from harness.tasks import Task
from harness.tasks.batch import Decisions, Vocabulary
from harness.tasks.calibration import Calibration

CALIBRATION_FOLDS = 4
CALIBRATED_VALUES = 200_000
"""A calibration is fitted on a sample with about this many scores."""
FEWEST_TOKENS = 1000
"""That sample has at least this many tokens, if there are so many."""


def calibration_sample(width: int) -> int:
    """How many tokens a calibration needs, where each has this many scores."""
    return max(CALIBRATED_VALUES // width, FEWEST_TOKENS)


def calibrated(task: Task, decisions: Decisions, truths: Array, vocabulary: Vocabulary) -> Calibration:
    sample = np.random.default_rng(0).permutation(len(truths))[: calibration_sample(decisions.scores.shape[1])]
    return task.calibrate(decisions.take(sample), truths[sample], vocabulary)


class FoldCalibration(NamedTuple):
    calibrations: Sequence[Calibration]
    """One from development data; or one for each part of the test recordings, which was fitted on the other parts."""

    @classmethod
    def across_test(cls, source: EvidenceSource, items: Array, decisions: Decisions, vocabulary: Vocabulary) -> Self:
        """Cross-fit on a fold's decisions on these items. Other folds can't serve: they trained on these labels."""

        def fit(learned: Array) -> Calibration:
            return calibrated(source.task, decisions.take(learned), source.truths[items[learned]], vocabulary)

        units = source.split.recording_numbers[items]
        parts = part_of(units, CALIBRATION_FOLDS)
        fitted = {int(parts[held][0]): calibration for calibration, held in cross_fit(units, CALIBRATION_FOLDS, fit)}
        # `cross_fit` skips a part with no items, which then learns from all, and one with all, which learns nothing.
        return cls([fitted.get(part) or fit(parts != part) for part in range(CALIBRATION_FOLDS)])

    def beliefs(self, source: EvidenceSource, items: Array, decisions: Decisions) -> dict[str, Array]:
        """Each item's calibrated confidence, and the other probabilities that metrics need, by name."""
        parts = part_of(source.split.recording_numbers[items], len(self.calibrations))
        beliefs: dict[str, Array] = {}
        for part, calibration in enumerate(self.calibrations):
            rows = np.flatnonzero(parts == part)
            if not len(rows):
                continue
            part_beliefs = source.task.beliefs(calibration, decisions.take(rows), source.truths[items[rows]])
            for name, values in part_beliefs.items():
                if name not in beliefs:
                    beliefs[name] = np.empty((len(items), *values.shape[1:]), np.float32)
                beliefs[name][rows] = values
        return beliefs
