"""The loops of `summarise`, which read each token once."""

import numpy as np
from numba import njit

from harness import Array

kernel = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")


@kernel
def _dot(a: Array, b: Array) -> np.float32:
    total = np.float32(0)
    for t in range(len(a)):
        total += a[t] * b[t]
    return total


@kernel
def _squared_distance(a: Array, b: Array) -> np.float32:
    total = np.float32(0)
    for t in range(len(a)):
        total += (a[t] - b[t]) ** 2
    return total


@kernel
def fill_summaries(frames: Array, bounds: Array, parts: int, lags: Array, correlate: bool, out: Array) -> None:
    """Each row: the means of each dimension's parts; the minima; the maxima; the variances; for each lag the mean
    squared changes, over the variance; any correlations; and the log of the length."""
    width = frames.shape[1]
    centred, weights = np.empty((width, np.diff(bounds).max()), np.float32), np.empty((parts, 0), np.float32)
    for token in range(len(out)):
        token_frames, row = frames[bounds[token] : bounds[token + 1]], out[token]
        length, variances = len(token_frames), row[width * (parts + 2) :]
        if weights.shape[1] != length:  # a frame that lies across two parts is shared between them
            weights = np.zeros((parts, length), np.float32)
            for piece in range(length * parts):
                weights[piece // length, piece // parts] += 1 / length
        for d in range(width):
            values, low, high = centred[d, :length], token_frames[0, d], token_frames[0, d]
            for t in range(length):
                values[t] = value = token_frames[t, d]
                low, high = min(low, value), max(high, value)
            row[width * parts + d], row[width * (parts + 1) + d], mean = low, high, np.float32(0)
            for part in range(parts):
                row[d * parts + part] = _dot(values, weights[part])
                mean += row[d * parts + part] / np.float32(parts)
            for t in range(length):
                values[t] -= mean
            floor = np.float32(1e-8) * mean * mean + np.float32(1e-20)
            variances[d] = _dot(values, values) / length + floor
            for place, lag in enumerate(lags):
                steps = max(length - lag, 0)
                change = _squared_distance(values[length - steps :], values[:steps]) / max(steps, 1) + floor
                variances[width * (place + 1) + d] = change / variances[d]
        column = width * (parts + 3 + len(lags))
        for first in range(width if correlate else 0):
            for second in range(first + 1, width):
                spreads = np.sqrt(variances[first]) * np.sqrt(variances[second]) * length
                row[column] = _dot(centred[first, :length], centred[second, :length]) / spreads
                column += 1
        row[column] = np.log(length)
