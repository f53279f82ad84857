"""Finds the code that a module depends on: source files, and the versions of installed libraries."""

import ast
import dis
import importlib.util
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from harness.digests import bytes_digest, digest

_SITES = ("site-packages", "dist-packages")
_LOADERS = ("import_module", "__import__", "spec_from_file_location", "SourceFileLoader", "run_path", "run_module")
_STAMPS: dict[str, tuple[object, object]] = {}
"""By name, each loaded module's spec, and its file's stamp at about the time when it was loaded."""


@dataclass
class Source:
    files: dict[Path, str] = field(default_factory=dict)
    """Each with the name of its module."""
    digests: list[str] = field(default_factory=list)
    libraries: set[str] = field(default_factory=set)
    traceable: bool = True
    """False if it loads modules by names or paths that it only works out as it runs."""

    @property
    def key(self) -> str:
        """Changes with any edit, and with any library's version."""
        return digest(sorted(self.digests), sorted(self.libraries))

    @property
    def code(self) -> str:
        """Changes only with the code itself: not with comments, docstrings, layout or the machine."""
        return digest(sorted(_code_digest(path, _stamp(path)) for path in self.files))


def note_loaded_modules() -> None:
    """Lets `source_of` tell later that a file is no longer the code that is running."""
    for name, module in list(sys.modules.items()):
        if name not in _STAMPS or (_STAMPS[name][1] and _STAMPS[name][0] is not getattr(module, "__spec__", None)):
            file = getattr(module, "__dict__", {}).get("__file__")
            own = isinstance(file, str) and not any(site in file for site in _SITES)
            own = own and name.partition(".")[0] not in sys.stdlib_module_names
            _STAMPS[name] = (module.__spec__, _stamp(Path(str(file)))) if own else (None, None)


def source_of(name: str, file: Path | None = None) -> Source | None:
    """A module with all that it imports, at once or later. None if it has no file, as a notebook has none."""
    file = file or _file_of(sys.modules.get(name))
    return _follow(name.partition(".")[0], [(name, file)], []) if file else None


def source_used_by(cls: type) -> Source:
    """What the methods of a class from a notebook use."""
    functions = [value for value in vars(cls).values() if isinstance(value, FunctionType)]
    names: set[str] = set()
    for function in functions:  # it grows
        for code in _code_within(function.__code__):
            names.update(step.argval for step in dis.get_instructions(code) if step.opname == "IMPORT_NAME")
            for value in (function.__globals__[name] for name in code.co_names if name in function.__globals__):
                if isinstance(value, FunctionType) and value.__globals__ is function.__globals__:
                    functions += [] if value in functions else [value]
                else:
                    names.add(_home_of(value))
    return _follow("", [], names - {cls.__module__, ""})


def _code_within(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _code_within(constant)


def _home_of(value: Any) -> str:
    return value.__name__ if isinstance(value, ModuleType) else str(getattr(value, "__module__", ""))


def _follow(package: str, pending: list[tuple[str, Path]], names: Iterable[str]) -> Source:
    source = Source()
    pending += [found for name in names for found in _absolute(name, package, source)]
    while pending:
        name, path = pending.pop()
        if path in source.files:
            continue
        stamp, module = _stamp(path), sys.modules.get(name)
        scan = _scan(path, stamp)
        spec, loaded = _STAMPS.get(name, (None, None))
        edited = spec is not None and spec is getattr(module, "__spec__", None) and loaded != stamp
        source.files[path] = name
        source.digests.append(digest(scan.digest, loaded) if edited and _file_of(module) == path else scan.digest)
        source.traceable &= scan.traceable
        for dots, imported in scan.imports:
            if dots:
                parent = name.split(".")[
                    : None if dots == (path.stem == "__init__") else (path.stem == "__init__") - dots
                ]
                base = path.parents[min(dots, len(path.parents)) - 1].joinpath(*imported.split("."))
                pending += _at(".".join(filter(None, [*parent, imported])), base)
            else:
                pending += _absolute(imported, package, source)
    return source


def _absolute(name: str, package: str, source: Source) -> list[tuple[str, Path]]:
    """The files behind an absolute import. A library is noted in `source` instead."""
    top, *rest = name.split(".")
    if top in sys.stdlib_module_names or (top == __package__ and top != package):  # stages key the core's own code
        return []
    try:
        spec = importlib.util.find_spec(top)
    except (ImportError, ValueError):
        spec = None
    found = []
    for place in map(Path, (spec.submodule_search_locations or filter(None, [spec.origin])) if spec else ()):
        if place.parent.name in _SITES and top != package and (versions := _installed(place.parent, top)):
            source.libraries.update(versions)
        elif place.is_file():
            found.append((top, place))
        else:  # a package's own __init__ often imports all of its modules, which are not each other's source
            depths = range(len(rest) if top == package else 0, len(rest) + 1)
            found += [f for n in depths for f in _at(".".join([top, *rest[:n]]), place.joinpath(*rest[:n]))]
    return found


def _at(name: str, base: Path) -> list[tuple[str, Path]]:
    return [(name, path) for path in (base / "__init__.py", base.parent / f"{base.name}.py") if path.is_file()][:1]


@cache
def _installed(site: Path, top: str) -> list[str]:
    """The distributions that provide a top-level module, each with its version."""
    everything = list(site.glob("*.dist-info"))

    def provides(info: Path) -> bool:
        with suppress(OSError):
            record = b"\n" + (info / "RECORD").read_bytes()
            return any(f"\n{top}{end}".encode() in record for end in "/.")
        return False

    named = [info for info in everything if info.name.lower().startswith(f"{top.lower()}-")]
    return [info.stem for info in named or filter(provides, everything)]


def _file_of(module: ModuleType | None) -> Path | None:
    file = getattr(module, "__file__", None)
    return Path(file) if file and Path(file).is_file() else None


def _stamp(path: Path) -> tuple[int, ...] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_mtime_ns, status.st_ctime_ns, status.st_size
    return None


class _Scan(NamedTuple):
    digest: str
    imports: list[tuple[int, str]]
    """(leading dots, dotted name). A name after `from ... import` may be a module too."""
    traceable: bool


def _parsed(text: bytes) -> ast.Module:
    try:
        return ast.parse(text)
    except (SyntaxError, ValueError):  # a compiled module, or one whose import will say what is wrong
        return ast.parse(repr(bytes_digest(text)) + ".digest")


@cache
def _scan(path: Path, _version: object) -> _Scan:
    text = path.read_bytes()
    tree, imports, traceable = _parsed(text), [], True
    statements: list[Any] = [tree]
    for node in statements:  # it grows; expressions, which hold no import, are most of a tree
        statements += [
            child for part in ("body", "orelse", "finalbody", "handlers", "cases") for child in getattr(node, part, ())
        ]
        if isinstance(node, ast.Import):
            imports += [(0, alias.name) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            stems = [node.module] if node.module else []
            imports += [(node.level, ".".join(parts)) for parts in (stems, *([*stems, a.name] for a in node.names))]
        elif isinstance(node, ast.FunctionDef) and b"sys.path" in text:
            traceable &= "sys.path" not in ast.unparse(node)
    for node in ast.walk(tree) if any(loader.encode() in text for loader in _LOADERS) else ():
        if isinstance(node, ast.Call) and (called := ast.unparse(node.func)).endswith(_LOADERS):
            literal = node.args[0].value if len(node.args) == 1 and isinstance(node.args[0], ast.Constant) else None
            by_name = isinstance(literal, str) and not called.endswith("run_path")
            imports += [(0, str(literal))] * by_name
            traceable &= by_name
    return _Scan(bytes_digest(text), imports, traceable)


@cache
def _code_digest(path: Path, _version: object) -> str:
    tree = _parsed(path.read_bytes())
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [s for s in body if not (isinstance(s, ast.Expr) and isinstance(s.value, ast.Constant))]
    return digest(ast.unparse(tree).replace('"', "'"))  # Python's versions choose their quotes differently
