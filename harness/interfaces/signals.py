"""The signals that a recording holds. Time 0 is the start of the recording in all of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from harness.arrays import Array, read_only

BOX_WIDTH, BOX_HEIGHT = 64, 48
"""The size in pixels to which every mouth is scaled."""

MARGIN = 16
"""The pixels of face that corpora keep on each side of the mouth box, for a shifted box to show."""
SILENCE = 1e-5
"""Sound whose samples span less than this share of full scale is silent."""
GREY_LEVELS = 4
"""Pixels that differ by fewer grey levels than this count as the same."""
FROZEN_SECONDS = 0.25
"""A picture is frozen only if it stays the same for this long. A low frame rate repeats frames too."""


@dataclass(frozen=True, eq=False)
class Signal:
    """Read-only values sampled at a steady rate. Time runs along the first axis."""

    values: Array
    rate: float
    """Samples or frames per second."""
    guess: str = field(default="", kw_only=True)
    """What a corpus had to assume to make it. If most recordings needed that guess, it stands, with a warning;
    otherwise those that needed it are left out."""

    dtype: ClassVar[type] = np.float32
    axes: ClassVar[tuple[str, ...]]

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", read_only(self.values, self.dtype))
        if self.values.ndim != len(self.axes):
            raise ValueError(
                f"{type(self).__name__} values must have the shape ({', '.join(self.axes)}), not {self.values.shape}"
            )
        if not 0 < self.rate < np.inf:
            raise ValueError(f"the rate must be positive, not {self.rate}")

    def __len__(self) -> int:
        return len(self.values)

    @property
    def duration(self) -> float:
        """Seconds."""
        return len(self) / self.rate

    def with_values(self, values: ArrayLike) -> Self:
        """The same kind of signal at the same rate."""
        return replace(self, values=np.asarray(values))

    def indices(self, spans: ArrayLike) -> Array:
        """`(spans, 2)` start and stop indices for `(spans, 2)` times in seconds. No range is empty."""
        bounds = np.maximum(np.rint(np.multiply(spans, self.rate)), 0).astype(np.int64).reshape(-1, 2)
        starts, stops = bounds.T
        np.minimum(starts, len(self) - 1, out=starts)
        np.minimum(np.maximum(stops, starts + 1), len(self), out=stops)
        return bounds

    def during(self, spans: ArrayLike) -> Array:
        """`indices` for times in the recording, which the signal may start after."""
        return self.indices(np.subtract(spans, getattr(self, "start", 0)))

    def blank(self, spans: ArrayLike) -> list[bool]:
        """For `(spans, 2)` seconds: whether it is silent, black, frozen or all zeros throughout each."""
        return Stack.of([self]).blank(spans)[0].tolist()

    def blank_in(self, stacked: Array, first: int, stop: int) -> Array:
        """Whether each of the `(signals, ...)` values of signals like this one is blank between two indices."""
        return np.logical_not(stacked[:, first:stop].reshape(len(stacked), -1).any(axis=1))


class Audio(Signal):
    """`(samples,)` float32 mono sound, with full scale at 1."""

    axes = ("samples",)

    def blank_in(self, stacked: Array, first: int, stop: int) -> Array:
        return np.ptp(stacked[:, first:stop], axis=1) < SILENCE


class Video(Signal):
    """`(frames, height, width)` uint8 luminance: the mouth box in the middle, and any margin around it."""

    dtype = np.uint8
    axes = ("frames", "height", "width")

    def __post_init__(self) -> None:
        values = np.asarray(self.values)
        if values.dtype != np.uint8:  # a plain cast would wrap 256 round to black
            rounded = np.rint(values)
            object.__setattr__(self, "values", rounded.clip(0, 255, out=rounded))
        super().__post_init__()
        if self.values.shape[1] < BOX_HEIGHT or self.values.shape[2] < BOX_WIDTH:
            raise ValueError(f"Video frames must hold the {BOX_WIDTH}x{BOX_HEIGHT} mouth box")

    @property
    def box(self) -> Array:
        """`(frames, 48, 64)`: the mouth box without its margin."""
        return mouth_boxes(self.values)

    def blank_in(self, stacked: Array, first: int, stop: int) -> Array:
        pixels = mouth_boxes(stacked)[..., ::4, ::4]
        fewest = max(round(FROZEN_SECONDS * self.rate), 2)
        is_flat = np.ptp(pixels[:, first:stop], axis=(1, 2, 3)) < GREY_LEVELS
        first = max(min(first, (first + stop - fewest) // 2, len(self) - fewest), 0)
        around = pixels[:, first : max(stop, first + fewest)]
        is_frozen = np.ptp(around, axis=1).max(axis=(1, 2)) < GREY_LEVELS
        return is_flat | is_frozen if around.shape[1] >= fewest else is_flat


def mouth_boxes(pictures: Array) -> Array:
    """From `(..., height, width)` pictures, the boxes without their margin."""
    top, left = (pictures.shape[-2] - BOX_HEIGHT) // 2, (pictures.shape[-1] - BOX_WIDTH) // 2
    return pictures[..., top : top + BOX_HEIGHT, left : left + BOX_WIDTH]


@dataclass(frozen=True, eq=False)
class Frames(Signal):
    """`(frames, dimensions)` float32 features. Frame i is centred at `start + (i + 0.5) / rate` seconds."""

    start: float = 0.0
    """Lets a feature plugin skip the silence before the first word."""

    axes = ("frames", "dimensions")


@dataclass(frozen=True, eq=False)
class Stack:
    """Signals of one kind, rate and shape, so that many short ones can be handled in one call."""

    values: Array
    """`(signals, ...)`, read-only."""
    like: Signal
    """One signal of that kind, rate and shape."""

    @classmethod
    def of(cls, signals: Sequence[Signal]) -> Self:
        values = np.stack([signal.values for signal in signals]) if len(signals) > 1 else signals[0].values[None]
        return cls(read_only(values), signals[0])

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[Signal]:
        return map(self.like.with_values, self.values)

    @property
    def rate(self) -> float:
        return self.like.rate

    def with_values(self, values: Array) -> Self:
        """The same kind of signals at the same rate."""
        if isinstance(self.like, Video) and values.dtype != np.uint8:
            return type(self).of(list(map(self.like.with_values, values)))
        return type(self)(read_only(values, self.like.dtype), self.like.with_values(values[0]))

    def take(self, chosen: Array) -> Self:
        """The signals that a mask selects."""
        return self if chosen.all() else replace(self, values=read_only(self.values[chosen]))

    def with_some(self, chosen: Array, others: Self) -> Self:
        """A copy in which `others` replace the signals that a mask selects."""
        if chosen.all():
            return others
        values = self.values.copy()
        values[chosen] = others.values
        return replace(self, values=read_only(values))

    def blank(self, spans: ArrayLike) -> Array:
        """`(signals, spans)`: `Signal.blank` of each."""
        bounds = self.like.during(spans).tolist()
        return np.column_stack([self.like.blank_in(self.values, first, stop) for first, stop in bounds])
