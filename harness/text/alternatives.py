"""References that allow several readings, as NIST's `{ color / colour }` and optional `(uh)` do.

Within a reference they stand between marks that no transcript uses, so that a plain text is never taken for them.
"""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from harness.arrays import Array

OPEN, OR, CLOSE = "\N{LEFT WHITE CURLY BRACKET}", "\N{DOUBLE SOLIDUS OPERATOR}", "\N{RIGHT WHITE CURLY BRACKET}"
UNSAID = "\N{CIRCLED DIVISION SLASH}"
"""As an alternative: nothing need be said, and yet the word counts towards the reference's length."""

_ERROR = 1 << 20
_SUBSTITUTION, _GAP, _UNSAID = _ERROR + 4, _ERROR + 3, 2
"""The fewest errors win. Among equals, sclite's costs decide."""
_MARKS = re.compile(f"([{OPEN}{OR}{CLOSE}{UNSAID}])")


def marked(options: Sequence[str]) -> str:
    """The text that stands for a choice among these stretches of words."""
    return f"{OPEN} {f' {OR} '.join(options)} {CLOSE}"


def with_each_stretch(text: str, change: Callable[[str], str]) -> str:
    """The text with `change` applied to the words between its marks."""
    if OPEN not in text:
        return change(text)
    changed = " ".join(piece if _MARKS.fullmatch(piece) else change(piece) for piece in _MARKS.split(text))
    return re.sub(f"{OPEN}[ {OR}{UNSAID}]*{CLOSE}", "", changed)  # a choice whose words have all gone


def choices_in(reference: str) -> list[list[str]]:
    """The reference as a row of choices. Plain words are a choice of one."""
    return [[option.strip() for option in stretch.split(OR)] for stretch in re.split(f"[{OPEN}{CLOSE}]", reference)]


def first_reading(reference: str) -> str:
    return _joined([options[0] for options in choices_in(reference)]) if OPEN in reference else reference


def nearest_reading(reference: str, hypothesis: str) -> tuple[str, int]:
    """The reading against which the hypothesis makes the fewest errors, and how many optional words it leaves out."""
    return _nearest_reading(reference, hypothesis) if OPEN in reference else (reference, 0)


@lru_cache(maxsize=100_000)
def _nearest_reading(reference: str, hypothesis: str) -> tuple[str, int]:
    choices, heard = choices_in(reference), np.array(hypothesis.split(), str)
    nothing_said = _GAP * np.arange(len(heard) + 1)
    # The cost of all that follows each choice, for each point at which the hypothesis could be cut.
    after: list[Array] = [nothing_said]
    for options in reversed(choices[1:]):
        after.append(np.min([_extended(after[-1], option.split()[::-1], heard[::-1]) for option in options], axis=0))
    before, taken = nothing_said, []
    for options, rest in zip(choices, reversed(after), strict=True):
        tried = [_extended(before, option.split(), heard) for option in options]
        best = int(np.argmin([(costs + rest[::-1]).min() for costs in tried]))
        before = tried[best]
        taken.append(options[best])
    return _joined(taken), taken.count(UNSAID)


def _joined(stretches: Sequence[str]) -> str:
    return " ".join(stretch for stretch in stretches if stretch and stretch != UNSAID)


def _extended(costs: Array, words: Sequence[str], heard: Array) -> Array:
    """Extends an alignment by more of the reference's `words`. `costs` has one for each prefix of `heard`."""
    if list(words) == [UNSAID]:
        return costs + _UNSAID
    insertions = _GAP * np.arange(len(costs))
    for word in words:
        paired = costs[:-1] + np.where(heard == word, 0, _SUBSTITUTION)
        costs = costs + _GAP
        np.minimum(costs[1:], paired, out=costs[1:])
        costs = np.minimum.accumulate(costs - insertions) + insertions
    return costs
