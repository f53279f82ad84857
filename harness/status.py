"""What a task is doing, kept in a small file where the run can read it, even after the task's process dies."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

_SHARE_BYTES, CULPRIT_BYTES = 8, 1000
_CULPRIT = ContextVar("culprit", default="")
_MORTAL = ContextVar("mortal", default=False)
_FILE: ContextVar[int | None] = ContextVar("status", default=None)


@contextmanager
def reporting_to(path: Path, mortal: bool = False) -> Iterator[None]:
    """Write the block's status to `path`. `mortal` if the run will outlive this process, and can ask who ended it."""
    _MORTAL.set(mortal)
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666)
    token = _FILE.set(descriptor)
    try:
        with blaming(""):
            yield
    finally:
        _FILE.reset(token)
        os.close(descriptor)


def report_progress(share: float) -> None:
    """Move the progress bar from within a long step, such as training. `share` goes from 0 to 1."""
    _write(0, f"{min(max(share, 0), 1):.6f}".encode())


class blaming:  # a class, as it is entered for every recording
    """Says who is to blame if the process ends within the block. No one is to blame for Ctrl-C."""

    def __init__(self, culprit: str) -> None:
        self.culprit = culprit

    def __enter__(self) -> None:
        self._token = _CULPRIT.set(self.culprit)
        self._record()

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        _CULPRIT.reset(self._token)
        self._record()
        if isinstance(error, Exception) and _was_interrupted(error):
            raise KeyboardInterrupt from None

    def _record(self) -> None:
        if _MORTAL.get():
            _write(_SHARE_BYTES, _CULPRIT.get().encode()[:CULPRIT_BYTES].ljust(CULPRIT_BYTES, b"\0"))


def _was_interrupted(error: BaseException | None) -> bool:
    """Whether Ctrl-C lies behind an error. Compiled code, such as numba's, reports it as some other error's cause."""
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__ or error.__context__
    return error is not None


def _write(position: int, data: bytes) -> None:
    if (descriptor := _FILE.get()) is not None:
        with suppress(OSError):
            os.lseek(descriptor, position, os.SEEK_SET)
            os.write(descriptor, data)


def read_status(path: Path) -> tuple[float, str]:
    """The share of a task that is done, and who is to blame if its process has ended."""
    with suppress(OSError, ValueError):
        data = path.read_bytes()
        return float(data[:_SHARE_BYTES].strip(b"\0") or 0), data[_SHARE_BYTES:].strip(b"\0").decode(errors="ignore")
    return 0, ""
