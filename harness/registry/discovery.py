"""Finds plugins through pluggy: in installed packages, and in single files."""

import logging
import re
import traceback
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, cast

import pluggy

from harness.errors import UserError, describe, suggest
from harness.interfaces.kinds import KINDS, base_of
from harness.interfaces.plugin import Plugin
from harness.registry.plugin_files import PluginFile, check_imported_modules
from harness.sources import forget_sources

GROUP = "streamfuse"
VALID_NAME = re.compile(r"[^\W\d][\w.-]*")
_LEADING_NAME = re.compile(r"(?<![^,+])[^\W\d][\w.-]*(?=[:,+]|$)")

log = logging.getLogger("harness")
hookimpl = pluggy.HookimplMarker(GROUP)
hookspec = pluggy.HookspecMarker(GROUP)


class Hooks:
    """What a plugin module may implement."""

    @hookspec
    def streamfuse_plugins(self) -> Iterable[type[Plugin]]:
        """The classes to register. Without this hook: every named plugin class that the module defines."""
        raise NotImplementedError

    @hookspec(firstresult=True)
    def streamfuse_defaults(self) -> Mapping[str, str]:
        """The name of the default `corpus`, `system`, `recogniser` and `suite`, and of the reference `fusion` rule."""
        raise NotImplementedError


@dataclass(frozen=True)
class Entry:
    plugin: type[Plugin]
    package: str
    """The distribution and its version, or the name of a plugin file."""

    @property
    def owner(self) -> str:
        """The distribution's or the file's name, as it stands in `NAME@OWNER`."""
        return re.sub(r"[^\w.-]", "_", self.package.removesuffix(".py").partition(" ")[0])


class Registry:
    """The installed plugins, and those in `files`. A package that fails to load harms no other."""

    def __init__(self, files: Sequence[str | Path] = ()) -> None:
        forget_sources()
        self.entries: list[Entry] = []
        self.broken: list[str] = []
        self.files = [PluginFile.read(path) for path in files]
        self._manager = pluggy.PluginManager(GROUP)
        self._manager.add_hookspecs(Hooks)
        for package, loaded in _installed():
            try:
                if isinstance(loaded, BaseException):
                    raise loaded
                self._register(loaded, package)
            except (Exception, SystemExit) as error:
                self.broken.append(f"The plugin package {package} failed to load: {_describe(error)}")
                _warn_once(self.broken[-1])
        for file in self.files:
            try:
                self._register(file.load(), file.path.name)
            except (Exception, SystemExit) as error:
                frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(file.path)]
                line = f" at line {frames[-1].lineno}" if frames else ""
                raise UserError(f"The plugin file {file.path.name} failed{line}: {_describe(error)}") from error
        check_imported_modules(self.files)

    def _register(self, module: Any, package: str) -> None:
        if self._manager.is_registered(module):
            return
        if isinstance(module, type):
            classes = [module]
        else:
            self._manager.register(module, name=f"{package} {module.__name__}")
            hooks = [hook for hook in self._manager.hook.streamfuse_plugins.get_hookimpls() if hook.plugin is module]
            classes = list(hooks[0].function()) if hooks else _defined_in(module)  # type: ignore[call-overload]
        if not classes:
            raise UserError('it defines no plugin. Subclass one of harness\'s plugin classes and set name = "..."')
        for plugin in classes:
            _validate(plugin)
        known = {entry.plugin for entry in self.entries}
        self.entries.extend(Entry(plugin, package) for plugin in classes if plugin not in known)

    def of_kind[P: Plugin](self, base: type[P]) -> list[type[P]]:
        """Every plugin that derives from `base`, by name."""
        plugins = (entry.plugin for entry in self.entries if issubclass(entry.plugin, base))
        return sorted(plugins, key=lambda plugin: plugin.name)

    def names(self, base: type[Plugin]) -> list[str]:
        return list(dict.fromkeys(plugin.name for plugin in self.of_kind(base)))

    def find[P: Plugin](self, base: type[P], typed: str) -> type[P]:
        """The plugin of this kind that `NAME` or `NAME@OWNER` means. A user's own goes before a built-in one."""
        what = "plugin" if base is Plugin else f"{base.kind} plugin"
        name, _, owner = typed.partition("@")
        named = [entry for entry in self.entries if issubclass(entry.plugin, base) and entry.plugin.name == name]
        matches = [entry for entry in named if entry.owner == owner] if owner else named
        matches = [entry for entry in matches if entry.owner != GROUP] or matches
        if not matches:
            raise UserError(f"There is no {what} '{typed}'. {suggest(typed, self.names(base))}")
        if len(matches) > 1:
            owners = " and ".join(f"{e.plugin.kind} {e.plugin.__name__} in {e.package}" for e in matches)
            raise UserError(f"The name '{name}' is used by {owners}. Rename one, uninstall one, or drop its --plugin.")
        return cast(type[P], matches[0].plugin)

    def told_apart[P: Plugin](self, plugin: P) -> P:
        """Renames a user's plugin to `NAME@OWNER` if a built-in one has its name, so that no one mistakes its rows."""
        if not (plugin.named and self.is_foreign(plugin) and (plugin.kind, plugin.name) in self._built_in_names()):
            return plugin
        owner = next((entry.owner for entry in self.entries if entry.plugin is type(plugin)), "own")
        return plugin.renamed(f"{plugin.name}@{owner}")

    def as_built_in(self, text: str) -> str:
        """Adds `@streamfuse` to each name that a user's plugin shadows. Built-in presets and boards mean built-ins."""
        foreign = {(entry.plugin.kind, entry.plugin.name) for entry in self.entries if entry.owner != GROUP}
        shadowed = {name for _, name in self._built_in_names() & foreign}
        return _LEADING_NAME.sub(lambda name: f"{name[0]}@{GROUP}" if name[0] in shadowed else name[0], text)

    def _built_in_names(self) -> set[tuple[str, str]]:
        """The kind and the name of each built-in plugin."""
        return {(entry.plugin.kind, entry.plugin.name) for entry in self.entries if entry.owner == GROUP}

    def as_meant_by(self, preset: Plugin, text: str) -> str:
        """Pins the names that a system or a suite lists, so that a user's plugin can't change a built-in preset."""
        return text if self.is_foreign(preset) else self.as_built_in(text)

    def package_of(self, plugin: type[Plugin]) -> str | None:
        return next((entry.package for entry in self.entries if entry.plugin is plugin), None)

    def is_foreign(self, plugin: Plugin) -> bool:
        """Whether it comes from outside streamfuse."""
        package = self.package_of(type(plugin)) or ""
        return not (package.startswith(f"{GROUP} ") or type(plugin).__module__.startswith("harness."))

    def default(self, base: type[Plugin]) -> str:
        """The name to use where the user gives none."""
        defaults = self._manager.hook.streamfuse_defaults() or {}
        if base.kind not in defaults:
            raise UserError(f"No plugin supplies a default {base.kind}. Reinstall streamfuse.")
        return self.as_built_in(defaults[base.kind])


@cache
def _installed() -> list[tuple[str, Any]]:
    """Each entry point's package, with its module or the error that importing it raised."""
    packages: list[tuple[str, Any]] = []
    for point in entry_points(group=GROUP):
        package = f"{point.dist.name} {point.dist.version}" if point.dist else point.name
        try:
            packages.append((package, point.load()))
        except (Exception, SystemExit) as error:
            packages.append((package, error))
    return packages


@cache
def _warn_once(message: str) -> None:
    log.warning("%s", message)


def _defined_in(module: ModuleType) -> list[type[Plugin]]:
    classes = (value for value in vars(module).values() if isinstance(value, type) and issubclass(value, Plugin))
    defined_here = (cls for cls in classes if f"{cls.__module__}.".startswith(f"{module.__name__}."))
    return list(dict.fromkeys(cls for cls in defined_here if cls.named))


def _validate(plugin: type) -> None:
    if not (isinstance(plugin, type) and issubclass(plugin, Plugin)) or base_of(plugin) is None:
        bases = ", ".join(kind.base.__name__ for kind in KINDS.values())
        raise UserError(f"{getattr(plugin, '__name__', plugin)} is of no known kind. Derive it from one of: {bases}")
    if "name" in plugin.model_fields or not VALID_NAME.fullmatch(str(plugin.name)) or plugin.name == "all":
        raise UserError(f'{plugin.__name__} needs a name such as name = "my-rule": letters, digits, - and _')
    if missing := plugin.missing_methods():
        raise UserError(f"{plugin.__name__} must define the method {' and '.join(missing)}")


def _describe(error: BaseException) -> str:
    if getattr(error, "code", None) == "model-field-missing-annotation":
        return f"{str(error).partition('. All')[0]}. A parameter needs a type, as in `floor: float = 8`."
    return describe(error)
