"""Averages the frames of long tokens, whose neighbours say much the same, so that they cost no more than short ones."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from harness import Decoder, Evidence, Segments, StreamEvidence

from ..learning import with_frames

FRAMES_PER_STATE = 3
"""The median token keeps at least this many frames for each state, as speech has."""


def pool_sizes(evidence: Evidence) -> tuple[int, ...]:
    """For each stream, how many frames become one. Sentences keep theirs, which are searched."""
    return tuple(_pool_size(stream.decoder) for stream in evidence.streams)


def _pool_size(decoder: Any) -> int:
    if not isinstance(decoder, Decoder):
        return 1
    return max(int(np.median(decoder.lengths)) // (decoder.states * FRAMES_PER_STATE), 1)


class Pooling:
    """Averages each stream's frames in pools of its size. Streams or decoders that were one object stay so."""

    def __init__(self, sizes: Sequence[int]) -> None:
        self.sizes, self._known = tuple(sizes), WeakKeyDictionary[Any, Any]()

    def __call__(self, evidence: Evidence) -> Evidence:
        pairs = zip(map(with_frames, evidence.streams), self.sizes, strict=True)
        streams = [self._pooled(stream, size) if size > 1 else stream for stream, size in pairs]
        return Evidence(streams, evidence.groups)

    def _pooled(self, stream: StreamEvidence, size: int) -> StreamEvidence:
        if stream not in self._known:
            fine = stream.decoder
            coarse = replace(fine, lengths=np.maximum(fine.lengths // size, fine.states), stay=fine.stay * size)
            coarse = self._known.setdefault(fine, coarse)
            pools = Segments(np.bincount(coarse.bounds[fine.segments.owners] + fine.segments.parts(coarse.lengths)))
            features, scores = pools.means(stream.features), pools.means(stream.frame_scores) * size
            self._known[stream] = StreamEvidence(stream.name, features, scores, coarse)
        return self._known[stream]
