"""Builds objects from a saved model's JSON.

It imports no module that a file names, and calls no constructor. An object comes back only as a plugin, a dataclass, a
named tuple or a PyTorch module of streamfuse, of a loaded plugin's package or of PyTorch itself; or through skops.
"""

import dataclasses
import logging
import sys
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from harness.arrays import Array
from harness.errors import UserError
from harness.interfaces.plugin import Plugin
from harness.saving import DECLARED, field_names
from harness.storage.encoding import is_versioned
from harness.storage.estimators import estimator_from
from harness.storage.forms import COLLECTIONS, MAPPINGS, form_of, implicit_name, is_from, package_of

log = logging.getLogger("harness")


class Decoder:
    def __init__(self, archive: zipfile.ZipFile, own_modules: Sequence[str]) -> None:
        """Of two classes with one name, that of `own_modules` is taken."""
        self._archive = archive
        self._opened: set[str] = set()
        self.objects: dict[int, Any] = {}
        plugins = list(_subclasses(Plugin))
        packages = {package_of(plugin) for plugin in plugins}
        modules = [module for name, module in list(sys.modules.items()) if name.partition(".")[0] in packages]
        defined = (value for module in modules for value in list(vars(module).values()) if isinstance(value, type))
        self._classes: defaultdict[str, list[type]] = defaultdict(list)
        for cls in [*(cls for cls in defined if package_of(cls) in packages), *DECLARED, *plugins]:
            form = form_of(cls)
            self._classes[form.name if form else implicit_name(cls)].append(cls)
        for namesakes in self._classes.values():
            namesakes.sort(key=lambda cls: cls.__module__ in own_modules)

    def decoded(self, node: Any) -> Any:
        if not isinstance(node, dict):
            return list(map(self.decoded, node)) if isinstance(node, list) else node
        if "id" in node:
            return self.objects.setdefault(node["id"], self._object(node))
        ((kind, content),) = node.items()
        if kind == "same":
            return self.objects[content]
        if kind == "array":
            return self._array(content)
        if kind == "number":
            return self._array(content)[()]
        if kind == "torch function":
            return _public_function(_torch().nn.functional, content)
        return {**COLLECTIONS, **MAPPINGS, "path": Path}[kind](self.decoded(content))

    def _object(self, node: Mapping[str, Any]) -> Any:
        if "tensor" in node:
            tensor = _torch().tensor(self._array(node["tensor"]))
            return _torch().nn.Parameter(tensor, tensor.is_floating_point()) if node["parameter"] else tensor
        if "estimator" in node:
            return estimator_from(self._archive.read(self._member(f"{node['estimator']}.skops")))
        if "module" in node:
            return self._torch_module(node["module"], self.decoded(node["state"]))
        return self.record(node, {key: self.decoded(value) for key, value in node["fields"].items()})

    def record(self, node: Mapping[str, Any], fields: Mapping[str, Any]) -> Any:
        """A plugin, a dataclass or a named tuple from its decoded fields."""
        state = {key: value for key, value in fields.items() if key[0] != "_"}
        for cls in reversed(self._classes[node["class"]]):
            if (form := form_of(cls)) is None:
                continue
            if (layout := node.get("layout", 1)) > form.version:
                raise UserError(f"The model's {form.name} is from a newer version of its package. Upgrade that.")
            current = form.upgrade(dict(state), layout) if layout < form.version and form.upgrade else state
            if current.keys() <= form.attributes.keys():
                instance = _constructed(cls, {form.attributes[key]: value for key, value in current.items()})
                return _restored(instance, fields, node.get("version")) if isinstance(instance, Plugin) else instance
        raise _unknown(f"{node['class']}, with the fields {', '.join(state) or 'none'}")

    def _torch_module(self, name: str, state: Mapping[str, Any]) -> Any:
        nn = _torch().nn
        namesakes: list[Any] = list(self._classes[name])
        if name.startswith("torch."):
            namesakes += [getattr(home, name.removeprefix("torch."), None) for home in (nn, nn.modules.linear)]
        classes = [cls for cls in namesakes if isinstance(cls, type) and is_from("torch.nn", "Module", cls)]
        if not classes:
            raise _unknown(name)
        module: Any = object.__new__(classes[-1])
        module.__setstate__(dict(state))
        return module

    def _array(self, number: int) -> Array:
        with self._archive.open(self._member(f"{number}.npy")) as member:
            return np.load(member, allow_pickle=False)

    def _member(self, name: str) -> str:
        """Allow each member one reading, so that a small file can't fill the memory by naming one many times."""
        if name in self._opened:
            raise ValueError(f"it names {name} twice")
        self._opened.add(name)
        return name


def _unknown(what: str) -> UserError:
    return UserError(
        f"The model needs the class {what}. Install the plugin that it was fitted with, or name its file with --plugin."
    )


def _constructed(cls: Any, values: Mapping[str, Any]) -> Any:
    """An instance with these fields, made without its constructor. Fields that are left out take their defaults."""
    if issubclass(cls, Plugin):
        lacking = [name for name, field in cls.model_fields.items() if field.is_required() and name not in values]
        instance = cls.model_construct(**values)
    elif issubclass(cls, tuple):
        values = {**getattr(cls, "_field_defaults", {}), **values}
        lacking = [name for name in field_names(cls) or () if name not in values]
        instance = tuple.__new__(cls, [values.get(name) for name in field_names(cls) or ()])
    else:
        instance, lacking = object.__new__(cls), []
        for field in dataclasses.fields(cls):
            default = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
            if (value := values.get(field.name, default)) is dataclasses.MISSING:
                lacking.append(field.name)
            object.__setattr__(instance, field.name, value)
    if lacking:
        raise ValueError(f"its {cls.__name__} lacks the field {lacking[0]}")
    return instance


def _restored(plugin: Plugin, fields: Mapping[str, Any], saved_version: str | None) -> Plugin:
    """Give a plugin back what it keeps beside its parameters, and warn if its code has changed since."""
    for name, value in fields.items():
        if name[0] == "_" and (name in plugin.__private_attributes__ or not hasattr(type(plugin), name)):
            setattr(plugin, name, value)
    if is_versioned(plugin) and saved_version not in (None, plugin.version):
        log.warning("The %s plugin %s has changed since this model was saved.", plugin.kind, plugin.name)
    return plugin


def _subclasses(cls: type[Plugin]) -> Iterator[type[Plugin]]:
    for child in cls.__subclasses__():
        yield from (child, *_subclasses(child))


def _torch() -> Any:
    try:
        import torch
    except ImportError as error:
        raise UserError("The model holds a PyTorch module. Install streamfuse with its 'neural' extra.") from error
    return torch


def _public_function(module: Any, name: str) -> Any:
    function = getattr(module, name, None)
    if name[0] == "_" or getattr(function, "__module__", None) not in ("torch.nn.functional", "torch._C._nn"):
        raise ValueError(f"{name} is no function of torch.nn.functional")
    return function
