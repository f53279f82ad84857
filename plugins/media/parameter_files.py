"""Precomputed features, and cropped video, from NumPy and HTK parameter files."""

import struct
from pathlib import Path

import numpy as np

from harness import Array, Frames, UserError, Video

SUFFIXES = frozenset({".npy", ".htk", ".mfc", ".mfcc", ".plp", ".fbk", ".fbank", ".fea", ".feat"})
DEFAULT_RATE, DEFAULT_VIDEO_RATE = 100.0, 25.0
MIN_SIDE = 8
MAX_DIMENSIONS = 8192

_HTK_HEADER = struct.Struct(">iihH")  # frames, period in 100 ns, bytes per frame, kind
_COMPRESSED, _CHECKSUM, _BASE_KIND = 0o2000, 0o10000, 0o77
_NOT_FLOATS = {0: "a waveform", 5: "integer reflection coefficients", 10: "vector-quantised data"}


def read_parameters(path: Path, rate: float | None = None) -> Frames | Video:
    """Features from a NumPy or HTK file, or a cropped video from an array of pictures. `rate` is in frames a second."""
    if path.suffix.lower() != ".npy":
        frames = read_htk(path)
    elif (values := _read_numpy(path)).ndim == 2:
        frames = Frames(np.array(values, np.float32), DEFAULT_RATE)
    else:
        from .mouth import cropped_video

        return cropped_video(_grey_levels(values, path.name), rate or DEFAULT_VIDEO_RATE)
    if not 0 < frames.values.shape[1] <= MAX_DIMENSIONS:
        raise UserError(f"'{path.name}' has {frames.values.shape[1]} dimensions; 1 to {MAX_DIMENSIONS} are allowed")
    return Frames(frames.values, rate or frames.rate)


def _read_numpy(path: Path) -> Array:
    try:
        values = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError) as error:
        raise UserError(f"'{path.name}' is not a plain NumPy array: {error}") from error
    if values.ndim == 1:
        size = len(values)
        raise UserError(
            f"'{path.name}' has one axis; save it as (1, {size}) for one frame, or ({size}, 1) for one dimension"
        )
    pictures = values.size and min(values.shape[1:3], default=0) >= MIN_SIDE and values.shape[3:] in ((), (1,), (3,))
    if values.dtype.kind not in "fiub" or not (values.ndim == 2 or pictures):
        raise UserError(
            f"'{path.name}' holds {values.dtype} of shape {values.shape}, "
            "not (frames, dimensions) numbers or (frames, height, width) pictures"
        )
    return values


def _grey_levels(pictures: Array, name: str) -> Array:
    """The pictures in 8-bit grey. Colours count equally, as it is unknown whether red or blue comes first."""
    low, high = pictures.min(), pictures.max()
    if not 0 <= low <= high <= 255:
        raise UserError(f"the pictures in '{name}' range from {low:g} to {high:g}, not from 0 to 1 or to 255")
    grey = pictures.mean(axis=3, dtype=np.float32) if pictures.ndim == 4 else pictures.astype(np.float32)
    return np.rint(grey * (255 if high <= 1 and pictures.dtype.kind in "fb" else 1)).astype(np.uint8)


def read_htk(path: Path) -> Frames:
    """Reads an HTK parameter file, plain or compressed. It must be big-endian, as HTK writes by default."""
    data = path.read_bytes()
    if len(data) < _HTK_HEADER.size:
        raise UserError(f"'{path.name}' is too short for an HTK parameter file")
    count, period, size, kind = _HTK_HEADER.unpack_from(data)
    body = data[_HTK_HEADER.size : len(data) - (2 if kind & _CHECKSUM else 0)]
    compressed = bool(kind & _COMPRESSED)
    fewest_frames = 4 if compressed else 0
    if min(period, size) <= 0 or count * size != len(body) or count < fewest_frames:
        raise UserError(f"'{path.name}' is not a whole big-endian HTK parameter file: its header does not fit its size")
    if (kind & _BASE_KIND) in _NOT_FLOATS or size % (2 if compressed else 4):
        raise UserError(f"'{path.name}' holds {_NOT_FLOATS.get(kind & _BASE_KIND, 'odd frames')}, not features")
    if not compressed:
        return Frames(np.frombuffer(body, ">f4").reshape(count, size // 4), 1e7 / period)
    # The scale and the offset take the room of the first four frames.
    scale, offset = np.frombuffer(body, ">f4", size).reshape(2, size // 2)
    with np.errstate(all="ignore"):
        return Frames((np.frombuffer(body[4 * size :], ">i2").reshape(-1, size // 2) + offset) / scale, 1e7 / period)
