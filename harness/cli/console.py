"""Messages and progress bars. They go to standard error, which leaves standard output to results."""

import logging
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import cache
from typing import TYPE_CHECKING

from harness.errors import UserError

if TYPE_CHECKING:
    from rich.console import Console

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@cache
def _console() -> Console:
    from rich.console import Console

    return Console(stderr=True)


def say(message: str, style: str | None = None) -> None:
    """Print plain text: names from users' files can't act as markup or as terminal commands."""
    text = _CONTROL_CHARACTERS.sub("\N{REPLACEMENT CHARACTER}", message)
    _console().print(text, style=style, markup=False, emoji=False, highlight=False, soft_wrap=True)


class MessageHandler(logging.Handler):
    """Prints each distinct log message once, even if every seed logs it."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if record.getMessage() in self._said:
            return
        self._said.add(record.getMessage())
        if record.levelno >= logging.WARNING:
            say(f"Warning: {record.getMessage()}", style="yellow")
        else:
            say(record.getMessage())


@contextmanager
def working(tracebacks: bool = False) -> Iterator[Callable[[str, float, int], None]]:
    """Gives a `progress` callback, and meanwhile sends what plugins or their processes print to standard error."""
    sys.stdout.flush()
    saved_stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        with _progress_bars() as progress, redirect_stdout(sys.stderr):
            yield progress
    except UserError:
        if tracebacks:
            say(traceback.format_exc())
        raise
    finally:
        sys.stdout.flush()
        os.dup2(saved_stdout, 1)
        os.close(saved_stdout)


@contextmanager
def _progress_bars() -> Iterator[Callable[[str, float, int], None]]:
    """One bar for each task, on a terminal only."""
    from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(*columns, console=_console(), transient=True, disable=not _console().is_terminal) as bars:
        tasks: dict[str, TaskID] = {}

        def update(task: str, done: float, total: int) -> None:
            if task not in tasks:
                tasks[task] = bars.add_task(task)
            bars.update(tasks[task], completed=done, total=total)

        yield update
