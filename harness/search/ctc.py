"""Scores and finds sentences in the posteriors of a CTC model."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from harness.arrays import Array, read_only
from harness.errors import UserError
from harness.saving import saved_as
from harness.search.chains import Chain
from harness.search.ctc_beam import best_labellings
from harness.search.ctc_texts import folded, label_texts, text_automaton
from harness.search.grammar import Grammar
from harness.search.graph import Weights
from harness.search.lexicons import Lexicon, Sentence
from harness.search.posteriors import log_posterior
from harness.segments import Segments
from harness.text.normalising import Normaliser

BEAM = 16
BLANKS = ("<blank>", "<blk>", "<b>", "[blank]", "<ctc_blank>", "<pad>", "[pad]", "<eps>", "<epsilon>", "")
SEPARATORS = ("|", " ", "<space>", "[space]")
SEARCHED_SPELLINGS, MOST_SPELLINGS = 2000, 12
"""A search under a grammar follows about so many spellings in all, and at most so many of one word."""
RESCORED = 4
"""A search under a grammar finds at least this many sentences, which are then scored over all their spellings."""
IMPOSSIBLE = -1e4


def is_mark(label: str) -> bool:
    """Whether a label, such as `<unk>`, writes nothing."""
    return bool(re.fullmatch(r"<(?!0x..>).+>|\[.+\]|", label))


def named_blank(alphabet: Sequence[str]) -> int | None:
    return _find(alphabet, BLANKS)


def _find(alphabet: Sequence[str], names: Sequence[str]) -> int | None:
    lowered = [label.lower() for label in alphabet]
    return next((lowered.index(name) for name in names if name in lowered), None)


@saved_as("harness.CtcLexicon", "alphabet", "blank", "separator", "variants", "normaliser")
@dataclass(frozen=True, eq=False)
class CtcLexicon(Lexicon):
    """Spells sentences in the labels of a CTC model, whose frame scores are log posteriors.

    A sentence scores the sum over all strings of labels that give it once normalised: in any pieces, in either case,
    and with or without punctuation.
    """

    alphabet: Sequence[str]
    """The label of each column: letters, or the pieces of SentencePiece, WordPiece or byte-level BPE."""
    blank: int
    separator: int | None = None
    """The column of a label that stands between words, if there is one."""
    variants: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The ways of writing a word, where that is not just the word."""
    normaliser: Normaliser = Normaliser()  # noqa: RUF009

    @classmethod
    def of(
        cls,
        alphabet: Sequence[str],
        variants: Mapping[str, Sequence[str]] | None = None,
        *,
        blank: int | None = None,
        separator: int | None = None,
        normaliser: Normaliser = Normaliser(),  # noqa: B008
    ) -> Self:
        """Finds the blank and the separator by their usual names, unless their columns are given."""
        if blank is None:
            blank = named_blank(alphabet)
        if blank is None:
            raise UserError("The alphabet has no blank. List it in its place, as <blank>.")
        separator = _find(alphabet, SEPARATORS) if separator is None else separator
        return cls(list(alphabet), blank, separator, variants or {}, normaliser.for_models)

    @property
    def columns(self) -> int:
        return len(self.alphabet)

    @property
    def pause(self) -> Chain:
        return Chain.for_ctc([self.blank], self.blank)

    @property
    def writes_spaces(self) -> bool:
        return any(b" " in text for text in self._folded)

    def posteriors(self, logits: Array) -> Array:
        """`(frames, labels)` log posteriors in which marks such as `<unk>` count as blanks."""
        scores = log_posterior(np.maximum(logits, IMPOSSIBLE))
        silent = [column for column, text in enumerate(self._texts) if not text]
        merged = np.logaddexp.reduce(scores[:, silent], axis=1)
        scores[:, silent] = IMPOSSIBLE
        scores[:, self.blank] = merged
        return scores

    def scores(self, frames: Array, segments: Segments, sentences: Sequence[Sequence[Sentence]]) -> Array:
        from harness.search.ctc_kernels import sum_over_paths

        out = np.full((len(segments), max(map(len, sentences))), -np.inf)
        lattices: dict[Sentence, tuple[Array, ...]] = {}
        for row, scores, candidates in zip(out, segments.split(read_only(frames, np.float32)), sentences, strict=True):
            lattices = {sentence: lattices.get(sentence) or self._lattice(sentence)[0] for sentence in candidates}
            totals = {sentence: sum_over_paths(scores, *lattice) for sentence, lattice in lattices.items()}
            row[: len(candidates)] = [totals[sentence] for sentence in candidates]
        return out

    def align(self, frames: Array, sentence: Sentence) -> tuple[Array, Array] | None:
        from harness.search.ctc_kernels import best_path

        lattice, word_of_node = self._lattice(sentence)
        total, columns, nodes = best_path(read_only(frames, np.float32), *lattice)
        return (columns, word_of_node[nodes]) if total > -np.inf else None

    def spellings(self, word: str) -> list[Chain]:
        """The word's chains of labels, shortest first: in lower case, with a capital, and in capitals."""
        before = " " if self._marks_starts else ""
        after = " " if not self._marks_starts and self._marks_ends else ""
        texts = (form for text in self.variants.get(word, [word]) for form in (text, text.capitalize(), text.upper()))
        labellings = {labels for text in texts for labels in self._pieces(f"{before}{text}{after}".encode())}
        shortest_first = sorted(labellings, key=lambda labels: (len(labels), labels))
        return [Chain.for_ctc(labels, self.blank) for labels in shortest_first]

    def searched_spellings(self, words: Sequence[str]) -> list[list[Chain]]:
        return [self.spellings(word)[: min(SEARCHED_SPELLINGS // len(words) + 1, MOST_SPELLINGS)] for word in words]

    def search(
        self, frames: Array, grammar: Grammar | None, weights: Weights, count: int
    ) -> list[tuple[Sentence, float]]:
        """One token's best sentences with their scores, best first.

        The search is not exact: under a grammar it follows only some spellings, and without one it has a beam.
        """
        score_of: dict[Sentence, float] = {}
        if grammar is None:
            for labels, score in best_labellings(frames, self.blank, max(count, BEAM)):
                text = b"".join(self._texts[label] for label in labels).decode(errors="ignore")
                sentence = tuple(self.normaliser(text).split())
                score_of[sentence] = float(np.logaddexp(score_of.get(sentence, -np.inf), score))
        else:
            proposed = [words for words, _ in super().search(frames, grammar, weights, max(count, RESCORED))]
            if proposed:
                rescored = self.scores(frames, Segments([len(frames)]), [proposed])[0]
                score_of = dict(zip(proposed, rescored, strict=True))
        totals = ((sentence, score + weights.of(sentence, grammar)) for sentence, score in score_of.items())
        return sorted(totals, key=lambda entry: -entry[1])[:count]

    @cached_property
    def _texts(self) -> list[bytes]:
        """What each label writes, in UTF-8."""
        written = [
            "" if is_mark(label) or column == self.blank else label for column, label in enumerate(self.alphabet)
        ]
        texts = label_texts(written)
        return [b" " if column == self.separator else text for column, text in enumerate(texts)]

    @cached_property
    def _folded(self) -> list[bytes]:
        return [folded(text, self.normaliser) for text in self._texts]

    @cached_property
    def _label_bytes(self) -> tuple[Array, Array]:
        """All that the labels write, end to end, and where each label's part starts."""
        return np.frombuffer(b"".join(self._folded), np.uint8), Segments(list(map(len, self._folded))).bounds

    def _lattice(self, sentence: Sentence) -> tuple[tuple[Array, ...], Array]:
        """The arrays that the kernels walk, and the place in the sentence of each of their nodes."""
        from harness.search.ctc_kernels import lattice

        ways = [self.variants.get(word, [word]) for word in sentence]
        moves, final, word_of_node = text_automaton(ways, self.normaliser)
        return (*lattice(moves, *self._label_bytes, self.blank), final), word_of_node

    @cached_property
    def _marks_starts(self) -> bool:
        return any(len(text) > 1 and text.startswith(b" ") for text in self._texts)

    @cached_property
    def _marks_ends(self) -> bool:
        return any(text.endswith(b" ") for text in self._texts)

    @cached_property
    def _column_of(self) -> dict[bytes, int]:
        return {text: column for column, text in enumerate(self._texts) if text}

    def _pieces(self, text: bytes) -> list[tuple[int, ...]]:
        """The strings of labels that write exactly this text, or the shortest of them if there are many."""
        ways: list[list[tuple[int, ...]]] = [[()]]
        for stop in range(1, len(text) + 1):
            lasts = ((start, self._column_of.get(text[start:stop])) for start in range(stop))
            longer = [(*way, column) for start, column in lasts if column is not None for way in ways[start]]
            ways.append(sorted(longer, key=len)[:MOST_SPELLINGS])
        return ways[-1]
