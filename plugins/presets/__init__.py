"""Systems, suites and reproductions."""

from harness import hookimpl

from .ecml2024 import Ecml2024Experiments
from .rajavel2010 import Rajavel2010Experiments
from .stewart2014 import Stewart2014Experiments
from .suites import Core, Rajavel2010Suite, Stewart2014Suite, Unseen
from .systems import Neural, Rajavel2010, Robust, Sensors, Stewart2014

__all__ = [
    "Core",
    "Ecml2024Experiments",
    "Neural",
    "Rajavel2010",
    "Rajavel2010Experiments",
    "Rajavel2010Suite",
    "Robust",
    "Sensors",
    "Stewart2014",
    "Stewart2014Experiments",
    "Stewart2014Suite",
    "Unseen",
]


@hookimpl
def streamfuse_defaults() -> dict[str, str]:
    return {"corpus": "demo", "system": "stewart2014", "recogniser": "gmm-hmm", "suite": "core", "fusion": "product"}
