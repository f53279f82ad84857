"""One vector for each token, whatever its length."""

import numpy as np

from harness import Array, Segments

PARTS = 4
LAGS = (1, 2, 4, 8)
MOST_CORRELATED = 12
"""A stream with more dimensions gets no correlations."""


def summarise(frames: Array, segments: Segments, single: bool) -> Array:
    """`(tokens, measures)` summaries. With `single`, the tokens are vectors, and so are their own summaries."""
    if single:
        return frames if len(frames) == len(segments) else segments.means(frames)
    from .summary_kernel import fill_summaries

    dimensions = frames.shape[1]
    pairs = dimensions * (dimensions - 1) // 2 if dimensions <= MOST_CORRELATED else 0
    out = np.empty((len(segments), dimensions * (PARTS + 3 + len(LAGS)) + pairs + 1), np.float32)
    values = np.ascontiguousarray(frames, np.float32).view()
    values.setflags(write=False)  # or numba would compile a second time
    fill_summaries(values, segments.bounds, PARTS, np.array(LAGS), pairs > 0, out)
    spreads = out[:, dimensions * (PARTS + 2) : dimensions * (PARTS + 3 + len(LAGS))]
    np.log(spreads, out=spreads)
    return out
