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
    chosen = [t for t in tiers if (t[0] == tier if tier else t[0].casefold() in ("word", "words"))] or tiers
    if len(chosen) != 1:
        raise UserError(
            f"'{file}' has {len(chosen)} interval tiers that could hold the words ({', '.join(names)}); "
            "choose one with --corpus manifest:path=FILE:tier=NAME"
        )
    return chosen[0][1]


def _interval_tiers(text: str) -> list[tuple[str, list[Label]]]:
    values = (found for found in _VALUE.finditer(text) if found[1] is not None or NUMBER.fullmatch(found[2] or ""))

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
