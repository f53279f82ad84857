"""The versions of the code that results depend on."""

from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from harness.digests import content_digest, digest

LIBRARIES = ("numba", "numpy", "scipy", "soxr", "whisper-normalizer")
"""The libraries that the core computes with. A plugin's own are part of its source."""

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
def core_version() -> str:
    """Identifies all of the core's code, and the libraries that it computes with."""
    return digest([content_digest(file) for file in sorted(_ROOT.rglob("*.py"))], library_versions())
