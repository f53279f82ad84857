"""Plugins in a single file, which travel to workers as source text."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Self

from harness.digests import bytes_digest, digest, source_files
from harness.errors import UserError
from harness.files import existing_path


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
        if name not in sys.modules:
            helpers = set(map(str, self.helpers))
            for stale in [
                key
                for key, found in sys.modules.copy().items()
                if getattr(found, "__dict__", {}).get("__file__") in helpers
            ]:
                del sys.modules[stale]
            module = sys.modules[name] = ModuleType(name)
            module.__file__ = str(self.path)
            if str(self.path.parent) not in sys.path:
                sys.path.append(str(self.path.parent))  # for helper modules beside the file
            try:
                exec(compile(self.source, self.path, "exec"), vars(module))
            except BaseException:
                del sys.modules[name]
                raise
        return sys.modules[name]
