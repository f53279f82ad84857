"""What the recognisers with left-to-right word HMMs share: their states, and where their words lie."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
from pydantic import Field

from harness import (
    Array,
    Decoder,
    Framing,
    Labelled,
    Recogniser,
    Segments,
    SentenceDecoder,
    Task,
    TrainingData,
    WordHmms,
    saved_as,
)

FRAMES_PER_STATE = 2
"""A word whose median token has fewer frames than this for each state gets fewer states."""
STATE_SECONDS, FEWEST_STATES, MOST_STATES = 0.025, 3, 12
"""In sentences, a word has a state for each such stretch of its median length."""
PAUSE_STATES = 3
MIN_TRANSITION = 0.01


log = logging.getLogger("harness")


class HmmRecogniser(Recogniser):
    tasks = ("words", "sentences")
    offers = "frames"

    states: int = Field(default=10, ge=1, le=64, description="Per isolated word; fewer where tokens are short.")
    streams: Literal["joint", "separate"] = Field(default="joint", description="Whether they share states.")
    scoring: Literal["viterbi", "forward"] = Field(
        default="viterbi", description="An isolated word's best path, or all."
    )
    flat_start: bool = Field(default=False, description="Train on sentences without their words' times.")

    def shares_states(self) -> bool:
        return self.streams == "joint"

    def framing(self, rate: float, seconds: float, task: Task) -> Framing:
        if task == "sentences":
            return Framing(rate, FEWEST_STATES)
        frames = round(seconds * rate)
        states = min(max(frames // FRAMES_PER_STATE, 1), self.states)
        if states < self.states:
            message = "The median token has %d frames, so its models get %d states instead of %d."
            log.info(message, frames, states, self.states)
        return Framing(rate, states)


@saved_as("harness_plugins.Topology", "words", "states", "stay", "forward")
@dataclass(frozen=True, eq=False)
class Topology:
    """The states of all words' HMMs, end to end. For sentences, those of a pause follow."""

    words: Sequence[str]
    states: Array
    """How many states each word has."""
    stay: Array
    """`(all states,)` probability of staying in each."""
    forward: bool = False

    @cached_property
    def lexicon(self) -> WordHmms:
        return WordHmms(self.words, self.states, self.stay)

    def decoder(self, segments: Segments) -> Decoder | SentenceDecoder:
        if len(self.states) > len(self.words):
            return SentenceDecoder(segments.lengths, self.lexicon)
        stay = self.stay.reshape(len(self.words), -1)
        return Decoder(segments.lengths, np.log(stay), np.log1p(-stay), self.forward)


def staying(visits: Array | int, frames: Array) -> Array:
    """The probability of staying in states that were entered this often, and had this many frames."""
    return np.clip(1 - visits / np.maximum(frames, 1e-9), MIN_TRANSITION, 1 - MIN_TRANSITION)


@dataclass(frozen=True)
class Spans:
    """Where a batch's words lie among its frames. The label after the vocabulary's last is a pause."""

    starts: Array
    lengths: Array
    labels: Array

    @classmethod
    def given(cls, batch: Labelled, data: TrainingData) -> Self:
        """The spans that the corpus gives: whole tokens, or the words of each sentence by their times."""
        first, inner = token_extents(batch, data)
        if data.task == "words":
            return cls(first, inner, batch.labels)
        owners, rate = batch.words.owners, data.framings[data.streams[0]].rate
        starts, stops = np.minimum(np.rint(batch.times * rate).astype(np.int64), inner[owners, None] - [1, 0]).T
        words = cls(first[owners] + starts, np.maximum(stops - starts, 1), batch.labels)
        return words.with_pauses(first, inner, len(data.vocabulary))

    def with_pauses(self, first: Array, inner: Array, pause: int) -> Self:
        """Adds the stretches between the words, within tokens with these first rows and lengths."""
        outside = np.ones(first[-1] + inner[-1] + 1, np.int64)
        tokens, words = Segments(inner), Segments(self.lengths)
        outside[first[tokens.owners] + tokens.positions] = 0
        outside[self.starts[words.owners] + words.positions] = 1
        edges = np.union1d(np.flatnonzero(np.diff(outside, prepend=1)), first)
        kept = (np.diff(edges) >= PAUSE_STATES) & (outside[edges[:-1]] == 0)
        gaps = edges[:-1][kept], np.diff(edges)[kept], np.full(kept.sum(), pause)
        return type(self)(*map(np.concatenate, zip((self.starts, self.lengths, self.labels), gaps, strict=True)))

    def __getitem__(self, mask: Array) -> Self:
        return type(self)(self.starts[mask], self.lengths[mask], self.labels[mask])

    def rows(self, shortest: Array | int = 1) -> tuple[Segments, Array]:
        """The spans' rows, of which some are repeated in a span that is too short."""
        segments = Segments(np.maximum(self.lengths, shortest))
        return segments, self.starts[segments.owners] + segments.parts(self.lengths)


def token_extents(batch: Labelled, data: TrainingData) -> tuple[Array, Array]:
    """Each token's first row and length in the first stream, without its margins."""
    segments, margin = batch.segments[data.streams[0]], data.framings[data.streams[0]].margin
    return segments.bounds[:-1] + margin, segments.lengths - 2 * margin


def without_margins(segments: Segments, margin: int) -> tuple[Segments, Array]:
    """The tokens without their margins, and the rows of the frames that remain."""
    inner = Segments(segments.lengths - 2 * margin)
    return inner, segments.bounds[inner.owners] + margin + inner.positions


def only_clean(data: TrainingData) -> TrainingData:
    return replace(data, batches=lambda streams: (batch for batch in data.batches(streams) if batch.clean))


def with_marks[T](data: TrainingData, marks: Sequence[T]) -> Iterator[tuple[Labelled, T]]:
    """Pairs each batch with its mark. There is one for each clean batch, which its corrupted copies share."""
    number = -1
    for batch in data:
        if batch.clean:
            number += 1
        yield batch, marks[number]


def count_states(data: TrainingData, spans: Sequence[Spans]) -> Array:
    """How many states each word gets, and for sentences then the pause. A word that no sentence has gets none."""
    framing = data.framings[data.streams[0]]
    if data.task == "words":
        return np.full(len(data.vocabulary), framing.shortest)
    if data.like:
        return data.like.topology.states
    lengths = np.concatenate([batch_spans.lengths for batch_spans in spans])
    labels = np.concatenate([batch_spans.labels for batch_spans in spans])
    by_word = Segments(np.bincount(labels, minlength=len(data.vocabulary) + 1)).split(lengths[labels.argsort()])
    medians = np.array([np.median(durations) if len(durations) else 0 for durations in by_word[:-1]])
    suited = np.clip(np.rint(medians / framing.rate / STATE_SECONDS), FEWEST_STATES, MOST_STATES)
    return np.append(np.minimum(suited, np.ceil(medians / FRAMES_PER_STATE)), PAUSE_STATES).astype(np.int64)
