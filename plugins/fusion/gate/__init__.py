"""The gate: streamfuse's own rule."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field

from harness import Array, Evidence, Examples, FusionRule, saved_as

from .correction import Corrector, Tally, tally_streams
from .lessons import Lesson, Sample
from .opinions import Opinions, Reading, of_frames, of_words
from .pooling import Pooling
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

    def fit(self, examples: Examples) -> "FittedGate":
        sample = Sample(examples)
        return self.fit_weights(examples, sample, tally_streams(sample, self.recalibrate))

    def fit_weights(self, examples: Examples, sample: Sample, tallies: Sequence[Tally]) -> "FittedGate":
        """The rest of `fit`, once the sample has been through the examples."""
        correctors, held_out = zip(*(tally.correctors() for tally in tallies), strict=True)
        gate = FittedGate(
            agreement=self.agreement, length=self.length, correctors=correctors, pools=sample.pooling.sizes
        )
        lessons = sample.lessons()
        # The weights must see corrections as they will work on new tokens, so each token's come from the others.
        readings = _readings(lessons, held_out)
        if (
            self.by_frame
            and lessons[0].evidence.shared_states
            and any(len(x.states[0]) > len(x.labels) for x in lessons)
        ):
            gate = gate.model_copy(update={"frame_weigher": self._fit_frames(lessons, readings, examples.seed)})
            if not examples.fixed_classes:
                return gate
        opinions = Opinions.joined([gate.word_opinions(own, gate.weighed_frames(own)) for own in readings])
        labels = np.concatenate([lesson.labels for lesson in lessons])
        return gate.model_copy(
            update={"word_weigher": Weigher.fit(opinions, labels, self.bias and examples.fixed_classes)}
        )

    def _fit_frames(self, lessons: Sequence[Lesson], readings: Sequence[Sequence[Reading]], seed: int) -> Weigher:
        rng, drawn = np.random.default_rng(seed), []
        share = FRAMES_WEIGHED / sum(len(lesson.states[0]) for lesson in lessons)
        for lesson, own in zip(lessons, readings, strict=True):
            rows = np.flatnonzero(rng.random(len(lesson.states[0])) < share)
            drawn.append(of_frames(own, self.agreement).among_best(rows, lesson.states[0][rows], STATES_WEIGHED))
        opinions = Opinions.joined(drawn)
        return Weigher.fit(opinions, np.zeros(len(opinions.dead), int), bias=False)


@saved_as("harness_plugins.FittedGate", "agreement", "length", "correctors", "pools", "frame_weigher", "word_weigher")
class FittedGate(FusionRule):
    agreement: bool
    length: bool
    correctors: tuple[Any, ...]
    pools: tuple[int, ...]
    frame_weigher: Any = None
    word_weigher: Any = None
    """None for sentences on shared states, whose weighed frames are searched."""

    def frames(self, evidence: Evidence) -> Array | None:
        return None if self.word_weigher else self.weighed_frames(self.read(evidence))

    def score(self, evidence: Evidence) -> Array:
        readings = self.read(evidence)
        frames = self.weighed_frames(readings)
        if self.word_weigher:
            return self.word_weigher(self.word_opinions(readings, frames))
        return evidence.decoder.decode(frames)

    def weighed_frames(self, readings: Sequence[Reading]) -> Array | None:
        """`(frames, states)` fused scores. None if the streams share no states, or tokens have one frame."""
        return self.frame_weigher(of_frames(readings, self.agreement)) if self.frame_weigher else None

    def word_opinions(self, readings: Sequence[Reading], frames: Array | None) -> Opinions:
        joint = None if frames is None else readings[0].stream.decoder.decode(frames)
        return of_words(readings, joint, self.agreement, self.length)

    def read(self, evidence: Evidence) -> list[Reading]:
        return list(map(Reading.of, Pooling(self.pools)(evidence).streams, self.correctors))


def _readings(lessons: Sequence[Lesson], correctors: Sequence[Corrector]) -> list[list[Reading]]:
    """A batch that several conditions leave the same is read once."""
    streams = {s: (own, x.parts) for x in lessons for s, own in zip(x.evidence.streams, correctors, strict=True)}
    known = {stream: Reading.of(stream, *rest) for stream, rest in streams.items()}
    return [[known[stream] for stream in lesson.evidence.streams] for lesson in lessons]
