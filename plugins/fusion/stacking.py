"""A classifier on top of the streams' word scores."""

from collections.abc import Callable

import numpy as np
from pydantic import Field

from harness import Array, Evidence, Examples, FusionRule

from .learning import fit_held_out, gaps_per_frame, parts_of, typical, with_constant

PENALTIES = (1, 0.1, 0.01, 1e-3, 1e-4)
WEIGHT_PENALTY = 1e-5
KNEE = 0.25
"""As a share of a stream's typical gap."""
EXAMPLES_PER_WORD = 5
"""With fewer, W is left out: it has a row and a column for each word."""


class Stacking(FusionRule):
    """Multinomial logistic regression on all streams' scores for all words.

    z_k = -log(1 + gap_k / scale_k), centred, where the gap is to the stream's best word, per frame
    score = sum over streams of a_k z_k + W [z_1, ..., z_K] + b

    Stacked generalisation (Wolpert 1992). The logarithm bounds outliers, and each scale comes from the
    stream's median gap. A ridge penalty draws W and b to 0, which leaves a weighted sum. Sentences have no W.
    """

    name = "stacking"
    revision = 2

    penalty: float | None = Field(default=None, gt=0, description="On W and b. Default: chosen on a held-out quarter.")

    def fit(self, examples: Examples) -> "FittedStacking":
        (gaps, labels), parts = examples.collect(gaps_per_frame), examples.collect(parts_of)[0]
        scales, (_, streams, words) = KNEE * typical(gaps), gaps.shape
        size = (streams * words + 1) * words * (examples.fixed_classes and len(labels) >= EXAMPLES_PER_WORD * words)
        strengths = [self.penalty] if self.penalty else PENALTIES if size else PENALTIES[:1]
        penalties = [np.repeat([WEIGHT_PENALTY, strength], [streams, size]) for strength in strengths]
        weights, place = fit_held_out(_stacked, [_inputs(gaps, scales)], labels, parts, penalties)
        return FittedStacking(penalty=strengths[place], scales=scales, weights=weights)


class FittedStacking(FusionRule):
    penalty: float
    scales: np.ndarray
    weights: np.ndarray
    """a, then W and b if there are any."""

    def score(self, evidence: Evidence) -> Array:
        return _stacked(self.weights, _inputs(gaps_per_frame(evidence), self.scales))[0]


def _inputs(gaps: Array, scales: Array) -> Array:
    logs = np.log1p(gaps / scales)
    return logs.mean(axis=2, keepdims=True) - logs


def _stacked(weights: Array, inputs: Array) -> tuple[Array, Callable[[Array], Array]]:
    tokens, streams, words = inputs.shape
    scores, matrix = weights[:streams] @ inputs, weights[streams:].reshape(-1, words)
    flat = with_constant(inputs.reshape(tokens, -1)) if len(matrix) else np.empty((tokens, 0), np.float32)

    def backward(residuals: Array) -> Array:
        return np.append((inputs @ residuals[..., None]).sum(axis=0), flat.T @ residuals)

    return scores + flat @ matrix if len(matrix) else scores, backward
