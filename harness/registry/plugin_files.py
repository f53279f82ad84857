"""Plugins in a single file, which travel to workers as source text."""

import sys
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Self

from harness.digests import bytes_digest
from harness.errors import UserError
from harness.files import existing_path


@dataclass(frozen=True)
class PluginFile:
    path: Path
    source: bytes

    @classmethod
    def read(cls, typed: str | Path) -> Self:
        path = existing_path(typed, "plugin file")
        if not path.is_file():
            raise UserError(f"'{typed}' is a folder. --plugin takes a .py file; install a package with pip.")
        return cls(path, path.read_bytes())

    def load(self) -> ModuleType:
        """The file as a module. Each version of the text is a module of its own, so edits take effect."""
        name = f"streamfuse_file_{bytes_digest(bytes(self.path) + self.source)[:16]}"
        if name not in sys.modules:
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
