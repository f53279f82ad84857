"""Metrics of the calibrated probabilities."""

import numpy as np
from pydantic import Field

from harness import Array, Diagram, GradedAnswers, Metric

from .levels import levels_of

LEAST_PROBABILITY = 1e-15
COVERAGES = np.arange(5, 101, 5)
"""The shares of answers kept, in per cent, at which a risk-coverage curve has a point."""
LEAST_SHARE = 0.002
"""A reliability diagram leaves out a bin with a smaller share of the tokens."""


class LogLoss(Metric):
    """The mean of minus the natural log of the true class's probability, in nats."""

    name = "log-loss"
    revision = 1
    needs = frozenset({"label_probability"})
    unit = "nats"
    scale = 4

    def tally(self, answers: GradedAnswers) -> Array:
        assert answers.label_probability is not None
        return answers.sums(-np.log(np.maximum(answers.label_probability, LEAST_PROBABILITY)))


class Brier(Metric):
    """The mean squared distance from the probabilities to the true class, summed over classes: from 0 to 2.

    For two classes that is twice the mean of (p - y)^2. Brier 1950.
    """

    name = "brier"
    revision = 1
    needs = frozenset({"label_probability", "squared_probabilities"})
    unit = ""
    scale = 1.5

    def tally(self, answers: GradedAnswers) -> Array:
        assert answers.label_probability is not None
        return answers.sums(np.maximum(1 - 2 * answers.label_probability + answers.squared_probabilities, 0))


class Ece(Metric):
    """Expected calibration error: the mean gap between confidence and accuracy, over bins of equal width.

    A sentence counts as right if it has no error. Naeini, Cooper and Hauskrecht 2015.
    """

    name = "ece"
    revision = 1
    needs = frozenset({"confidence"})
    diagram = Diagram("reliability", "Confidence (%)", "Right answers (%)", "diagonal")

    bins: int = Field(default=10, ge=1, le=100, description="How many.")

    def tally(self, answers: GradedAnswers) -> Array:
        assert answers.confidence is not None
        bins = np.minimum(answers.confidence * self.bins, self.bins - 1).astype(np.int64)
        summed = None, answers.confidence, answers.errors == 0
        return np.stack([answers.sums(values, bins, self.bins) for values in summed], axis=1)

    def value(self, totals: Array, tokens: Array) -> Array:
        return 100 * np.abs(totals[:, 1] - totals[:, 2]).sum(axis=1) / tokens

    def bias(self, tallies: Array) -> float:
        """Even perfect probabilities leave a gap in each bin, of about 0.8 of its standard error."""
        counts, gaps = tallies[:, 0], tallies[:, 1] - tallies[:, 2]
        residuals = gaps - counts * gaps.sum(axis=0) / np.maximum(counts.sum(axis=0), 1)
        between_units = (residuals**2).sum(axis=0) * len(tallies) / max(len(tallies) - 1, 1)
        confident = tallies[:, 1].sum(axis=0)
        binomial = confident * (1 - confident / np.maximum(counts.sum(axis=0), 1))
        return float(100 * 0.8 * np.sqrt(np.maximum(between_units, binomial)).sum() / counts.sum())

    def curve(self, total: Array) -> Array:
        return (total / total[0].sum()).ravel()

    def points(self, curve: Array) -> tuple[Array, Array]:
        shares, confidence, right = curve.reshape(3, -1)[:, curve[: self.bins] >= LEAST_SHARE]
        return 100 * confidence / shares, 100 * right / shares


class Aurc(Metric):
    """The area under the risk-coverage curve: how well the confidence tells which answers to hold back.

    It is the mean, over k, of the share of wrong answers among the k most confident. Tied answers share their
    errors. A sentence counts as wrong if it has any error. Geifman, Uziel and El-Yaniv 2019.
    """

    name = "aurc"
    revision = 1
    needs = frozenset({"confidence"})
    diagram = Diagram("risk-coverage", "Answers kept, most confident first (%)", "Wrong among those kept (%)")

    def tally(self, answers: GradedAnswers) -> Array:
        assert answers.confidence is not None
        levels, size = levels_of(-answers.confidence)
        return np.stack([answers.sums(values, levels, size) for values in (None, answers.errors > 0)], axis=1)

    def value(self, totals: Array, tokens: Array) -> Array:
        counts, wrong = totals[:, 0], totals[:, 1]
        kept = np.cumsum(counts, axis=1).astype(np.int64)
        before, rates = kept - counts.astype(np.int64), wrong / np.maximum(counts, 1)
        # Within a level, the errors among the first k are a + rate * k, so the sum over k of errors / k has 1 / k.
        harmonic = np.concatenate([[0], np.cumsum(1 / np.arange(1, kept.max() + 1))])
        intercepts = np.cumsum(wrong, axis=1) - rates * kept
        return 100 * (wrong + intercepts * (harmonic[kept] - harmonic[before])).sum(axis=1) / tokens

    def curve(self, total: Array) -> Array:
        kept, wrong = np.cumsum(np.pad(total, ((0, 0), (1, 0))), axis=1)
        wanted = kept[-1] * COVERAGES / 100
        return 100 * np.interp(wanted, kept, wrong) / wanted

    def points(self, curve: Array) -> tuple[Array, Array]:
        return COVERAGES, curve
