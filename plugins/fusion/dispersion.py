"""Stream weights from the spread of each frame's best scores."""

from collections.abc import Callable

import numpy as np
from pydantic import Field

from harness import Array, Examples, FrameRule, log_posterior

from .learning import Standardiser, best_first, fit_softmax, probabilities, with_constant

PENALTY = 1e-4


def indicators(scores: Array, best: int) -> Array:
    """`(frames, 2 * streams)`: each stream's N-best difference, then each stream's N-best dispersion."""
    top = best_first(scores, best)
    top, n = top - top[..., :1], top.shape[-1]
    pairs = (n - 1 - 2 * np.arange(n, dtype=np.float32)) * 2 / max(n * (n - 1), 1)
    return np.vstack([-top.sum(axis=-1) / max(n - 1, 1), top @ pairs]).T


class Dispersion(FrameRule):
    """Frame-level exponents from a fitted sigmoid of two N-best indicators for each stream.

    L = mean over n = 2..N of (R_1 - R_n), where R_n is the n-th best log-likelihood
    D = mean over pairs n < m of (R_n - R_m)
    w = sigmoid(a . [L_A, L_V, D_A, D_V] + b),  p(X|s) = p(X_A|s)^w p(X_V|s)^(1-w)

    Garg, Potamianos, Neti and Huang 2003. It is fitted for the conditional likelihood of the aligned state,
    on one random frame of each token. The offset b is added here, and more streams get a softmax.
    """

    name = "dispersion"
    revision = 1

    best: int = Field(default=5, ge=2, description="N.")

    def fit(self, examples: Examples) -> "FittedDispersion":
        rng, frames, targets = np.random.default_rng(examples.seed), [], []
        for evidence, labels in examples:
            decoder = evidence.decoder
            chosen = decoder.bounds[:-1] + rng.integers(decoder.lengths)
            frames.append(evidence.frame_scores[:, chosen])
            targets.append(decoder.best_path(evidence.frame_scores.sum(axis=0), labels)[chosen])
        scores = log_posterior(np.concatenate(frames, axis=1))
        standardise = Standardiser.of(measures := indicators(scores, self.best))
        inputs = with_constant(standardise(measures))

        def model(slopes: Array) -> tuple[Array, Callable[[Array], Array]]:
            weights = probabilities(log_posterior(inputs @ slopes))

            def backward(residuals: Array) -> Array:
                gains = np.einsum("fs,kfs->fk", residuals, scores)
                return inputs.T @ (weights * (gains - (weights * gains).sum(axis=1, keepdims=True)))

            return np.einsum("fk,kfs->fs", weights, scores), backward

        slopes = fit_softmax(model, np.full((inputs.shape[1], len(scores)), PENALTY), np.concatenate(targets))
        return FittedDispersion(best=self.best, standardise=standardise, slopes=slopes)


class FittedDispersion(FrameRule):
    best: int
    standardise: Standardiser
    slopes: np.ndarray

    def fuse(self, scores: Array) -> Array:
        inputs = with_constant(self.standardise(indicators(scores, self.best)))
        return np.einsum("fk,kfs->fs", probabilities(log_posterior(inputs @ self.slopes)), scores)
