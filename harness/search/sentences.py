"""Decodes tokens that are whole sentences."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from harness.arrays import Array, read_only
from harness.search.grammar import Grammar
from harness.search.graph import Weights
from harness.search.lexicons import Lexicon, Sentence
from harness.search.words import Tokens
from harness.text.errors import word_distances


@dataclass(frozen=True, eq=False)
class SentenceDecoder(Tokens):
    """To a rule it is like a `Decoder` whose words are each token's own candidate sentences."""

    lexicon: Lexicon
    listing: Callable[[], Sequence[Sequence[Sentence]]] = lambda: ()
    """Gives the candidates. The harness sets it, and calls it only if a rule needs them."""

    @cached_property
    def candidates(self) -> Sequence[Sequence[Sentence]]:
        """As many for each token. A token that has too few different ones repeats its last."""
        return self.listing()

    @property
    def words(self) -> int:
        return len(self.candidates[0])

    @property
    def columns(self) -> int:
        return self.lexicon.columns

    def take(self, tokens: Array) -> Self:
        return replace(super().take(tokens), listing=lambda: [self.candidates[token] for token in tokens])

    def costs(self, labels: Array) -> Array:
        """`(tokens, candidates)` word errors of each candidate, given the true ones."""
        pairs = zip(self.candidates, labels.tolist(), strict=True)
        return np.array([word_distances(list(map(" ".join, own)))[label] for own, label in pairs])

    def same_as(self, other: Tokens) -> bool:
        alike = isinstance(other, SentenceDecoder) and other.lexicon is self.lexicon
        return alike and np.array_equal(self.lengths, other.lengths)

    def decode(self, scores: ArrayLike) -> Array:
        """From `(frames, states)` log scores to `(tokens, candidates)` log scores."""
        return self.lexicon.scores(self.checked(scores, self.columns), self.segments, self.candidates)

    def best_path(self, scores: ArrayLike, words: ArrayLike) -> Array:
        """`(frames,)` column that each token's best path through its candidate in `words` visits."""
        chosen = [own[column] for own, column in zip(self.candidates, np.asarray(words).tolist(), strict=True)]
        return self.align(scores, chosen)

    def align(self, scores: ArrayLike, sentences: Sequence[Sentence]) -> Array:
        """The same for given sentences. A token that is too short for its sentence is taken for a pause."""
        paths = []
        for frames, sentence in zip(self.segments.split(self.checked(scores, self.columns)), sentences, strict=True):
            found = self.lexicon.align(frames, sentence)
            paths.append(found[0] if found else np.full(len(frames), self.lexicon.pause.columns[0]))
        return np.concatenate(paths)

    def search(
        self, scores: ArrayLike, grammar: Grammar | None, weights: Weights, count: int = 1
    ) -> list[list[tuple[Sentence, float]]]:
        """Each token's best sentences with their scores. Where no path fits, that is the empty one."""
        tokens = self.segments.split(self.checked(scores, self.columns))
        return [self.search_token(frames, grammar, weights, count) for frames in tokens]

    def search_token(
        self, frames: Array, grammar: Grammar | None, weights: Weights, count: int = 1
    ) -> list[tuple[Sentence, float]]:
        """The same for the checked frame scores of one token."""
        return self.lexicon.search(read_only(frames), grammar, weights, count) or [((), 0.0)]
