"""The gate: streamfuse's own rule."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from pydantic import Field

from harness import Array, Evidence, Examples, FusionRule, StreamEvidence, saved_as

from .correction import Corrector, StateSums, sums_by_stream
from .experts import ExpertInputs, StreamExperts, frame_inputs, word_inputs
from .lone_streams import with_lone_streams
from .pooling import Pooling
from .sample import AlignedBatch, BatchSample
from .weigher import Weigher

FRAMES_WEIGHED, STATES_WEIGHED = 30_000, 24
"""The frames' weights are fitted on a sample of this many, each with this many of its likeliest states."""


class Gate(FusionRule):
    """Corrects each stream's scores, and weighs them at each frame and then for each token.

    score = sum over streams k and experts e of exp(a_ke . m) z_ke + b . m

    The experts z are a stream's scores as given, compressed, and corrected by a linear discriminant. m
    measures each stream's reliability and its agreement with the others. A stream that is missing or constant
    gets no weight. The parameters switch parts off, for ablation.
    """

    name = "gate"
    revision = 3

    recalibrate: bool = Field(default=True, description="Add the corrected scores.")
    by_frame: bool = Field(default=True, description="Weigh the frames of streams that share their states.")
    agreement: bool = Field(default=True, description="Count the streams' agreement among the measures.")
    bias: bool = Field(default=True, description="Add the bias for each word.")
    length: bool = Field(default=True, description="Count the token's length among the measures.")

    def fit(self, examples: Examples) -> FittedGate:
        sample = BatchSample(examples)
        return self.fit_weights(examples, sample, sums_by_stream(sample, self.recalibrate))

    def fit_weights(self, examples: Examples, sample: BatchSample, all_sums: Sequence[StateSums]) -> FittedGate:
        """Fits the correctors and the weighers, given a sample that has been iterated over and each stream's sums."""
        correctors, held_out = zip(*(sums.correctors() for sums in all_sums), strict=True)
        gate = FittedGate(
            agreement=self.agreement, length=self.length, correctors=correctors, pools=sample.pooling.sizes
        )
        batches = sample.kept_and_harder()
        # The weights must see corrections as they will work on new tokens, so each token's come from the others.
        experts: Iterable[list[StreamExperts]] = _experts_of(batches, held_out)
        if examples.fixed_classes:  # classes' experts are read twice; sentences' are read once, and too large to keep
            experts = list(experts)
        has_frames = any(len(batch.states[0]) > len(batch.labels) for batch in batches)
        if self.by_frame and has_frames and batches[0].evidence.shared_states:
            gate = gate.model_copy(update={"frame_weigher": self._fit_frames(batches, experts, examples.seed)})
            if not examples.fixed_classes:
                return gate
        inputs = ExpertInputs.joined([gate.word_inputs(streams, gate.weighed_frames(streams)) for streams in experts])
        labels = np.concatenate([batch.labels for batch in batches])
        word_weigher = Weigher.fit(inputs, labels, self.bias and examples.fixed_classes)
        return gate.model_copy(update={"word_weigher": word_weigher})

    def _fit_frames(
        self, batches: Sequence[AlignedBatch], experts: Iterable[Sequence[StreamExperts]], seed: int
    ) -> Weigher:
        rng, drawn = np.random.default_rng(seed), []
        share = FRAMES_WEIGHED / sum(len(batch.states[0]) for batch in batches)
        for batch, streams in zip(batches, experts, strict=True):
            rows = np.flatnonzero(rng.random(len(batch.states[0])) < share)
            drawn.append(frame_inputs(streams, self.agreement).among_best(rows, batch.states[0][rows], STATES_WEIGHED))
        inputs = ExpertInputs.joined(drawn)
        return Weigher.fit(inputs, np.zeros(len(inputs.dead), int), bias=False)


@saved_as("harness_plugins.FittedGate", "agreement", "length", "correctors", "pools", "frame_weigher", "word_weigher")
class FittedGate(FusionRule):
    """A `Corrector` and a pool size for each stream, and a `Weigher` for frames, for words or for both."""

    agreement: bool
    length: bool
    correctors: tuple[Any, ...]
    pools: tuple[int, ...]
    frame_weigher: Any = None
    word_weigher: Any = None
    """None for sentences on shared states, whose weighed frames are searched."""

    def frames(self, evidence: Evidence) -> Array | None:
        return None if self.word_weigher else self.sentence_frames(self.experts(evidence))

    def score(self, evidence: Evidence) -> Array:
        if not self.word_weigher:
            return evidence.decoder.decode(self.frames(evidence))
        streams = self.experts(evidence)
        return self.word_scores(streams, self.weighed_frames(streams))

    def word_scores(self, streams: Sequence[StreamExperts], frames: Array | None) -> Array:
        """`(tokens, words)`, from the streams and their weighed `frames`."""
        return with_lone_streams(self.word_weigher(self.word_inputs(streams, frames)), streams, by_frame=False)

    def sentence_frames(self, streams: Sequence[StreamExperts]) -> Array:
        """`(frames, states)` scores for a search."""
        return with_lone_streams(self.frame_weigher(frame_inputs(streams, self.agreement)), streams, by_frame=True)

    def weighed_frames(self, streams: Sequence[StreamExperts]) -> Array | None:
        """`(frames, states)` fused scores. None if the streams share no states, or tokens have one frame."""
        return self.frame_weigher(frame_inputs(streams, self.agreement)) if self.frame_weigher else None

    def word_inputs(self, streams: Sequence[StreamExperts], frames: Array | None) -> ExpertInputs:
        joint = None if frames is None else streams[0].decoder.decode(frames)
        return word_inputs(streams, joint, self.agreement, self.length)

    def experts(self, evidence: Evidence) -> list[StreamExperts]:
        return list(map(StreamExperts.of, Pooling(self.pools)(evidence).streams, self.correctors, strict=True))


def _experts_of(batches: Sequence[AlignedBatch], correctors: Sequence[Corrector]) -> Iterator[list[StreamExperts]]:
    """Each batch's experts, by stream. Evidence that several conditions leave the same is read once."""
    last_use = {stream: batch for batch in batches for stream in batch.evidence.streams}
    cached: dict[StreamEvidence, StreamExperts] = {}
    for batch in batches:
        for stream, corrector in zip(batch.evidence.streams, correctors, strict=True):
            if stream not in cached:
                cached[stream] = StreamExperts.of(stream, corrector, batch.parts)
        yield [cached[stream] for stream in batch.evidence.streams]
        cached = {stream: experts for stream, experts in cached.items() if last_use[stream] is not batch}
