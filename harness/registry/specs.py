"""The grammar `name[:key=value]...`, with `,` for lists and sweeps and `+` for combinations."""

import logging
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from harness.annotations import allows_list
from harness.errors import UserError, suggest
from harness.interfaces.metric import ErrorRate, Metric
from harness.interfaces.plugin import Plugin
from harness.registry.discovery import Registry

MAX_SWEEP = 1000

_NEXT_PLUGIN = re.compile(r"(?i),(?!\s*(?:[-+]?(?:\.?\d|inf(?:inity)?\s*(?:$|[,:+]))|(?:true|false)\s*(?:$|[,:+])))")
_NEXT_PART = re.compile(r"\+(?!\.?\d|inf\b)")
_NEXT_PARAMETER = re.compile(r":(?![\\/])")  # but not the colon of a drive letter


type Choice = str | Plugin | Mapping[str, Any] | Sequence[Any]
"""Text in the grammar, a plugin object, a table with a `name` and parameters, or a list of these.

A list within a list is a combination, as `+` makes.
"""

log = logging.getLogger("harness")


@dataclass(frozen=True)
class Spec:
    """A plugin's name and, for each parameter given, the values to sweep."""

    name: str
    values: Mapping[str, Sequence[Any]]


def split_list(text: str) -> list[str]:
    """Splits text at the commas between plugins, but not at those of a sweep."""
    return [item.strip() for item in _NEXT_PLUGIN.split(text) if item.strip()]


def parse(text: str) -> list[list[Spec]]:
    """The comma-separated items of `text`, each as its `+`-separated parts."""
    if not (items := split_list(text)):
        raise UserError(f"'{text}' names no plugin. Write name or name:key=value.")
    return [[_parse_part(part, text) for part in _NEXT_PART.split(item)] for item in items]


def _parse_part(part: str, text: str) -> Spec:
    name, *pairs = (piece.strip() for piece in _NEXT_PARAMETER.split(part))
    if not name:
        raise UserError(f"A plugin's name is missing in '{text}'. Write name or name:key=value.")
    values: dict[str, list[str]] = {}
    for pair in pairs:
        key, _, value = (piece.strip() for piece in pair.partition("="))
        key = key.replace("-", "_")
        if key in values:
            raise UserError(f"'{key}' is given twice in '{part}'. Write a sweep as {key}=1,2.")
        values[key] = [level.strip() for level in value.split(",")] if value else []
    return Spec(name, values)


def items_of(choice: Choice) -> list[list[Spec | Plugin]]:
    """Any way of choosing plugins, as a list of combinations."""
    if isinstance(choice, str):
        return [list(parts) for parts in parse(choice)]
    if isinstance(choice, Plugin | Spec):
        return [[choice]]
    if isinstance(choice, Mapping):
        if not isinstance(choice.get("name"), str):
            raise UserError(f"The table {dict(choice)} needs a 'name'.")
        values = {key: value if isinstance(value, list) else [value] for key, value in choice.items() if key != "name"}
        return [[Spec(choice["name"], values)]]
    if not isinstance(choice, list | tuple):
        raise UserError(f"{choice!r} is not a plugin. Give its name as text, or an object such as MyRule().")
    items: list[list[Spec | Plugin]] = []
    for member in choice:
        member_items = items_of(member)
        if isinstance(member, list | tuple):
            items.append([part for parts in member_items for part in parts])
        else:
            items += member_items
    return items


def expand[P: Plugin](registry: Registry, base: type[P], parts: Iterable[Spec | Plugin]) -> list[tuple[P, ...]]:
    """Every combination of the parts' sweeps. A parameter left out takes its plugin's default levels."""
    options = [_sweep(registry, base, part) for part in parts]
    _limit(map(len, options))
    return list(product(*options))


def build_all[P: Plugin](registry: Registry, base: type[P], choice: Choice) -> list[P]:
    """The plugins chosen, for kinds that can't be combined."""
    return [plugin for parts in items_of(choice) for plugin in single(registry, base, parts)]


def single[P: Plugin](registry: Registry, base: type[P], parts: Sequence[Spec | Plugin]) -> list[P]:
    """The sweep of an item that must not be a combination."""
    if len(parts) != 1:
        raise UserError(f"'+' can't combine {base.kind} plugins. Separate them with commas.")
    return _sweep(registry, base, parts[0])


def build_one[P: Plugin](registry: Registry, base: type[P], choice: Choice) -> P:
    plugins = build_all(registry, base, choice)
    if len(plugins) != 1:
        raise UserError(f"'{choice}' spells {len(plugins)} plugins, where one is needed. Give single values.")
    return plugins[0]


def usual_plugins[P: Plugin](registry: Registry, base: type[P]) -> Iterator[P]:
    """Every plugin of a kind that needs no parameter. One that can't be built doesn't stop the others."""
    for plugin in registry.of_kind(base):
        try:
            registry.find(base, plugin.name)  # which refuses a name that two outside plugins have
            if not any(field.is_required() for field in plugin.model_fields.values()):
                yield registry.told_apart(instantiate(plugin, {}))
        except UserError as error:
            log.warning("%s It is left out of 'all'.", error)


def choose_metric(registry: Registry, choice: Choice | None) -> Metric:
    return ErrorRate() if choice is None else build_one(registry, Metric, choice)


def _sweep[P: Plugin](registry: Registry, base: type[P], part: Spec | Plugin) -> list[P]:
    if isinstance(part, Plugin):
        if not isinstance(part, base):
            raise UserError(f"{type(part).__name__} is a {part.kind} plugin, not a {base.kind} plugin.")
        return [registry.told_apart(part.model_copy())]  # what it depends on may have changed since its last run
    plugin = registry.find(base, part.name)
    known = list(plugin.parameter_fields())
    for key, levels in part.values.items():
        if key not in known:
            example = f" Write {part.name}:{known[0]}={key}." if known and not levels else ""
            raise UserError(f"{part.name} has no parameter '{key}'.{example or ' ' + suggest(key, known)}")
        if not levels:
            raise UserError(f"{part.name}:{key} needs a value, as in {part.name}:{key}=VALUE.")
    values = {**getattr(plugin, "levels", {}), **part.values}
    _limit(map(len, values.values()))
    members = (
        instantiate(plugin, dict(zip(values, combination, strict=True))) for combination in product(*values.values())
    )
    return list(map(registry.told_apart, members))


def _limit(sizes: Iterable[int]) -> None:
    if (size := math.prod(sizes)) > MAX_SWEEP:
        raise UserError(f"That sweep has {size:,} combinations; the limit is {MAX_SWEEP:,}.")


def instantiate[P: Plugin](plugin: type[P], values: Mapping[str, Any]) -> P:
    """The plugin with these parameters. Text such as `1/2` fills a parameter that is a list."""
    fields = plugin.parameter_fields()
    try:
        return plugin(
            **{
                key: value.split("/") if isinstance(value, str) and allows_list(fields[key].annotation) else value
                for key, value in values.items()
            }
        )
    except ValidationError as error:
        first = error.errors()[0]
        reason = first["msg"].removeprefix("Value error, ").rstrip(".")
        if not first["loc"]:
            raise UserError(f"{plugin.name}: {reason}.") from None
        key = str(first["loc"][0])
        if first["type"] == "missing":
            raise UserError(f"{plugin.name} needs '{key}'. Write {plugin.name}:{key}=VALUE.") from None
        levels = getattr(plugin, "levels", {}).get(key)
        usual = f" Usual values: {', '.join(map(str, levels))}." if levels else ""
        raise UserError(f"{plugin.name}:{key}={values.get(key)} is not valid. {reason}.{usual}") from None
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"The plugin {plugin.name} can't be built: {type(error).__name__}: {error}.") from error


def get_plugin[P: Plugin](spec: Choice, kind: type[P] = Plugin, plugins: Sequence[str | Path] = ()) -> P:  # type: ignore[assignment]
    """The plugin that `spec` spells, such as `mwsp:weights=11`. `kind` is a base class such as `FusionRule`."""
    return build_one(Registry(plugins), kind, spec)
