"""Plugins in a single file, which travel to workers as source text."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Self

from harness.digests import bytes_digest, digest, source_files
from harness.errors import UserError
from harness.files import existing_path

_FOLDERS: list[str] = []
"""What plugin files have added to `sys.path`."""
_LOADING: list[Path] = []


@dataclass(frozen=True)
class PluginFile:
    path: Path
    source: bytes
    helpers: Mapping[Path, str]
    """The digests of the modules beside it that it imports."""

    @classmethod
    def read(cls, typed: str | Path) -> Self:
        path = existing_path(typed, "plugin file")
        if not path.is_file():
            raise UserError(f"'{typed}' is a folder. --plugin takes a .py file; install a package with pip.")
        return cls(path, path.read_bytes(), {k: v for k, v in source_files(path, {}).items() if k != path})

    def load(self) -> ModuleType:
        """The file as a module. Each version of the text is a module of its own, so edits take effect."""
        name = f"streamfuse_file_{digest(str(self.path), bytes_digest(self.source), sorted(self.helpers.values()))}"
        self._put_helpers_first(fresh=name not in sys.modules)
        if name not in sys.modules:
            module = sys.modules[name] = ModuleType(name)
            module.__file__ = str(self.path)
            try:
                _LOADING.append(self.path)
                exec(compile(self.source, self.path, "exec"), vars(module))
            except BaseException:
                del sys.modules[name]
                raise
            finally:
                _LOADING.pop()
        return sys.modules[name]

    @property
    def helper_names(self) -> dict[str, Path]:
        relative = {
            path.relative_to(self.path.parent): path for path in self.helpers if self.path.parent in path.parents
        }
        return {".".join(p.with_suffix("").parts).removesuffix(".__init__"): path for p, path in relative.items()}

    def _put_helpers_first(self, fresh: bool) -> None:
        """Python keeps one module of each name, which may be an older text, or another plugin file's helper."""
        for name, path in self.helper_names.items():
            loaded = Path(getattr(sys.modules.get(name), "__file__", None) or "")
            if fresh if loaded == path else any(str(parent) in _FOLDERS for parent in loaded.parents):
                del sys.modules[name]
        # Plugin folders come last on the path, so that they hide no installed package.
        folder = str(self.path.parent)
        if folder in _FOLDERS or folder not in sys.path:
            _FOLDERS[:] = dict.fromkeys([folder, *_FOLDERS])
            sys.path[:] = [*(entry for entry in sys.path if entry not in _FOLDERS), *_FOLDERS]


def check_helpers(files: Sequence[PluginFile]) -> None:
    owners: dict[str, Path] = {}
    for file in files:
        for name, path in file.helper_names.items():
            if owners.setdefault(name, path) != path:
                raise UserError(f"Two plugin files import different modules called '{name}'. Rename one of those.")


def refuse_while_loading() -> None:
    if _LOADING:
        raise UserError('it starts a run when it is imported. Put that under `if __name__ == "__main__":`')
