"""Systems, suites and reproductions."""

from harness import hookimpl

from .suites import Core, Rajavel2010Suite, Stewart2014Suite, Unseen
from .systems import Rajavel2010, Stewart2014

__all__ = ["Core", "Rajavel2010", "Rajavel2010Suite", "Stewart2014", "Stewart2014Suite", "Unseen"]


@hookimpl
def streamfuse_defaults() -> dict[str, str]:
    return {"corpus": "demo", "system": "stewart2014", "suite": "core"}
