"""Compiled loops over frames and states. All arrays of scores are contiguous float32."""

import numpy as np

from harness.arrays import Array
from harness.search.lanes import (
    LOWEST,
    WIDTH,
    exp,
    first,
    kernel,
    load,
    log,
    max_across,
    maximum,
    repeated,
    store,
    sum_across,
)


@kernel
def mix(components: Array, out: Array) -> None:
    """Log-sum-exp over the first axis of `(terms, values)`, into `(values,)`."""
    size = out.size
    for i in range(0, size, WIDTH):
        left = min(size - i, WIDTH)
        top = repeated(LOWEST)
        for g in range(len(components)):
            top = maximum(top, load(components, g * size + i, left))
        total = repeated(0.0)
        for g in range(len(components)):
            total = total + exp(load(components, g * size + i, left) - top)
        store(out, i, left, top + log(total))


@kernel
def max_weighted_posterior(scores: Array, weights: Array, out: Array, normalisers: Array) -> None:
    """See `harness.max_weighted_posterior`. Fills `out` and the `(frames, weightings)` log denominators."""
    streams, frames, states = scores.shape
    weightings = len(weights)
    padded = -(-states // WIDTH) * WIDTH
    weighted = np.empty((weightings, padded), np.float32)
    peaks = np.empty((weightings, WIDTH), np.float32)
    offsets = np.empty((weightings, WIDTH), np.float32)
    # Each step runs for all weightings before the next, so that their slow reductions overlap.
    for t in range(frames):
        for w in range(weightings):
            peak = repeated(-np.inf)
            for s in range(0, states, WIDTH):
                total = repeated(0.0)
                for k in range(streams):
                    total = total + load(scores, (k * frames + t) * states + s, states - s) * weights[w, k]
                store(weighted, w * padded + s, WIDTH, total)
                peak = maximum(peak, total)
            store(peaks, w * WIDTH, WIDTH, max_across(peak))
        for w in range(weightings):
            peak, total = load(peaks, w * WIDTH, WIDTH), repeated(0.0)
            for s in range(0, states, WIDTH):
                total = total + exp(load(weighted, w * padded + s, WIDTH) - peak)
            store(offsets, w * WIDTH, WIDTH, total)
        for w in range(weightings):
            offset = load(peaks, w * WIDTH, WIDTH) + log(sum_across(load(offsets, w * WIDTH, WIDTH)))
            store(offsets, w * WIDTH, WIDTH, offset)
            normalisers[t, w] = first(offset)
        for s in range(0, states, WIDTH):
            best = repeated(-np.inf)
            for w in range(weightings):
                best = maximum(best, load(weighted, w * padded + s, WIDTH) - load(offsets, w * WIDTH, WIDTH))
            store(out, t * states + s, states - s, best)
