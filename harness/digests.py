"""Fingerprints of values and files. They key the cache and identify results."""

import json
from pathlib import Path
from typing import Any

import xxhash

from harness.errors import UserError
from harness.files import visible_files

_READ_SIZE = 1 << 20


def digest(*values: object) -> str:
    """32 hex digits that identify JSON-like values."""
    return xxhash.xxh3_128_hexdigest(json.dumps(values, sort_keys=True, default=_plain).encode())


def _plain(value: Any) -> Any:
    if not hasattr(value, "tolist"):  # numpy's numbers and arrays
        raise UserError(f"{value!r} can't be part of a cache key. Use text, numbers, lists and dicts.")
    return value.tolist()


def bytes_digest(data: bytes | memoryview) -> str:
    return xxhash.xxh3_128_hexdigest(data)


def content_digest(path: Path) -> str:
    """Identifies a file by its bytes, or a folder by the names and bytes of its visible files."""
    if path.is_dir():
        files = (file for file in visible_files(path) if file.is_file())
        return digest([(file.relative_to(path).as_posix(), content_digest(file)) for file in files])
    state = xxhash.xxh3_128()
    with path.open("rb", buffering=0) as file:
        while block := file.read(_READ_SIZE):
            state.update(block)
    return state.hexdigest()
