"""`--config FILE.toml`: the flags of a command as a file."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harness.errors import UserError, suggest
from harness.files import existing_path

_PLUGIN_CHOICES = ("fusion", "noise", "suite", "corpus", "features", "recogniser", "train_noise", "fit_noise")
_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    **dict.fromkeys(_PLUGIN_CHOICES, ((str, list, dict), "text, a table or a list")),
    **dict.fromkeys(("words", "plugin", "scale", "classes"), ((str, list), "text or a list of text")),
    **dict.fromkeys(("folds", "nbest", "jobs"), ((int,), "a whole number")),
    "seed": ((int, str, list), "a whole number, or a list of them"),
    **dict.fromkeys(("probabilities", "synthetic", "tune", "traceback"), ((bool,), "true or false")),
}


def settings(flags: Mapping[str, Any]) -> dict[str, Any]:
    """The options that were set, as the API's keywords. A flag overrides the file."""
    given = {key: value for key, value in flags.items() if value is not None and value is not False and key != "config"}
    if flags.get("config"):
        given = {**_read(existing_path(flags["config"], "config file"), [k for k in flags if k != "config"]), **given}
    if plugins := given.pop("plugin", None):
        given["plugins"] = [plugins] if isinstance(plugins, str) else plugins
    return given


def _read(path: Path, known: list[str]) -> dict[str, Any]:
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeError as error:
        raise UserError(f"'{path.name}' is not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"'{path.name}' is not valid TOML: {error}. Put a path with \\ in 'single quotes'.") from error
    values = {}
    for typed, value in document.items():
        key = typed.replace("-", "_")
        if key not in known:
            raise UserError(f"'{path.name}' has an unknown key '{typed}'. {suggest(key, known)}")
        types, expected = _TYPES.get(key, ((str,), "text"))
        of_text = (
            key in (*_PLUGIN_CHOICES, "seed") or not isinstance(value, list) or all(isinstance(v, str) for v in value)
        )
        if type(value) not in types or not of_text:
            raise UserError(f"In '{path.name}', '{typed}' must be {expected}, not {value!r}.")
        values[key] = value
    return values
