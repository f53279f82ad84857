"""A classifier on top of the streams' word scores."""

import numpy as np
from pydantic import Field

from harness import Array, Evidence, Examples, FusionRule

from .learning import fit_softmax, with_constant


def centred_scores(evidence: Evidence) -> Array:
    """`(tokens, streams, words)` word scores per frame, less their mean over the words."""
    scores = np.stack([s.word_scores / s.decoder.lengths[:, None] for s in evidence.streams], axis=1)
    return (scores - scores.mean(axis=2, keepdims=True)).astype(np.float32)


class Stacking(FusionRule):
    """Multinomial logistic regression on all streams' scores for all words.

    score = W [z_1, ..., z_K] + b, where z_k is the stream's word scores per frame, centred and scaled

    Stacked generalisation (Wolpert 1992) with a ridge penalty. Its inputs are log scores, not probabilities.
    """

    name = "stacking"
    revision = 1

    penalty: float = Field(default=1e-3, gt=0, description="On the squares of W and b, against the mean loss.")

    def fit(self, examples: Examples) -> "FittedStacking":
        scores, labels = examples.collect(centred_scores)
        scales = np.maximum(scores.std(axis=(0, 2)), 1e-6)[:, None]
        inputs = with_constant((scores / scales).reshape(len(scores), -1))
        penalty = np.full((inputs.shape[1], scores.shape[2]), self.penalty)
        weights = fit_softmax(lambda w: (inputs @ w, lambda residuals: inputs.T @ residuals), penalty, labels)
        return FittedStacking(scales=scales, weights=weights)


class FittedStacking(FusionRule):
    scales: np.ndarray
    weights: np.ndarray

    def score(self, evidence: Evidence) -> Array:
        return with_constant((centred_scores(evidence) / self.scales).reshape(evidence.shape[0], -1)) @ self.weights
