"""A ranking's error curves, for one column of a paper."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

from harness.interfaces.corruption import CLEAN
from harness.leaderboard.ranking import Ranking
from harness.report.curves import readable, sweeps_of
from harness.report.figures import Curve, draw_curves, draw_dots, new_figure
from harness.report.text import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLUMN_INCHES, PANEL_INCHES, POINTS = 3.4, 1.9, 7.5


def draw_ranking(ranking: Ranking, rules: Sequence[str]) -> "Figure":
    """A panel for each sweep, and one for all other conditions."""
    card, first = ranking.card, ranking.system.entries[rules[0]]
    sweeps, others = sweeps_of(card, rules, ranking.conditions)
    if CLEAN in ranking.conditions and all(sweep.baseline != CLEAN for sweep in sweeps):
        others.insert(0, CLEAN)

    def curves(conditions: Sequence[str]) -> dict[str, Curve]:
        return {
            rule + " (saw the test labels)" * (rule in ranking.oracles): Curve(
                [card.wer(rule, c) for c in conditions],
                [card.interval(rule, [c]) for c in conditions],
                rule in ranking.streams,
            )
            for rule in rules
        }

    labels = [textwrap.fill(printable(readable(condition)), 22) for condition in others]
    row = max([0.055 * len(rules), *(0.13 * (label.count("\n") + 1) for label in labels)])
    heights = [PANEL_INCHES] * len(sweeps) + [0.55 + row * len(others)] * bool(others)
    columns = max(min(44 // (max(map(len, curves([]))) + 5), 3), 1)
    heights[0] += 0.15 * -(-len(rules) // columns)
    figure, panels = new_figure(heights, COLUMN_INCHES, POINTS)
    measure = f"{first['counts'][:-1].capitalize()} error rate (%)"
    for sweep, axes in zip(sweeps, panels, strict=False):
        draw_curves(axes, list(sweep.ticks.values()), curves(list(sweep.ticks)))
        axes.set(xlabel=textwrap.fill(printable(f"{sweep.heading}: {sweep.parameter}"), 52), ylabel=measure)
    if others:
        draw_dots(panels[-1], labels, curves(others))
        panels[-1].set_xlabel(measure)
    handles, names = panels[0].get_legend_handles_labels()
    title = "synthetic data" if first["synthetic"] else None
    legend = panels[0].figure.legend(
        handles,
        names,
        loc="outside upper center",
        ncols=columns,
        frameon=False,
        fontsize=POINTS,
        title=title,
        title_fontsize=POINTS,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure
