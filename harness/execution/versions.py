"""The versions of the code that results depend on."""

from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from harness.digests import content_digest, digest

LIBRARIES = ("numba", "numpy", "scipy", "soxr")
"""Those that the core computes with. A plugin's own are part of its source."""

_ROOT = Path(__file__).parents[1]


@cache
def library_versions() -> dict[str, str | None]:
    def installed(name: str) -> str | None:
        try:
            return version(name)
        except PackageNotFoundError:
            return None

    return {name: installed(name) for name in LIBRARIES}


@cache
def code_of(*parts: str) -> str:
    """Identifies these files and folders of the core, or all of it, and the numerical libraries."""
    files = (
        file for part in parts or [""] for file in ([_ROOT / part] if "." in part else (_ROOT / part).rglob("*.py"))
    )
    return digest([content_digest(file) for file in sorted(files)], library_versions())
