"""The interface through which the checks give any kind of plugin made-up inputs."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np

from harness.arrays import Array

type Case = Literal["ordinary", "extreme", "one-frame"]

WORDS, STATES, DIMENSIONS, TOKENS = 4, 3, 5, 12


class Trial(ABC):
    def __init__(self, plugin: Any) -> None:
        self.plugin = plugin

    def prepared(self, case: Case) -> Any:
        """The plugin as a run would use it: fitted, if it fits."""
        return self.plugin

    @abstractmethod
    def inputs(self, case: Case) -> Sequence[Any]:
        """Made-up inputs for the plugin. They are the same each time, but in new arrays."""

    @abstractmethod
    def apply(self, plugin: Any, sample: Any) -> Array:
        """The plugin's answer. Raises if its shape or type is wrong."""

    def arrays(self, sample: Any) -> list[Array]:
        """The arrays of an input, which the plugin must not change."""
        return [sample.values]

    def regrouped(self, plugin: Any) -> Iterator[tuple[Array, Array]]:
        """Pairs of answers that differ only in what else the plugin was given, or in its order."""
        inputs = self.inputs("ordinary")
        forwards = [self.apply(plugin, sample) for sample in inputs]
        backwards = [self.apply(plugin, sample) for sample in inputs[::-1]]
        yield from zip(forwards, backwards[::-1], strict=True)


def finite(values: Array) -> Array:
    if not np.isfinite(values).all():
        raise ValueError("it returned NaN or infinite values")
    return values
