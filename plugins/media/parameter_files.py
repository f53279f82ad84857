"""Precomputed features from NumPy and HTK parameter files."""

import struct
from pathlib import Path

import numpy as np

from harness import Frames, UserError

SUFFIXES = frozenset({".npy", ".htk", ".mfc", ".mfcc", ".plp", ".fbk", ".fbank", ".fea", ".feat"})
DEFAULT_RATE = 100.0
MAX_DIMENSIONS = 8192

_HTK_HEADER = struct.Struct(">iihH")  # frames, period in 100 ns, bytes per frame, kind
_COMPRESSED, _CHECKSUM, _BASE_KIND = 0o2000, 0o10000, 0o77
_NOT_FLOATS = {0: "a waveform", 5: "integer reflection coefficients", 10: "vector-quantised data"}


def read_frames(path: Path, rate: float | None = None) -> Frames:
    """`rate` is in frames per second. An HTK file knows its own."""
    frames = _read_numpy(path, rate or DEFAULT_RATE) if path.suffix.lower() == ".npy" else read_htk(path)
    if not 0 < frames.values.shape[1] <= MAX_DIMENSIONS:
        raise UserError(f"'{path.name}' has {frames.values.shape[1]} dimensions; 1 to {MAX_DIMENSIONS} are allowed")
    return Frames(frames.values, rate or frames.rate)


def _read_numpy(path: Path, rate: float) -> Frames:
    try:
        values = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError) as error:
        raise UserError(f"'{path.name}' is not a plain NumPy array: {error}") from error
    if values.ndim == 1:
        size = len(values)
        raise UserError(
            f"'{path.name}' has one axis; save it as (1, {size}) for one frame, or ({size}, 1) for one dimension"
        )
    if values.dtype.kind not in "fiub" or values.ndim != 2:
        raise UserError(f"'{path.name}' holds {values.dtype} of shape {values.shape}, not (frames, dimensions) numbers")
    return Frames(np.array(values, np.float32), rate)


def read_htk(path: Path) -> Frames:
    """Big-endian, as HTK writes by default, and plain or compressed."""
    data = path.read_bytes()
    if len(data) < _HTK_HEADER.size:
        raise UserError(f"'{path.name}' is too short for an HTK parameter file")
    count, period, size, kind = _HTK_HEADER.unpack_from(data)
    body = data[_HTK_HEADER.size : len(data) - (2 if kind & _CHECKSUM else 0)]
    compressed = bool(kind & _COMPRESSED)
    if min(period, size) <= 0 or count * size != len(body) or count < 4 * compressed:
        raise UserError(f"'{path.name}' is not a whole big-endian HTK parameter file: its header does not fit its size")
    if (kind & _BASE_KIND) in _NOT_FLOATS or size % (2 if compressed else 4):
        raise UserError(f"'{path.name}' holds {_NOT_FLOATS.get(kind & _BASE_KIND, 'odd frames')}, not features")
    if not compressed:
        return Frames(np.frombuffer(body, ">f4").reshape(count, size // 4), 1e7 / period)
    # The scale and the offset take the room of the first four frames.
    scale, offset = np.frombuffer(body, ">f4", size).reshape(2, size // 2)
    with np.errstate(all="ignore"):
        return Frames((np.frombuffer(body[4 * size :], ">i2").reshape(-1, size // 2) + offset) / scale, 1e7 / period)
