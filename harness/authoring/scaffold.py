"""`bench plugin new`: writes an installable package with a working example."""

import re
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from harness.errors import UserError, suggest
from harness.interfaces.kinds import KINDS
from harness.registry.discovery import Registry

USAGE = {name: kind.usage for name, kind in KINDS.items() if kind.usage}
USAGE["joint"] = USAGE["fusion"]  # a joint model is an entry of --fusion, with a template of its own


def new_plugin(name: str, kind: str = "fusion", parent: str | Path = ".") -> Path:
    """Write the package `parent/name`, and return its folder."""
    if kind not in USAGE:
        raise UserError(f"There is no kind '{kind}'. {suggest(kind, USAGE)}")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", name) or len(name) > 60:
        raise UserError(f"'{name}' can't name a plugin. Use letters, digits and hyphens, as in my-rule.")
    if _is_taken(name, kind):
        raise UserError(f"The name '{name}' is taken. Choose another.")
    folder = Path(parent) / name
    if folder.exists():
        raise UserError(f"'{folder}' exists already. Choose another name, or move it away.")
    words = re.split(r"[-_]", name.lower())
    # The prefix and the suffix keep the names clear of the standard library's and of the example's imports.
    module, title = "_".join(["streamfuse", *words]), "".join(map(str.capitalize, words))
    values = {
        "name": name,
        "kind": kind,
        "module": module,
        "cls": f"{title}Plugin",
        "usage": USAGE[kind].format(name=name),
    }
    templates = Environment(loader=PackageLoader(__package__), undefined=StrictUndefined, keep_trailing_newline=True)
    files = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        f"src/{module}/__init__.py": f"{kind}.py",
        f"tests/test_{module}.py": "test.py",
    }
    for path, template in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(templates.get_template(f"{template}.jinja").render(values), encoding="utf-8")
    (folder / "src" / module / "py.typed").touch()
    return folder


def _is_taken(name: str, kind: str) -> bool:
    """Whether the name already means something to the option that would choose the new plugin."""
    if name in ("all", "clean"):
        return True
    namesakes = (entry.plugin for entry in Registry().entries if entry.plugin.name == name)
    return any(USAGE.get(plugin.kind) == USAGE[kind] for plugin in namesakes)
