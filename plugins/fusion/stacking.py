"""A classifier on top of the streams' word scores."""

from collections.abc import Callable

import numpy as np
from pydantic import Field

from harness import Array, Evidence, Examples, FusionRule, saved_as

from .learning import fit_held_out, fit_softmax, gaps_per_frame, parts_of, typical, with_constant

PENALTIES = (1, 0.1, 0.01, 1e-3, 1e-4)
WEIGHT_PENALTY = 1e-5
LEAST_WEIGHT = 0.01
"""The least weight of a stream where another is missing, as it may be the only one left."""
KNEE = 0.25
"""The share of a stream's typical gap past which gaps are compressed."""
EXAMPLES_PER_WORD = 5
"""With fewer examples for each word, the matrix W is left out: it has a row and a column for each word."""


class Stacking(FusionRule):
    """Multinomial logistic regression on all streams' scores for all words.

    z_k = -log(1 + gap_k / scale_k), centred, where the gap is to the stream's best word, per frame
    score = sum over streams of a_k z_k + W [z_1, ..., z_K] + b

    Stacked generalisation (Wolpert 1992). The logarithm bounds outliers, and each scale comes from the
    stream's median gap. A ridge penalty draws W and b to 0, which leaves a weighted sum. Sentences have no W,
    and nor does a token that lacks a stream, as W has learned to count on all of them.
    """

    name = "stacking"
    revision = 2

    penalty: float | None = Field(default=None, gt=0, description="On W and b. Default: chosen on a held-out quarter.")

    def fit(self, examples: Examples) -> FittedStacking:
        gaps, labels = examples.collect(gaps_per_frame)
        parts, _ = examples.collect(parts_of)
        scales = KNEE * typical(gaps)
        _, streams, words = gaps.shape
        has_matrix = examples.fixed_classes and len(labels) >= EXAMPLES_PER_WORD * words
        size = (streams * words + 1) * words if has_matrix else 0
        default_strengths = PENALTIES if size else PENALTIES[:1]
        strengths = [self.penalty] if self.penalty else default_strengths
        penalties = [np.repeat([WEIGHT_PENALTY, strength], [streams, size]) for strength in strengths]
        inputs = _inputs(gaps, scales)
        weights, place = fit_held_out(_stacked, [inputs], labels, parts, penalties)
        plain = fit_softmax(_stacked, [inputs], labels, np.full(streams, WEIGHT_PENALTY)) if size else weights
        plain = np.maximum(plain, LEAST_WEIGHT)
        return FittedStacking(penalty=strengths[place], scales=scales, weights=weights, plain_weights=plain)


@saved_as("harness_plugins.FittedStacking", "penalty", "scales", "weights", "plain_weights")
class FittedStacking(FusionRule):
    penalty: float
    scales: np.ndarray
    weights: np.ndarray
    """a, then W and b if there are any."""
    plain_weights: np.ndarray | None = None
    """a, as fitted without W and b."""

    def score(self, evidence: Evidence) -> Array:
        inputs = _inputs(gaps_per_frame(evidence), self.scales)
        scores, lacking = _stacked(self.weights, inputs)[0], evidence.missing.any(axis=0)
        if self.plain_weights is not None:
            scores[lacking] = self.plain_weights @ inputs[lacking]
        return scores


def _inputs(gaps: Array, scales: Array) -> Array:
    logs = np.log1p(gaps / scales)
    return logs.mean(axis=2, keepdims=True) - logs


def _stacked(weights: Array, inputs: Array) -> tuple[Array, Callable[[Array], Array]]:
    tokens, streams, words = inputs.shape
    scores, matrix = weights[:streams] @ inputs, weights[streams:].reshape(-1, words)
    flat = with_constant(inputs.reshape(tokens, -1)) if len(matrix) else np.empty((tokens, 0), np.float32)

    def backward(residuals: Array) -> Array:
        return np.append((inputs @ residuals[..., None]).sum(axis=0), flat.T @ residuals)

    if len(matrix):
        scores = scores + flat @ matrix
    return scores, backward
