"""A system's trained models, which turn recordings into evidence. A fold tests one, and `fit` saves one."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from harness.arrays import Array, read_only
from harness.data.corpora import ReaderSettings
from harness.errors import blamed_on
from harness.interfaces.evidence import BATCH_VALUES, Evidence, StreamEvidence
from harness.interfaces.features import Transform
from harness.interfaces.recogniser import Model
from harness.pipeline.features import Extractor
from harness.pipeline.layout import Layout
from harness.pipeline.systems import Stream
from harness.registry.conditions import Condition
from harness.saving import saved_as
from harness.segments import Segments
from harness.tasks.batch import Batch, Vocabulary
from harness.tasks.task import Task

Scorer = Callable[[Array, Segments], StreamEvidence]
"""Scores one stream's tokens, whose frames lie end to end."""


@saved_as("harness.TrainedStream", "stream", "layout", "transforms", "model")
@dataclass(frozen=True)
class TrainedStream:
    stream: Stream
    layout: Layout
    transforms: Sequence[Transform | None]
    """What each of its feature plugins has learned, if anything."""
    model: Model

    def score(self, task: Task, words: int, frames: Array, segments: Segments) -> StreamEvidence:
        name = self.stream.name
        inputs = read_only(transformed(frames, self.transforms, self.layout, name))
        with blamed_on(f"The recogniser {self.stream.recogniser.spec} failed on the stream {name}"):
            evidence = self.model.score(name, inputs, segments)
            check_evidence(evidence, task, len(segments), words)
        return evidence if evidence.name == name else replace(evidence, name=name)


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

    def batches(
        self,
        extractor: Extractor,
        shard: int,
        conditions: Sequence[Condition],
        learning: bool = False,
        storing: Callable[[int, Array, Scorer], Scorer] = lambda stream, owners, scorer: scorer,
    ) -> Iterator[Batch]:
        """The shard's tokens, a few at a time, under each condition in turn. `learning` is for `Extractor.get`.

        A stream is scored once for all the conditions that leave it the same. `storing` may put a cache before a
        stream's scorer, and is told which recording each token is from.
        """
        numbers, part = range(len(self.trained_streams)), extractor.shards[shard]
        variants = [[(stream, extractor.variant(stream, condition)) for stream in numbers] for condition in conditions]
        last_use = {variant: place for place, own in enumerate(variants) for variant in own}
        features = {v: extractor.get(shard, v[0], conditions[place], learning) for v, place in last_use.items()}
        segments = [extractor.segments(shard, stream) for stream in numbers]
        scorers = [partial(trained.score, self.task, len(self.vocabulary.words)) for trained in self.trained_streams]
        for tokens in self._blocks(segments):
            scored: dict[tuple[int, str], tuple[StreamEvidence, float]] = {}
            decoders: list[object] = []
            for place, (condition, own) in enumerate(zip(conditions, variants, strict=True)):
                for stream, variant in (
                    (stream, variant) for stream, variant in enumerate(own) if variant not in scored
                ):
                    started, bounds = time.perf_counter(), segments[stream].bounds
                    frames = features[variant].frames[bounds[tokens.start] : bounds[tokens.stop]]
                    scorer = storing(stream, part.tokens.owners[tokens], scorers[stream])
                    evidence = scorer(frames, Segments(segments[stream].lengths[tokens]))
                    evidence = _sharing_decoder(evidence.flattened(features[variant].missing[tokens]), decoders)
                    scored[variant] = evidence, time.perf_counter() - started
                streams, seconds = zip(*(scored[variant] for variant in own), strict=True)
                # The corruptions measured whole recordings, so only the shard's first batch reports that.
                measured = (
                    {} if tokens.start else {k: v for variant in own for k, v in features[variant].measured.items()}
                )
                yield Batch(
                    condition.label, part.items[tokens], Evidence(streams), self.vocabulary, sum(seconds), measured
                )
                scored = {variant: kept for variant, kept in scored.items() if last_use[variant] > place}

    def _blocks(self, segments: Sequence[Segments]) -> list[slice]:
        """Runs of tokens whose scores make a batch of the usual size."""
        sizes = [
            self.task.scores_per_word(own.lengths - 2 * t.layout.framing.margin, t.layout.framing, t.stream.recogniser)
            for t, own in zip(self.trained_streams, segments, strict=True)
        ]
        return Segments(np.max(sizes, axis=0)).blocks(BATCH_VALUES // len(self.vocabulary.words))


def transformed(frames: Array, transforms: Sequence[Transform | None], layout: Layout, stream: str) -> Array:
    """A stream's frames as its model sees them."""
    if not any(transforms):
        return frames
    with blamed_on(f"The learned transform of {stream} failed"):
        columns = zip(transforms, np.split(frames, np.cumsum(layout.widths)[:-1], axis=1), strict=True)
        return np.hstack(
            [transform(values) if transform else values for transform, values in columns], dtype=np.float32
        )


def check_evidence(evidence: object, task: Task, tokens: int, words: int) -> None:
    """Raises `TypeError` or `ValueError` unless a recogniser gave sound evidence for this many tokens and words."""
    if not isinstance(evidence, StreamEvidence):
        raise TypeError(f"score must return StreamEvidence, not {type(evidence).__name__}")
    task.check_evidence(evidence, words)
    decoder = evidence.decoder
    if len(decoder.lengths) != tokens or len(evidence.features) != len(evidence.frame_scores):
        raise ValueError(f"its answer has the wrong shape: it scored {len(decoder.lengths)} tokens, not {tokens}")
    if not decoder.checked(evidence.frame_scores, decoder.columns).min() > -np.inf:
        raise ValueError("the frame scores hold minus infinity")


def _sharing_decoder(stream: StreamEvidence, known: list[object]) -> StreamEvidence:
    """Equal decoders become one object, which is how evidence shows that streams share their states."""
    for decoder in known:
        if stream.decoder is decoder or stream.decoder.same_as(decoder):
            return stream if stream.decoder is decoder else replace(stream, decoder=decoder)
    known.append(stream.decoder)
    return stream
