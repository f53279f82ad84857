"""The signals that a recording holds. Time 0 is the start of the recording in all of them."""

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
        return [self._is_blank(first, stop) for first, stop in self.during(spans).tolist()]

    def _is_blank(self, first: int, stop: int) -> bool:
        return not self.values[first:stop].any()


class Audio(Signal):
    """`(samples,)` float32 mono sound, with full scale at 1."""

    axes = ("samples",)

    def _is_blank(self, first: int, stop: int) -> bool:
        return bool(np.ptp(self.values[first:stop]) < SILENCE)


class Video(Signal):
    """`(frames, height, width)` uint8 luminance: the mouth box in the middle, and any margin around it."""

    dtype = np.uint8
    axes = ("frames", "height", "width")

    def __post_init__(self) -> None:
        values = np.asarray(self.values)
        if values.dtype != np.uint8:  # a plain cast would wrap 256 round to black
            object.__setattr__(self, "values", np.clip(np.rint(values), 0, 255))
        super().__post_init__()
        if self.values.shape[1] < BOX_HEIGHT or self.values.shape[2] < BOX_WIDTH:
            raise ValueError(f"Video frames must hold the {BOX_WIDTH}x{BOX_HEIGHT} mouth box")

    @property
    def box(self) -> Array:
        """`(frames, 48, 64)`: the mouth box without its margin."""
        top, left = (self.values.shape[1] - BOX_HEIGHT) // 2, (self.values.shape[2] - BOX_WIDTH) // 2
        return self.values[:, top : top + BOX_HEIGHT, left : left + BOX_WIDTH]

    def _is_blank(self, first: int, stop: int) -> bool:
        pixels, fewest = self.box[:, ::4, ::4], max(round(FROZEN_SECONDS * self.rate), 2)
        if np.ptp(pixels[first:stop]) < GREY_LEVELS:
            return True
        first = max(min(first, (first + stop - fewest) // 2, len(self) - fewest), 0)
        around = pixels[first : max(stop, first + fewest)]
        return len(around) >= fewest and bool(np.ptp(around, axis=0).max() < GREY_LEVELS)


@dataclass(frozen=True, eq=False)
class Frames(Signal):
    """`(frames, dimensions)` float32 features. Frame i is centred at `start + (i + 0.5) / rate` seconds."""

    start: float = 0.0
    """Lets a feature plugin skip the silence before the first word."""

    axes = ("frames", "dimensions")
