"""Left-to-right chains of states. One spells a word or a given sentence, for an HMM or for CTC."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from harness.arrays import Array, read_only

NEVER = -np.inf


class Chain(NamedTuple):
    """Each field is `(states,)`. The weights are natural logs."""

    columns: Array
    """Each state's column in the frame scores."""
    stay: Array
    leave: Array
    """The weight of any move out of the state."""
    reach: Array
    """A state is entered from the one before it, and if this is above 1, also from the one that far back."""

    @classmethod
    def joined(cls, chains: Sequence[Chain]) -> Chain:
        return cls(*map(np.concatenate, zip(*chains, strict=True)))

    @classmethod
    def for_ctc(cls, labels: Sequence[int], blank: int) -> Chain:
        """The labels with blanks between them, which only a repeated label can't skip."""
        columns = np.full(max(2 * len(labels) - 1, 0), blank)
        columns[::2] = labels
        reach = np.ones(len(columns), np.int64)
        reach[2::2] = np.where(columns[2::2] == columns[:-2:2], 1, 2)
        return cls(columns, np.zeros(len(columns)), np.zeros(len(columns)), reach)


class Chains:
    """Words' HMMs one after another, with an optional pause before, between and after them."""

    def __init__(self, words: Sequence[Chain], pause: Chain) -> None:
        pieces = Chain.joined([*words, pause])  # the kernels expect the pause last
        self._pieces = (
            read_only(pieces.columns, np.int64),
            read_only(pieces.stay, float),
            read_only(pieces.leave, float),
        )
        self._starts = read_only(np.cumsum([0, *(len(chain.columns) for chain in (*words, pause))]))

    def scores(self, scores: Array, sentences: Sequence[tuple[int, ...]]) -> Array:
        """`(sentences,)` scores of one token's frames, each by its best path."""
        from harness.search.chain_kernels import score_all

        order = sorted(range(len(sentences)), key=sentences.__getitem__)  # neighbours share their first words' work
        words = np.array([word for n in order for word in sentences[n]], np.int64)
        bounds = np.cumsum([0, *(len(sentences[n]) for n in order)])
        out = np.empty(len(order))
        out[order] = score_all(read_only(scores, np.float32), *self._pieces, self._starts, words, bounds)
        return out

    def best_path(self, scores: Array, sentence: Sequence[int]) -> tuple[Array, Array] | None:
        """Each frame's column, and its word's place in the sentence or -1 in a pause. None if no path fits."""
        from harness.search.chain_kernels import align

        words = np.array(sentence, np.int64)
        total, columns, places = align(read_only(scores, np.float32), *self._pieces, self._starts, words)
        return (columns, places) if total > NEVER else None
