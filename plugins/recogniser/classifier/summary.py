"""One vector for each token, whatever its length."""

import numpy as np

from harness import Array, Segments

PARTS = 4
LAGS = (1, 2, 4, 8)
MOST_CORRELATED = 12
"""A stream with more dimensions gets no correlations."""


def summarise(frames: Array, segments: Segments, single: bool) -> Array:
    if single:
        return frames if len(frames) == len(segments) else segments.means(frames)
    pieces, order = [], []
    for length in np.unique(segments.lengths).tolist():  # tokens of one length make one array
        order.append(np.flatnonzero(segments.lengths == length))
        alike = frames if len(order[-1]) == len(segments) else frames[segments.take(order[-1])[1]]
        pieces.append(_summaries(np.ascontiguousarray(alike.reshape(len(order[-1]), length, -1).swapaxes(1, 2))))
    return np.concatenate(pieces, dtype=np.float32)[np.concatenate(order).argsort()]


def _summaries(values: Array) -> Array:
    """From `(tokens, dimensions, frames)`."""
    _, dimensions, length = values.shape
    membership = np.arange(length * PARTS).reshape(length, PARTS)[..., None] // length == np.arange(PARTS)
    parts = values.reshape(-1, length) @ (membership.sum(axis=1) / length).astype(np.float32)
    centred = values - (mean := parts.mean(axis=1).reshape(-1, dimensions))[..., None]
    floor = (1e-4 * mean) ** 2 + np.float32(1e-20)
    variance = _power(centred) + floor
    changes = [_power(centred[..., lag:] - centred[..., :-lag]) + floor for lag in LAGS]
    columns = [parts.reshape(len(values), -1), values.min(axis=2), values.max(axis=2), np.log(variance)]
    columns += [np.log(change / variance) for change in changes]
    if dimensions <= MOST_CORRELATED:
        unit = centred / np.sqrt(variance * length)[..., None]
        columns.append((unit @ unit.swapaxes(1, 2))[:, *np.triu_indices(dimensions, 1)])
    return np.column_stack([*columns, np.full(len(values), np.log(length))])


def _power(values: Array) -> Array:
    return np.einsum("tdf,tdf->td", values, values) / max(values.shape[2], 1)
