"""The loops around the FFT, each in one pass over its data."""

import numpy as np
from numba import njit

from harness import Array

kernel = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")


@kernel
def window(samples: Array, hop: int, taper: Array, preemphasis: float, out: Array, energies: Array) -> None:
    """Pre-emphasise, taper and zero-pad each frame, and note its raw energy."""
    length = len(taper)
    for t in range(len(out)):
        frame, row = samples[t * hop : t * hop + length], out[t]
        energy = frame[0] * frame[0]
        row[0] = (frame[0] - preemphasis * frame[0]) * taper[0]
        for n in range(length - 1):
            energy += frame[n + 1] * frame[n + 1]
            row[n + 1] = (frame[n + 1] - preemphasis * frame[n]) * taper[n + 1]
        padding = row[length:]
        for n in range(len(padding)):
            padding[n] = 0
        energies[t] = energy


@kernel
def magnitudes(parts: Array, squared: bool, out: Array) -> None:
    """Fill `out` with the magnitudes, or their squares, of numbers whose real and imaginary `parts` alternate."""
    for i in range(len(out)):
        power = parts[2 * i] * parts[2 * i] + parts[2 * i + 1] * parts[2 * i + 1]
        out[i] = power if squared else np.sqrt(power)


@kernel
def add_deltas(values: Array, statics: int, weights: Array) -> None:
    """Fill each block of `statics` columns with the weighted differences, over time, of the block before it."""
    last = len(values) - 1
    for column in range(statics, values.shape[1], statics):
        for t in range(last + 1):
            for d in range(column, column + statics):
                total = np.float32(0)
                for lag in range(len(weights)):
                    later, earlier = min(t + lag + 1, last), max(t - lag - 1, 0)
                    total += weights[lag] * (values[later, d - statics] - values[earlier, d - statics])
                values[t, d] = total
