"""Stream weights that make a pool's decisions most confident."""

import numpy as np

from harness import AdaptiveRule, Array, Evidence, log_posterior

from .learning import MAX_ITERATIONS, entropy, gaps_per_frame, probabilities


class MinEntropy(AdaptiveRule):
    """The product of the streams, with the weights that minimise the pool's mean entropy. It needs no labels.

    score = sum over streams k of w_k z_k, with z the word scores per frame, w >= 0, and w summing to the streams

    The objective is that of Tent (Wang, Shelhamer, Liu, Olshausen and Darrell, ICLR 2021), which adapts a
    network's normalisation layers with it. Here it sets only the weights, by descent from equal ones.
    """

    name = "min-entropy"
    revision = 1

    def score(self, evidence: Evidence) -> Array:
        scores = -gaps_per_frame(evidence)
        return least_entropy_weights(scores) @ scores


def least_entropy_weights(scores: Array) -> Array:
    """From `(tokens, streams, words)` scores to `(streams,)` weights. Their fixed sum rules out mere sharpening."""
    from scipy.optimize import minimize
    from scipy.special import softmax

    tokens, streams, _ = scores.shape

    def loss(logits: Array) -> tuple[float, Array]:
        shares = softmax(logits)
        posteriors = log_posterior((streams * shares).astype(np.float32) @ scores)
        entropies = entropy(posteriors)
        slopes = -probabilities(posteriors) * (posteriors + entropies[:, None])
        by_share = streams * np.einsum("tsw,tw->s", scores, slopes, dtype=np.float64) / tokens
        return entropies.mean(dtype=np.float64), shares * (by_share - shares @ by_share)

    solution = minimize(loss, np.zeros(streams), jac=True, method="L-BFGS-B", options={"maxiter": MAX_ITERATIONS})
    return (streams * softmax(solution.x)).astype(np.float32)
