"""Groups conditions into sweeps of one level, and lays out their error curves."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from harness.interfaces.corruption import CLEAN
from harness.leaderboard.scorecard import Scorecard

WIDTH, HEIGHT = 340, 230
LEFT, RIGHT, TOP, BOTTOM = 36, 326, 10, 192
MARKS = (0, 1, 2, 5, 10, 20, 50, 100)

_LEVEL = re.compile(r"([\w-]+)=(-?\d+(?:\.\d+)?)(?=$|[:+ ])")


@dataclass(frozen=True)
class Curve:
    rule: str
    points: list[tuple[float, float, str]]
    """x, y and a description."""
    band: list[tuple[float, float]]


@dataclass(frozen=True)
class Chart:
    title: str
    xlabel: str
    xticks: list[tuple[float, str]]
    yticks: list[tuple[float, int]]
    curves: list[Curve]


def charts(card: Scorecard, rules: Sequence[str], conditions: Sequence[str]) -> list[Chart]:
    """One chart for each sweep. Each runs toward more errors."""
    found = []
    for title, key, ticks in _sweeps([condition for condition in conditions if condition != CLEAN]):
        order = list(ticks)
        if sum(card.rows[rule, order[0]]["wer"] - card.rows[rule, order[-1]]["wer"] for rule in rules) > 0:
            order.reverse()
        # The curve starts where the swept corruption is absent, and any other is already there.
        others = "+".join(step for step in title.split("+") if key and "\N{HORIZONTAL ELLIPSIS}" not in step)
        baseline = others or CLEAN
        order = [baseline] * (baseline in conditions) + order
        xs = [round(LEFT + 12 + (RIGHT - LEFT - 24) * i / max(len(order) - 1, 1), 1) for i in range(len(order))]
        curves = []
        for rule in rules:
            rows = list(zip(xs, (card.rows[rule, condition] for condition in order), strict=True))
            points = [
                (
                    x,
                    _y(row["wer"]),
                    f"{row['condition']}: {row['wer']:.1f}% ({row['wer_low']:.1f} to {row['wer_high']:.1f})",
                )
                for x, row in rows
            ]
            band = [(x, _y(row["wer_high"])) for x, row in rows] + [(x, _y(row["wer_low"])) for x, row in rows[::-1]]
            curves.append(Curve(rule, points, band))
        xticks = [(x, ticks.get(condition, "none")) for x, condition in zip(xs, order, strict=True)]
        found.append(Chart(title, key, xticks, [(_y(mark), mark) for mark in MARKS], curves))
    return found


def _y(wer: float) -> float:
    """Linear near 0 and logarithmic above 1, where rules differ by factors."""
    return round(BOTTOM - (BOTTOM - TOP) * math.asinh(wer) / math.asinh(100), 1)


def _sweeps(conditions: Sequence[str]) -> list[tuple[str, str, dict[str, str]]]:
    """(title, parameter, each condition's level). The largest sweeps claim their conditions first."""
    candidates: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for condition in conditions:
        for match in _LEVEL.finditer(condition):
            title = condition[: match.start(2)] + "\N{HORIZONTAL ELLIPSIS}" + condition[match.end(2) :]
            candidates[title, match[1]][condition] = match[2]
    left, found = list(conditions), []
    for (title, key), members in sorted(candidates.items(), key=lambda item: -len(item[1])):
        free = {condition: level for condition, level in members.items() if condition in left}
        if len(free) > 1:
            found.append((title, key, dict(sorted(free.items(), key=lambda item: float(item[1])))))
            left = [condition for condition in left if condition not in free]
    return found + [(condition, "", {condition: "corrupted"}) for condition in left]
