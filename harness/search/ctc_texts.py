"""What a CTC model's labels write, and an automaton that accepts every text that normalises to a given sentence.

Both work on UTF-8 bytes, because a byte-level label may hold only a part of a character.
"""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from harness.arrays import Array
from harness.text.normalising import UNSPACED, Normaliser, pattern, without_punctuation

WORD_START = "\N{LOWER ONE EIGHTH BLOCK}"
"""SentencePiece's space."""
BYTE_SPACE = "\N{LATIN CAPITAL LETTER G WITH DOT ABOVE}"
"""The space of byte-level BPE."""
SPACE, JOINERS = ord(" "), tuple(b"'-")

_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_BYTE_OF = {chr(byte): byte for byte in _PRINTABLE} | {
    chr(256 + place): byte for place, byte in enumerate(sorted(set(range(256)) - set(_PRINTABLE)))
}
"""Byte-level BPE shows each byte as a printable character."""


def label_texts(labels: Sequence[str]) -> list[bytes]:
    """What each label writes, with a space wherever its convention starts or ends a word. An empty one stays so."""
    if any(len(label) > 1 and label.startswith(BYTE_SPACE) for label in labels):
        return [bytes(_BYTE_OF.get(character, SPACE) for character in label) for label in labels]
    if any(len(label) > 2 and label.startswith("##") for label in labels):
        labels = [label[2:] if label.startswith("##") else label and f" {label}" for label in labels]
    elif any(len(label) > 2 and label.endswith("@@") for label in labels):
        labels = [label[:-2] if label.endswith("@@") else label and f"{label} " for label in labels]
    return [
        bytes.fromhex(label[3:5])
        if re.fullmatch(r"<0x[0-9A-Fa-f]{2}>", label)
        else label.replace(WORD_START, " ").replace("</w>", " ").encode()
        for label in labels
    ]


def folded(text: bytes, normaliser: Normaliser) -> bytes:
    """A label's text as the normaliser sees it: in lower case, and with spaces for punctuation but `'` and `-`."""
    decoded = re.sub(r"\s", " ", text.decode(errors="surrogateescape"))
    if normaliser.name != "none":
        plain = without_punctuation(decoded.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"), joiners_stay=True)
        decoded = plain.replace("\N{GREEK SMALL LETTER FINAL SIGMA}", "\N{GREEK SMALL LETTER SIGMA}")
    return decoded.encode(errors="surrogateescape")


def text_automaton(words: Sequence[Sequence[str]], normaliser: Normaliser) -> tuple[Array, Array, Array]:
    """For a sentence given as the ways of writing each of its words, a deterministic automaton that starts at node 0.

    Returns the `(nodes, 256)` node after each byte or -1, which nodes may end the text, and each node's word or -1.
    """
    joiners = () if normaliser.name == "none" else JOINERS
    moves: list[dict[int, int]] = []
    word_of_node: list[int] = []

    def new_node(place: int) -> int:
        moves.append({})
        word_of_node.append(place)
        return len(moves) - 1

    def new_gap() -> int:
        node = new_node(-1)
        moves[node].update(dict.fromkeys((SPACE, *joiners), node))
        return node

    gap = new_gap()
    ends: list[int] = []
    after_joiner = gap
    for place, ways, attached in _units(words, normaliser):
        start, earlier_ends, ends = gap, ends, []
        for way in ways:
            node = start
            for byte in way:
                if byte not in moves[node]:
                    moves[node][byte] = new_node(place)
                node = moves[node][byte]
            ends.append(node)
        if attached:
            for end in earlier_ends:
                moves[end] = moves[start] | moves[end]
        # A single joiner between two words would make them one, so it must be followed by another mark.
        gap, after_joiner = new_gap(), new_node(-1)
        moves[after_joiner] = dict(moves[gap])
        for end in ends:
            moves[end] = {SPACE: gap} | dict.fromkeys(joiners, after_joiner) | moves[end]
    table, final = np.full((len(moves), 256), -1, np.int32), np.zeros(len(moves), bool)
    arcs = ((source, byte, target) for source, leaving in enumerate(moves) for byte, target in leaving.items())
    sources, bytes_read, targets = zip(*arcs, strict=True)
    table[sources, bytes_read] = targets
    final[[gap, after_joiner, *ends]] = True
    return table, final, np.array(word_of_node)


def _units(words: Sequence[Sequence[str]], normaliser: Normaliser) -> list[tuple[int, list[bytes], bool]]:
    """The stretches between which a gap may come: each one's word, its spellings, and if it needs no gap before."""

    def spellings(ways: Sequence[str]) -> list[bytes]:
        texts = (unicodedata.normalize(form, way) for way in ways for form in ("NFC", "NFD"))
        return [text for text in dict.fromkeys(folded(text.encode(), normaliser).strip() for text in texts) if text]

    if normaliser.unit != "characters":
        return [(place, spellings(ways), False) for place, ways in enumerate(words)]
    units = []
    for place, ways in enumerate(words):
        parts = filter(None, pattern(f"({UNSPACED})").split(ways[0]))
        units += [(place, spellings([part]), n > 0) for n, part in enumerate(parts)]
    return units
