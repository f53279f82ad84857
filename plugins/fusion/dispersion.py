"""Stream weights from the spread of each frame's best scores."""

from collections.abc import Callable

import numpy as np
from pydantic import Field

from harness import Array, Examples, FrameRule, Segments, log_posterior, saved_as

from .learning import (
    Standardiser,
    best_first,
    fit_held_out,
    gaps_by_stream,
    parts_of,
    probabilities,
    typical,
    with_constant,
)

PENALTIES = (0.1, 0.01, 1e-3, 1e-4)
FARTHEST = 3
"""A state's gap to the best is clipped at this many typical gaps."""
FRAMES_PER_DRAW = 40


def indicators(scores: Array, best: int) -> Array:
    """From `(frames, streams, states)`, each stream's N-best difference, then each stream's N-best dispersion."""
    top = best_first(scores, best)
    top, n = top - top[..., :1], top.shape[-1]
    pairs = (n - 1 - 2 * np.arange(n, dtype=np.float32)) * 2 / max(n * (n - 1), 1)
    return np.hstack([-top.sum(axis=-1) / max(n - 1, 1), top @ pairs])


class Dispersion(FrameRule):
    """Frame-level exponents from a fitted sigmoid of two N-best indicators for each stream.

    L = mean over n = 2..N of (R_1 - R_n), where R_n is the n-th best log-likelihood
    D = mean over pairs n < m of (R_n - R_m)
    w = sigmoid(a . [L_A, L_V, D_A, D_V] + b),  p(X|s) = p(X_A|s)^w p(X_V|s)^(1-w)

    Garg, Potamianos, Neti and Huang 2003. It is fitted for the conditional likelihood of the aligned state,
    on one random frame in every 40 of a token. The offset b and an overall exponent are added here, each
    stream is scaled by its median gap to the best state, and more streams get a softmax.
    """

    name = "dispersion"
    revision = 2

    best: int = Field(default=5, ge=2, description="N.")

    def fit(self, examples: Examples) -> FittedDispersion:
        rng, drawn = np.random.default_rng(examples.seed), []
        for evidence, labels in examples:
            decoder, scores = evidence.decoder, evidence.frame_scores
            tokens = Segments(-(-decoder.lengths // FRAMES_PER_DRAW)).owners
            rows = decoder.bounds[tokens] + rng.integers(decoder.lengths[tokens])
            states = decoder.best_path(scores.sum(axis=0), labels)[rows]
            drawn.append((gaps_by_stream(scores[:, rows]), states, parts_of(evidence)[tokens]))
        gaps, states, parts = map(np.concatenate, zip(*drawn, strict=True))
        scales = typical(gaps)
        scores = _scaled(gaps, scales)
        measures = indicators(scores, self.best)
        standardise = Standardiser.of(measures)
        inputs = with_constant(standardise(measures))
        is_slope = np.arange(inputs.shape[1] + 1)[:, None] < np.full(gaps.shape[1], measures.shape[1])
        penalties = [np.where(is_slope, penalty, PENALTIES[-1]) for penalty in PENALTIES]
        slopes, place = fit_held_out(_weighted, [inputs, scores], states, parts, penalties)
        return FittedDispersion(
            best=self.best, penalty=PENALTIES[place], scales=scales, standardise=standardise, slopes=slopes
        )


@saved_as("harness_plugins.FittedDispersion", "best", "penalty", "scales", "standardise", "slopes")
class FittedDispersion(FrameRule):
    best: int
    penalty: float
    scales: np.ndarray
    standardise: Standardiser
    slopes: np.ndarray
    """`(inputs + 1, streams)`. The last row sums to the log of the overall exponent."""

    def fuse(self, scores: Array) -> Array:
        scaled = _scaled(gaps_by_stream(scores), self.scales)
        return _weighted(self.slopes, with_constant(self.standardise(indicators(scaled, self.best))), scaled)[0]


def _scaled(gaps: Array, scales: Array) -> Array:
    return np.maximum(gaps / -scales, -FARTHEST)


def _weighted(slopes: Array, inputs: Array, scores: Array) -> tuple[Array, Callable[[Array], Array]]:
    shares = probabilities(log_posterior(inputs @ slopes[:-1]))
    weights = shares * np.exp(min(slopes[-1].sum(), 8))

    def backward(residuals: Array) -> Array:
        gains = weights * (scores @ residuals[..., None])[..., 0]
        total = gains.sum(axis=1, keepdims=True)
        return np.vstack([inputs.T @ (gains - shares * total), np.full(slopes.shape[1], total.sum())])

    return (weights[:, None] @ scores)[:, 0], backward
