"""Turns a rule's scores into the chance that its decision is right."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from harness.arrays import Array
from harness.evaluation.deciding import Decider
from harness.evaluation.provider import Batch
from harness.search.posteriors import log_posterior
from harness.text.errors import word_distances

BINS = 10


class Decisions(NamedTuple):
    answers: Array
    """As `Decider.decide` gives them."""
    gaps: Array
    """`(tokens, words)` how far each word is behind. For sentences, `(tokens, 1)`: the streams' dissent."""

    @classmethod
    def of(cls, decider: Decider, batch: Batch) -> Self:
        if batch.truths.dtype != object:
            scores = np.full(batch.evidence.shape, -np.inf)
            scores[:, batch.trained] = np.clip(
                decider.rule.checked_score(batch.evidence)[:, batch.trained], -1e30, 1e30
            )
            return cls(scores.argmax(axis=1), scores.max(axis=1, keepdims=True) - scores)
        answers, dissent = decider.decide(batch), []
        for words, *lists in zip(answers, *(stream.hypotheses for stream in batch.evidence.streams), strict=True):
            changes = word_distances([" ".join(words), *(" ".join(own[0].words) for own in lists if own)])[0, 1:]
            dissent.append([np.log1p(changes).mean() if len(changes) else np.inf])
        return cls(answers, np.array(dissent))


@dataclass(frozen=True)
class Calibration:
    """Words: softmax(-slope * gaps), which is temperature scaling. Sentences: sigmoid(offset - slope * dissent)."""

    slope: float
    offset: float = 0.0

    def log_chances(self, gaps: Array) -> Array:
        """`(tokens, words)`, or for sentences `(tokens, 2)`: that the decision is right, and that it is wrong."""
        logits = -self.slope * gaps
        if gaps.shape[1] == 1:
            logits = np.hstack([logits + self.offset, np.zeros_like(logits)])
        return log_posterior(np.maximum(logits, -1e4)).astype(np.float64)

    def confidence(self, gaps: Array) -> Array:
        logs = self.log_chances(gaps)
        return np.exp(logs[:, 0] if gaps.shape[1] == 1 else logs.max(axis=1))

    @classmethod
    def fit(cls, gaps: Array, right: Array) -> "Calibration":
        """By the log loss of the confidence. One imagined error keeps it finite where there were none."""
        from scipy.optimize import minimize

        usable, doubt = gaps[(gaps > 0) & (gaps < 1e20)], 1 / (len(right) + 2)
        unit, target = float(np.median(usable)) if len(usable) else 1.0, np.where(right, 1 - doubt, doubt)

        def made(point: Sequence[float]) -> Calibration:
            return cls(float(np.exp(point[0]) / unit), float(point[1]))

        def loss(point: Sequence[float]) -> float:
            chance = np.clip(made(point).confidence(gaps), 1e-6, 1 - 1e-6)
            return -np.mean(target * np.log(chance) + (1 - target) * np.log1p(-chance))

        start = min(((octave, 0) for octave in range(-3, 7)), key=loss)
        return made(minimize(loss, start, method="Nelder-Mead", bounds=[(-5, 9), (-12, 12)], tol=1e-2).x)


def calibration_error(confidence: Array, right: Array) -> float:
    """The mean gap between confidence and accuracy, over bins of equal width (Naeini et al. 2015)."""
    bins = np.minimum(confidence * BINS, BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))
