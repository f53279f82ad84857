"""Messages and progress bars. They go to standard error, which leaves standard output to results."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@cache
def _console() -> "Console":
    from rich.console import Console

    return Console(stderr=True)


def say(message: str, style: str | None = None) -> None:
    """Print plain text: names from users' files can't act as markup or as terminal commands."""
    text = _CONTROL_CHARACTERS.sub("\N{REPLACEMENT CHARACTER}", message)
    _console().print(text, style=style, markup=False, emoji=False, highlight=False, soft_wrap=True)


class MessageHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            say(f"Warning: {record.getMessage()}", style="yellow")
        else:
            say(record.getMessage())


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    """A `progress(task, done, total)` callback that draws one bar for each task, on a terminal only."""
    from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(*columns, console=_console(), transient=True, disable=not _console().is_terminal) as bars:
        tasks: dict[str, TaskID] = {}

        def update(task: str, done: int, total: int) -> None:
            if task not in tasks:
                tasks[task] = bars.add_task(task)
            bars.update(tasks[task], completed=done, total=total)

        yield update
