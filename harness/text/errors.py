"""Counts the errors of transcripts, as jiwer does."""

from collections.abc import Sequence
from functools import cache
from itertools import zip_longest

import numpy as np

from harness.arrays import Array
from harness.text.alternatives import nearest_reading


class ErrorCounter:
    """Compares hypotheses with their references, pair by pair. One with alternatives counts by its nearest reading."""

    def __init__(self, unit: str = "words") -> None:
        self.unit, self._symbols = unit, _Symbols()
        self._spelled = cache(self._spell)

    def errors(self, references: Sequence[str], hypotheses: Sequence[str]) -> Array:
        """`(pairs,)` the edit distance of each hypothesis from its reference."""
        from rapidfuzz.distance import Levenshtein
        from rapidfuzz.process import cpdist

        return cpdist(*self._pairs(references, hypotheses), scorer=Levenshtein.distance, dtype=np.int32)

    def lengths(self, references: Sequence[str], hypotheses: Sequence[str]) -> Array:
        """`(pairs,)` the words or characters of each reference."""
        readings = map(nearest_reading, references, hypotheses, strict=True)
        if self.unit == "characters":
            return np.array([len(text) for text, _ in readings], np.int64)
        return np.array([len(self._spelled(text)) + unsaid for text, unsaid in readings], np.int64)

    def edits(self, references: Sequence[str], hypotheses: Sequence[str]) -> tuple[int, int, int]:
        """The substitutions, deletions and insertions in all."""
        from rapidfuzz.distance import Levenshtein

        pairs = (pair for pair in zip(*self._pairs(references, hypotheses), strict=True) if pair[0] != pair[1])
        kinds = [kind for pair in pairs for kind, _, _ in Levenshtein.editops(*pair).as_list()]
        return kinds.count("replace"), kinds.count("delete"), kinds.count("insert")

    def _pairs(self, references: Sequence[str], hypotheses: Sequence[str]) -> tuple[list[str], list[str]]:
        readings = (text for text, _ in map(nearest_reading, references, hypotheses, strict=True))
        return list(map(self._spelled, readings)), list(map(self._spelled, hypotheses))

    def _spell(self, text: str) -> str:
        return text if self.unit == "characters" else self._symbols.spell(text)


class _Symbols(dict[str, str]):
    """Gives each word a character of its own, because strings are the quickest to compare."""

    def __missing__(self, word: str) -> str:
        return self.setdefault(word, chr(len(self)))

    def spell(self, text: str) -> str:
        return "".join(map(self.__getitem__, text.split()))


def word_distances(texts: Sequence[str]) -> Array:
    """`(texts, texts)` word errors of each text against each."""
    from rapidfuzz.distance import Levenshtein
    from rapidfuzz.process import cdist

    symbols = list(map(_Symbols().spell, texts))
    return cdist(symbols, symbols, scorer=Levenshtein.distance, dtype=np.int32)


def alignment(reference: str, hypothesis: str) -> list[tuple[str, str]]:
    """Pairs of a word that was said and the word that was heard. An empty one marks an insertion or a deletion."""
    from rapidfuzz.distance import Levenshtein

    reading, _ = nearest_reading(reference, hypothesis)
    said, heard = reading.split(), hypothesis.split()
    blocks = Levenshtein.opcodes(*map(_Symbols().spell, (reading, hypothesis)))
    pairs: list[tuple[str, str]] = []
    for _, said_start, said_end, heard_start, heard_end in blocks:
        pairs += zip_longest(said[said_start:said_end], heard[heard_start:heard_end], fillvalue="")
    return pairs
