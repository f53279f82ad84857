"""The search for the best sentences under a grammar."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from harness.arrays import Array, read_only
from harness.errors import UserError
from harness.saving import saved_as
from harness.search.chains import Chain
from harness.search.grammar import MAX_CONTEXTS, Grammar
from harness.search.links import Links
from harness.search.score_scale import usual_language_weight

TRANSITION_SHARE = 0.1
"""Transitions count this share of the language weight, as in Kaldi. So only the ratio of scores to weight matters."""
MOST_EXACT_SLOTS = 512
"""A larger graph is searched with a beam."""
BEAM = 16
"""Paths that fall this many language weights behind the best are dropped. Kaldi's default is the same."""


@saved_as("harness.Weights", "language", "penalty")
@dataclass(frozen=True)
class Weights:
    """A sentence scores its frames + `language` * (its log probability + `penalty` * its words)."""

    language: float = 1.0
    penalty: float = 0.0

    @property
    def record(self) -> dict[str, float]:
        """The weights, under the names that results give them."""
        return {"language_weight": self.language, "insertion_penalty": self.penalty}

    def of(self, sentence: Sequence[str], grammar: Grammar | None) -> float:
        return self.language * ((grammar.log_probability(sentence) if grammar else 0) + self.penalty * len(sentence))


class Graph:
    """The network of states that a search under one grammar walks.

    It has a slot for each spelling of each context's word, then one for the start. Each has its own optional pause.
    """

    def __init__(self, spellings: Sequence[Sequence[Chain]], pause: Chain, grammar: Grammar) -> None:
        """`spellings` are in the order of the grammar's words."""
        from harness.search.lanes import WIDTH

        word_of = np.zeros(len(grammar.weights), np.int64)
        word_of[grammar.successors] = np.arange(len(grammar.words))
        slots = [(c, chain) for c in range(1, len(word_of)) for chain in spellings[word_of[c]]]
        if not 0 < len(slots) <= 2 * MAX_CONTEXTS:
            raise UserError(
                f"The search has {len(slots):,} spellings of words to follow, not 1 to {2 * MAX_CONTEXTS:,}."
            )
        contexts = np.array([*(context for context, _ in slots), 0])
        self.words = [grammar.words[word] for word in word_of[contexts[:-1]].tolist()]
        self._links = Links.of(grammar, contexts)
        self._ends = grammar.weights[contexts, -1]
        self._states, self._pause = Chain.joined([chain for _, chain in slots]), pause
        self._starts = read_only(np.cumsum([0, *(len(chain.columns) for _, chain in slots)]))
        # Runs of states whose columns follow on from each other are read as vectors. None crosses a block of slots.
        breaks = np.flatnonzero(np.diff(self._states.columns) != 1) + 1
        block_starts = [*self._starts[::WIDTH], self._starts[-1]]
        self._runs = read_only(np.union1d(breaks, block_starts))
        self._first_runs = read_only(np.searchsorted(self._runs, block_starts))
        self._weighted = lru_cache(maxsize=4)(self._arrays)

    def _arrays(self, weights: Weights) -> tuple[Any, ...]:
        from harness.search.lanes import LOWEST

        def scaled(values: Array, factor: float) -> Array:
            return read_only(np.maximum(values * factor, LOWEST), np.float32)

        share, states, pause = TRANSITION_SHARE * weights.language, self._states, self._pause
        enter = np.roll(states.leave, 1)
        skip = np.where(states.reach == 2, np.roll(states.leave, 2), -np.inf)
        enter[self._starts[:-1]] = -np.inf
        moves = [scaled(values, share) for values in (states.stay, enter, skip, states.leave, pause.stay, pause.leave)]
        bounds, targets, *link_weights = self._links
        links = bounds, targets, *(scaled(values + weights.penalty, weights.language) for values in link_weights)
        columns = (read_only(chain.columns, np.int64) for chain in (states, pause))
        return *columns, self._starts, self._runs, self._first_runs, *moves, links, scaled(self._ends, weights.language)

    def search(self, scores: Array, weights: Weights, count: int) -> list[tuple[tuple[str, ...], float]]:
        """One token's `count` best sentences with their scores, best first. `scores` is checked float32."""
        if len(self.words) > MOST_EXACT_SLOTS:
            # A small language weight must not narrow the beam, for the frames' scores swing as widely as ever.
            beam = BEAM * max(weights.language, usual_language_weight(scores))
            if nbest := self.search_within(beam, scores, weights, count):
                return nbest
        return self.search_within(np.inf, scores, weights, count)

    def search_within(
        self, beam: float, scores: Array, weights: Weights, count: int
    ) -> list[tuple[tuple[str, ...], float]]:
        """`search` with this beam. The list is empty if no path that it kept can end."""
        from harness.search.graph_kernels import best_sentences

        slots, lengths, totals = best_sentences(scores, *self._weighted(weights), count, float(beam))
        score_of: dict[tuple[str, ...], float] = {}
        for place in np.argsort(-totals, kind="stable").tolist():
            words = tuple(map(self.words.__getitem__, slots[place, : lengths[place]].tolist()))
            score_of.setdefault(words, totals.item(place))
        return list(score_of.items())
