"""Feeds labelled evidence to the rules that fit, within a memory budget."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from harness.arrays import Array, read_only
from harness.experiment.source import Batch, Source
from harness.interfaces.evidence import Evidence, StreamEvidence

KEPT_BYTES = 250_000_000
"""Evidence up to this size is scored once for all passes and rules. The rest is scored anew each time."""


@dataclass
class Replay:
    source: Source
    parts: Sequence[Hashable]
    conditions: Sequence[str]
    _kept: dict[Hashable, list[Batch]] = field(default_factory=dict)
    _room: int = KEPT_BYTES

    def __iter__(self) -> Iterator[tuple[Evidence, Array]]:
        for part in self.parts:
            for batch in self._kept.get(part) or self._scored(part):
                # A token whose word has no model teaches nothing about fusion.
                usable = np.isin(batch.labels, np.flatnonzero(batch.trained))
                if usable.all():
                    yield Evidence(batch.evidence.streams), read_only(batch.labels)
                elif usable.any():
                    yield batch.evidence.take(np.flatnonzero(usable)), read_only(batch.labels[usable])

    def _scored(self, part: Hashable) -> Iterator[Batch]:
        batches: list[Batch] = []
        counted: set[StreamEvidence] = set()
        for batch in self.source.batches(part, self.conditions):
            yield batch
            if self._room > 0:
                batches.append(batch)
                for stream in set(batch.evidence.streams) - counted:
                    self._room -= stream.frame_scores.nbytes + stream.features.nbytes
                    counted.add(stream)
        if self._room > 0:
            self._kept[part] = batches
