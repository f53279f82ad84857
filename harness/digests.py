"""Fingerprints of values, files and source code. They key the cache and identify results."""

import json
import re
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import xxhash

from harness.errors import UserError
from harness.files import visible_files

_FROM_IMPORT = re.compile(r"^[ \t]*from[ \t]+(\.*)([\w.]*)[ \t]+import[ \t]+(\([^)]*\)|.*)", re.MULTILINE)
_PLAIN_IMPORT = re.compile(r"^[ \t]*import[ \t]+([\w., \t]+)", re.MULTILINE)
_READ_SIZE = 1 << 20


def digest(*values: object) -> str:
    """32 hex digits that identify JSON-like values."""
    return xxhash.xxh3_128_hexdigest(json.dumps(values, sort_keys=True, default=_plain).encode())


def _plain(value: Any) -> Any:
    if not hasattr(value, "tolist"):  # numpy's numbers and arrays
        raise UserError(f"{value!r} can't be part of a cache key. Use text, numbers, lists and dicts.")
    return value.tolist()


def bytes_digest(data: bytes) -> str:
    return xxhash.xxh3_128_hexdigest(data)


def content_digest(path: Path) -> str:
    """Identifies a file by its bytes, or a folder by the names and bytes of its visible files."""
    if path.is_dir():
        files = (file for file in visible_files(path) if file.is_file())
        return digest([(file.relative_to(path).as_posix(), content_digest(file)) for file in files])
    state = xxhash.xxh3_128()
    with path.open("rb", buffering=0) as file:
        while block := file.read(_READ_SIZE):
            state.update(block)
    return state.hexdigest()


def source_digest(module_name: str) -> str | None:
    """Identifies a module's source with that of the modules of its own project that it imports.

    None for a module without a file, such as a notebook.
    """
    file = getattr(sys.modules.get(module_name), "__file__", None)
    if file is None or not Path(file).is_file():
        return None
    package = module_name.partition(".")[0]
    root = Path(getattr(sys.modules.get(package), "__file__", None) or file)
    return digest(sorted(source_files(Path(file), {package: root.parent} if root.stem == "__init__" else {}).values()))


def source_files(file: Path, roots: dict[str, Path]) -> dict[Path, str]:
    """The digest of a file and of each that it imports: from the packages at `roots`, or else from beside it."""
    # An installed single module sits among other people's packages, which are not its source.
    beside = None if roots or file.parent.name in ("site-packages", "dist-packages") else file.parent
    texts: dict[Path, str] = {}
    pending = [file]
    while pending:
        if (path := pending.pop()) not in texts:
            status = path.stat()
            texts[path], imports = _scan(path, status.st_mtime_ns, status.st_ctime_ns, status.st_size)
            for dots, name in imports:
                pending.extend(_resolve(path, dots, name, roots, beside))
    return texts


@cache
def _scan(path: Path, *_version: int) -> tuple[str, list[tuple[int, str]]]:
    """A file's digest, and what it may import, as (leading dots, dotted name). Deferred imports count."""
    text = path.read_text(encoding="utf-8", errors="replace")
    imports = [(0, name) for names in _PLAIN_IMPORT.findall(text) for name in re.findall(r"[\w.]+", names)]
    for dots, module, names in _FROM_IMPORT.findall(text):
        imports.append((len(dots), module))
        imports.extend((len(dots), f"{module}.{name}") for name in re.findall(r"\b[a-z_]\w*", names))
    return digest(text), imports


def _resolve(importer: Path, dots: int, name: str, roots: dict[str, Path], beside: Path | None) -> Iterator[Path]:
    parts = [part for part in name.split(".") if part]
    if dots:
        base = importer.parents[min(dots, len(importer.parents)) - 1].joinpath(*parts)
    elif parts and parts[0] in roots:
        base = roots[parts[0]].joinpath(*parts[1:])
    elif parts and beside is not None and parts[0] != __package__:
        base = beside.joinpath(*parts)
        packages = (beside.joinpath(*parts[:depth], "__init__.py") for depth in range(1, len(parts)))
        yield from (path for path in packages if path.is_file())
    else:
        return
    yield from (path for path in (base.parent / f"{base.name}.py", base / "__init__.py") if path.is_file())
