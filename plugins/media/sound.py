"""A file's sound, as one channel at one rate."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from harness import Array, Audio, UserError

from .containers import Timed, limit_duration, opened

GAP_SECONDS = 0.05
"""A jump in the time stamps beyond this is a real gap, and is filled with silence."""
BLOCK_SECONDS = 30
"""Channels are mixed this much at a time."""


def read_audio(path: Path, headerless_rate: float | None = None) -> Audio:
    """A file's sound. With `headerless_rate`, the file is raw 16-bit little-endian mono."""
    raw = {"format": "s16le", "sample_rate": str(round(headerless_rate))} if headerless_rate else {}
    with opened(path, **raw) as clip:
        return sound_of(clip.frames("audio"), path.name)


def sound_of(frames: Iterable[Timed], name: str) -> Audio:
    pieces: list[Array] = []
    rate = count = 0
    for (resumed, run_rate, *_), run in groupby(_placed(frames), itemgetter(0)):
        _, times, decoded = zip(*run, strict=True)
        rate, samples = rate or run_rate, _mixed(decoded)
        if run_rate != rate:
            import soxr

            samples = soxr.resample(samples, run_rate, rate)
        priming = 0 if pieces else max(round(-(times[0] or 0) * rate), 0)
        pieces += [np.zeros(max(round(resumed * rate) - count, 0), np.float32), samples[priming:]]
        count += len(pieces[-2]) + len(pieces[-1])
        limit_duration(name, count / rate)
    if not count:
        raise UserError(f"'{name}' has an empty sound track")
    return Audio(np.concatenate(pieces), rate)


def _placed(frames: Iterable[Timed]) -> Iterator[tuple[tuple[Any, ...], float | None, Any]]:
    """Each frame after a key that stays the same while frames follow on from each other in one format."""
    resumed, clock = 0.0, None
    for time, frame in frames:
        if time is not None and (clock is None or time - clock > GAP_SECONDS):
            resumed = clock = time
        clock = (clock or 0) + frame.samples / frame.sample_rate
        key = resumed, frame.sample_rate, frame.format.name, frame.layout.nb_channels, clock // BLOCK_SECONDS
        yield key, time, frame


def _mixed(frames: Sequence[Any]) -> Array:
    """The mean of the channels, after turning over any that would cancel the loudest."""
    count, planar = frames[0].layout.nb_channels, frames[0].format.is_planar
    stored = np.concatenate([frame.to_ndarray() for frame in frames], axis=1)
    channels = (stored if planar else stored.reshape(-1, count).T).astype(np.float32)
    if stored.dtype.kind == "u":
        channels -= 128
    products = channels @ channels.T
    powers = products.diagonal()
    lead = int(np.argmax(powers >= powers.max() / 2))
    signs = np.where(products[lead] < -0.3 * np.sqrt(powers) * np.sqrt(powers[lead]), -1, 1)
    full_scale = 1 if stored.dtype.kind == "f" else 2.0 ** (8 * stored.itemsize - 1)
    return (signs / count / full_scale).astype(np.float32) @ channels
