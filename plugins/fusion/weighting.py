"""Stream exponents, which several rules share."""

import math
from functools import cache
from itertools import combinations

import numpy as np
from pydantic import Field

from harness import Array, Evidence

from .levels import LevelRule

MAX_WEIGHTINGS = 2000


@cache
def lattice(streams: int, steps: int) -> Array:
    """`(weightings, streams)`: all exponents that sum to 1 with `steps` evenly spaced values in [0, 1]."""
    slots = steps + streams - 2
    dividers = np.array([(-1, *places, slots) for places in combinations(range(slots), streams - 1)])
    return (np.diff(dividers) - 1) / (steps - 1)


def lattice_size(streams: int, steps: int) -> int:
    return math.comb(steps + streams - 2, streams - 1)


def lattice_objection(streams: int, steps: int) -> str | None:
    if (size := lattice_size(streams, steps)) > MAX_WEIGHTINGS:
        return (
            f"would try {size:,} weightings of {streams} streams, past the limit of {MAX_WEIGHTINGS:,}. Lower weights="
        )
    return None


def weighted_sum(weights: Array, scores: Array) -> Array:
    """From `(streams,)` exponents and `(streams, ...)` log scores, the log of the weighted product."""
    return (np.asarray(weights, scores.dtype) @ scores.reshape(len(scores), -1)).reshape(scores.shape[1:])


class LikelihoodRule(LevelRule):
    """It can first put the streams on one scale, as in eq. 4 of Stewart et al. 2014."""

    per_dimension: bool = Field(default=False, description="Raise each likelihood to 1 / its stream's dimensions.")

    def inputs(self, evidence: Evidence) -> Array:
        if not self.per_dimension:
            return super().inputs(evidence)
        dimensions = np.array([max(stream.features.shape[1], 1) for stream in evidence.streams], np.float32)
        return super().inputs(evidence) / dimensions[:, None, None]
