"""A network's training tokens in memory, clean and in corrupted copies, and the batches that are drawn from them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np

from harness import Array, Segments

from .targets import IGNORED

KEPT_VALUES = 200_000_000
"""Past about this many values, each part of the data keeps only some of its corrupted copies."""
LARGEST_INPUT = 100.0
"""Scaled inputs are held within this, so that they fit in 16 bits."""


class Copy(NamedTuple):
    """Some tokens under one condition."""

    streams: Sequence[Array]
    """For each stream, `(frames, width)`: the tokens end to end, in the same rows."""
    clean: bool
    """A clean copy comes first, and then the corrupted copies of the same tokens."""


class Step(NamedTuple):
    streams: Sequence[Array]
    """For each stream, `(tokens, frames, width)`."""
    targets: Array
    """`(tokens, frames)`"""


@dataclass(frozen=True)
class TrainingSet:
    values: Sequence[Array]
    """For each stream, all its different copies end to end."""
    starts: Array
    """`(tokens, most copies, streams)` the first row of each token in `values`. The first copy is clean."""
    copies: Array
    """`(tokens,)` how many copies each has."""
    segments: Segments
    targets: Array
    """`(frames,)`"""

    @classmethod
    def of(cls, copies: Iterable[Copy], segments: Sequence[Segments], targets: Sequence[Array], seed: int) -> Self:
        """`segments` and `targets` are those of each clean copy."""
        rng, total = np.random.default_rng(seed), sum(part.total for part in segments)
        pieces: list[list[Array]] = []
        places = []
        for part, (clean, *corrupted) in zip(segments, _by_original(copies), strict=True):
            pieces = pieces or [[] for _ in clean]
            room, kept = KEPT_VALUES * part.total / total, list[list[int]]()
            known: list[list[tuple[Array, int]]] = [[] for _ in clean]
            for copy in (clean, *(corrupted[number] for number in rng.permutation(len(corrupted)))):
                if room > 0 or len(kept) < 2:
                    stored = sum(map(len, known))
                    kept.append([_first_row(*stream) for stream in zip(copy, known, pieces, strict=True)])
                    room -= (sum(map(len, known)) - stored) * np.mean([frames.size for frames in copy])
            places.append(part.bounds[:-1, None, None] + np.array(kept))
        most = max(rows.shape[1] for rows in places)
        return cls(
            values=[np.concatenate(pieces.pop(0)) for _ in range(len(pieces))],
            starts=np.concatenate([np.pad(rows, ((0, 0), (0, most - rows.shape[1]), (0, 0))) for rows in places]),
            copies=np.concatenate([np.full(len(rows), rows.shape[1]) for rows in places]),
            segments=Segments(np.concatenate([part.lengths for part in segments])),
            targets=np.concatenate(targets),
        )

    def steps(
        self, tokens: Array, rng: np.random.Generator, step_frames: int, crop: int, clean_share: float
    ) -> Iterator[Step]:
        """One pass over these tokens, in steps of about `step_frames`. A long token gives random crops instead."""
        lengths = self.segments.lengths
        drawn = np.repeat(tokens, np.maximum(lengths[tokens] // crop, 1))
        sizes = np.minimum(lengths[drawn], crop)
        # Tokens of about one length share a step, so that little of it is padding.
        order = np.argsort(sizes * rng.uniform(1, 1.25, len(drawn)))
        blocks = Segments(sizes[order]).blocks(step_frames)
        for number in rng.permutation(len(blocks)):
            batch = drawn[order[blocks[number]]]
            size = min(lengths[batch].max(), crop)
            # A crop may hang over an end, or the frames near the ends would be seen too seldom.
            spare = np.maximum(lengths[batch] - size, 0)
            offsets = np.clip(rng.integers(-size // 2, spare + size // 2 + 1), 0, spare)[:, None] + np.arange(size)
            inside = offsets < lengths[batch, None]
            offsets = np.minimum(offsets, lengths[batch, None] - 1)
            corrupted = 1 + (rng.random(len(batch)) * (self.copies[batch] - 1)).astype(np.int64)
            copy = np.where((rng.random(len(batch)) < clean_share) | (self.copies[batch] == 1), 0, corrupted)
            firsts = self.starts[batch, copy].T
            streams = [
                values.take(first[:, None] + offsets, axis=0) for values, first in zip(self.values, firsts, strict=True)
            ]
            yield Step(streams, np.where(inside, self.targets[self.segments.bounds[batch, None] + offsets], IGNORED))


def _by_original(copies: Iterable[Copy]) -> Iterator[list[Sequence[Array]]]:
    """Each clean copy's streams, followed by those of its corrupted copies."""
    originals = 0

    def original(copy: Copy) -> int:
        nonlocal originals
        if copy.clean:
            originals += 1
        return originals

    for _, group in groupby(copies, original):
        yield [list(map(_in_16_bits, copy.streams)) for copy in group]


def _in_16_bits(frames: Array) -> Array:
    return np.clip(frames, -LARGEST_INPUT, LARGEST_INPUT).astype(np.float16)


def _first_row(frames: Array, known: list[tuple[Array, int]], pieces: list[Array]) -> int:
    """Where these frames start among a stream's `pieces`. Many conditions leave a stream as an earlier one has it."""
    for earlier, row in known:
        if np.array_equal(earlier.view(np.uint16), frames.view(np.uint16)):
            return row
    known.append((frames, sum(map(len, pieces))))
    pieces.append(frames)
    return known[-1][1]
