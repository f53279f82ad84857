"""Aligns several transcripts of one utterance into slots, in each of which every one has a word or none."""

from collections.abc import Sequence

import numpy as np

from harness import Array

NULL = -1
REACH = 200
"""In a long transcript, the alignment keeps within this many words of its plain alignment with the first."""


def word_network(sentences: Sequence[Sequence[str]], by_spelling: int = 0) -> Array:
    """`(slots, sentences)`: the place of each word among all the sentences' words, or `NULL`.

    The first `by_spelling` sentences put words of like spelling together. The others are aligned as SCTK does it.
    """
    from .alignment_kernel import align_all

    code_of: dict[str, int] = {}
    coded = [[code_of.setdefault(word, len(code_of)) for word in words] for words in sentences]
    lengths = np.array(list(map(len, coded)))
    bands = np.zeros((len(coded), lengths[0] + 1, 2), np.int64)
    bands[..., 1] = lengths[:, None]
    for number, sentence in enumerate(coded):
        if number and len(sentence) > REACH:
            bands[number] = _band(coded[0], sentence)
    codes = np.array([code for sentence in coded for code in sentence], np.int64)
    unlikeness = _unlikeness(list(code_of)) if by_spelling else np.empty((0, 0), np.float32)
    return align_all(codes, lengths, bands, unlikeness, by_spelling)


def _unlikeness(words: Sequence[str]) -> Array:
    from rapidfuzz.distance import Indel
    from rapidfuzz.process import cdist

    return cdist(words, words, scorer=Indel.normalized_distance, dtype=np.float32)


def _band(first: Sequence[int], other: Sequence[int]) -> Array:
    """After each number of words of `first`, the fewest and the most words of `other` to consider."""
    from rapidfuzz.distance import Levenshtein

    used = np.zeros(len(first) + 2, np.int64)
    for block in Levenshtein.opcodes(first, other):
        steps = np.arange(1, block.src_end - block.src_start + 1)
        used[block.src_start + steps] = np.minimum(block.dest_start + steps, block.dest_end)
    used[-1] = len(other)
    return np.clip(np.column_stack([used[:-1] - REACH, used[1:] + REACH]), 0, len(other))
