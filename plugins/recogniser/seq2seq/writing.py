"""The ways in which a model may write a word, as strings of its tokenizer's pieces."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

type Pieces = tuple[int, ...]

END = 0
"""The piece that ends a text."""
PUNCTUATION = ",.?!-"
_UNITS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMERALS = [
    *((word, str(number)) for number, word in enumerate(_UNITS.split())),
    *((word, str(10 * number)) for number, word in enumerate(_TENS.split(), 2)),
    ("oh", "0"),
]


class Writing:
    """All that a model may write for a vocabulary. Here and in the search, a piece is its place in `ids`."""

    def __init__(self, tokenizer: Any, spellings: Mapping[str, Sequence[str]], end_id: int) -> None:
        places = {end_id: END}

        def pieces_of(texts: Iterable[str]) -> list[Pieces]:
            spelled = filter(None, dict.fromkeys(_ids_of(text, tokenizer) for text in texts))
            return [tuple(places.setdefault(number, len(places)) for number in ids) for ids in spelled]

        self.forms = {word: pieces_of(_texts_of(variants)) for word, variants in spellings.items()}
        """For each word, the ways to write it. There is none if the tokenizer can't spell it."""
        self.marks = [pieces[0] for pieces in pieces_of(PUNCTUATION) if len(pieces) == 1]
        """The pieces of which one may follow any word."""
        self.ids = list(places)
        """The tokenizer's number for each piece."""


def _texts_of(spellings: Sequence[str]) -> list[str]:
    """Each spelling in any case, after a space. A numeral needs no space, as in "F2"."""
    texts = [f" {cased}" for text in spellings for cased in (text, text.capitalize(), text.upper())]
    return [*texts, *filter(str.isdecimal, spellings)]


def _ids_of(text: str, tokenizer: Any) -> tuple[int, ...]:
    """The tokenizer's ids for a text, if it has any: as after another word, since tokenizers differ at a start."""
    before = tokenizer.encode("a", add_special_tokens=False)
    whole = tokenizer.encode(f"a{text}", add_special_tokens=False)
    ids = tuple(whole[len(before) :])
    is_spelled = whole[: len(before)] == before and tokenizer.unk_token_id not in ids
    return ids if is_spelled else ()
