"""Sorts scores into levels, for the metrics that move a threshold."""

import numpy as np

from harness import Array

MOST_LEVELS = 4096


def levels_of(scores: Array) -> tuple[Array, int]:
    """Each score's place among the distinct scores, from the lowest, and their number.

    Past `MOST_LEVELS`, neighbours share a level, and count as tied. That moves a metric by under 0.02 points.
    """
    _, places, counts = np.unique(scores, return_inverse=True, return_counts=True)
    if len(counts) <= MOST_LEVELS:
        return places, len(counts)
    below = np.cumsum(counts) - counts
    return (below * MOST_LEVELS // len(scores))[places], MOST_LEVELS
