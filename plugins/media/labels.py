"""Word labels from GRID's `.align`, TIMIT's `.wrd`, HTK's `.lab` and `.mlf`, and Praat's TextGrid files."""

import math
import re
import unicodedata
from functools import lru_cache
from pathlib import Path

from harness import Token, UserError, read_text

from .htk_labels import MASTER_MARK, Label, Lines, MasterFile, read_transcription
from .textgrids import read_tier

UNITS_PER_SECOND = {".align": 25_000, ".wrd": 16_000, ".lab": 10**7, ".rec": 10**7, ".mlf": 10**7, ".textgrid": 1}
MAX_BYTES = 200_000_000

_NOT_A_WORD = re.compile(r"(?i)|sil[be]?|spn?|pau|epi|h#|[#_]|sent[-_](start|end)|!\w+|<.*>|\[.*\]|\{.*\}|\+\+.*\+\+")


def word(text: str) -> str:
    """A label in one spelling, whichever way the system that saved it encodes accents and line breaks."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def is_marker(label: str) -> bool:
    """Whether it stands for silence, noise, or the end of a sentence."""
    return bool(_NOT_A_WORD.fullmatch(word(label)))


def read_labels(path: Path, tier: str | None = None, recording: Path | None = None) -> list[Token]:
    """The spoken words. `tier` chooses among a TextGrid's tiers, and `recording` among a master file's entries."""
    suffix = path.suffix.lower()
    if suffix not in UNITS_PER_SECOND:
        raise UserError(f"'{path.name}' is not an .align, .wrd, .lab, .mlf or .TextGrid file")
    try:
        status = path.stat()
    except OSError as error:
        raise UserError(f"can't read '{path.name}': {error.strerror}") from error
    if suffix == ".textgrid":
        labels = read_tier(read_text(path, MAX_BYTES), path.name, tier)
    else:
        content = _lines(path, status.st_mtime_ns, status.st_size)
        lines = content.lines_for(recording or path) if isinstance(content, MasterFile) else content
        labels = read_transcription(lines, path.name, is_marker)
    return _tokens([label for label in labels if not is_marker(label.name)], path.name, UNITS_PER_SECOND[suffix])


@lru_cache(maxsize=4)
def _lines(path: Path, *_version: int) -> Lines | MasterFile:
    """A label file's content, cached because all rows of a manifest may name one master file."""
    text = read_text(path, MAX_BYTES)
    lines = list(enumerate(text.splitlines(), 1))
    return MasterFile(lines, path.name) if text.lstrip().startswith(MASTER_MARK) else lines


def _tokens(labels: list[Label], file: str, units: int) -> list[Token]:
    tokens = [
        Token(word(name), (start or 0) / units, math.inf if end is None else end / units) for name, start, end in labels
    ]
    if odd := [token for token in tokens if not 0 <= token.start <= token.end]:
        raise UserError(f"in '{file}', the word '{odd[0].word}' has a negative time or length")
    if units > 1 and tokens and max(token.end for token in tokens) < 0.02:
        raise UserError(f"the times in '{file}' are too small: they must be in units of 1/{units:,} s")
    return tokens
