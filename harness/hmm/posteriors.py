"""Posteriors over states or words, with equal priors, in the log domain."""

import numpy as np
from numpy.typing import ArrayLike

from harness.arrays import Array, read_only


def max_weighted_posterior(scores: ArrayLike, weights: ArrayLike) -> tuple[Array, Array]:
    """For each state, the largest of its log posteriors under several weightings of the streams.

    `scores` is `(streams, frames, states)` finite natural-log likelihoods, and `weights` is
    `(weightings, streams)` non-negative exponents. Returns the `(frames, states)` maxima, and the
    `(frames, weightings)` logs of the posteriors' denominators.
    """
    from harness.hmm import score_kernels

    scores, weights = read_only(scores, np.float32), read_only(weights, np.float32)
    if scores.ndim != 3 or weights.ndim != 2 or weights.shape[1] != len(scores):
        raise ValueError(f"scores of shape {scores.shape} don't suit weights of shape {weights.shape}")
    if weights.min() < 0 or weights.sum(axis=1).min() <= 0:
        raise ValueError("each weighting needs non-negative exponents that are not all zero")
    out = np.empty(scores.shape[1:], np.float32)
    normalisers = np.empty((scores.shape[1], len(weights)), np.float32)
    score_kernels.max_weighted_posterior(scores, weights, out, normalisers)
    return out, normalisers


def log_posterior(scores: ArrayLike) -> Array:
    """Natural-log likelihoods of any shape, normalised so that their exponentials sum to 1 on the last axis."""
    shape = np.shape(scores)
    return max_weighted_posterior(np.reshape(scores, (1, -1, shape[-1])), [[1]])[0].reshape(shape)


def log_sum(scores: ArrayLike) -> Array:
    """The log of the sum of the exponentials, over the first axis, of finite scores."""
    from harness.hmm import score_kernels

    stacked = np.ascontiguousarray(scores, np.float32)
    out = np.empty((1, stacked[0].size), np.float32)
    score_kernels.mix(read_only(stacked.reshape(len(stacked), 1, -1)), out)
    return out.reshape(stacked.shape[1:])
