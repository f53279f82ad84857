"""Lets a class say under which names its objects are saved, so that renaming it or its fields breaks no file."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

type State = dict[str, Any]


class SavedForm(NamedTuple):
    name: str
    attributes: Mapping[str, str]
    """The attribute behind each key of the saved state."""
    version: int = 1
    upgrade: Callable[[State, int], State] | None = None
    """Turns the state of an earlier version into that of this one."""


DECLARED: dict[type, SavedForm] = {}


def saved_as[C: type](
    name: str, *keys: str | None, version: int = 1, upgrade: Callable[[State, int], State] | None = None
) -> Callable[[C], C]:
    """A decorator for a dataclass, a named tuple or a plugin. `keys` stand for its fields, in their order.

    A field whose key is None is not saved, and comes back as its default.

        @saved_as("my_package.Scaler", "mean", "spread")
        @dataclass(frozen=True)
        class Scaler: ...

    When the meaning of the state changes, raise `version`, and give an `upgrade(state, old_version)`.
    """

    def declare(cls: C) -> C:
        attributes = {key: field for key, field in zip(keys, field_names(cls) or (), strict=True) if key is not None}
        DECLARED[cls] = SavedForm(name, attributes, version, upgrade)
        return cls

    return declare


def field_names(cls: type) -> list[str] | None:
    """The names of the fields of a dataclass, a named tuple or a pydantic model. None for any other class."""
    if dataclasses.is_dataclass(cls):
        return [field.name for field in dataclasses.fields(cls)]
    names = getattr(cls, "_fields", None) if issubclass(cls, tuple) else getattr(cls, "model_fields", None)
    return None if names is None else list(names)
