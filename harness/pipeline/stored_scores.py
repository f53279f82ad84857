"""Keeps the scores of costly recognisers in the cache."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from harness.arrays import Array
from harness.digests import bytes_digest
from harness.execution.cache import Cache, cache_key
from harness.interfaces.evidence import StreamEvidence
from harness.segments import Segments

type Scorer = Callable[[Array, Segments], StreamEvidence]
"""Scores one stream's tokens, whose frames lie end to end."""


@dataclass(frozen=True)
class ScoreStore:
    """Says how one model's scores for one stream are kept. Without a `model_key`, they are not."""

    cache: Cache
    model_key: str = ""
    pretrained: bool = False
    """Such a model serves all folds and seeds, so its scores are kept by recording. Others' are kept by block."""

    @property
    def keeps_blocks(self) -> bool:
        return bool(self.model_key) and not self.pretrained

    def block_key(self, variant: str, shard: int, for_fitting: bool, tokens: slice) -> str:
        return cache_key("scores", self.model_key, variant, shard, for_fitting, tokens.start, tokens.stop)

    def recall(self, *key: object) -> Any:
        return self.cache.read(cache_key("scores", self.model_key, key))

    def keep(self, value: object, *key: object) -> None:
        self.cache.write(cache_key("scores", self.model_key, key), value)

    def by_recording(self, scorer: Scorer, frames: Array, segments: Segments, owners: Array) -> StreamEvidence:
        """Call the scorer, and cache a pretrained model's scores by recording. `owners` has each token's recording."""
        if not (self.model_key and self.pretrained):
            return scorer(frames, segments)
        scored = []
        for owner in dict.fromkeys(owners.tolist()):
            taken, rows = segments.take(owners == owner)
            recording_frames = np.ascontiguousarray(frames[rows])
            key = cache_key("scores", self.model_key, taken.lengths, bytes_digest(recording_frames.data))
            scored.append(self.cache.get(key, partial(scorer, recording_frames, taken)))
        first, *rest = scored
        return first.followed_by(rest, first.decoder.followed_by([piece.decoder for piece in rest])) if rest else first
