"""The scale of a stream's or a rule's scores, which language weights and beams are multiples of."""

import numpy as np

from harness.arrays import Array

FRAME_WEIGHT = 0.3
"""The usual language weight of a search, as a multiple of the frame scores' typical gap."""


def usual_language_weight(frames: Array) -> float:
    """The language weight that suits the scale of these `(frames, states)` scores, before any tuning."""
    return FRAME_WEIGHT * typical_gap(frames[::7])


def typical_gap(scores: Array) -> float:
    """The mean gap from a row's best to its median, among its finite scores. `nanmedian` is far slower."""
    ordered, rows = np.sort(scores, axis=1), np.arange(len(scores))
    first, last = np.isneginf(ordered).sum(axis=1), scores.shape[1] - 1
    middle = ordered[rows, (first + last) // 2] + ordered[rows, np.minimum((first + last + 1) // 2, last)]
    with np.errstate(invalid="ignore"):
        return max(float(np.nan_to_num(ordered[:, -1] - middle / 2, posinf=0).mean()), 1e-30)
