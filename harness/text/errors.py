"""Normalises transcripts, and counts their errors as jiwer does."""

import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np

from harness.arrays import Array
from harness.errors import UserError

NORMALISATIONS = {
    "standard": "Unicode NFC, lower case, and no punctuation but for apostrophes and hyphens within words",
    "none": "Unicode NFC only",
}
COUNTS = ("words", "characters")
MAX_SENTENCE_WORDS = 1000


def normalised(text: str, normalisation: str) -> str:
    """The words, with single spaces between them."""
    text = unicodedata.normalize("NFC", text)
    if normalisation == "standard":
        text = f" {text.lower()} ".replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
        if not text.replace(" ", "").isalnum():
            text = "".join(
                " " if _is_punctuation(here) and not (here in "'-" and before.isalnum() and after.isalnum()) else here
                for before, here, after in zip(text, text[1:], text[2:], strict=False)
            )
    words = text.split()
    if len(words) > MAX_SENTENCE_WORDS:
        raise UserError(f"A sentence has {len(words):,} words; the limit is {MAX_SENTENCE_WORDS:,}. Split it.")
    return " ".join(words)


def _is_punctuation(character: str) -> bool:
    return unicodedata.category(character).startswith("P")


def as_symbols(texts: Iterable[str], counts: str = "words") -> list[str]:
    """Each text with one character for each thing that is counted, which is quickest to compare."""
    if counts == "characters":
        return list(texts)
    symbols = _Symbols()
    return ["".join(map(symbols.__getitem__, text.split())) for text in texts]


class _Symbols(dict[str, str]):
    def __missing__(self, word: str) -> str:
        return self.setdefault(word, chr(len(self)))


def distances(references: Sequence[str], hypotheses: Sequence[str]) -> Array:
    """`(pairs,)` errors between texts from one call of `as_symbols`."""
    from rapidfuzz.distance import Levenshtein
    from rapidfuzz.process import cpdist

    return cpdist(references, hypotheses, scorer=Levenshtein.distance, dtype=np.int32)


def word_distances(texts: Sequence[str]) -> Array:
    """`(texts, texts)` word errors of each against each."""
    from rapidfuzz.distance import Levenshtein
    from rapidfuzz.process import cdist

    symbols = as_symbols(texts)
    return cdist(symbols, symbols, scorer=Levenshtein.distance, dtype=np.int32)


def edits(references: Sequence[str], hypotheses: Sequence[str]) -> tuple[int, int, int]:
    """The substitutions, deletions and insertions in all, between texts from one call of `as_symbols`."""
    from rapidfuzz.distance import Levenshtein

    pairs = (pair for pair in zip(references, hypotheses, strict=True) if pair[0] != pair[1])
    kinds = [kind for pair in pairs for kind, _, _ in Levenshtein.editops(*pair).as_list()]
    return kinds.count("replace"), kinds.count("delete"), kinds.count("insert")


def alignment(reference: str, hypothesis: str) -> list[tuple[str, str]]:
    """Pairs of words. An empty one marks an insertion or a deletion."""
    from itertools import zip_longest

    from rapidfuzz.distance import Levenshtein

    said, heard = reference.split(), hypothesis.split()
    blocks = Levenshtein.opcodes(*as_symbols([reference, hypothesis]))
    return [pair for _, a, b, c, d in blocks for pair in zip_longest(said[a:b], heard[c:d], fillvalue="")]
