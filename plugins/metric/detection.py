"""Metrics of two classes over all thresholds on the rule's own scores, as verification and detection use them."""

import numpy as np

from harness import Array, Diagram, GradedAnswers, Metric

from .levels import levels_of

FALSE_ALARMS = np.array(
    [0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 1, 1.5, 2, 3, 5, 7, 10, 15, 20, 30, 40, 50, 65, 80]
)
"""The rates of false alarms, in per cent, at which a DET curve has a point."""


class DetectionMetric(Metric):
    needs = frozenset({"margin"})
    weighs_classes = True

    def objection(self, classes: int) -> str | None:
        return None if classes == 2 else f"is for two classes, and these are {classes or 'sentences'}"

    def tally(self, answers: GradedAnswers) -> Array:
        """`(units, 2, levels)`: how many tokens of each class have each level of the margin."""
        assert answers.margin is not None
        levels, size = levels_of(answers.margin)
        return answers.sums(None, answers.labels * size + levels, 2 * size).reshape(-1, 2, size)


class Auc(DetectionMetric):
    """The area under the ROC curve: how often a token of the second class scores above one of the first.

    Ties count half. It is the same whichever class is called positive.
    """

    name = "auc"
    revision = 1
    higher_is_better = True

    def value(self, totals: Array, tokens: Array) -> Array:
        first, second = totals[:, 0], totals[:, 1]
        below = np.cumsum(first, axis=1) - first / 2
        return 100 * (second * below).sum(axis=1) / (first.sum(axis=1) * second.sum(axis=1))


class Eer(DetectionMetric):
    """Equal error rate: where the two classes' error rates meet as the threshold moves.

    Between two thresholds the ROC curve is a straight line. The DET curve takes the rarer class as the target.
    """

    name = "eer"
    revision = 1
    roughness = 1.25  # set by simulation
    diagram = Diagram("det", "False alarms (%)", "Misses (%)", "probit")

    def value(self, totals: Array, tokens: Array) -> Array:
        return 100 * np.array([np.interp(0, misses - alarms, misses) for alarms, misses in map(_error_rates, totals)])

    def curve(self, total: Array) -> Array:
        alarms, misses = _error_rates(total if total[1].sum() <= total[0].sum() else total[::-1, ::-1])
        return 100 * np.interp(FALSE_ALARMS / 100, alarms[::-1], misses[::-1])

    def points(self, curve: Array) -> tuple[Array, Array]:
        return FALSE_ALARMS, curve


def _error_rates(counts: Array) -> tuple[Array, Array]:
    """From `(2, levels)` counts, the false alarms and the misses as the threshold rises past each level."""
    below = np.cumsum(np.pad(counts, ((0, 0), (1, 0))), axis=1) / counts.sum(axis=1, keepdims=True)
    return 1 - below[0], below[1]
