"""Opens whatever FFmpeg reads, and puts its tracks on the time line of a player, which starts at 0."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av

from harness import UserError

MAX_SECONDS = 3600
RESTART_SECONDS = 0.1
"""Time stamps that go back further than this have started again, as they do where two files were joined."""
LEAP_SECONDS = 10
"""In broadcast formats, time stamps that leap further ahead than this have also started again."""

type Timed = tuple[float | None, Any]
"""A decoded frame, after its seconds if the file gives them."""


def limit_duration(name: str, seconds: float) -> None:
    if seconds > MAX_SECONDS:
        raise UserError(f"'{name}' lasts longer than the limit of {MAX_SECONDS // 60} minutes; split it")


class Clip:
    """An open file. `tracks` holds the `audio` and `video` that a player would choose. Cover art is not video."""

    def __init__(self, path: Path, container: Any) -> None:
        self.path, self._container = path, container
        cover_art = av.stream.Disposition.attached_pic
        films = [track for track in container.streams.video if not track.disposition & cover_art]
        self.tracks = {
            kind: max(candidates, key=lambda track: bool(track.disposition & av.stream.Disposition.default))
            for kind, candidates in (("audio", container.streams.audio), ("video", films))
            if candidates
        }
        self._broadcast = bool(container.format.flags & av.format.Flags.ts_discont.value)
        start = (container.start_time or 0) / av.time_base
        self._origin = start if self._broadcast else max(start, 0)
        if not self._broadcast:  # a broadcast's duration would include its leaps
            limit_duration(path.name, (container.duration or 0) / av.time_base - self._origin)

    def frames(self, *kinds: str) -> Iterator[Timed]:
        """These tracks' decoded frames, as they come."""
        for kind in kinds:
            if kind not in self.tracks:
                raise UserError(f"'{self.path.name}' has no {'sound track' if kind == 'audio' else 'video'}")
            if self.tracks[kind].codec_context is None:
                raise UserError(f"'{self.path.name}' has {kind} in a codec that FFmpeg can't decode")
            self.tracks[kind].codec_context.thread_count = 1
        units = {self.tracks[kind].index: float(self.tracks[kind].time_base) for kind in kinds}
        for packet in self._packets():
            unit = units.get(packet.stream.index)
            if not unit:
                continue
            for frame in packet.decode():
                time = None if frame.pts is None else frame.pts * unit - self._origin
                limit_duration(self.path.name, time or 0)
                yield time, frame

    def _packets(self) -> Iterator[Any]:
        """The packets, with time stamps that never restart: all tracks go on from where the longest ended."""
        units = {track.index: float(track.time_base or Fraction(1)) for track in self.tracks.values()}
        restarts, latest = dict.fromkeys(units, 0), dict[int, float]()
        shifts, end = [0.0], 0.0
        for packet in self._container.demux(*self.tracks.values()):
            if packet.dts is not None and (index := packet.stream.index) in units:
                time = packet.dts * units[index]
                step, latest[index] = time - latest.get(index, time), time
                if step < -RESTART_SECONDS or (self._broadcast and step > LEAP_SECONDS):
                    restarts[index] += 1
                shown = time if packet.pts is None else packet.pts * units[index]
                if restarts[index] == len(shifts):
                    shifts.append(end - shown)
                shift = shifts[restarts[index]]
                end = max(end, shown + shift + (packet.duration or 0) * units[index])
                if shift:
                    packet.dts += round(shift / units[index])
                    packet.pts = None if packet.pts is None else packet.pts + round(shift / units[index])
            yield packet


@contextmanager
def opened(path: Path, format: str | None = None, **options: str) -> Iterator[Clip]:
    try:
        # The whitelist keeps a playlist that poses as a clip from opening network addresses.
        options = {"protocol_whitelist": "file", **options}
        with av.open(str(path.absolute()), format=format, options=options) as container:
            yield Clip(path, container)
    except av.FFmpegError as error:
        raise UserError(f"'{path.name}' can't be decoded: {error.strerror}") from error


def tracks(path: Path) -> set[str]:
    """Which of `audio` and `video` the file has."""
    with opened(path) as clip:
        return set(clip.tracks)
