"""What a fusion rule gets to see: read-only scores, with no label and no condition name."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from harness.arrays import Array, read_only
from harness.errors import UserError
from harness.hmm.decoder import Decoder

IMPOSSIBLE_GAP = 50.0
"""A score of minus infinity is replaced by one this far below the lowest finite score of its row."""


@dataclass(frozen=True, eq=False)
class StreamEvidence:
    """One stream's view of a batch of tokens, whose frames lie end to end."""

    name: str
    features: Array
    """`(frames, dimensions)` as the models saw them. Scores from outside models have no dimensions."""
    frame_scores: Array
    """`(frames, states)` finite natural-log likelihoods. Word w owns a block of `decoder.states` columns."""
    decoder: Decoder

    def __post_init__(self) -> None:
        object.__setattr__(self, "features", read_only(self.features, np.float32))
        object.__setattr__(self, "frame_scores", read_only(self.frame_scores, np.float32))

    @cached_property
    def word_scores(self) -> Array:
        """`(tokens, words)` natural-log likelihoods from this stream alone."""
        return read_only(self.decoder.decode(self.frame_scores))


@dataclass(frozen=True, eq=False)
class Evidence:
    """Every stream's view of one batch of tokens."""

    streams: Sequence[StreamEvidence]

    def __post_init__(self) -> None:
        object.__setattr__(self, "streams", tuple(self.streams))  # all rules share it

    @classmethod
    def from_scores(cls, scores: Mapping[str, ArrayLike] | Iterable[ArrayLike], decoder: Decoder | None = None) -> Self:
        """Evidence from one array of log-likelihoods or logits for each stream.

        The arrays are `(items, classes)`, and each item is a token of one frame; or, with a decoder,
        `(frames, states)`.
        """
        named = scores.items() if isinstance(scores, Mapping) else ((f"stream{i}", s) for i, s in enumerate(scores, 1))
        arrays = {name: _finite(name, values) for name, values in named}
        shapes = {values.shape for values in arrays.values()}
        if len(shapes) != 1:
            raise UserError(f"Every stream needs scores of one shape, but they have {sorted(shapes)}.")
        frames, states = shapes.pop()
        decoder = decoder or Decoder.for_items(frames, states)
        return cls([StreamEvidence(name, np.empty((frames, 0)), values, decoder) for name, values in arrays.items()])

    def take(self, tokens: ArrayLike) -> "Evidence":
        """The evidence of the tokens at these indices, in that order."""
        chosen = np.asarray(tokens)
        decoders = {s.decoder: replace(s.decoder, lengths=s.decoder.lengths[chosen]) for s in self.streams}
        streams = []
        for stream in self.streams:
            old, new = stream.decoder, decoders[stream.decoder]
            rows = np.arange(new.bounds[-1]) + np.repeat(old.bounds[chosen] - new.bounds[:-1], new.lengths)
            streams.append(StreamEvidence(stream.name, stream.features[rows], stream.frame_scores[rows], new))
        return Evidence(streams)

    @property
    def shape(self) -> tuple[int, int]:
        """(tokens, words): the shape of a rule's answer."""
        return len(self.streams[0].decoder.lengths), self.streams[0].decoder.words

    @property
    def shared_states(self) -> bool:
        """Whether the streams have the same frames and states, as jointly trained models do."""
        return all(stream.decoder is self.streams[0].decoder for stream in self.streams)

    @property
    def decoder(self) -> Decoder:
        """The decoder of streams that share their states."""
        if not self.shared_states:
            raise UserError("These streams were trained separately, so they share no frames or states.")
        return self.streams[0].decoder

    @cached_property
    def frame_scores(self) -> Array:
        """`(streams, frames, states)` natural-log likelihoods of streams that share their states."""
        _ = self.decoder
        return read_only(np.stack([stream.frame_scores for stream in self.streams]))

    @cached_property
    def word_scores(self) -> Array:
        """`(streams, tokens, words)` natural-log likelihoods."""
        return read_only(np.stack([stream.word_scores for stream in self.streams]))


@dataclass(frozen=True)
class Examples:
    """Labelled evidence for a rule's `fit` step. It comes in batches, so it need not fit in memory."""

    batches: Iterable[tuple[Evidence, Array]]
    """Evidence with the `(tokens,)` index of each token's true word. It can be iterated more than once."""
    seed: int = 0
    """For any randomness in the fit."""

    def __iter__(self) -> Iterator[tuple[Evidence, Array]]:
        return iter(self.batches)

    def collect(self, measure: Callable[[Evidence], Array], axis: int = 0) -> tuple[Array, Array]:
        """`measure` of every batch, joined along its token `axis`, and the `(tokens,)` labels."""
        measures, labels = zip(*((measure(evidence), labels) for evidence, labels in self), strict=True)
        return np.concatenate(measures, axis=axis), np.concatenate(labels)

    def word_scores(self) -> tuple[Array, Array]:
        """`(streams, tokens, words)` natural-log likelihoods of all batches, and the labels."""
        return self.collect(lambda evidence: evidence.word_scores, axis=1)


def _finite(name: str, values: ArrayLike) -> Array:
    scores = np.asarray(values, dtype=np.float64)
    if scores.ndim != 2 or not scores.size:
        raise UserError(f"The scores of '{name}' must have the shape (items, classes), not {scores.shape}.")
    if not scores.max() < np.finfo(np.float32).max:
        raise UserError(f"The scores of '{name}' hold NaN or plus infinity.")
    possible = scores > -1e30  # the most negative float often stands in for minus infinity
    if possible.all():
        return scores
    lowest = np.where(possible, scores, np.inf).min(axis=1, keepdims=True)
    return np.where(possible, scores, np.where(np.isfinite(lowest), lowest - IMPOSSIBLE_GAP, 0))
