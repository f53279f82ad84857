"""Names the code behind a plugin, so that an edit to it, or a new version of a library, gives new cache keys.

Only files are read: nothing is imported and Python's import system is not asked, so the answer is the same in every
process and at every moment. A plugin's code is its whole package, or its one file, together with each of the user's
modules and packages that an `import` line in it names. Code that loads modules in other ways is never cached.
"""

import ast
import json
import logging
import os
import pickletools
import re
import sys
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlparse
from urllib.request import url2pathname

from harness.digests import bytes_digest, content_digest, digest

_SITE_FOLDERS = {"site-packages", "dist-packages"}
_CODE_SUFFIXES = (".py", ".so", ".pyd")
_IMPORT = re.compile(r"\bfrom[ \t]+(\w*)[\w.]*[ \t]+import\b|\bimport[ \t]+((?:[\w., \t]|\\\r?\n)+)")
_OTHER_LOADING = re.compile(
    r"\b(sys\.path|import_module|__import__|spec_from_file_location|SourceFileLoader|run_path|run_module|addsitedir)\b"
    r"|(?<![\w.])exec\("
)
_LOADED_STAMPS: dict[str, tuple[object, object]] = {}
"""For each of the user's loaded modules, by name: its spec, and its file's stamp at about the time of loading."""

log = logging.getLogger("harness")


@dataclass(frozen=True)
class Source:
    """The files and libraries that some code depends on."""

    files: Mapping[Path, str]
    """Each with a digest of its content."""
    libraries: Mapping[str, str]
    """The version behind each imported name that is an installed library."""
    complete: bool = True
    """False if the code may load modules that are not listed here."""

    @cached_property
    def key(self) -> str:
        """A digest that changes with any edit or library's version. Unless `complete`, it is new in every run."""
        return digest(sorted(self.files.values()), self.libraries, None if self.complete else uuid.uuid4().hex)

    @property
    def code(self) -> str:
        """A digest that changes only with the code itself: not with comments, docstrings, layout or the machine."""
        return digest(sorted(_code_digest(path, _stamp(path)) for path in self.files))

    def agrees_with(self, other: Source) -> bool:
        """Whether two processes run the same code. One may lack a library that the run doesn't use."""
        in_both = self.libraries.keys() & other.libraries.keys()
        same_libraries = all(self.libraries[name] == other.libraries[name] for name in in_both)
        return same_libraries and sorted(self.files.values()) == sorted(other.files.values())


def source_of_module(name: str) -> Source | None:
    """The source of a loaded module. None if it has no file, as a notebook has none."""
    top = sys.modules.get(name.partition(".")[0])
    if folders := tuple(map(Path, getattr(top, "__path__", ()))):
        return _source(folders, ())
    file = getattr(sys.modules.get(name), "__file__", None)
    return source_of_file(Path(file)) if file and os.path.isfile(file) else None


def source_of_file(path: Path) -> Source:
    return _source((path,), ())


def source_of_pickle(pickled: bytes) -> Source:
    """The modules that a pickled class or function may use. A pickle holds their names among its strings."""
    strings = (argument for _, argument, _ in pickletools.genops(pickled) if isinstance(argument, str))
    names = {text.partition(".")[0] for text in strings} - {"cloudpickle"}
    return _source((), tuple(sorted(filter(str.isidentifier, names))))


def forget_sources() -> None:
    """Look at the files again. Each run starts with this, as they may have been edited since the last."""
    _source.cache_clear()


def note_loaded_modules() -> None:
    """Remember the state of the user's loaded files, so that an edit that Python has not loaded can be told later."""
    for name, module in list(sys.modules.items()):
        attributes = getattr(module, "__dict__", {})
        if name in _LOADED_STAMPS and _LOADED_STAMPS[name][0] is attributes.get("__spec__"):
            continue
        file = attributes.get("__file__")
        is_users = isinstance(file, str) and _is_users(file)
        _LOADED_STAMPS[name] = attributes.get("__spec__"), _stamp(Path(str(file))) if is_users else None


@cache
def _source(places: tuple[Path, ...], names: tuple[str, ...]) -> Source:
    """Follows the imports of some files or packages' folders. `names` are top-level modules that they also use."""
    folders = [Path(entry).absolute() for entry in list(sys.path) if _is_users(entry)]
    files: dict[Path, str] = {}
    libraries: dict[str, str] = {}
    complete = True
    pending_files = [file for place in places for file in _code_files(place)]
    pending_names, seen = list(names), {__package__}
    while pending_files or pending_names:
        if pending_names and (name := pending_names.pop()) not in seen:
            seen.add(name)
            pending_files += _module_files(folders, name)
            if name not in sys.stdlib_module_names:
                for library in _libraries(name):
                    libraries[name] = libraries.get(name, "") + library.version
                    if library.editable:
                        pending_files += _code_files(library.editable)
        if pending_files and (path := pending_files.pop()) not in files:
            text = _read(path, _stamp(path))
            files[path] = text.digest
            pending_names += text.imports
            if text.other_loading and complete:
                log.info("'%s' uses %s, so the work of its plugins is not cached.", path.name, text.other_loading)
                complete = False
    return Source(_with_unloaded_edits(files), libraries, complete)


def _with_unloaded_edits(files: Mapping[Path, str]) -> dict[Path, str]:
    """A file that was edited after Python loaded it gets a digest that no other process will give it."""
    marked = dict(files)
    for name, (spec, stamp) in list(_LOADED_STAMPS.items()):
        module = sys.modules.get(name)
        if stamp and spec and module and module.__spec__ is spec:
            path = Path(str(module.__file__))
            if path in files and stamp != _stamp(path):
                marked[path] = digest(files[path], stamp)
    return marked


def _is_users(path: str) -> bool:
    """Whether a path lies outside Python's own library and the installed packages."""
    return not path.startswith(os.path.dirname(os.__file__)) and not any(site in path for site in _SITE_FOLDERS)  # noqa: PTH120


def _module_files(folders: Iterable[Path], name: str) -> list[Path]:
    """The first module or package of this name, and any folders before it that could be a namespace package."""
    files = []
    for folder in folders:
        files += [*_code_files(folder / f"{name}.py"), *_code_files(folder / name)]
        if folder / f"{name}.py" in files or folder / name / "__init__.py" in files:
            break
    return files


def _code_files(place: Path) -> list[Path]:
    """A file of code, or those in a folder and in all below it that could be packages."""
    if not os.path.isdir(place):
        return [place] if place.name.endswith(_CODE_SUFFIXES) and os.path.isfile(place) else []
    files = []
    for parent, folders, names in os.walk(place):
        folders[:] = [] if "pyvenv.cfg" in names else [n for n in folders if n.isidentifier() and n != "__pycache__"]
        files += [Path(parent, name) for name in names if name.endswith(_CODE_SUFFIXES) and name[0] != "."]
    return files


class _Library(NamedTuple):
    version: str
    editable: Path | None
    """The project's folder, if it was installed with `pip install -e`."""


def _libraries(name: str) -> Iterable[_Library]:
    """The installed distributions that provide a top-level module."""
    sites = [Path(entry) for entry in list(sys.path) if Path(entry).name in _SITE_FOLDERS]
    for record in (record for site in sites for record in _records(site, _stamp(site)).get(name, ())):
        if not (origin := record.with_name("direct_url.json")).exists():
            yield _Library(record.parent.stem, None)
        elif (installed := json.loads(origin.read_bytes())).get("dir_info", {}).get("editable"):
            yield _Library(record.parent.stem, Path(url2pathname(urlparse(installed["url"]).path)))
        else:  # from a folder or a repository, whose code can change under one version number
            yield _Library(digest(re.findall(rb"\.py,sha256=([\w-]+)", record.read_bytes())), None)


@cache
def _records(site: Path, _stamp: object) -> dict[str, list[Path]]:
    """The lists of installed files in a site folder, by the top-level modules that they provide."""
    records: dict[str, list[Path]] = {}
    for info in sorted(site.glob("*.dist-info")):
        declared = info / "top_level.txt"
        with suppress(OSError):
            listing = (declared if declared.exists() else info / "RECORD").read_text("utf-8")
            for name in set(re.findall(r"(?m)^(\w+)(?:/|\.py,|$)", listing)):
                records.setdefault(name, []).append(info / "RECORD")
    return records


def _stamp(path: Path) -> tuple[int, ...] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_mtime_ns, status.st_ctime_ns, status.st_size
    return None


class _Text(NamedTuple):
    digest: str
    imports: list[str]
    """The top-level names in its `import` lines."""
    other_loading: str
    """The first sign that it loads code in another way, if there is one."""


@cache
def _read(path: Path, _stamp: object) -> _Text:
    data = path.read_bytes()
    text = data.decode(errors="replace") if path.suffix == ".py" else ""
    items = (item for source, listed in _IMPORT.findall(text) for item in (source or listed).split(","))
    names = [match[0] for item in items if (match := re.search(r"\w+", item))]
    other = _OTHER_LOADING.search(text)
    return _Text(bytes_digest(data), names, other[0] if other else "")


@cache
def _code_digest(path: Path, _stamp: object) -> str:
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError, ValueError:  # a compiled module, or one whose import will say what is wrong
        return content_digest(path)
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [statement for statement in body if not _is_docstring(statement)]
    return digest(ast.unparse(tree).replace('"', "'"))  # Python's versions choose their quotes differently


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
