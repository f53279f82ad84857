"""Gives a command its flags from the one model of options, and reads `--config FILE.toml`."""

import inspect
import tomllib
from collections.abc import Callable, Sequence
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from harness.api.options import flag_name, flag_of
from harness.errors import UserError, suggest
from harness.files import existing_path


class Format(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"
    markdown = "markdown"
    latex = "latex"


FormatOption = Annotated[Format, typer.Option("--format", help="How to print the results.")]
Traceback = Annotated[bool, typer.Option("--traceback", help="Show where a plugin failed.", rich_help_panel="Setup")]
_Config = Annotated[
    Path | None,
    typer.Option(help="Options in a file. Flags override it.", metavar="FILE.toml", rich_help_panel="Setup"),
]
_PRESENTATION = {"format": Format, "traceback": bool}
"""What a config file may set beside the options, for a command that has these."""


def completer(*kinds: str) -> Callable[[str], list[str]]:
    """Shell completion for the last plugin name in a list."""

    def complete(incomplete: str) -> list[str]:
        from harness.registry.discovery import Registry

        cut = max(incomplete.rfind(","), incomplete.rfind("+")) + 1
        names = sorted({entry.plugin.name for entry in Registry().entries if entry.plugin.kind in kinds})
        return [incomplete[:cut] + name for name in names if name.startswith(incomplete[cut:])]

    return complete


def with_options(*groups: Sequence[str], config: bool = False) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Adds a flag for each of these options. The command gets those that the user set as its `**keywords`."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        parameters = inspect.signature(command).parameters
        declared = {name: p for name, p in parameters.items() if p.kind != p.VAR_KEYWORD}
        keys = list(dict.fromkeys(key for group in groups for key in group if key not in declared and flag_of(key)))
        config_keys = [*keys, *(key for key in _PRESENTATION if key in declared)]

        def is_left_out(key: str, value: Any) -> bool:
            if key in keys:
                return value is None or value is False
            return value == declared[key].default

        @wraps(command)
        def run(config: Path | None = None, **flags: Any) -> None:
            from_file = _read_config(config, config_keys) if config else {}
            from_flags = {key: value for key, value in flags.items() if not is_left_out(key, value)}
            command(**from_file | from_flags)

        added = [_parameter(key, _annotation(key), False if _flag(key).type is bool else None) for key in keys]
        if config:
            added.append(_parameter("config", _Config, None))
        run.__signature__ = inspect.Signature([*declared.values(), *added])  # type: ignore[attr-defined]
        run.__annotations__ = {p.name: p.annotation for p in (*declared.values(), *added)}
        return run

    return decorate


def _flag(key: str) -> Any:
    """`flag_of` for an option that is known to have a flag."""
    return flag_of(key)


def _parameter(name: str, annotation: Any, default: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _annotation(key: str) -> Any:
    flag = _flag(key)
    option = typer.Option(
        flag_name(key),
        help=flag.help,
        show_default=flag.default or False,
        rich_help_panel=flag.panel,
        metavar=flag.metavar,
        autocompletion=completer(*flag.completes) if flag.completes else None,
    )
    return Annotated[bool if flag.type is bool else flag.type | None, option]


def _read_config(typed: Path, keys: Sequence[str]) -> dict[str, Any]:
    """The file's values by keyword. The model of options checks them later, as it does those from Python."""
    path = existing_path(typed, "config file")
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeError as error:
        raise UserError(f"'{path.name}' is not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"'{path.name}' is not valid TOML: {error}. Put a path with \\ in 'single quotes'.") from error
    key_of = {key if key in _PRESENTATION else _flag(key).spelled or key: key for key in keys}
    values = {}
    for name, value in document.items():
        key = key_of.get(name.replace("-", "_"))
        if key is None:
            raise UserError(f"'{path.name}' has an unknown key '{name}'. {suggest(name, key_of)}")
        if key == "format" and value not in list(Format):
            raise UserError(f"There is no format '{value}'. {suggest(str(value), Format)}")
        values[key] = _PRESENTATION[key](value) if key in _PRESENTATION else value
    return values
