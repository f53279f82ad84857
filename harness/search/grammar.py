"""Which sentences are likely: a loop, a bigram, or an n-gram model from an ARPA file."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np

from harness.arrays import Array
from harness.errors import UserError

START, END, UNKNOWN = "<s>", "</s>", "<unk>"
MAX_CONTEXTS = 4000
LEAST_SURPRISE = 0.1
"""Even a word whose followers all came several times is given this much of a count for new ones."""

Ngrams: TypeAlias = Mapping[tuple[str, ...], tuple[float, float]]
"""Natural logs of each one's probability and back-off weight."""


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
        """A word that the model lacks takes the probability of `<unk>`, and is impossible without one."""
        order, column_of = max(map(len, ngrams)), {word: n for n, word in enumerate([*words, END])}
        usable = {g: w for g, w in ngrams.items() if all(word in column_of for word in g[g[0] == START :])}
        followers: dict[tuple[str, ...], dict[str, float]] = {}
        for gram, (weight, _) in usable.items():
            followers.setdefault(gram[:-1], {})[gram[-1]] = weight
        longer = {gram for gram, (_, backoff) in usable.items() if backoff and len(gram) < order} | followers.keys()
        longer |= {gram[:size] for gram in longer for size in range(2, len(gram))}
        contexts = [(START,), *((word,) for word in words), *sorted(g for g in longer if len(g) > 1 and g[-1] != END)]
        if len(contexts) > MAX_CONTEXTS:
            raise UserError(
                f"Over this vocabulary the grammar has {len(contexts):,} contexts; the limit for an exact search is "
                f"{MAX_CONTEXTS:,}. Prune it, or use a lower order."
            )
        index = {context: n for n, context in enumerate(contexts)}
        rows: dict[tuple[str, ...], Array] = {(): np.full(len(column_of), ngrams.get((UNKNOWN,), (-np.inf, 0))[0])}
        targets: dict[tuple[str, ...], Array] = {(): np.arange(len(words)) + 1}
        extensions: dict[tuple[str, ...], list[tuple[str, ...]]] = {}
        for context in contexts[len(words) + 1 :]:
            extensions.setdefault(context[:-1], []).append(context)
        for context in [(), *sorted(contexts, key=len)]:
            if context:
                shorter = next(context[cut:] for cut in range(1, len(context) + 1) if context[cut:] in rows)
                rows[context] = rows[shorter] + (usable.get(context, (0, 0))[1] if order > 1 else 0)
                targets[context] = targets[shorter].copy()
            for word, weight in followers.get(context, {}).items():
                if word in column_of:
                    rows[context][column_of[word]] = weight
            for extended in extensions.get(context, ()):
                targets[context][column_of[extended[-1]]] = index[extended]
        weights = np.array([rows[context] for context in contexts])
        weights[:, -1] = weights[:, -1] if (END,) in ngrams else 0
        return cls(list(words), weights, np.array([targets[context] for context in contexts]))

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


def read_arpa(text: str, file: str) -> Ngrams:
    ngrams, order = {}, 0
    for number, line in enumerate(text.splitlines(), 1):
        if heading := re.fullmatch(r"\\(\d+)-grams:|\\end\\", line.strip()):
            order = int(heading[1] or -1)
        elif order > 0 and (fields := line.split()):
            try:
                weights = [float(field) for field in (fields[0], *fields[order + 1 :], "0")]
                if not order < len(fields) <= order + 2 or not all(weight < np.inf for weight in weights):
                    raise ValueError
            except ValueError:
                raise UserError(f"Line {number} of '{file}' is not a log probability and {order} word(s).") from None
            probability, backoff = (-np.inf if weight <= -99 else weight * np.log(10) for weight in weights[:2])
            ngrams[tuple(fields[1 : order + 1])] = probability, backoff
    if not ngrams or order != -1:
        raise UserError(f"'{file}' is not a whole ARPA file: that lists \\1-grams: and ends with \\end\\.")
    return ngrams
