"""A folder of results keyed by content. Entries are written whole, and checked whenever they are read."""

import mmap
import os
import pickle
import re
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle
import platformdirs
import xxhash

from harness.digests import digest
from harness.errors import UserError
from harness.execution.versions import core_version
from harness.files import PARTIAL_SUFFIX, atomic_write

DEFAULT_LIMIT_GB = 50.0
ABANDONED_AFTER_SECONDS = 7 * 24 * 3600
"""Age at which a temporary file is taken to belong to a run that was killed."""
TRIMMING_SHARE = 0.02
"""Of a process's time, at most this share goes to keeping the cache within its limit."""

_next_trim: dict[Path, float] = {}
_OWN_FILE = re.compile(rf"(?P<stage>[a-z]+)-[0-9a-f]{{32}}\.entry|\.[0-9a-f]{{32}}{re.escape(PARTIAL_SUFFIX)}")
_ALIGNMENT = 64
_FOOTER = struct.Struct("<Q16s")  # the size of the index, and a checksum of the key and all before it


def cache_key(stage: str, *inputs: object) -> str:
    """The key of what a stage makes from these JSON-like inputs, with this version of the core and its libraries."""
    return f"{stage}-{digest(core_version(), *inputs)}"


@dataclass(frozen=True)
class Usage:
    entries: int
    size: int
    """Bytes."""


class Cache:
    """Keys come from `cache_key`. Any entry may vanish or be damaged at any time: it is then computed again."""

    def __init__(self, folder: str | Path | None = None) -> None:
        location = folder or os.environ.get("STREAMFUSE_CACHE") or platformdirs.user_cache_dir("streamfuse")
        self.folder = Path(location).expanduser().resolve()
        limit = os.environ.get("STREAMFUSE_CACHE_LIMIT_GB") or str(DEFAULT_LIMIT_GB)
        if not re.fullmatch(r"\d*\.?\d+", limit):
            raise UserError(f"STREAMFUSE_CACHE_LIMIT_GB must be a number of gigabytes, not '{limit}'.")
        self.limit = int(float(limit) * 1e9)

    def path(self, key: str) -> Path:
        return self.folder / "entries" / key[-2:] / f"{key}.entry"

    def __contains__(self, key: str) -> bool:
        return self.path(key).exists()

    def read(self, key: str, *, mapped: bool = False) -> Any:
        """The value, or None. With `mapped`, its arrays are views of the file, which stays open for them."""
        path = self.path(key)
        try:
            with path.open("rb") as file:
                data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if mapped else file.read())
            index_size, checksum = _FOOTER.unpack(data[-_FOOTER.size :])
        except OSError, ValueError, struct.error:
            return None
        state = xxhash.xxh3_128(key.encode())
        state.update(data[: -len(checksum)])
        if state.digest() != checksum:
            return None
        with suppress(OSError):
            os.utime(path)  # marks it as recently used
        spans, body = pickle.loads(data[-_FOOTER.size - index_size : -_FOOTER.size])
        try:
            return pickle.loads(body, buffers=[data[start:stop] for start, stop in spans])
        except ImportError, AttributeError:  # it holds a class from a plugin file that has moved
            return None

    def write(self, key: str, value: object) -> None:
        buffers: list[pickle.PickleBuffer] = []
        body = cloudpickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        pieces: list[bytes | memoryview] = []
        spans, position = [], 0
        for buffer in buffers:
            raw = buffer.raw()
            spans.append((position, position + len(raw)))
            pieces += [raw, bytes(-len(raw) % _ALIGNMENT)]
            position += len(raw) + len(pieces[-1])
        index = pickle.dumps((spans, body))
        state = xxhash.xxh3_128(key.encode())
        with atomic_write(self.path(key), durable=False) as file:
            for piece in (*pieces, index, struct.pack("<Q", len(index))):
                state.update(piece)
                file.write(piece)
            file.write(state.digest())

    def get[T](self, key: str, compute: Callable[[], T], *, mapped: bool = False) -> T:
        """The stored value, or else `compute()`, which is then stored."""
        if (value := self.read(key, mapped=mapped)) is None:
            value = compute()
            self.write(key, value)
        return value

    def usage(self) -> dict[str, Usage]:
        """What each stage takes up."""
        sizes: dict[str, list[int]] = {}
        for _, stage, status in self._files():
            sizes.setdefault(stage or "unfinished", []).append(status.st_size)
        return {stage: Usage(len(sizes[stage]), sum(sizes[stage])) for stage in sorted(sizes)}

    def clear(self) -> Usage:
        """Remove what the cache wrote, and nothing else. Returns what was freed."""
        files = list(self._files())
        for path, _, _ in files:
            path.unlink(missing_ok=True)
        for folder in (*{path.parent for path, _, _ in files}, self.folder / "entries"):
            with suppress(OSError):
                folder.rmdir()
        return Usage(len(files), sum(status.st_size for _, _, status in files))

    def trim(self) -> None:
        """Remove abandoned files, then the least recently used entries until the rest fit the limit."""
        room = self.limit
        for path, stage, status in sorted(self._files(), key=lambda file: -file[2].st_mtime_ns):
            if stage in (None, "job"):  # another run may be using it
                expired = time.time() - status.st_mtime > ABANDONED_AFTER_SECONDS
            else:
                room -= status.st_size
                expired = room < 0
            if expired:
                path.unlink(missing_ok=True)

    def trim_if_due(self) -> None:
        """Trim, unless that was done recently. It looks at every entry, which is too slow for each of many calls."""
        started = time.monotonic()
        if started >= _next_trim.get(self.folder, started):
            self.trim()
            _next_trim[self.folder] = started + (time.monotonic() - started) / TRIMMING_SHARE

    def _files(self) -> Iterator[tuple[Path, str | None, os.stat_result]]:
        for path in self.folder.glob("entries/[0-9a-f][0-9a-f]/*"):
            if match := _OWN_FILE.fullmatch(path.name):
                with suppress(FileNotFoundError):
                    yield path, match["stage"], path.stat()
