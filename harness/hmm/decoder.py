"""Scores whole-word left-to-right HMMs against a batch of tokens."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from harness.arrays import Array, read_only


@dataclass(frozen=True, eq=False)
class Decoder:
    """Turns frame scores into word scores, exactly and without pruning.

    A path starts in a word's first state, stays or advances by one at each frame, and leaves from the last.
    """

    lengths: Array
    """`(tokens,)` frames in each token."""
    stay: Array
    """`(words, states)` natural-log probability of staying in a state."""
    leave: Array
    """`(words, states)` natural-log probability of advancing, or in the last state of ending."""
    forward: bool = False
    """Whether to sum over all paths instead of taking the best."""

    def __post_init__(self) -> None:
        for name, dtype in (("lengths", np.int64), ("stay", np.float64), ("leave", np.float64)):
            object.__setattr__(self, name, read_only(getattr(self, name), dtype))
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

    @cached_property
    def bounds(self) -> Array:
        """`(tokens + 1,)`: token i owns the frames from `bounds[i]` up to `bounds[i + 1]`."""
        return read_only(np.concatenate([[0], np.cumsum(self.lengths)]))

    def decode(self, scores: ArrayLike) -> Array:
        """From `(frames, words * states)` log scores to `(tokens, words)` log scores."""
        from harness.hmm import path_kernels

        return path_kernels.decode(self._checked(scores), self.bounds, self.stay, self.leave, self.forward)

    def best_path(self, scores: ArrayLike, words: ArrayLike) -> Array:
        """`(frames,)` column of `scores` that each token's best path through its word in `words` visits."""
        from harness.hmm import path_kernels

        chosen = read_only(words, np.int64)
        if chosen.shape != self.lengths.shape or chosen.min() < 0 or chosen.max() >= self.words:
            raise ValueError("words must hold one word index for each token")
        return path_kernels.best_paths(self._checked(scores), self.bounds, self.stay, self.leave, chosen)

    def token_means(self, values: ArrayLike) -> Array:
        """From `(frames, ...)` values to their `(tokens, ...)` means."""
        sums = np.add.reduceat(np.asarray(values), self.bounds[:-1], axis=0)
        return (sums.T / self.lengths).T

    def _checked(self, scores: ArrayLike) -> Array:
        values = read_only(scores, np.float32)
        if values.shape != (shape := (int(self.bounds[-1]), self.stay.size)):
            raise ValueError(f"the frame scores have the shape {values.shape}, not (frames, states) = {shape}")
        if not values.max() < np.inf:
            raise ValueError("the frame scores hold NaN or plus infinity")
        return values
