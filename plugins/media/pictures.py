"""A file's pictures as a player shows them: upright, with square pixels, at a steady rate."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from harness import Array, UserError

from .containers import Timed, limit_duration, opened

MAX_PIXELS = 8192 * 4352
MAX_FRAME_RATE = 240
KEPT_BYTES = 200_000_000
"""A video up to this size is decoded once for all passes over it."""
_FULL_RANGE = 2  # FFmpeg's code


class Pictures:
    """A file's frames as (seconds, luminance). It can be iterated more than once."""

    def __init__(self, path: Path, with_sound: bool = False) -> None:
        self.path, self._kinds = path, ("video", "audio") if with_sound else ("video",)
        self.sound: list[Timed] = []
        """With `with_sound`, a pass also leaves the sound's frames here, which saves reading a short clip twice."""
        self.step = 1 / 25
        """The seconds between frames that the file declares."""
        self._kept: list[tuple[float, Array]] | None = None

    def __iter__(self) -> Iterator[tuple[float, Array]]:
        if self._kept is not None:
            yield from self._kept
            return
        kept, size = [], 0
        for time, picture in self._decode():
            size += picture.nbytes
            if size <= KEPT_BYTES:
                kept.append((time, picture))
            yield time, picture
        if not size:
            raise UserError(f"'{self.path.name}' has no video frames")
        self._kept = kept if size <= KEPT_BYTES else None

    def _decode(self) -> Iterator[tuple[float, Array]]:
        with opened(self.path) as clip:
            time, number, self.sound = 0.0, -1, []
            for stamp, frame in clip.frames(*self._kinds):
                if isinstance(frame, av.AudioFrame):
                    self.sound.append((stamp, frame))
                    continue
                number += 1
                if frame.width * frame.height > MAX_PIXELS:
                    raise UserError(f"'{self.path.name}' is {frame.width}x{frame.height}; the limit is 8K video")
                if not number:
                    track, matrix = clip.tracks["video"], _display_matrix(frame)
                    size = round(frame.width * min(max(track.sample_aspect_ratio or 1, 0.25), 4)), frame.height
                    self.step = 1 / float(track.guessed_rate or 25)
                if stamp is not None:
                    time = stamp
                elif number:
                    time += self.step
                limit_duration(self.path.name, time)
                grey = _luminance(frame)
                yield time, _upright(grey if grey.shape == size[::-1] else cv2.resize(grey, size), matrix)


def _luminance(frame: Any) -> Array:
    """A frame's grey levels, from 0 for black to 255 for white."""
    form = frame.format
    if not (form.is_planar and form.components[0].is_luma and form.components[0].bits == 8):
        frame.colorspace = 2  # unspecified: the converter refuses some colour spaces, which luminance doesn't need
        return np.ascontiguousarray(frame.reformat(format="gray", threads=1).to_ndarray())
    plane = frame.planes[0]
    stored = np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width]
    full = frame.color_range == _FULL_RANGE or form.name.startswith("yuvj")
    black, gain = (0, 1.0) if full else (16, 255 / 219)
    return cv2.addWeighted(stored, gain, stored, 0, -black * gain)


def _display_matrix(frame: Any) -> Array:
    """`(2, 2)`: a player shows the pixel (x, y) at (x, y) times this."""
    side_data = frame.side_data.get("DISPLAYMATRIX")
    return np.eye(2) if side_data is None else np.frombuffer(bytes(side_data), np.int32).reshape(3, 3)[:2, :2]


def _upright(picture: Array, matrix: Array) -> Array:
    (across, b), (c, down) = matrix.tolist()
    if abs(b) > abs(across):
        picture, across, down = picture.T, c, b
    return np.ascontiguousarray(picture[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1])


def steady_ticks(stamps: Array, declared: float) -> tuple[Array, float]:
    """For frames with these time stamps: which one to show at each tick of a steady rate, and that rate.

    `declared` is the step that the file claims, which counts if the stamps bear it out.
    """
    times = np.sort(stamps)  # frames come in the order of showing, but some formats stamp them in that of coding
    if not np.array_equal(times, stamps) and times[0] < 4 * declared:
        times -= times[0]  # such stamps also run late by the decoder's delay
    steps = np.diff(times)
    step = float(np.median(steps[steps > 0])) if (steps > 0).any() else declared
    if len(steps) and np.abs(steps - step).max() < step / 4:
        step = float(steps.mean())  # time stamps are often rounded to milliseconds
    if abs(step / declared - 1) < 0.01:
        step = declared
    rate = min(round(1 / step, 2), MAX_FRAME_RATE) or 1 / step
    ticks = (np.arange(max(round((times[-1] + step) * rate), 1)) + 0.5) / rate
    return np.maximum(np.searchsorted(times, ticks) - 1, 0), rate
