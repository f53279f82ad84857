"""Scores whole-word left-to-right HMMs against a batch of tokens."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from harness.arrays import Array, read_only
from harness.search.posteriors import log_posterior
from harness.segments import Segments


@dataclass(frozen=True, eq=False)
class Tokens:
    """What the decoders of words and of sentences share."""

    lengths: Array
    """`(tokens,)` frames in each token."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "lengths", read_only(self.lengths, np.int64))

    @cached_property
    def segments(self) -> Segments:
        return Segments(self.lengths)

    @property
    def bounds(self) -> Array:
        """`(tokens + 1,)`: token i owns the frames from `bounds[i]` up to `bounds[i + 1]`."""
        return self.segments.bounds

    def token_means(self, values: ArrayLike) -> Array:
        """From `(frames, ...)` values to their `(tokens, ...)` means."""
        return self.segments.means(values)

    def take(self, tokens: Array) -> Self:
        return replace(self, lengths=self.lengths[tokens])

    def followed_by(self, others: Sequence[Self]) -> Self:
        """The decoder of these tokens and then those of the others, which the same model scored."""
        return replace(self, lengths=np.concatenate([decoder.lengths for decoder in (self, *others)]))

    def checked(self, scores: ArrayLike, columns: int) -> Array:
        values = read_only(scores, np.float32)
        if values.shape != (shape := (self.segments.total, columns)):
            raise ValueError(f"the frame scores have the shape {values.shape}, not (frames, states) = {shape}")
        if not values.max() < np.inf:
            raise ValueError("the frame scores hold NaN or plus infinity")
        return values


@dataclass(frozen=True, eq=False)
class Decoder(Tokens):
    """Turns frame scores into word scores, exactly and without pruning.

    A path starts in a word's first state, stays or advances by one at each frame, and leaves from the last.
    """

    stay: Array
    """`(words, states)` natural-log probability of staying in a state."""
    leave: Array
    """`(words, states)` natural-log probability of advancing, or in the last state of ending."""
    forward: bool = False
    """Whether to sum over all paths instead of taking the best."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("stay", "leave"):
            object.__setattr__(self, name, read_only(getattr(self, name), np.float64))
        if self.stay.shape != self.leave.shape or (self.lengths < self.states).any():
            raise ValueError("stay and leave need one shape, and each token at least one frame for each state")

    @classmethod
    def for_items(cls, items: int, classes: int) -> Self:
        """The decoder of one-frame tokens and one-state words, which returns scores unchanged."""
        return cls(np.ones(items), np.zeros((classes, 1)), np.zeros((classes, 1)))

    @property
    def words(self) -> int:
        return self.stay.shape[0]

    @property
    def states(self) -> int:
        """States in each word."""
        return self.stay.shape[1]

    @property
    def columns(self) -> int:
        """States in all."""
        return self.stay.size

    def costs(self, labels: Array) -> Array:
        """`(tokens, words)` whether each word would be an error, given the true ones."""
        return np.arange(self.words) != labels[:, None]

    def same_as(self, other: Tokens) -> bool:
        names = ("lengths", "stay", "leave", "forward")
        return isinstance(other, Decoder) and all(np.array_equal(getattr(self, n), getattr(other, n)) for n in names)

    def decode(self, scores: ArrayLike) -> Array:
        """From `(frames, words * states)` log scores to `(tokens, words)` log scores."""
        from harness.search import word_kernels

        return word_kernels.decode(self.checked(scores, self.columns), self.bounds, self.stay, self.leave, self.forward)

    def best_path(self, scores: ArrayLike, words: ArrayLike) -> Array:
        """`(frames,)` column of `scores` that each token's best path through its word in `words` visits."""
        from harness.search import word_kernels

        indices = read_only(words, np.int64)
        if indices.shape != self.lengths.shape or indices.min() < 0 or indices.max() >= self.words:
            raise ValueError("words must hold one word index for each token")
        return word_kernels.best_paths(self.checked(scores, self.columns), self.bounds, self.stay, self.leave, indices)

    def forward_backward(self, scores: ArrayLike) -> tuple[Array, float]:
        """For a decoder of one word: the `(frames, states)` log posteriors over all paths, and their total score."""
        from harness.search import word_kernels

        ((stay,), (leave,)) = self.stay, self.leave
        paths, total = word_kernels.forward_backward(self.checked(scores, self.states), self.bounds, stay, leave)
        return log_posterior(paths), total
