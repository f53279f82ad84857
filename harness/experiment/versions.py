"""The versions of the code that results depend on."""

from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from harness.digests import content_digest, digest, source_digest

LIBRARIES = ("av", "deap", "numba", "numpy", "opencv-python-headless", "scipy", "soxr")


@cache
def library_versions() -> dict[str, str | None]:
    def installed(name: str) -> str | None:
        try:
            return version(name)
        except PackageNotFoundError:
            return None

    return {name: installed(name) for name in LIBRARIES}


@cache
def stage_source(module_name: str) -> str:
    """Identifies a stage's code, the code of the stages before it, and the numerical libraries."""
    return digest(source_digest(module_name), library_versions())


@cache
def core_source() -> str:
    """Identifies the code that a worker must share with the process that sends it tasks."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return digest([content_digest(file) for file in files], library_versions())
