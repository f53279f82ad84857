"""Praat's TextGrids. Its long and short forms hold the same values in the same order, among comments."""

import re

from harness import UserError, suggest

from .htk_labels import NUMBER, Label

_VALUE = re.compile(r'"((?:[^"]|"")*)"|![^\n]*|\[[^\]\n]*\]|([^\s="]+)')


def read_tier(text: str, file: str, tier: str | None) -> list[Label]:
    """The intervals of `tier`; by default of the one called `word` or `words`, or of the only one."""
    try:
        tiers = _interval_tiers(text)
    except StopIteration, TypeError, ValueError, OverflowError:
        raise UserError(f"'{file}' is not a whole TextGrid; save it from Praat as a text file") from None
    names = [name for name, _ in tiers]
    if tier is not None and tier not in names:
        raise UserError(f"'{file}' has no interval tier '{tier}'. {suggest(tier, names)}")
    if tier:
        matching = [(name, labels) for name, labels in tiers if name == tier]
    else:
        matching = [(name, labels) for name, labels in tiers if name.casefold() in ("word", "words")]
    candidates = matching or tiers
    if len(candidates) != 1:
        raise UserError(
            f"'{file}' has {len(candidates)} interval tiers that could hold the words ({', '.join(names)}); "
            "choose one with --corpus manifest:path=FILE:tier=NAME"
        )
    return candidates[0][1]


def _interval_tiers(text: str) -> list[tuple[str, list[Label]]]:
    values = (match for match in _VALUE.finditer(text) if match[1] is not None or NUMBER.fullmatch(match[2] or ""))

    def string() -> str:
        return "".join(next(values)[1]).replace('""', '"')

    def number() -> float:
        return float(next(values)[2])

    if not string().startswith("ooTextFile") or string() != "TextGrid":
        raise ValueError
    _, _, count = number(), number(), number()
    tiers = []
    for _ in range(int(count)):
        kind, name, _, _, size = string(), string(), number(), number(), number()
        if kind == "IntervalTier":
            intervals = [(number(), number(), string()) for _ in range(int(size))]
            tiers.append((name.strip('"'), [Label(label, start, end) for start, end, label in intervals]))
        else:
            for _ in range(int(size)):
                number(), string()
    return tiers
