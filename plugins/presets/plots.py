"""The plots of the reproductions."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import harness

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def new_plot(title: str, xlabel: str, ylabel: str) -> tuple[Figure, Axes]:
    figure, (axes,) = harness.new_figure()
    axes.set(xlabel=xlabel, ylabel=ylabel)
    axes.set_title(title, fontsize=10.5, loc="left")
    return figure, axes


def add_legend(axes: Axes, **options: Any) -> None:
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=8.5, **options)


def curves(
    title: str,
    xlabel: str,
    ticks: Sequence[str],
    series: Mapping[str, Sequence[float]],
    baselines: Mapping[str, Sequence[float]] | None = None,
    ylabel: str = "Word error rate (%)",
    logarithmic: bool = True,
) -> Figure:
    figure, axes = new_plot(title, xlabel, ylabel)
    lines = {
        name: harness.Curve(values, baseline=name not in series)
        for name, values in {**series, **(baselines or {})}.items()
    }
    harness.draw_curves(axes, ticks, lines, logarithmic)
    add_legend(axes)
    return figure


def bars(title: str, xlabel: str, ylabel: str, values: Mapping[str, tuple[float, float, float]]) -> Figure:
    """A bar chart. Each value comes with the ends of its 95% interval."""
    figure, axes = new_plot(title, xlabel, ylabel)
    heights, lows, highs = zip(*values.values(), strict=True)
    spans = [
        [max(h - low, 0) for h, low in zip(heights, lows, strict=True)],
        [max(high - h, 0) for h, high in zip(heights, highs, strict=True)],
    ]
    drawn = axes.bar(list(values), heights, 0.6, yerr=spans, color="#56B4E9", capsize=3)
    axes.bar_label(drawn, fmt="%.1f", padding=2, fontsize=8.5)
    axes.axhline(0, color="black", linewidth=0.8)
    axes.margins(y=0.12)
    return figure
