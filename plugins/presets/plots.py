"""Plots in one style, fit for print: every series differs in marker or dashes as well as in colour."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")  # Okabe and Ito's
MARKERS = "os^Dv<>"
BASELINES = ({"color": "0.45", "linestyle": "--", "marker": "x"}, {"color": "0.45", "linestyle": ":", "marker": "+"})


def new_plot(title: str, xlabel: str, ylabel: str) -> tuple["Figure", "Axes"]:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.6, 4), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=xlabel, ylabel=ylabel, axisbelow=True)
    axes.set_title(title, fontsize=10.5, loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="0.9")
    return figure, axes


def add_legend(axes: "Axes", **options: Any) -> None:
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=8.5, **options)


def curves(
    title: str,
    xlabel: str,
    ticks: Sequence[str],
    series: Mapping[str, Sequence[float]],
    baselines: Mapping[str, Sequence[float]] | None = None,
    ylabel: str = "Word error rate (%)",
    logarithmic: bool = True,
) -> "Figure":
    """A logarithmic axis is linear below 1, so that it can show 0."""
    figure, axes = new_plot(title, xlabel, ylabel)
    styles: list[dict[str, Any]] = [
        {"color": c, "marker": m} for _, c, m in zip(series, cycle(COLOURS), cycle(MARKERS))
    ]
    lines = {**series, **(baselines or {})}
    for (name, values), style in zip(lines.items(), [*styles, *BASELINES], strict=False):
        axes.plot(values, label=name, markersize=4.5, linewidth=1.3, clip_on=False, **style)
    axes.set_xticks(range(len(ticks)), ticks)
    if logarithmic:
        marks, top = [0, 0.5, 1, 2, 5, 10, 20, 50, 100], max(max(values) for values in lines.values())
        marks = marks[: max(sum(mark < top for mark in marks), 2) + 1]
        axes.set_yscale("symlog", linthresh=1, linscale=0.6)
        axes.set_yticks(marks, [f"{mark:g}" for mark in marks])
        axes.set_ylim(0, marks[-1])
    else:
        axes.set_ylim(bottom=0)
    add_legend(axes)
    return figure


def bars(title: str, xlabel: str, ylabel: str, values: Mapping[str, tuple[float, float, float]]) -> "Figure":
    """Each value comes with the ends of its 95% interval."""
    figure, axes = new_plot(title, xlabel, ylabel)
    heights, lows, highs = zip(*values.values(), strict=True)
    spans = [
        [max(h - low, 0) for h, low in zip(heights, lows, strict=True)],
        [max(high - h, 0) for h, high in zip(heights, highs, strict=True)],
    ]
    drawn = axes.bar(list(values), heights, 0.6, yerr=spans, color=COLOURS[5], capsize=3)
    axes.bar_label(drawn, fmt="%.1f", padding=2, fontsize=8.5)
    axes.axhline(0, color="black", linewidth=0.8)
    axes.margins(y=0.12)
    return figure
