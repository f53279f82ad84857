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
    from harness.search import score_kernels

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


def log_sum(scores: ArrayLike, out: Array | None = None) -> Array:
    """The log of the sum of the exponentials, over the first axis, of finite scores.

    `out`, if given, is a contiguous float32 array of the answer's shape.
    """
    from harness.search import score_kernels

    stacked = read_only(scores, np.float32)
    out = np.empty(stacked.shape[1:], np.float32) if out is None else out
    if out.shape != stacked.shape[1:] or out.dtype != np.float32 or not out.flags.c_contiguous:
        raise ValueError("out must be a contiguous float32 array of the answer's shape")
    score_kernels.mix(stacked.reshape(len(stacked), -1), out.reshape(-1))
    return out
