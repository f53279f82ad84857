"""A trained joint model as a rule. It makes one stream of evidence from all the streams' features, and follows that."""

from collections.abc import Mapping, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from harness.arrays import Array, read_only
from harness.interfaces.evidence import Evidence, StreamEvidence
from harness.interfaces.framing import StreamInputs
from harness.saving import saved_as
from harness.segments import Segments
from harness.tasks.single_stream import SingleStream

_LATEST: WeakKeyDictionary[Evidence, tuple[object, StreamEvidence]] = WeakKeyDictionary()
"""The model that last scored a batch, and its answer. One decision asks for that several times."""


@saved_as("harness.TrainedJoint", "stream", "scorer")
class TrainedJoint(SingleStream):
    scorer: Any

    def of(self, evidence: Evidence) -> StreamEvidence:
        if evidence not in _LATEST or _LATEST[evidence][0] is not self.scorer:
            inputs = {stream.name: stream.inputs() for stream in evidence.streams}
            frames, segments = in_step(inputs)
            missing = {name: stream.missing for name, stream in inputs.items()}
            scored = self.scorer.score(frames, segments, missing)
            if not isinstance(scored, StreamEvidence) or len(scored.decoder.lengths) != len(segments):
                raise TypeError(f"score must return StreamEvidence for {len(segments)} tokens")
            _LATEST[evidence] = self.scorer, scored.flattened(np.logical_and.reduce(list(missing.values())))
        return _LATEST[evidence][1]


def fastest(rates: Sequence[float]) -> int:
    """The stream whose frames the others follow."""
    return int(np.argmax(rates))


def in_step(streams: Mapping[str, StreamInputs]) -> tuple[dict[str, Array], Segments]:
    """Resample each stream to the frames of the fastest, by the nearest in time. Also gives the fastest's segments."""
    inputs = list(streams.values())
    lead = inputs[fastest([stream.framing.rate for stream in inputs])]

    def resampled(stream: StreamInputs) -> Array:
        if stream.framing == lead.framing:
            return stream.frames
        owners, position = lead.segments.owners, lead.segments.positions - lead.framing.margin
        lengths = stream.segments.lengths[owners]
        inner = lengths - 2 * stream.framing.margin
        lead_inner = lead.segments.lengths[owners] - 2 * lead.framing.margin
        within = np.clip(position, 0, lead_inner)
        outside = np.floor((position - within) * stream.framing.rate / lead.framing.rate).astype(np.int64)
        rows = np.clip(stream.framing.margin + within * inner // lead_inner + outside, 0, lengths - 1)
        return read_only(stream.frames[stream.segments.bounds[owners] + rows])

    return {name: resampled(stream) for name, stream in streams.items()}, lead.segments
