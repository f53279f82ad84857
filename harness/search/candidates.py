"""Decoders that score each token's candidate sentences, whether or not the stream has frames."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from harness.arrays import Array
from harness.search.grammar import Grammar
from harness.search.graph import Weights
from harness.search.lexicons import Sentence
from harness.search.words import Tokens
from harness.text.errors import word_distances

FEWEST_PROPOSALS = 16
"""A stream's best sentence is picked from this many, so that one search serves it alone and in fusion."""
LONE_STEP = 1.0
"""Nats between a list and what it lacks, where the list has only one score to go by."""


@dataclass(frozen=True, eq=False)
class CandidateDecoder(Tokens, ABC):
    """To a rule it is like a `Decoder` whose words are each token's own candidate sentences."""

    listing: Callable[[], Sequence[Sequence[Sentence]]] = field(default=lambda: (), kw_only=True)
    """Gives the candidates. The harness sets it, and calls it only if a rule needs them."""

    @cached_property
    def candidates(self) -> Sequence[Sequence[Sentence]]:
        """Each token's candidates. All have the same number: a token with too few repeats its last."""
        return self.listing()

    @property
    def words(self) -> int:
        return len(self.candidates[0])

    def take(self, tokens: Array) -> Self:
        return replace(super().take(tokens), listing=lambda: [self.candidates[token] for token in tokens])

    def costs(self, labels: Array) -> Array:
        """`(tokens, candidates)` word errors of each candidate, given the true ones."""
        pairs = zip(self.candidates, labels.tolist(), strict=True)
        return np.array([word_distances(list(map(" ".join, row)))[label] for row, label in pairs])

    def same_as(self, other: Tokens) -> bool:
        return other is self

    @abstractmethod
    def decode(self, scores: ArrayLike) -> Array:
        """From the stream's `(frames, states)` log scores, if it has any, to `(tokens, candidates)` log scores."""


@dataclass(frozen=True, eq=False)
class ListDecoder(CandidateDecoder):
    """Scores candidates by an outside system's N-best lists.

    What a list lacks scores as its next entry would: below its last, by the mean step from one entry to the next.
    """

    lists: Sequence[Sequence[tuple[Sentence, float]]]
    """For each token, best first. It is empty where the stream is missing."""

    def take(self, tokens: Array) -> Self:
        return replace(super().take(tokens), lists=[self.lists[token] for token in tokens])

    def followed_by(self, others: Sequence[Self]) -> Self:
        lists = [nbest for part in (self, *others) for nbest in part.lists]
        return replace(super().followed_by(others), lists=lists)

    def decode(self, scores: ArrayLike) -> Array:
        return np.array(list(map(_looked_up, self.lists, self.candidates, strict=True)))


def _looked_up(entries: Sequence[tuple[Sentence, float]], candidates: Sequence[Sentence]) -> list[float]:
    # Entries may have become the same when they were normalised. The best of them counts.
    known = {words: score for words, score in reversed(entries) if score > -1e30}
    best, last = max(known.values(), default=0), min(known.values(), default=0)
    step = (best - last) / (len(known) - 1) if best > last else LONE_STEP
    return [known.get(words, last - step) for words in candidates]


class ProposingToken(Protocol):
    """One token, as a recogniser that proposes and scores has heard it."""

    def proposals(self, grammar: Grammar, count: int) -> Sequence[Sentence]: ...

    def scores(self, sentences: Sequence[Sentence]) -> Array: ...


@dataclass(frozen=True, eq=False)
class ProposalDecoder(CandidateDecoder):
    """Asks a recogniser without frames for its sentences, and for its scores of the other streams' sentences."""

    tokens: Sequence[ProposingToken]

    def take(self, tokens: Array) -> Self:
        return replace(super().take(tokens), tokens=[self.tokens[token] for token in tokens])

    def followed_by(self, others: Sequence[Self]) -> Self:
        tokens = [token for part in (self, *others) for token in part.tokens]
        return replace(super().followed_by(others), tokens=tokens)

    def decode(self, scores: ArrayLike) -> Array:
        return np.array([token.scores(row) for token, row in zip(self.tokens, self.candidates, strict=True)])

    def proposed(self, grammar: Grammar | None, count: int = 1) -> Self:
        """A copy whose candidates are the recogniser's own proposals, or the empty sentence where it has none."""
        assert grammar is not None
        size = max(count, FEWEST_PROPOSALS)
        lists = [padded(token.proposals(grammar, size), size) for token in self.tokens]
        return replace(self, listing=lambda: lists)

    def search(
        self, scores: ArrayLike, grammar: Grammar | None, weights: Weights, count: int = 1
    ) -> list[list[tuple[Sentence, float]]]:
        """Each token's best proposals with their scores, as `SentenceDecoder.search` gives them."""
        decoder = self.proposed(grammar, count)
        nbest_lists = []
        for sentences, row in zip(decoder.candidates, decoder.decode(scores).tolist(), strict=True):
            totals = {words: score + weights.of(words, grammar) for words, score in zip(sentences, row, strict=True)}
            possible = [entry for entry in totals.items() if entry[1] > -np.inf]
            nbest_lists.append(sorted(possible, key=lambda entry: -entry[1])[:count] or [((), 0.0)])
        return nbest_lists


def padded(sentences: Sequence[Sentence], size: int) -> list[Sentence]:
    """Exactly `size` candidates: the first different ones, and then the last of those again."""
    different = list(dict.fromkeys(sentences))[:size] or [()]
    return different + different[-1:] * (size - len(different))
