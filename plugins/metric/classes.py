"""Metrics of the answers alone."""

import numpy as np

from harness import Array, ErrorRate, GradedAnswers, Metric


class ClassMetric(Metric):
    higher_is_better = True

    def objection(self, classes: int) -> str | None:
        return None if classes else "is for classes, and these are sentences"


class Accuracy(ClassMetric, ErrorRate):
    """The share of right answers: 100 minus the error rate."""

    name = "accuracy"
    revision = 1

    def value(self, totals: Array, tokens: Array) -> Array:
        return 100 - super().value(totals, tokens)


class BalancedAccuracy(ClassMetric):
    """The mean of the classes' recalls, in which a rare class counts as much as a common one.

    A rule that always gives one answer gets 100 over the number of classes. Brodersen et al. 2010.
    """

    name = "balanced-accuracy"
    revision = 1
    weighs_classes = True
    suits_uneven_classes = True

    def tally(self, answers: GradedAnswers) -> Array:
        right = answers.sums(answers.errors == 0, answers.labels, answers.classes)
        return np.stack([right, answers.sums(None, answers.labels, answers.classes)], axis=1)

    def value(self, totals: Array, tokens: Array) -> Array:
        return 100 * _mean_ratio(totals[:, 0], totals[:, 1])


class MacroF1(ClassMetric):
    """The mean of the classes' F1, which is the harmonic mean of precision and recall.

    F1 = 2 right / (true + predicted), for each class that is some token's label or answer.
    """

    name = "macro-f1"
    revision = 1
    weighs_classes = True

    def tally(self, answers: GradedAnswers) -> Array:
        right = answers.sums(answers.errors == 0, answers.labels, answers.classes)
        true, predicted = (answers.sums(None, bins, answers.classes) for bins in (answers.labels, answers.predictions))
        return np.stack([2 * right, true + predicted], axis=1)

    def value(self, totals: Array, tokens: Array) -> Array:
        return 100 * _mean_ratio(totals[:, 0], totals[:, 1])


def _mean_ratio(numerators: Array, counts: Array) -> Array:
    """The mean of numerator over count, over the classes on the last axis whose count is not 0."""
    return (numerators / np.maximum(counts, 1)).sum(axis=1) / np.count_nonzero(counts, axis=1)
