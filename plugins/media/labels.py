"""Word labels from GRID `.align`, HTK `.lab` and Praat TextGrid files."""

import math
import unicodedata
from pathlib import Path

from harness import Token, UserError, suggest

NOT_WORDS = frozenset({"", "sil", "sp", "<sil>"})
UNITS_PER_SECOND = {".align": 25_000, ".lab": 10_000_000}
MAX_BYTES = 50_000_000


def word(text: str) -> str:
    """A label in one spelling, whichever way the system that saved it encodes accents and line breaks."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def read_labels(path: Path, tier: str | None = None) -> list[Token]:
    """The spoken words. `tier` chooses among a TextGrid's tiers."""
    suffix = path.suffix.lower()
    if suffix not in (*UNITS_PER_SECOND, ".textgrid"):
        raise UserError(f"'{path.name}' is not an .align, .lab or .TextGrid file")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"'{path.name}' is larger than the limit of {MAX_BYTES // 10**6} MB")
        tokens = _textgrid(path, tier) if suffix == ".textgrid" else _columns(path, UNITS_PER_SECOND[suffix])
    except OSError as error:
        raise UserError(f"can't read '{path.name}': {error.strerror}") from error
    except UnicodeError as error:
        raise UserError(f"'{path.name}' is not UTF-8 text; save it as UTF-8") from error
    return [token for token in tokens if token.word.casefold() not in NOT_WORDS]


def _columns(path: Path, units: int) -> list[Token]:
    lines = [(n, line.split()) for n, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), 1)]
    lines = [(number, fields) for number, fields in lines if fields and fields != ["."] and fields[0][0] != "#"]
    if len(lines) == 1 and len(lines[0][1]) == 1:
        return [Token(word(lines[0][1][0]))]  # HTK's form for a file of one word
    tokens = []
    for number, fields in lines:
        try:
            start, end, label = float(fields[0]), float(fields[1]), fields[2]
            if not 0 <= start <= end < math.inf:
                raise ValueError
        except (ValueError, IndexError):
            raise UserError(f"line {number} of '{path.name}' is not 'start end word' with start before end") from None
        tokens.append(Token(word(label), start / units, end / units))
    if tokens and max(token.end for token in tokens) < 0.02:
        raise UserError(f"the times in '{path.name}' are too small: they must be in units of 1/{units:,} s")
    return tokens


def _textgrid(path: Path, tier: str | None) -> list[Token]:
    from praatio import textgrid

    try:
        grid = textgrid.openTextgrid(str(path), False, reportingMode="silence", duplicateNamesMode="rename")
    except (OSError, UnicodeError):
        raise
    except Exception as error:  # praatio lets whatever its parser trips on escape
        raise UserError(f"'{path.name}' is not a valid TextGrid ({type(error).__name__}: {error})") from error
    tiers = {found.name.strip('"'): found for found in grid.tiers if isinstance(found, textgrid.IntervalTier)}
    if tier is not None and tier not in tiers:
        raise UserError(f"'{path.name}' has no interval tier '{tier}'. {suggest(tier, tiers)}")
    names = [tier] if tier else [name for name in tiers if name.casefold() in ("word", "words")] or list(tiers)
    if len(names) != 1:
        raise UserError(
            f"'{path.name}' has {len(names)} interval tiers that could hold the words ({', '.join(names)}); "
            "choose one with --corpus manifest:path=FILE:tier=NAME"
        )
    return [Token(word(label), start, end) for start, end, label in tiers[names[0]].entries]
