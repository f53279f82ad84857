"""Puts transcripts into one spelling, so that differences of case or punctuation don't count as errors."""

import unicodedata
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from harness.errors import UserError
from harness.saving import saved_as
from harness.text.alternatives import with_each_stretch

type Normalisation = Literal["standard", "english", "none"]
type Unit = Literal["words", "characters"]

NORMALISATIONS = {
    "standard": "Unicode NFC, lower case, no markers such as [noise], and no punctuation but for apostrophes and "
    "hyphens within words",
    "english": "Whisper's normaliser for English",
    "none": "Unicode NFC only",
}
MAX_SENTENCE_WORDS = 20_000
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}\u30fc]"
"""The characters of scripts that are written without spaces between their words."""
_MARKER = r"\[[^\[\]]*\]|<[^<>]*>"
_PUNCTUATION = r"(?<![\p{L}\p{N}])['-]|['-](?![\p{L}\p{N}])|[^\P{P}'-]"


@saved_as("harness.Normaliser", "name", "unit")
@dataclass(frozen=True)
class Normaliser:
    """Turns a text into its words as they are counted, with single spaces between them."""

    name: Normalisation = "standard"
    unit: Unit = "words"

    def __call__(self, text: str) -> str:
        words = with_each_stretch(text, self._plain).split()
        if len(words) > MAX_SENTENCE_WORDS:
            raise UserError(f"A sentence has {len(words):,} words; the limit is {MAX_SENTENCE_WORDS:,}. Split it.")
        if self.unit == "characters":
            return pattern(f"(?<={UNSPACED}) | (?={UNSPACED})").sub("", " ".join(words))
        return " ".join(words)

    @property
    def for_models(self) -> Normaliser:
        """The spelling in which recognisers model words. They can't spell "twenty one" as "21", as `english` does."""
        return Normaliser("standard", self.unit) if self.name == "english" else self

    def _plain(self, text: str) -> str:
        text = unicodedata.normalize("NFC", text)
        if self.name == "none":
            return text
        text = text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
        if self.name == "english":
            return _whispers_normaliser()(text)
        if text.replace(" ", "").isalnum():
            return text.lower()
        return without_punctuation(pattern(_MARKER).sub(" ", text))


def without_punctuation(text: str, joiners_stay: bool = False) -> str:
    """The text in lower case, with a space for each punctuation mark but an apostrophe or a hyphen within a word."""
    return pattern(r"[^\P{P}'-]" if joiners_stay else _PUNCTUATION).sub(" ", text.lower())


@cache
def pattern(expression: str) -> Any:
    """A compiled expression that may use Unicode's properties, which the module `re` lacks."""
    import regex

    return regex.compile(expression)


@cache
def _whispers_normaliser() -> Any:
    from whisper_normalizer.english import EnglishTextNormalizer

    return EnglishTextNormalizer()
