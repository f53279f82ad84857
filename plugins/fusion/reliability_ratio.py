"""The reliability ratio of Rajavel and Sathidevi 2010, plain and with a multiplier found by a GA."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from pydantic import Field

from harness import Array, Evidence, Examples, Knowledge, WordRule

from .genetic import maximise
from .learning import per_frame

LOG_MULTIPLIERS = (-3.0, 1.0)
"""The GA searches the multiplier's base-10 logarithm, as the paper's values span 0.01 to 0.91."""
METRIC_STEPS = 81


class _Ratio(WordRule):
    per_frame: bool = Field(default=False, description="Divide each stream's scores by its number of frames.")

    def word_scores(self, evidence: Evidence) -> Array:
        return per_frame(evidence.word_scores, evidence) if self.per_frame else evidence.word_scores

    def score(self, evidence: Evidence) -> Array:
        return self.fuse(self.word_scores(evidence))


def _shares(reliabilities: Array) -> Array:
    total = reliabilities.sum(axis=0)
    return np.divide(reliabilities, total, out=np.full_like(reliabilities, 1 / len(reliabilities)), where=total > 0)


def _ratio_and_rest(scores: Array) -> tuple[Array, Array]:
    """The first stream's `(tokens, 1)` share of the reliability, and the other streams' mean, weighted by theirs."""
    gaps = scores.max(axis=2, keepdims=True) - scores
    reliabilities = gaps.sum(axis=2, keepdims=True) / max(scores.shape[2] - 1, 1)
    return _shares(reliabilities)[0], (_shares(reliabilities[1:]) * scores[1:]).sum(axis=0)


class ReliabilityRatio(_Ratio):
    """Word scores weighted by how sharply each stream prefers its best word.

    S = sum over words of (best score - score) / (N - 1)
    g = multiplier * S_A / (S_A + S_V), clipped to [0, 1]
    score = g log P(O_A|word) + (1 - g) log P(O_V|word)

    More streams share 1 - g in proportion to their S. Rajavel and Sathidevi 2010, eq. 12 to 14.
    """

    name = "rr"
    revision = 1

    multiplier: float = Field(default=1, ge=0, description="x, which scales the first stream's weight.")

    def fuse(self, scores: Array) -> Array:
        ratio, rest = _ratio_and_rest(scores)
        weight = np.minimum(self.multiplier * ratio, 1)
        return weight * scores[0] + (1 - weight) * rest


class GaReliabilityRatio(_Ratio):
    """The reliability ratio, with the multiplier that a genetic algorithm finds most accurate.

    By default it fits one multiplier on development data. `fit=test` is the published procedure: one for each
    condition, fitted on its test labels, and so an oracle. Rajavel and Sathidevi 2010, section 4.2.
    """

    name = "ga-rr"
    revision = 1
    optimises_metric = True

    data: Literal["dev", "test"] = Field(default="dev", alias="fit", description="What the GA sees.")
    generations: int = Field(default=100, ge=1, le=10_000, description="Each has 20 members, of which 2 are elites.")

    def knows(self) -> Knowledge:
        return "oracle" if self.data == "test" else "fitted"

    def fit(self, examples: Examples) -> ReliabilityRatio:
        fitness = self._by_metric(examples) if examples.judge else self._right_answers(examples)
        best = maximise(fitness, LOG_MULTIPLIERS, self.generations, examples.seed)
        return ReliabilityRatio(multiplier=10**best, per_frame=self.per_frame)

    def _by_metric(self, examples: Examples) -> Callable[[float], float]:
        """The fitness of a multiplier's logarithm, between steps that are each measured once."""
        steps = np.linspace(*LOG_MULTIPLIERS, METRIC_STEPS)
        rules = [ReliabilityRatio(multiplier=10**step, per_frame=self.per_frame) for step in steps]
        losses = examples.losses(lambda evidence: (rule.score(evidence) for rule in rules))
        return lambda log_multiplier: -float(np.interp(log_multiplier, steps, losses))

    def _right_answers(self, examples: Examples) -> Callable[[float], float]:
        """The fitness of a multiplier's logarithm: how many tokens it gets right."""
        bounds = np.concatenate([_winning_multipliers(self.word_scores(batch), labels) for batch, labels in examples])
        lows, highs = np.sort(bounds[bounds[:, 0] < bounds[:, 1]], axis=0).T.copy()

        def correct(log_multiplier: float) -> int:
            return int(lows.searchsorted(10**log_multiplier) - highs.searchsorted(10**log_multiplier, side="right"))

        return correct


def _winning_multipliers(scores: Array, labels: Array) -> Array:
    """`(tokens, 2)`: the interval of multipliers that get each token right.

    The true word's lead over each rival is linear in the weight, so fitness needs no rescoring.
    """
    ratio, rest = _ratio_and_rest(scores)
    tokens = np.arange(len(labels))
    at_zero, at_one = (side[tokens, labels, None] - side for side in (rest, scores[0]))
    at_zero[tokens, labels] = at_one[tokens, labels] = 1
    with np.errstate(divide="ignore", invalid="ignore"):
        crossing = at_zero / (at_zero - at_one) / ratio
    low = np.where(at_zero > 0, 0, np.where(at_one > 0, crossing, np.inf)).max(axis=1)
    high = np.where(at_one > 0, np.inf, np.where(at_zero > 0, crossing, 0)).min(axis=1)
    return np.column_stack([low, high])
