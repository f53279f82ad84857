"""A ranking as a figure for a paper: its metric under each condition, or the metric's own diagram."""

import json
import math
import re
import textwrap
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import TYPE_CHECKING

import numpy as np

from harness.errors import UserError
from harness.interfaces.corruption import CLEAN
from harness.leaderboard.ranking import Ranking
from harness.report.curves import has_logarithmic_axis, readable, sweeps_of
from harness.report.figures import Curve, draw_curves, draw_dots, new_grid, styles_of
from harness.report.text import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

COLUMN_INCHES, PAGE_INCHES, PAGE_HEIGHT, PANEL_INCHES, POINTS = 3.4, 7.0, 9.0, 1.8, 7.5
SWEEPS_ACROSS = 3
DET_TICKS = (0.01, 0.1, 1, 5, 20, 50, 80)


def draw_ranking(ranking: Ranking, rules: Sequence[str]) -> Figure:
    """A panel for each sweep, and dots for all other conditions. It is one column wide if that fits, or else a page."""
    card, metric = ranking.card, ranking.card.metric
    sweeps, others = sweeps_of(card, rules, ranking.conditions)
    if CLEAN in ranking.conditions and all(sweep.baseline != CLEAN for sweep in sweeps):
        others.insert(0, CLEAN)

    def curves(conditions: Sequence[str]) -> dict[str, Curve]:
        return {
            _label(ranking, rule): Curve(
                [card.value(rule, c) for c in conditions],
                [card.interval(rule, [c]) for c in conditions],
                rule in ranking.baselines,
            )
            for rule in rules
        }

    labels = {condition: _wrapped(printable(readable(condition))) for condition in others}
    row_inches = max([0.05 * len(rules), *(0.125 * (label.count("\n") + 1) for label in labels.values())])
    is_narrow = PANEL_INCHES * len(sweeps) + row_inches * len(others) <= PAGE_HEIGHT / 2
    if is_narrow or not sweeps:
        across = 1
    elif len(sweeps) in (2, 4):
        across = 2
    else:
        across = min(len(sweeps), SWEEPS_ACROSS)
    rows = [(PANEL_INCHES, across)] * math.ceil(len(sweeps) / across)
    groups = [part.tolist() for part in np.array_split(others, 1 if is_narrow else 2) if len(part)]
    if others:
        rows.append((0.5 + row_inches * len(groups[0]), len(groups)))
    figure, panels = _with_room_for_legend(rows, COLUMN_INCHES if is_narrow else PAGE_INCHES, list(curves([])))
    measure, logarithmic = card.test_set.wording.axis(metric), has_logarithmic_axis(metric)
    for sweep, axes in zip(sweeps, panels, strict=False):
        draw_curves(axes, list(sweep.ticks.values()), curves(list(sweep.ticks)), logarithmic)
        axes.set_xlabel(textwrap.fill(printable(f"{sweep.heading}: {sweep.parameter}"), 52 if across < 3 else 36))
        axes.set_ylabel(printable(measure))
        if metric.higher_is_better:
            axes.autoscale(axis="y")
    for axes in panels[len(sweeps) : len(panels) - len(groups)]:
        axes.set_axis_off()
    for group, axes in zip(groups, panels[len(panels) - len(groups) :], strict=True):
        draw_dots(axes, [labels[condition] for condition in group], curves(group), logarithmic)
        axes.set_xlabel(printable(measure))
    _add_legend(ranking, figure, panels[0])
    return figure


def draw_diagram(ranking: Ranking, rules: Sequence[str]) -> Figure:
    """The diagram of the ranking's metric, as a mean over its conditions and seeds."""
    diagram = ranking.card.metric.diagram
    assert diagram is not None
    points = {_label(ranking, rule): ranking.card.curve(rule, ranking.conditions) for rule in rules}
    figure, (axes,) = _with_room_for_legend([(3.0, 1)], COLUMN_INCHES, list(points))
    styles = styles_of({rule: Curve([], baseline=rule in ranking.baselines) for rule in rules})
    if diagram.axes == "probit":
        _use_probit_axes(axes)
    for (name, (x, y)), style in zip(points.items(), styles, strict=True):
        axes.plot(x, y, label=printable(name), linewidth=1.2, **style)
    if diagram.axes == "diagonal":
        axes.axline((0, 0), slope=1, color="0.7", linewidth=0.7, zorder=0)
        axes.set(xlim=(0, 102), ylim=(0, 102))
    elif diagram.axes == "plain":
        axes.set(xlim=(0, 102), ylim=(0, None))
    axes.grid(color="0.9")
    axes.set(xlabel=printable(diagram.x_label), ylabel=printable(diagram.y_label))
    _add_legend(ranking, figure, axes)
    return figure


def draw_against(ranking: Ranking, rules: Sequence[str], parameter: str) -> Figure:
    """The mean over the ranking's conditions against a parameter of the rules. One that lacks it is a level line."""
    card, entries = ranking.card, ranking.system.entries
    families: dict[str, dict[float, str]] = {}
    level: list[str] = []
    for rule in rules:
        parameters = json.loads(entries[rule]["parameters"])
        if parameter in parameters and isinstance(value := parameters[parameter], int | float | None):
            name = re.sub(rf":{re.escape(parameter)}=[^:\s]*", "", _label(ranking, rule))
            families.setdefault(name, {})[math.inf if value is None else value] = rule
        else:
            level.append(rule)
    values = sorted({value for members in families.values() for value in members})
    if len(values) < 2:
        raise UserError(f"No rule here was run with several values of '{parameter}'. Run RULE:{parameter}=A,B first.")
    families |= {_label(ranking, rule): dict.fromkeys(values, rule) for rule in level}

    def curve(members: Mapping[float, str]) -> Curve:
        rules = [members.get(value) for value in values]
        return Curve(
            [fmean(card.value(rule, c) for c in ranking.conditions) if rule else math.nan for rule in rules],
            [card.interval(rule, ranking.conditions) if rule else (math.nan, math.nan) for rule in rules],
            rules[0] in ranking.baselines,
        )

    figure, (axes,) = _with_room_for_legend([(2.4, 1)], COLUMN_INCHES, list(families))
    ticks = [f"{value:g}" if value < math.inf else "no limit" for value in values]
    draw_curves(axes, ticks, {name: curve(members) for name, members in families.items()}, False)
    axes.autoscale(axis="y")
    axes.set(xlabel=printable(parameter), ylabel=printable(card.test_set.wording.axis(card.metric)))
    _add_legend(ranking, figure, axes)
    return figure


def _wrapped(label: str) -> str:
    """A condition in a few short lines. They break only between its parameters."""
    glued = re.sub(r"(?<![,+]) (?![(+])", "\N{NO-BREAK SPACE}", label)
    return textwrap.fill(glued, 26, break_on_hyphens=False)


def _use_probit_axes(axes: Axes) -> None:
    from scipy.special import ndtr, ndtri

    functions = (lambda value: ndtri(np.clip(value, 1e-3, 100 - 1e-3) / 100), lambda place: 100 * ndtr(place))
    axes.set_xscale("function", functions=functions)
    axes.set_yscale("function", functions=functions)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(DET_TICKS, [f"{tick:g}" for tick in DET_TICKS])
    axes.set(xlim=(DET_TICKS[0], DET_TICKS[-1]), ylim=(DET_TICKS[0], 95))


def _label(ranking: Ranking, rule: str) -> str:
    knowledge = ranking.system.entries[rule]["knowledge"]
    return rule + {"oracle": " (saw the test labels)", "adaptive": " (adaptive)"}.get(knowledge, "")


def _legend_columns(width: float, names: Sequence[str]) -> int:
    return max(min(int(13 * width) // (max(map(len, names)) + 5), len(names)), 1)


def _with_room_for_legend(
    rows: Sequence[tuple[float, int]], width: float, names: Sequence[str]
) -> tuple[Figure, list[Axes]]:
    """A grid with room above it for a legend of these names. Rows that would overflow a page are squeezed."""
    legend = 0.15 * (1 + math.ceil(len(names) / _legend_columns(width, names)))
    squeeze = min((PAGE_HEIGHT - legend) / sum(height for height, _ in rows), 1)
    sized = [(height * squeeze + (0 if number else legend), count) for number, (height, count) in enumerate(rows)]
    return new_grid(sized, width, POINTS)


def _add_legend(ranking: Ranking, figure: Figure, axes: Axes) -> None:
    """Puts the legend above the first row, under the corpus's name."""
    handles, names = axes.get_legend_handles_labels()
    entry: Mapping[str, object] = next(iter(ranking.system.entries.values()))
    title = str(entry["corpus"])
    if entry["words"] != "all":
        title += f", {entry['words']}"
    title = printable(textwrap.shorten(title, 50) + (", synthetic data" if entry["synthetic"] else ""))
    columns, sizes = _legend_columns(figure.get_figwidth(), names), {"fontsize": POINTS, "title_fontsize": POINTS}
    legend = axes.figure.legend(
        handles, names, loc="outside upper center", ncols=columns, frameon=False, title=title, **sizes
    )
    for text in (*legend.get_texts(), legend.get_title()):
        text.set_parse_math(False)
