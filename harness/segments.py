"""A ragged batch: items of different lengths whose rows lie end to end in one array."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from harness.arrays import Array, read_only


@dataclass(frozen=True, eq=False)
class Segments:
    """The lengths of items whose rows lie end to end in one array, such as the frames of some tokens.

    >>> Segments([2, 3]).positions
    array([0, 1, 0, 1, 2])
    """

    lengths: Array
    """`(segments,)` rows in each."""

    def __init__(self, lengths: ArrayLike) -> None:
        object.__setattr__(self, "lengths", read_only(lengths, np.int64))

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def bounds(self) -> Array:
        """`(segments + 1,)`: segment i owns the rows from `bounds[i]` up to `bounds[i + 1]`."""
        return read_only(np.concatenate([[0], np.cumsum(self.lengths)]))

    @property
    def total(self) -> int:
        return int(self.bounds[-1])

    @cached_property
    def owners(self) -> Array:
        """`(rows,)` the segment of each row."""
        return read_only(np.repeat(np.arange(len(self)), self.lengths))

    @cached_property
    def positions(self) -> Array:
        """`(rows,)` the place of each row in its segment."""
        return read_only(np.arange(self.total) - self.bounds[self.owners])

    def parts(self, count: ArrayLike) -> Array:
        """`(rows,)` each row's part, if segments are cut into `count` equal parts. `count` may differ by segment."""
        return self.positions * np.broadcast_to(count, len(self))[self.owners] // self.lengths[self.owners]

    def shifted(self, offsets: ArrayLike) -> Array:
        """`(rows, offsets)` the rows at these distances, held within each row's own segment."""
        first, stop = self.bounds[self.owners, None], self.bounds[self.owners + 1, None]
        return np.clip(np.arange(self.total)[:, None] + np.asarray(offsets), first, stop - 1)

    def take(self, chosen: ArrayLike) -> tuple[Segments, Array]:
        """The segments that some indices or a mask select, and the indices of their rows."""
        taken = Segments(self.lengths[np.asarray(chosen)])
        return taken, self.bounds[:-1][np.asarray(chosen)][taken.owners] + taken.positions

    def split(self, values: Array) -> list[Array]:
        return [values[start:stop] for start, stop in pairwise(self.bounds.tolist())]

    def means(self, values: ArrayLike) -> Array:
        """From `(rows, ...)` values to their `(segments, ...)` means. No segment may be empty."""
        return (np.add.reduceat(np.asarray(values), self.bounds[:-1], axis=0).T / self.lengths).T

    def blocks(self, rows: int) -> list[slice]:
        """Runs of whole segments with about this many rows each."""
        cuts = np.unique([*np.searchsorted(self.bounds, np.arange(0, self.total, max(rows, 1))), len(self)])
        return [slice(first, last) for first, last in pairwise(cuts.tolist())]
