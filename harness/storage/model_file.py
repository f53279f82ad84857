"""Saves objects as a zip of one JSON document and `.npy` arrays. Opening one imports nothing and runs no code.

An object is its class's name and its fields. It comes back only as a plugin, dataclass or named tuple of
streamfuse or of a loaded plugin's package, and its constructor is not called.
"""

import dataclasses
import json
import logging
import sys
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from harness.arrays import Array
from harness.errors import UserError, describe
from harness.files import atomic_write
from harness.interfaces.plugin import Plugin

FORMAT = 1
DOCUMENT = "model.json"
MAX_BYTES = 8_000_000_000
COLLECTIONS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}

log = logging.getLogger("harness")


def save(path: Path, about: Mapping[str, Any], content: Any) -> None:
    """`about` is plain JSON, for people and other programs."""
    writer = _Writer()
    document = json.dumps({"format": FORMAT, "about": about, "content": writer.encoded(content)}, indent=1)
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(DOCUMENT), document)
        for number, array in enumerate(writer.arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def load(path: Path, own_modules: Sequence[str]) -> tuple[dict[str, Any], Any]:
    """What `save` was given. Of two classes with one name, that of `own_modules` is taken."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise UserError(f"'{path.name}' holds more than the limit of {MAX_BYTES / 1e9:.0f} GB.")
            document = json.loads(archive.read(DOCUMENT))
            if document["format"] > FORMAT:
                raise UserError(f"'{path.name}' has format {document['format']}. Upgrade streamfuse to open it.")
            return dict(document["about"]), _Reader(archive, own_modules).decoded(document["content"])
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"'{path.name}' is not a model from `bench fit`, or is damaged: {describe(error)}") from error


class _Writer:
    def __init__(self) -> None:
        self.arrays: list[Array] = []
        self._objects: dict[int, tuple[int, Any]] = {}

    def encoded(self, value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            self.arrays.append(np.asarray(value))
            return {"array" if isinstance(value, np.ndarray) else "number": len(self.arrays) - 1}
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, PurePath):
            return {"path": str(value)}
        if (names := _field_names(type(value))) is not None:
            return self._object(value, names)
        if isinstance(value, Mapping):
            return {"mapping": [self.encoded(list(pair)) for pair in value.items()]}
        if isinstance(value, list | tuple | set | frozenset):
            items = list(map(self.encoded, value))
            return next(({name: items} for name, kind in COLLECTIONS.items() if isinstance(value, kind)), items)
        raise UserError(
            f"The model holds a {type(value).__name__}, which can't be saved without pickle. "
            "Keep what is learned in numpy arrays, plain values and dataclasses."
        )

    def _object(self, value: Any, names: Sequence[str]) -> dict[str, Any]:
        """One that comes again, such as the model that several streams share, is saved once."""
        if id(value) in self._objects:
            return {"same": self._objects[id(value)][0]}
        fields = {name: getattr(value, name) for name in names} | _private_fields(value)
        node = {"class": _name(type(value)), "fields": {name: self.encoded(own) for name, own in fields.items()}}
        self._objects[id(value)] = (number := len(self._objects)), value
        return node | {"id": number} | ({"version": value.version} if _is_versioned(value) else {})


def _field_names(cls: type) -> Sequence[str] | None:
    if issubclass(cls, Plugin):
        return list(cls.model_fields)
    if dataclasses.is_dataclass(cls):
        return [field.name for field in dataclasses.fields(cls)]
    return getattr(cls, "_fields", None) if issubclass(cls, tuple) else None


def _private_fields(value: Any) -> dict[str, Any]:
    """What a plugin keeps beside its parameters, without what it can compute again."""
    if not isinstance(value, Plugin):
        return {}
    own = {name: kept for name, kept in vars(value).items() if name[0] == "_" and not hasattr(type(value), name)}
    return own | (value.__pydantic_private__ or {})


def _is_versioned(value: Any) -> bool:
    return isinstance(value, Plugin) and value.named and value.importable


def _package(module: str) -> str:
    return module.partition(".")[0]


def _name(cls: type) -> str:
    """It outlasts a move within the package, and an edit to a plugin's file."""
    package = _package(cls.__module__)
    return cls.__name__ if package.startswith(("__main__", "streamfuse_file_")) else f"{package}.{cls.__name__}"


def _subclasses(cls: type[Plugin]) -> Iterator[type[Plugin]]:
    for child in cls.__subclasses__():
        yield from (child, *_subclasses(child))


class _Reader:
    def __init__(self, archive: zipfile.ZipFile, own_modules: Sequence[str]) -> None:
        plugins = list(_subclasses(Plugin))
        packages = {_package(plugin.__module__) for plugin in plugins}
        modules = [module for name, module in list(sys.modules.items()) if _package(name) in packages]
        found = (value for module in modules for value in vars(module).values() if isinstance(value, type))
        records = [cls for cls in found if _package(cls.__module__) in packages and _field_names(cls) is not None]
        self.archive, self.classes = archive, defaultdict[str, list[type]](list)
        self._objects: dict[int, Any] = {}
        for cls in sorted([*records, *plugins], key=lambda cls: cls.__module__ in own_modules):
            self.classes[_name(cls)].append(cls)

    def decoded(self, node: Any) -> Any:
        if not isinstance(node, dict):
            return list(map(self.decoded, node)) if isinstance(node, list) else node
        if "class" in node:
            return self._objects.setdefault(node["id"], self._object(node))
        ((kind, content),) = node.items()
        if kind == "same":
            return self._objects[content]
        if kind in ("array", "number"):
            with self.archive.open(f"{content}.npy") as member:
                array = np.load(member, allow_pickle=False)
            return array if kind == "array" else array[()]
        return {**COLLECTIONS, "mapping": dict, "path": Path}[kind](self.decoded(content))

    def _object(self, node: Mapping[str, Any]) -> Any:
        fields = {name: self.decoded(value) for name, value in node["fields"].items() if name[0] != "_"}
        suitable = [cls for cls in self.classes[node["class"]] if fields.keys() <= set(_field_names(cls) or ())]
        if not suitable:
            raise UserError(
                f"The model needs the class {node['class']}, with the fields {', '.join(fields) or 'none'}. "
                "Install the plugin that it was fitted with, or name its file with --plugin."
            )
        if issubclass(cls := suitable[-1], tuple):
            return tuple.__new__(cls, [fields[name] for name in _field_names(cls) or ()])
        if not issubclass(cls, Plugin):
            record: Any = object.__new__(cls)
            for name, value in fields.items():
                object.__setattr__(record, name, value)
            return record
        plugin = cls.model_construct(**fields)
        for name in node["fields"].keys() - fields.keys():
            if name in cls.__private_attributes__ or not hasattr(cls, name):
                setattr(plugin, name, self.decoded(node["fields"][name]))
        if _is_versioned(plugin) and node.get("version", plugin.version) != plugin.version:
            log.warning("The %s plugin %s has changed since this model was saved.", plugin.kind, plugin.name)
        return plugin
