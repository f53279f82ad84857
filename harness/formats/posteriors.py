"""Arrays of CTC posteriors. Each is named by its place: a `.npy` file, or `FILE.npz::NAME`."""

import zipfile
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from harness.arrays import Array
from harness.errors import UserError
from harness.files import visible_files

ALPHABET_NAMES = ("alphabet", "vocab", "labels", "tokens", "label_encoder")
"""The names that an array or a file which lists the labels may have."""
WITHIN = "::"
MAX_FRAMES = 100_000
PADDING = -100
"""Hugging Face fills the frames after the end of an utterance with this."""


def places_in(path: Path) -> dict[str, str]:
    """By id, the places of the posteriors in a folder, an archive or a single file."""
    if path.is_dir():
        files = [file for file in visible_files(path) if file.suffix == ".npy"]
        places = {file.relative_to(path).with_suffix("").as_posix(): str(file) for file in files}
    elif path.suffix.lower() == ".npz":
        places = {name: f"{path}{WITHIN}{name}" for name in array_names(path) if name not in ALPHABET_NAMES}
    else:
        places = {"1": str(path)}
    if not places:
        raise UserError(f"'{path.name}' holds no arrays of posteriors.")
    return places


def array_names(archive: Path) -> list[str]:
    return list(getattr(_opened(archive, archive.stat().st_mtime_ns), "files", ()))


@lru_cache(maxsize=16)
def _opened(path: Path, _version: int) -> Any:
    try:
        return np.load(path, mmap_mode="r")
    except (ValueError, EOFError, OSError, zipfile.BadZipFile) as error:
        raise UserError(f"'{path.name}' is not a NumPy file without pickles: {error}") from error


def read_array(place: str) -> Array:
    file, _, name = place.partition(WITHIN)
    try:
        opened = _opened(Path(file), Path(file).stat().st_mtime_ns)
        return np.asarray(opened[name] if name else opened)
    except (ValueError, KeyError, IndexError, OSError, zipfile.BadZipFile) as error:
        raise UserError(f"Can't read the array '{Path(place).name}': {error}") from error


def read_matrix(place: str) -> Array:
    """An array of two axes. A first axis of one, as a batch has, is dropped."""
    values = read_array(place)
    values = values[0] if values.ndim == 3 and len(values) == 1 else values
    if values.ndim != 2 or values.dtype.kind not in "fiu":
        raise UserError(f"'{Path(place).name}' has the shape {values.shape}, not numbers for (frames, labels).")
    return values


def read_posteriors(place: str, labels: int) -> Array:
    """`(frames, labels)` logits. The array may hold logits, posteriors or their logs, with labels on either axis."""
    values = read_matrix(place)
    values = values if values.shape[1] == labels else values.T
    if values.shape[1] == labels:
        values = values[(values != PADDING).any(axis=1) & values.any(axis=1)]
    if values.shape[1] != labels or not 0 < len(values) <= MAX_FRAMES:
        raise UserError(f"'{Path(place).name}' is not 1 to {MAX_FRAMES:,} frames of the alphabet's {labels} labels.")
    if not values.max() < np.inf:
        raise UserError(f"'{Path(place).name}' holds NaN or plus infinity.")
    if values.min() >= 0 and values.max() <= 1.001:
        return np.log(np.maximum(values, 1e-30, dtype=np.float32))
    return values.astype(np.float32)
