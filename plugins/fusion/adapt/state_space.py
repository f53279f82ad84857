"""Where a stream's frames and states lay in the development data, on the axes that best tell states apart."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from harness import Array, saved_as

from ..gate.correction import RIDGE, StateSums, side_by_side
from ..gate.experts import StreamExperts
from ..learning import with_constant

AXES = 48
PRIOR_FRAMES = 5
"""Draws the means of rarely seen states towards the overall mean."""
TIE_BREAK = 1e-3
"""Where there are fewer states than axes, this share of the total variance picks the remaining ones."""
FARTHEST = 50
"""Points are clipped at this many deviations, so that a few frames can't swamp a pool's sums."""


@saved_as("harness_plugins.StateSpace", "centre", "axes", "codes", "moments")
@dataclass(frozen=True)
class StateSpace:
    """A linear discriminant projection of what a stream's corrector reads, with each state's place in it."""

    centre: Array
    axes: Array
    """`(inputs, axes)`, along each of which a state's frames have unit variance."""
    codes: Array
    """`(states, codes)` each state's mean on the leading axes, standardised. A column of ones follows."""
    moments: Array
    """The mean outer product of a frame's code followed by its point."""

    @classmethod
    def of(cls, state_sums: StateSums) -> Self:
        from scipy.linalg import eigh

        products, sums, counts = (
            by_part.sum(axis=0) for by_part in (state_sums.products, state_sums.sums, state_sums.counts)
        )
        frames = counts.sum()
        centre = sums.sum(axis=0) / frames
        sums = sums - counts * centre
        means = sums / (counts + PRIOR_FRAMES)
        total = products / frames - np.outer(centre, centre) + RIDGE * np.eye(len(centre))
        between = means.T @ sums / frames
        axes = eigh(between + TIE_BREAK * total, total - between)[1][:, : -AXES - 1 : -1]

        codes = means @ axes[:, : len(means) - 1]
        codes = with_constant(codes / np.sqrt((counts * codes**2).sum(axis=0) / frames + 1e-9))
        of_codes = codes.T @ (counts * codes) / frames + 1e-3 * np.eye(codes.shape[1])
        mixed = codes.T @ sums @ axes / frames
        moments = np.block([[of_codes, mixed], [mixed.T, axes.T @ total @ axes]])
        return cls(centre.astype(np.float32), axes.astype(np.float32), codes.astype(np.float32), moments)

    def points(self, stream: StreamExperts) -> Array:
        """`(frames, axes)`"""
        inputs = side_by_side(stream.components, stream.decoder.segments.shifted(stream.corrector.lags))
        return np.clip(inputs @ self.axes - self.centre @ self.axes, -FARTHEST, FARTHEST)
