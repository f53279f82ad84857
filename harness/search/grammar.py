"""Which sentences are likely: a loop, a bigram, or an n-gram model from an ARPA file."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np

from harness.arrays import Array
from harness.digests import bytes_digest, digest
from harness.errors import UserError
from harness.saving import saved_as

START, END, UNKNOWN = "<s>", "</s>", "<unk>"
MAX_CONTEXTS = 4000
LEAST_SURPRISE = 0.1
"""Even a word whose followers all came several times is given this much of a count for new ones."""

type Ngrams = Mapping[tuple[str, ...], tuple[float, float]]
"""Natural logs of each one's probability and back-off weight."""


@saved_as("harness.Grammar", "words", "weights", "successors")
@dataclass(frozen=True, eq=False)
class Grammar:
    """A deterministic automaton. Context 0 is the start, and each of the others is reached by one word only."""

    words: Sequence[str]
    weights: Array
    """`(contexts, words + 1)` natural-log probabilities of each word and, last, of the end."""
    successors: Array
    """`(contexts, words)` the context after each word."""

    @classmethod
    def loop(cls, words: Sequence[str]) -> Self:
        """Any word may follow any other."""
        return cls._of_bigrams(words, np.full((len(words) + 1,) * 2, -np.log(len(words) + 1)))

    @classmethod
    def bigram(cls, words: Sequence[str], sentences: Iterable[Sequence[int]]) -> Self:
        """Counts mixed with the unigram, whose share after a word is that of the followers seen only once."""
        counts = np.zeros((len(words) + 1,) * 2)
        for sentence in sentences:
            np.add.at(counts, ([0, *(word + 1 for word in sentence)], [*sentence, len(words)]), 1)
        totals, unigram = counts.sum(axis=1, keepdims=True), counts.sum(axis=0) / counts.sum()
        share = np.where(totals, ((counts == 1).sum(axis=1, keepdims=True) + LEAST_SURPRISE) / (totals + 1), 1)
        with np.errstate(divide="ignore"):
            return cls._of_bigrams(words, np.log((1 - share) * counts / np.maximum(totals, 1) + share * unigram))

    @classmethod
    def _of_bigrams(cls, words: Sequence[str], weights: Array) -> Self:
        return cls(list(words), weights, np.broadcast_to(np.arange(len(words)) + 1, (len(weights), len(words))))

    @classmethod
    def of_ngrams(cls, words: Sequence[str], ngrams: Ngrams) -> Self:
        """An n-gram model's grammar, with the probabilities that KenLM gives.

        A word that the model lacks is `<unk>` to it, or else impossible.
        """
        model = _BackOff([word if (word,) in ngrams else UNKNOWN for word in words], ngrams)
        # A context is what the model remembers, and the word that led there: several may all be `<unk>` to it.
        contexts: list[tuple[tuple[str, ...], int]] = [((START,), -1)]
        index: dict[tuple[tuple[str, ...], int], int] = {}

        @cache
        def successors(history: tuple[str, ...]) -> Array:
            row = successors(history[1:]).copy() if history else np.zeros(len(words), np.int64)
            for symbol in model.extensions(history):
                for column in model.columns[symbol]:
                    if (context := ((*history, symbol), column)) not in index:
                        index[context] = len(contexts)
                        contexts.append(context)
                    row[column] = index[context]
            if len(contexts) > MAX_CONTEXTS:
                raise UserError(
                    f"Over this vocabulary the grammar has more than the {MAX_CONTEXTS:,} contexts that the "
                    "search allows. Prune it, or use a lower order."
                )
            return row

        targets = [successors(history) for history, _ in contexts]  # the list grows as it is read
        weights = np.array([model.log_probabilities(history) for history, _ in contexts])
        if (END,) not in ngrams:
            weights[:, -1] = 0
        return cls(list(words), weights, np.array(targets))

    @cached_property
    def key(self) -> str:
        """Identifies it in the cache."""
        return digest(self.words, [bytes_digest(np.ascontiguousarray(a).data) for a in (self.weights, self.successors)])

    @cached_property
    def _index(self) -> dict[str, int]:
        return {word: column for column, word in enumerate(self.words)}

    def log_probability(self, sentence: Sequence[str]) -> float:
        context, total = 0, 0.0
        for word in sentence:
            if (column := self._index.get(word)) is None:
                return -np.inf
            total += self.weights.item(context, column)
            context = self.successors.item(context, column)
        return total + self.weights.item(context, -1)


class _BackOff:
    """An n-gram model, cut down to the symbols that a vocabulary's words are to it."""

    def __init__(self, symbols: Sequence[str], ngrams: Ngrams) -> None:
        self.columns: dict[str, list[int]] = {}
        for column, symbol in enumerate([*symbols, END]):
            self.columns.setdefault(symbol, []).append(column)
        known, order = {START, *self.columns}, max(map(len, ngrams))
        usable = {gram: weights for gram, weights in ngrams.items() if known.issuperset(gram)}
        self._backoffs = {gram: backoff for gram, (_, backoff) in usable.items() if backoff and len(gram) < order}
        self._followers: dict[tuple[str, ...], dict[str, float]] = {}
        for gram, (weight, _) in usable.items():
            self._followers.setdefault(gram[:-1], {})[gram[-1]] = weight
        self._extensions: dict[tuple[str, ...], set[str]] = {(): set(symbols)}
        for gram in self._backoffs.keys() | self._followers.keys():
            for size in range(1, len(gram)):
                self._extensions.setdefault(gram[:size], set()).add(gram[size])
        self._rows: dict[tuple[str, ...], Array] = {(): np.full(len(symbols) + 1, -np.inf)}
        self._fill(self._rows[()], ())

    def extensions(self, history: tuple[str, ...]) -> list[str]:
        """The symbols after which the model still remembers all of this history."""
        return sorted(self._extensions.get(history, set()) - {START, END})

    def log_probabilities(self, history: tuple[str, ...]) -> Array:
        """The log probability after this history of each word and, last, of the end."""
        if history not in self._rows:
            self._rows[history] = self.log_probabilities(history[1:]) + self._backoffs.get(history, 0)
            self._fill(self._rows[history], history)
        return self._rows[history]

    def _fill(self, row: Array, history: tuple[str, ...]) -> None:
        for symbol, weight in self._followers.get(history, {}).items():
            row[self.columns.get(symbol, [])] = weight
