"""What every command that does work sets up first: its workers, and checks on the places where it will write."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from harness.api.options import Options
from harness.errors import UserError
from harness.execution.cache import Cache
from harness.execution.workers import Workers, open_workers
from harness.files import require_writable
from harness.interfaces.plugin import Plugin
from harness.registry.discovery import Registry


def workers_for(options: Options, registry: Registry) -> AbstractContextManager[Workers]:
    return open_workers(Cache(options.cache), registry, options.jobs, options.scheduler, options.progress)


def writable_leaderboard(options: Options) -> Path | None:
    if options.leaderboard is None:
        return None
    folder = options.leaderboard.expanduser()
    require_writable(folder, "leaderboard", "--leaderboard")
    return folder


def refuse_overwriting(out: Path, *inputs: Any) -> None:
    """Raises `UserError` if `out` is one of the command's inputs.

    `inputs` are paths, plugins with paths, options, or lists of those. A folder stands for all the files in it.
    """
    if not out.is_file():
        return
    for path in _paths_in(inputs):
        if path.exists() and (out.samefile(path) or (path.is_dir() and _is_read_from(out, path))):
            raise UserError(f"'{out}' is one of this command's inputs, and would be overwritten. Choose another name.")


def _is_read_from(file: Path, folder: Path) -> bool:
    """Whether a file is part of a corpus's folder. A model or a picture that an earlier command left there is not."""
    return file.resolve().is_relative_to(folder.resolve()) and file.suffix.lower() not in (".model", ".rule", ".png")


def _paths_in(values: Iterable[Any]) -> Iterator[Path]:
    for value in values:
        if isinstance(value, Path):
            yield value.expanduser()
        elif isinstance(value, Options):
            grammar = value.grammar and Path(value.grammar)
            yield from _paths_in([value.reference, value.alphabet, value.plugins, grammar])
        elif isinstance(value, Plugin):
            yield from _paths_in(parameter for _, parameter in value)
        elif isinstance(value, list | tuple):
            yield from _paths_in(value)
