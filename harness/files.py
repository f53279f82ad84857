"""Careful use of the file system: paths that users type, and writes that are whole or absent."""

import glob
import math
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from harness.errors import UserError, WriteError, suggest

DEFAULT_LEADERBOARD = Path("leaderboards")
PARTIAL_SUFFIX = ".partial"
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
"""A file is read in the first of these in which it is valid."""


def existing_path(typed: str | Path, what: str) -> Path:
    """The absolute form of a path that must exist. A miss names the nearest path that does."""
    path = Path(typed).expanduser()
    if os.path.exists(path):
        return path.resolve()
    folder = next(parent for parent in (*path.parents, Path()) if os.path.isdir(parent))
    missing = path.relative_to(folder).parts[0]
    hint = suggest(missing, (entry.name for entry in folder.iterdir()))
    raise UserError(f"The {what} '{typed}' does not exist: '{folder}' has no '{missing}'. {hint}")


def require_writable(folder: Path, what: str, option: str) -> None:
    """Fail now if `folder` could not be written later. Leaves nothing behind."""
    nearest = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
    try:
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as probe:
            probe.write(b"\0")
    except OSError as error:
        raise UserError(
            f"The {what} '{folder}' can't be written: {error.strerror}. Choose another folder with {option}."
        ) from error


@contextmanager
def atomic_write(path: Path, *, durable: bool = True) -> Iterator[BinaryIO]:
    """Open a file that appears at `path` only once it is complete. `durable` also survives a power cut."""
    partial = path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise WriteError(f"Can't write '{path}': {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            partial.unlink()


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """A folder to fill, which appears at `path` only once it is complete. Nothing may be there yet."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise UserError(f"'{path}' exists already. Choose another folder, or move it away.")
    require_writable(path.parent, "folder", "--out")
    prefix = f".{path.absolute().name}."
    for abandoned in path.absolute().parent.glob(f"{glob.escape(prefix)}{'[0-9a-f]' * 32}{PARTIAL_SUFFIX}"):
        shutil.rmtree(abandoned, ignore_errors=True)  # a command that was killed could not remove its own
    partial = path.absolute().with_name(f"{prefix}{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        partial.mkdir(parents=True)
        claim = partial / PARTIAL_SUFFIX  # vanishes if another command takes this folder for an abandoned one
        claim.touch()
        yield partial
        if not claim.exists():
            raise UserError(f"Another command began to write '{path}' in the meantime.")
        claim.unlink()
        partial.replace(path)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def read_text(path: Path, limit: int) -> str:
    """The text of a file in UTF-8, UTF-16 or Windows' Western code page. `limit` caps its bytes, once unpacked."""
    import pyarrow as pa
    from charset_normalizer import from_bytes

    too_large = UserError(f"'{path.name}' is larger than the limit of {limit / 1e6:,.0f} MB. Split it.")
    if path.stat().st_size > limit:
        raise too_large
    data = bytearray()
    try:
        with pa.input_stream(str(path)) as file:
            while block := file.read(1 << 22):
                data += block
                if len(data) > limit:
                    raise too_large
    except OSError as error:
        raise UserError(f"Can't read '{path.name}': {error.strerror or error}.") from error
    readings = from_bytes(data, cp_isolation=ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    if not readings:
        raise UserError(f"'{path.name}' is not text in a known encoding. Save it as UTF-8.")
    return str(min(readings, key=lambda reading: ENCODINGS.index(reading.encoding)))


def visible_files(folder: Path) -> Iterator[Path]:
    """All files below a folder, through links, without the hidden ones that archives and macOS leave."""
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))
