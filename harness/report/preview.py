"""Draws recordings as the models get them: spectrograms, mouth boxes and frames of features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from harness.arrays import Array
from harness.interfaces.signals import Audio, Signal, Video
from harness.report.text import printable

PICTURES = 8
SECONDS = 3.0
"""How much of a recording is shown, around its first scored word."""
DECIBELS = 70


@dataclass(frozen=True)
class Sample:
    name: str
    condition: str
    streams: Mapping[str, Signal]
    words: Sequence[str]
    spans: Array


def draw_preview(title: str, samples: Sequence[Sample]) -> Figure:
    widths = [6.4 if isinstance(signal, Video) else 4.2 for signal in samples[0].streams.values()]
    width, height = 2.4 + sum(widths), 0.7 + 0.72 * len(samples)
    figure = Figure(figsize=(width, height))
    layout = {"left": 2.3 / width, "right": 0.99, "top": 1 - 0.6 / height, "bottom": 0.1 / height, "wspace": 0.03}
    grid = figure.subplots(len(samples), len(widths), squeeze=False, width_ratios=widths, gridspec_kw=layout)
    figure.suptitle(printable(title), y=1 - 0.08 / height, parse_math=False)
    for row, sample in zip(grid, samples, strict=True):
        label = "\n".join(printable(text)[-34:] for text in (sample.name, sample.condition, f"'{sample.words[0]}'"))
        row[0].set_ylabel(label, rotation=0, ha="right", va="center", fontsize=8, parse_math=False)
        for axes, (name, signal) in zip(row, sample.streams.items(), strict=True):
            axes.set(xticks=[], yticks=[])
            if isinstance(signal, Video):
                first, last = signal.indices(sample.spans[0])[0]
                frames = np.linspace(first, last - 1, PICTURES).round().astype(int)
                axes.imshow(np.hstack(list(signal.box[frames])), cmap="gray", vmin=0, vmax=255)
                what = "the mouth box through the word"
            else:
                what = _draw_over_time(axes, signal, sample.spans[0])
            if sample is samples[0]:
                axes.set_title(f"{printable(name)}: {what}", fontsize=9, parse_math=False)
    return figure


def _draw_over_time(axes: Axes, signal: Signal, span: Array) -> str:
    start = max(min(span.mean() - SECONDS / 2, signal.duration - SECONDS), 0)
    first, last = signal.indices([start, start + SECONDS])[0]
    values, what = signal.values[first:last], "features"
    if isinstance(signal, Audio):
        size = round(0.025 * signal.rate)
        frames = np.lib.stride_tricks.sliding_window_view(np.pad(values, size // 2), size)[:: size // 4]
        levels = 20 * np.log10(np.abs(np.fft.rfft(frames * np.hanning(size))) + 1e-9)
        values, what = np.maximum(levels, levels.max() - DECIBELS), f"0 to {signal.rate / 2000:g} kHz"
    extent = first / signal.rate, last / signal.rate, 0, 1
    axes.imshow(values.T, origin="lower", aspect="auto", cmap="magma", extent=extent)
    axes.vlines(np.clip(span, *extent[:2]), 0, 1, colors="cyan", linewidth=0.8)
    return f"{what}, the word between the lines"
