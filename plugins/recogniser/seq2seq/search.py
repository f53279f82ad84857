"""Follows the texts that write a grammar's sentences through a decoder, all in one batch, a piece at a time.

Under the corpus's grammar and with a beam, that proposes sentences. Under a grammar of given sentences, it scores them.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from harness import Array, Grammar

from .network import Decoding
from .writing import END, Pieces, Writing

type Sentence = tuple[str, ...]

MOST_TEXTS, FARTHEST_TEXT = 3, 4.0
"""Of the texts that write the same words, a step keeps at most so many, within so many nats of the best."""


class Path(NamedTuple):
    """The start of a text."""

    score: float
    """The natural log of its probability under the model, times that under the grammar."""
    words: Sentence
    context: int
    """The grammar's context after those words."""
    row: int
    """The row, in the decoder's batch, of the text before the last piece."""
    piece: int
    pending: Pieces = ()
    """What is still to be written of the last word."""
    may_punctuate: bool = True


def grammar_of(sentences: Sequence[Sentence]) -> Grammar:
    """The grammar that allows just these sentences, at no cost. Its contexts are their beginnings."""
    columns = {word: column for column, word in enumerate(sorted({word for words in sentences for word in words}))}
    beginnings = sorted({words[:size] for words in sentences for size in range(len(words) + 1)})
    contexts = {words: context for context, words in enumerate(beginnings)}
    weights = np.full((len(contexts), len(columns) + 1), -np.inf)
    successors = np.zeros((len(contexts), len(columns)), np.int64)
    for words in beginnings[1:]:
        step = contexts[words[:-1]], columns[words[-1]]
        weights[step], successors[step] = 0, contexts[words]
    weights[[contexts[words] for words in sentences], -1] = 0
    return Grammar(list(columns), weights, successors)


def follow_texts(
    decoding: Decoding, writing: Writing, grammar: Grammar, beam: int | None = None, most_words: float = math.inf
) -> dict[Sentence, float]:
    """The sentences found, each with the log of its texts' summed probability. Without a beam, none is lost."""
    extender, paths = _Extender(writing, grammar, beam), [Path(0.0, (), 0, 0, 0, may_punctuate=False)]
    rows, log_probabilities = [0], decoding.start()
    finished: dict[Sentence, float] = {}
    best_texts: dict[Sentence, float] = {}
    for _ in range(decoding.decoder.room):
        longer: list[Path] = []
        for path, row in zip(paths, rows, strict=True):
            if not path.pending:
                ended = path.score + log_probabilities.item(row, END) + grammar.weights.item(path.context, -1)
                if ended > -math.inf:
                    finished[path.words] = float(np.logaddexp(finished.get(path.words, -math.inf), ended))
            longer += extender.after(path, row, log_probabilities[row], len(path.words) < most_words)
        paths = _likely_texts(longer, best_texts)
        if beam and len(finished) >= beam:  # a path's score can only fall
            worst = sorted(finished.values())[-beam]
            paths = [path for path in paths if path.score > worst]
        paths = paths[:beam]
        if not paths:
            break
        # Different words may start with the same piece, and then share a row.
        steps: dict[tuple[int, int], int] = {}
        rows = [steps.setdefault((path.row, path.piece), len(steps)) for path in paths]
        log_probabilities = decoding.advance(list(steps))
    return finished


class _Extender:
    def __init__(self, writing: Writing, grammar: Grammar, beam: int | None) -> None:
        self._grammar, self._marks, self._beam = grammar, writing.marks, beam
        self._forms = [
            (column, form) for column, word in enumerate(grammar.words) for form in writing.forms.get(word, ())
        ]
        self._columns = np.array([column for column, _ in self._forms], np.int64)
        self._first_pieces = np.array([form[0] for _, form in self._forms], np.int64)

    def after(self, path: Path, row: int, log_probabilities: Array, may_grow: bool) -> Iterator[Path]:
        """The paths that are one piece longer than that in this row."""
        score, words, context = path.score, path.words, path.context
        if path.pending:
            piece = path.pending[0]
            yield Path(score + log_probabilities.item(piece), words, context, row, piece, path.pending[1:])
            return
        if path.may_punctuate:
            for mark in self._marks:
                yield Path(score + log_probabilities.item(mark), words, context, row, mark, may_punctuate=False)
        if not may_grow:
            return
        scores = score + self._grammar.weights[context, self._columns] + log_probabilities[self._first_pieces]
        possible = np.flatnonzero(scores > -np.inf)
        for number in possible[np.argsort(-scores[possible], kind="stable")[: self._beam]].tolist():
            column, form = self._forms[number]
            following = self._grammar.successors.item(context, column)
            yield Path(scores.item(number), (*words, self._grammar.words[column]), following, row, form[0], form[1:])


def _likely_texts(paths: Sequence[Path], best_texts: dict[Sentence, float]) -> list[Path]:
    """The paths worth keeping, best first. `best_texts` tracks the best score of any text of each sentence."""
    for path in paths:
        if not path.pending:
            best_texts[path.words] = max(best_texts.get(path.words, -math.inf), path.score)
    kept, counts = [], Counter[Sentence]()
    for path in sorted(paths, key=lambda path: -path.score):
        if path.score < best_texts.get(path.words, -math.inf) - FARTHEST_TEXT:
            continue
        if not path.pending:
            counts[path.words] += 1
        if path.pending or counts[path.words] <= MOST_TEXTS:
            kept.append(path)
    return kept
