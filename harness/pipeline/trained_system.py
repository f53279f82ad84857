"""A system's trained models, which turn cut features into evidence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from harness.arrays import Array, read_only
from harness.errors import blamed_on
from harness.interfaces.evidence import StreamEvidence
from harness.interfaces.features import Transform
from harness.interfaces.recogniser import Model
from harness.pipeline.features import Layout
from harness.pipeline.systems import Stream
from harness.search.grammar import Grammar
from harness.search.sentences import SentenceDecoder
from harness.segments import Segments


def transformed(frames: Array, transforms: Sequence[Transform | None], layout: Layout, stream: str) -> Array:
    """A stream's frames as its model sees them."""
    if not any(transforms):
        return frames
    with blamed_on(f"The learned transform of {stream} failed"):
        columns = zip(transforms, np.split(frames, np.cumsum(layout.widths)[:-1], axis=1), strict=True)
        return np.hstack([part(values) if part else values for part, values in columns], dtype=np.float32)


@dataclass(frozen=True)
class Recognition:
    """Each field but the last two has an entry for each stream."""

    streams: Sequence[Stream]
    layouts: Sequence[Layout]
    transforms: Sequence[Sequence[Transform | None]]
    models: Sequence[Model]
    trained: Array
    """`(words,)` whether the word had training tokens. Others are never predicted."""
    grammar: Grammar | None

    def score(self, index: int, frames: Array, segments: Segments) -> StreamEvidence:
        stream = self.streams[index]
        frames = read_only(transformed(frames, self.transforms[index], self.layouts[index], stream.name))
        with blamed_on(f"The recogniser {stream.recogniser.spec} failed on the stream {stream.name}"):
            evidence = self.models[index].score(stream.name, frames, segments)
            check_evidence(evidence, len(segments), None if self.grammar else len(self.trained))
        return evidence if evidence.name == stream.name else replace(evidence, name=stream.name)


def check_evidence(evidence: object, tokens: int, words: int | None) -> None:
    """`words` is None for sentences."""
    if not isinstance(evidence, StreamEvidence):
        raise TypeError(f"score must return StreamEvidence, not {type(evidence).__name__}")
    decoder = evidence.decoder
    if isinstance(decoder, SentenceDecoder) != (words is None):
        raise TypeError("sentences need evidence with a SentenceDecoder, and words need a Decoder")
    found = len(decoder.lengths), words and decoder.words
    if found != (tokens, words) or len(evidence.features) != len(evidence.frame_scores):
        raise ValueError(f"it scored the shape {found}, not (tokens, words) = {tokens, words}")
    if not decoder.checked(evidence.frame_scores, decoder.columns).min() > -np.inf:
        raise ValueError("the frame scores hold minus infinity")


def sharing_decoders(streams: Sequence[StreamEvidence], known: list[object]) -> list[StreamEvidence]:
    """Equal decoders become one object, which is how evidence shows that streams share their states."""
    shared = []
    for stream in streams:
        decoder = next((other for other in known if stream.decoder is other or stream.decoder.same_as(other)), None)
        known += [stream.decoder] * (decoder is None)
        shared.append(stream if decoder in (None, stream.decoder) else replace(stream, decoder=decoder))
    return shared
