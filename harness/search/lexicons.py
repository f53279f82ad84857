"""How words become chains of states, in which sentences are scored, aligned and searched."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from harness.arrays import Array
from harness.saving import saved_as
from harness.search.chains import Chain, Chains
from harness.search.grammar import Grammar
from harness.search.graph import Graph, Weights
from harness.segments import Segments

type Sentence = tuple[str, ...]


def is_sentence(words: object) -> bool:
    """Whether a plugin's answer is a list or tuple of words."""
    return isinstance(words, list | tuple) and all(isinstance(word, str) for word in words)


class Lexicon(ABC):
    """Says what the columns of a stream's frame scores mean in terms of words."""

    @property
    @abstractmethod
    def columns(self) -> int:
        """The number of columns in the frame scores."""

    @property
    @abstractmethod
    def pause(self) -> Chain:
        """The states that may come before, between and after words."""

    @abstractmethod
    def searched_spellings(self, words: Sequence[str]) -> list[list[Chain]]:
        """For each word, the chains that a search follows. There are none for a word that it can't spell."""

    @abstractmethod
    def scores(self, frames: Array, segments: Segments, sentences: Sequence[Sequence[Sentence]]) -> Array:
        """`(tokens, sentences)` for each token's own sentences. One that can't fit gets minus infinity."""

    @abstractmethod
    def align(self, frames: Array, sentence: Sentence) -> tuple[Array, Array] | None:
        """One token's best path: each frame's column, and its word's place or -1. None if no path fits."""

    def search(
        self, frames: Array, grammar: Grammar | None, weights: Weights, count: int
    ) -> list[tuple[Sentence, float]]:
        """One token's best sentences with their scores, best first."""
        if grammar is None:
            raise ValueError("word models need a grammar")
        return self._graph(grammar).search(frames, weights, count)

    @cached_property
    def _graph(self) -> Any:
        return lru_cache(maxsize=1)(lambda grammar: Graph(self.searched_spellings(grammar.words), self.pause, grammar))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}


@saved_as("harness.WordHmms", "words", "states", "stay")
@dataclass(frozen=True, eq=False)
class WordHmms(Lexicon):
    """Left-to-right HMMs whose states lie end to end in the frame scores. The pause's HMM comes last."""

    words: Sequence[str]
    states: Array
    """`(words + 1,)` how many states each word has, and the pause. A word with none is never recognised."""
    stay: Array
    """`(columns,)` probability of staying in each state."""

    @property
    def columns(self) -> int:
        return len(self.stay)

    @property
    def pause(self) -> Chain:
        return self._models[None]

    def spellings(self, word: str) -> list[Chain]:
        return [self._models[word]] if word in self._models else []

    def searched_spellings(self, words: Sequence[str]) -> list[list[Chain]]:
        return list(map(self.spellings, words))

    def scores(self, frames: Array, segments: Segments, sentences: Sequence[Sequence[Sentence]]) -> Array:
        out = np.full((len(segments), max(map(len, sentences))), -np.inf)
        for row, scores, candidates in zip(out, segments.split(frames), sentences, strict=True):
            known = [column for column, sentence in enumerate(candidates) if self._numbers.keys() >= set(sentence)]
            row[known] = self._chains.scores(scores, [self._numbered(candidates[column]) for column in known])
        return out

    def align(self, frames: Array, sentence: Sentence) -> tuple[Array, Array] | None:
        if any(word not in self._numbers for word in sentence):
            return None
        return self._chains.best_path(frames, self._numbered(sentence))

    @cached_property
    def _models(self) -> dict[str | None, Chain]:
        """The chain of each word that has states. The pause's is under None."""
        models = {}
        columns_by_word = Segments(self.states).split(np.arange(self.columns))
        for word, columns in zip([*self.words, None], columns_by_word, strict=True):
            if len(columns):
                stay = self.stay[columns]
                models[word] = Chain(columns, np.log(stay), np.log1p(-stay), np.ones(len(columns), np.int64))
        return models

    @cached_property
    def _numbers(self) -> dict[str, int]:
        """Each word's place in `_chains`."""
        return {word: number for number, word in enumerate(word for word in self._models if word is not None)}

    @cached_property
    def _chains(self) -> Chains:
        return Chains([self._models[word] for word in self._numbers], self.pause)

    def _numbered(self, sentence: Sentence) -> tuple[int, ...]:
        return tuple(map(self._numbers.__getitem__, sentence))
