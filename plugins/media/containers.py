"""Decodes whatever FFmpeg reads. Time 0 is where a player would start the file, for all of its streams."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from harness import Array, Audio, UserError

MAX_SECONDS = 3600
MAX_PIXELS = 8192 * 4352
MAX_FRAME_RATE = 240
GAP_SECONDS = 0.05
"""A jump in an audio stream's time stamps beyond this is a real gap, and is filled with silence."""
KEPT_BYTES = 200_000_000
"""A video up to this size is decoded once for all passes over it."""

# PyAV 18, the last for Python 3.11, refuses a file whose tags are not UTF-8 unless told otherwise.
_LENIENT_TAGS = {"metadata_errors": "ignore"} if av.__version__.startswith("18.") else {}


@contextmanager
def _opened(path: Path, **settings: Any) -> Iterator[Any]:
    try:
        # The whitelist keeps a playlist that poses as a clip from opening network addresses.
        options = {"protocol_whitelist": "file", **settings.pop("options", {})}
        with av.open(str(path.absolute()), options=options, **_LENIENT_TAGS, **settings) as container:
            _limit_duration(path, (container.duration or 0) / av.time_base)
            yield container
    except av.FFmpegError as error:
        raise UserError(f"'{path.name}' can't be decoded: {error.strerror}") from error


def _limit_duration(path: Path, seconds: float) -> None:
    if seconds > MAX_SECONDS:
        raise UserError(f"'{path.name}' lasts longer than the limit of {MAX_SECONDS // 60} minutes; split it")


def _origin(container: Any) -> float:
    return max((container.start_time or 0) / av.time_base, 0)


def _moving_pictures(container: Any) -> list[Any]:
    return [s for s in container.streams.video if not s.disposition & av.stream.Disposition.attached_pic]


def tracks(path: Path) -> set[str]:
    """Which of `audio` and `video` the file has. Cover art is not video."""
    with _opened(path) as container:
        return {
            kind
            for kind, found in (("audio", container.streams.audio), ("video", _moving_pictures(container)))
            if found
        }


def read_audio(path: Path, headerless_rate: float | None = None) -> Audio:
    """The mean of the first sound track's channels. A headerless file is 16-bit little-endian mono."""
    raw = {"format": "s16le", "options": {"sample_rate": str(round(headerless_rate))}} if headerless_rate else {}
    with _opened(path, **raw) as container:
        if not container.streams.audio:
            raise UserError(f"'{path.name}' has no sound track")
        to_floats, origin = av.AudioResampler(format="fltp"), _origin(container)
        pieces: list[Array] = []
        count, rate = 0, 0
        for frame in container.decode(container.streams.audio[0]):
            if rate not in (0, frame.sample_rate):
                raise UserError(f"'{path.name}' changes its sample rate midway")
            rate, time = frame.sample_rate, frame.time
            gap = 0 if time is None else round((time - origin) * rate) - count
            _limit_duration(path, (count + max(gap, 0)) / rate)
            if gap > (GAP_SECONDS * rate if count else 0):
                pieces.append(np.zeros(gap, np.float32))
                count += gap
            for converted in to_floats.resample(frame):
                channels = [np.frombuffer(plane, np.float32, converted.samples) for plane in converted.planes]
                pieces.append(np.mean(channels, axis=0)[0 if count else max(-gap, 0) :])
                count += len(pieces[-1])
    if not count:
        raise UserError(f"'{path.name}' has an empty sound track")
    return Audio(np.concatenate(pieces), rate)


class Pictures:
    """A file's frames as (seconds, upright luminance with square pixels). It can be iterated more than once."""

    def __init__(self, path: Path) -> None:
        self.path = path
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
        with _opened(self.path) as container:
            if not (streams := _moving_pictures(container)):
                raise UserError(f"'{self.path.name}' has no video")
            stream, origin, reformatter = streams[0], _origin(container), VideoReformatter()
            if stream.codec_context is None:
                raise UserError(f"'{self.path.name}' has video in a codec that FFmpeg can't decode")
            if stream.width * stream.height > MAX_PIXELS:
                raise UserError(f"'{self.path.name}' is {stream.width}x{stream.height}; the limit is 8K video")
            stream.codec_context.thread_count = 1
            size, stretch = None, stream.sample_aspect_ratio or 1
            for number, frame in enumerate(container.decode(stream)):
                size = size or (round(frame.width * min(max(stretch, 0.25), 4)), frame.height)
                time = number / float(stream.guessed_rate or 25) if frame.time is None else frame.time - origin
                _limit_duration(self.path, time)
                grey = reformatter.reformat(frame, *size, format="gray", threads=1).to_ndarray()
                yield time, np.ascontiguousarray(np.rot90(grey, round(frame.rotation / 90)))


def steady_ticks(times: Array) -> tuple[Array, float]:
    """For frames shown from these times: which one to show at each tick of a steady rate, and that rate."""
    steps = np.diff(times)
    step = float(np.median(steps[steps > 0])) if (steps > 0).any() else 1 / 25
    if len(steps) and np.abs(steps - step).max() < step / 4:
        step = float(steps.mean())  # time stamps are often rounded to milliseconds
    rate = min(round(1 / step, 2), MAX_FRAME_RATE) or 1 / step
    ticks = (np.arange(max(round((times.max() + step) * rate), 1)) + 0.5) / rate
    return np.maximum(np.searchsorted(np.maximum.accumulate(times), ticks) - 1, 0), rate
