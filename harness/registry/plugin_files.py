"""Plugins in a single file, which travel to workers as source text."""

import importlib
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Self

from harness.digests import bytes_digest, digest
from harness.errors import UserError
from harness.files import existing_path
from harness.sources import Source, forget_sources, source_of_file

MODULE_PREFIX = "streamfuse_file_"


@dataclass(frozen=True)
class _Loaded:
    module: ModuleType
    key: str
    folders: list[str]
    """The folders that the file needs on `sys.path`."""
    imported: dict[str, ModuleType]


_LOADED: dict[Path, _Loaded] = {}
_LOADING: list[Path] = []
_ADDED: list[str] = []
"""The plugin folders that have been put on `sys.path`."""


@dataclass(frozen=True)
class PluginFile:
    path: Path
    text: bytes

    @classmethod
    def read(cls, typed: str | Path) -> Self:
        path = existing_path(typed, "plugin file")
        if not path.is_file():
            raise UserError(f"'{typed}' is a folder. --plugin takes a .py file; install a package with pip.")
        return cls(path, path.read_bytes())

    @property
    def module_name(self) -> str:
        return f"{MODULE_PREFIX}{digest(str(self.path), bytes_digest(self.text))}"

    @property
    def source(self) -> Source:
        return source_of_file(self.path)

    def load(self) -> ModuleType:
        """The file as a module. It is run again after an edit to it or to a module that it imports."""
        previous = _LOADED.get(self.path)
        folders = previous.folders if previous else [str(self.path.parent)]
        self._hide_namesakes(folders)
        forget_sources()
        if previous:
            sys.modules.update(previous.imported)
            if previous.module.__name__ == self.module_name and previous.key == self.source.key:
                return previous.module
            for name in self._imported_modules(previous.folders) | previous.imported:
                del sys.modules[name]
        return self._run(folders)

    def _run(self, folders: list[str]) -> ModuleType:
        module = sys.modules[self.module_name] = ModuleType(self.module_name)
        module.__file__ = str(self.path)
        path_before, bytecode_setting = list(sys.path), sys.dont_write_bytecode
        importlib.invalidate_caches()
        try:
            _LOADING.append(self.path)
            sys.dont_write_bytecode = True  # bytecode goes by whole seconds, and would hide a quick edit
            exec(compile(self.text, self.path, "exec"), vars(module))
        except BaseException:
            del sys.modules[self.module_name]
            raise
        finally:
            sys.dont_write_bytecode = bytecode_setting
            _LOADING.pop()
        folders = list(dict.fromkeys([*folders, *(entry for entry in sys.path if entry not in path_before)]))
        forget_sources()  # running it may have changed `sys.path`, and the modules that are loaded
        _LOADED[self.path] = _Loaded(module, self.source.key, folders, self._imported_modules(folders))
        return module

    def _imported_modules(self, folders: Sequence[str]) -> dict[str, ModuleType]:
        """The loaded modules that it uses from these folders, or all of theirs if that can't be known."""
        places, source = [str(Path(folder).absolute()) for folder in folders], self.source
        imported = {}
        for name, module in list(sys.modules.items()):
            file = getattr(module, "__dict__", {}).get("__file__")
            if not isinstance(file, str) or name.startswith(("__main__", "harness", MODULE_PREFIX)):
                continue
            stems = tuple(os.sep.join([place, name.partition(".")[0]]) for place in places)  # noqa: PTH118
            if file.startswith(stems) and (Path(file) in source.files or not source.complete):
                imported[name] = module
        return imported

    def _hide_namesakes(self, folders: list[str]) -> None:
        """Unloads other plugin files' modules whose names these folders also have, and puts the folders on the path."""
        others = {folder for loaded in _LOADED.values() for folder in loaded.folders} - set(folders)
        for loaded in _LOADED.values():
            for name, module in loaded.imported.items():
                top = name.partition(".")[0]
                rivals = (path for folder in folders for path in Path(folder).glob(f"{top}*") if path.stem == top)
                if sys.modules.get(name) is module and others.intersection(loaded.folders) and any(rivals):
                    del sys.modules[name]
        # Plugin folders come last on the path, so that they hide no installed package.
        ours = [*(folder for folder in folders if folder not in sys.path or folder in _ADDED), *_ADDED]
        _ADDED[:] = dict.fromkeys(ours)
        sys.path[:] = [*(entry for entry in sys.path if entry not in _ADDED), *_ADDED]


def check_imported_modules(files: Sequence[PluginFile]) -> None:
    owners: dict[str, object] = {}
    for file in files:
        for name, module in _LOADED[file.path].imported.items():
            if owners.setdefault(name, module.__file__) != module.__file__:
                raise UserError(f"Two plugin files import different modules called '{name}'. Rename one of those.")


def refuse_while_loading() -> None:
    if _LOADING:
        raise UserError('it starts a run when it is imported. Put that under `if __name__ == "__main__":`')
