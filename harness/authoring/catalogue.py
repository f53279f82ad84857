"""Plugins described from their own docstrings and fields."""

import inspect
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from harness.annotations import literal_choices
from harness.errors import UserError, suggest
from harness.interfaces.fusion import FusionRule
from harness.interfaces.kinds import KINDS
from harness.interfaces.plugin import Plugin
from harness.interfaces.presets import Suite, System
from harness.registry.discovery import Entry, Registry

if TYPE_CHECKING:
    import pyarrow as pa


def _entries(name: str | None, plugins: Sequence[str | Path]) -> list[Entry]:
    """All plugins, or those of this name or kind."""
    entries = sorted(Registry(plugins).entries, key=lambda e: (list(KINDS).index(e.plugin.kind), e.plugin.name))
    matches = [entry for entry in entries if name in (None, entry.plugin.name, entry.plugin.kind)]
    if name is not None and not matches:
        raise UserError(f"There is no plugin '{name}'. {suggest(name, [*KINDS, *(e.plugin.name for e in entries)])}")
    return matches


def _default(plugin: type[Plugin], key: str) -> str | None:
    """A parameter's default as a user would type it, or None if it has none."""
    if levels := getattr(plugin, "levels", {}).get(key):
        return ",".join(map(str, levels))
    field = plugin.parameter_fields()[key]
    if field.is_required() or field.default is None:
        return None
    return str(field.default).lower() if isinstance(field.default, bool) else str(field.default)


def list_plugins(name: str | None = None, plugins: Sequence[str | Path] = ()) -> pa.Table:
    """One row for each plugin, or for those of this name or kind, with its parameters and their defaults."""
    import pyarrow as pa

    def parameters(plugin: type[Plugin]) -> str:
        defaults = {key: _default(plugin, key) for key in plugin.parameter_fields()}
        return " ".join(key if value is None else f"{key}={value}" for key, value in defaults.items())

    rows = [
        {
            "kind": entry.plugin.kind,
            "name": entry.plugin.name,
            "summary": entry.plugin.summary(),
            "parameters": parameters(entry.plugin),
            "package": entry.package,
        }
        for entry in _entries(name, plugins)
    ]
    return pa.Table.from_pylist(rows)


def catalogue(name: str | None = None, plugins: Sequence[str | Path] = ()) -> str:
    """Markdown with each plugin's formula, publication and parameters."""
    blocks = []
    for kind, entries in groupby(_entries(name, plugins), key=lambda entry: entry.plugin.kind):
        blocks.append(f"## {KINDS[kind].title}")
        for plugin in (entry.plugin for entry in entries):
            blocks += [f"### `{plugin.name}`", *_description(plugin)]
    return "\n\n".join(blocks) + "\n"


def _description(plugin: type[Plugin]) -> list[str]:
    paragraphs = inspect.cleandoc(plugin.__doc__ or "").split("\n\n")
    # A formula has an equals sign in its first line and, unlike prose, no full stop at its end.
    blocks = [
        f"```text\n{text}\n```" if " = " in text.partition("\n")[0] and not text.endswith(".") else text
        for text in paragraphs
    ]
    if issubclass(plugin, FusionRule) and plugin.fit is not FusionRule.fit:
        blocks.append("It is an oracle." if plugin.knowledge == "oracle" else "It has a `fit` step.")
    if issubclass(plugin, Suite):
        blocks.append(_condition_list("Conditions", plugin.conditions))
        for domain, conditions in plugin.by_domain.items():
            blocks.append(_condition_list(f"For {domain} of features", conditions))
    if issubclass(plugin, System):
        recogniser = f" Recogniser: `{plugin.recogniser}`." if plugin.recogniser else ""
        blocks.append(f"Features: `{plugin.features}`.{recogniser}")
    if rows := _parameter_rows(plugin):
        blocks.append("\n".join(["| Parameter | Default | Meaning |", "|---|---|---|", *rows]))
    return blocks


def _condition_list(title: str, conditions: Sequence[str]) -> str:
    listing = ", ".join(f"`{condition}`" for condition in ("clean", *conditions))
    return f"{title}: {listing}."


def _parameter_rows(plugin: type[Plugin]) -> list[str]:
    rows = []
    for key, field in plugin.parameter_fields().items():
        if default := _default(plugin, key):
            shown = f"`{default}`"
        elif field.is_required():
            shown = "required"
        else:
            shown = ""
        choices = literal_choices(field.annotation)
        meaning = (field.description or "") + (f" One of: {', '.join(choices)}." if choices else "")
        rows.append(f"| `{key}` | {shown} | {meaning} |")
    return rows
