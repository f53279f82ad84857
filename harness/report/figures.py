"""Figures in one style, fit for print: every series differs in marker or dashes as well as in colour."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.errors import UserError
from harness.files import atomic_write
from harness.report.text import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

IMAGE_FORMATS = ("png", "svg", "pdf")
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")  # Okabe and Ito's
MARKERS, BASELINE_MARKERS, BASELINE_DASHES = "os^Dv<>P", "x+1234|_*.hd", ("--", ":", "-.")


@dataclass(frozen=True)
class Curve:
    values: Sequence[float]
    band: Sequence[tuple[float, float]] = ()
    """The interval of each value."""
    baseline: bool = False
    """It is drawn in grey, as a single stream is."""


def new_figure(panels: Sequence[float] = (4,), width: float = 6.6, points: float = 10) -> tuple[Figure, list[Axes]]:
    """Axes of these heights, one above the other. Sizes are inches, and `points` is that of the text."""
    return new_grid([(height, 1) for height in panels], width, points)


def new_grid(rows: Sequence[tuple[float, int]], width: float, points: float) -> tuple[Figure, list[Axes]]:
    """A figure whose rows are each a height in inches and a number of axes side by side."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context({"font.size": points, "text.parse_math": False}):
        heights = [height for height, _ in rows]
        figure = Figure(figsize=(width, sum(heights)), layout="constrained")
        strips = figure.subfigures(len(rows), 1, height_ratios=heights, squeeze=False)[:, 0] if rows[1:] else [figure]
        panels: list[Axes] = []
        for strip, (_, count) in zip(strips, rows, strict=True):
            panels.extend(strip.subplots(1, count, squeeze=False)[0])
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=points)
        axes.set_axisbelow(True)
        axes.grid(axis="y", color="0.9")
    return figure, panels


def draw_curves(axes: Axes, ticks: Sequence[str], curves: Mapping[str, Curve], logarithmic: bool = True) -> None:
    """Draws each curve with its band. A logarithmic axis is linear below 1, so that it can show 0."""
    for (name, curve), style in zip(curves.items(), styles_of(curves), strict=True):
        axes.plot(curve.values, label=printable(name), linewidth=1.2, clip_on=False, **style)
        if curve.band:
            lows, highs = zip(*curve.band, strict=True)
            axes.fill_between(range(len(ticks)), lows, highs, color=style["color"], alpha=0.15, linewidth=0)
    axes.set_xticks(range(len(ticks)), list(map(printable, ticks)), parse_math=False)
    if logarithmic:
        _fit_scale(axes, "y", curves)
    else:
        axes.set_ylim(bottom=0)


def draw_dots(axes: Axes, labels: Sequence[str], curves: Mapping[str, Curve], logarithmic: bool = True) -> None:
    """Draws conditions that form no sweep: a row for each, with a dot and an interval for each curve."""
    for number, ((name, curve), style) in enumerate(zip(curves.items(), styles_of(curves), strict=True)):
        rows = [row + 0.7 * ((number + 0.5) / len(curves) - 0.5) for row in range(len(labels))]
        axes.hlines(rows, *zip(*curve.band, strict=True), color=style["color"], linewidth=0.7)
        style["linestyle"] = "none"
        axes.plot(curve.values, rows, label=printable(name), clip_on=False, **style)
    axes.set_yticks(range(len(labels)), labels, parse_math=False)
    axes.set_yticks([row + 0.5 for row in range(len(labels) - 1)], minor=True)
    axes.tick_params(axis="y", which="both", length=0)
    axes.grid(False)
    axes.grid(axis="y", which="minor", color="0.9")
    axes.set_ylim(len(labels) - 0.5, -0.5)
    if logarithmic:
        _fit_scale(axes, "x", curves)


def styles_of(curves: Mapping[str, Curve]) -> list[dict[str, Any]]:
    styles: list[dict[str, Any]] = []
    baselines = others = 0
    for curve in curves.values():
        if curve.baseline:
            marker = BASELINE_MARKERS[baselines % len(BASELINE_MARKERS)]
            style = {"color": "0.45", "marker": marker, "linestyle": BASELINE_DASHES[baselines % len(BASELINE_DASHES)]}
            baselines += 1
        else:
            style = {"color": COLOURS[others % len(COLOURS)], "marker": MARKERS[others % len(MARKERS)]}
            others += 1
        styles.append({**style, "markersize": 3.5})
    return styles


def _fit_scale(axes: Axes, side: str, curves: Mapping[str, Curve]) -> None:
    """Makes the `x` or `y` axis logarithmic, between the round numbers that enclose all values and bands."""
    values: list[float] = []
    for curve in curves.values():
        values += [*curve.values, *(end for pair in curve.band for end in pair)]
    powers = range(math.ceil(math.log10(max(*values, 1))) + 1)
    marks = [0, 0.5, *(digit * 10**power for power in powers for digit in (1, 2, 5))]
    first = max(len([mark for mark in marks if mark <= min(values)]) - 1, 0)
    last = max(len([mark for mark in marks if mark < max(values)]), 2)
    marks = marks[first : last + 1]
    if len(marks) < 2:
        marks = [marks[0] / 2, marks[0]]
    getattr(axes, f"set_{side}scale")("symlog", linthresh=1, linscale=0.6)
    getattr(axes, f"set_{side}ticks")(marks, [f"{mark:g}" for mark in marks])
    getattr(axes, f"set_{side}ticks")([], minor=True)
    getattr(axes, f"set_{side}lim")(marks[0], marks[-1])


def check_image_path(path: Path) -> None:
    if path.suffix.lower()[1:] not in IMAGE_FORMATS:
        raise UserError(
            f"--out must end in {', '.join(f'.{suffix}' for suffix in IMAGE_FORMATS)}, unlike '{path.name}'."
        )


def save_figure(figure: Figure, path: Path, dpi: int = 200) -> None:
    from matplotlib import rc_context

    with atomic_write(path) as file, rc_context({"pdf.fonttype": 42}):  # publishers refuse Type 3 fonts
        figure.savefig(file, format=path.suffix.lower()[1:], dpi=dpi)
