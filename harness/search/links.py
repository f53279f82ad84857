"""Which slot of a search may follow which, and with what log probability.

A slot is one spelling of one context's word. Under a long n-gram, few slots can follow any one. So the matrix of
links is cut into runs as wide as a vector, and only the runs that hold a link are kept.
"""

from typing import NamedTuple, Self

import numpy as np

from harness.arrays import Array, read_only
from harness.search.grammar import Grammar
from harness.segments import Segments


class Links(NamedTuple):
    bounds: Array
    """`(slots + 1,)` where the runs that leave each slot begin."""
    targets: Array
    """`(runs,)` the first of the slots that each run leads to."""
    weights: Array
    """`(runs, WIDTH)`. Minus infinity stands where there is no link."""
    best: Array
    """`(slots,)` no link from the slot weighs more."""
    worst: Array
    """`(slots,)` the slot has a link of at least this weight to every word's slot."""

    @classmethod
    def of(cls, grammar: Grammar, contexts: Array) -> Self:
        """A grammar's links. `contexts` has the context of each word's slot, in rising order, and last the start's."""
        from harness.search.lanes import WIDTH

        slots, by_word = len(contexts), grammar.weights[contexts, :-1]
        slots_of_contexts = Segments(np.bincount(contexts[:-1], minlength=len(grammar.weights)))
        by_pair, ends = slots_of_contexts.take(grammar.successors[contexts].ravel())
        starts = by_pair.owners // len(grammar.words)
        link_weights = by_word.ravel()[by_pair.owners]

        used = np.zeros((slots, -(-slots // WIDTH)), bool)
        used[starts, ends // WIDTH] = True
        run_numbers = used.cumsum().reshape(used.shape) - 1
        weights = np.full((used.sum(), WIDTH), -np.inf)
        weights[run_numbers[starts, ends // WIDTH], ends % WIDTH] = link_weights

        is_spelled = by_pair.lengths.reshape(by_word.shape) > 0
        reaches_all = np.bincount(starts, minlength=slots) == slots - 1
        worst = np.where(reaches_all, by_word.min(axis=1, where=is_spelled, initial=np.inf), -np.inf)
        bounds, targets = Segments(used.sum(axis=1)).bounds, used.nonzero()[1] * WIDTH
        return cls(read_only(bounds, np.int64), read_only(targets, np.int64), weights, by_word.max(axis=1), worst)
