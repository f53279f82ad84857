"""A system's trained models, which turn recordings into evidence. A fold tests one, and `fit` saves one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from harness.arrays import Array, read_only
from harness.data.corpora import ReaderSettings
from harness.errors import blamed_on
from harness.interfaces.evidence import StreamEvidence
from harness.interfaces.features import Transform
from harness.interfaces.recogniser import Model
from harness.pipeline.layout import Layout
from harness.pipeline.systems import Stream
from harness.saving import saved_as
from harness.search.candidates import ProposalDecoder
from harness.segments import Segments
from harness.tasks.batch import Vocabulary
from harness.tasks.task import Task


@saved_as("harness.TrainedStream", "stream", "layout", "transforms", "model")
@dataclass(frozen=True)
class TrainedStream:
    stream: Stream
    layout: Layout
    transforms: Sequence[Transform | None]
    """What each of its feature plugins has learned, if anything."""
    model: Model

    def transformed(self, frames: Array) -> Array:
        return read_only(transformed(frames, self.transforms, self.layout, self.stream.name))

    def score(self, task: Task, words: int, frames: Array, segments: Segments) -> StreamEvidence:
        name, inputs = self.stream.name, self.transformed(frames)
        with blamed_on(f"The recogniser {self.stream.recogniser.spec} failed on the stream {name}"):
            evidence = self.model.score(name, inputs, segments)
            check_evidence(evidence, task, len(segments), words)
        return evidence if evidence.name == name else evidence.but(name=name)


@saved_as("harness.TrainedSystem", "task", "streams", "vocabulary", "sample_rate", "reader")
@dataclass(frozen=True)
class TrainedSystem:
    task: Task
    trained_streams: Sequence[TrainedStream]
    vocabulary: Vocabulary
    sample_rate: int
    reader: ReaderSettings
    """How the recordings that it was trained on were read."""

    @property
    def streams(self) -> list[str]:
        return [trained.stream.name for trained in self.trained_streams]

    @property
    def classes(self) -> Sequence[str]:
        return self.vocabulary.words if self.task.fixed_classes else ()


def transformed(frames: Array, transforms: Sequence[Transform | None], layout: Layout, stream: str) -> Array:
    """A stream's frames as its model sees them."""
    if not any(transforms):
        return frames
    with blamed_on(f"The learned transform of {stream} failed"):
        pairs = zip(transforms, layout.by_plugin(frames), strict=True)
        return np.hstack([transform(values) if transform else values for transform, values in pairs], dtype=np.float32)


def check_evidence(evidence: object, task: Task, tokens: int, words: int) -> None:
    """Raises `TypeError` or `ValueError` unless a recogniser gave sound evidence for this many tokens and words."""
    if not isinstance(evidence, StreamEvidence):
        raise TypeError(f"score must return StreamEvidence, not {type(evidence).__name__}")
    decoder = evidence.decoder
    if isinstance(decoder, ProposalDecoder) and not task.fixed_classes:
        return  # its answers come later, and are checked then
    task.check_evidence(evidence, words)
    if len(decoder.lengths) != tokens or len(evidence.features) != len(evidence.frame_scores):
        raise ValueError(f"its answer has the wrong shape: it scored {len(decoder.lengths)} tokens, not {tokens}")
    if not decoder.checked(evidence.frame_scores, decoder.columns).min() > -np.inf:
        raise ValueError("the frame scores hold minus infinity")
