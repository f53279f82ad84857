"""The contract for joint models, which learn from all streams' features at once, and so fuse before any decision."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Protocol

from harness.arrays import Array
from harness.interfaces.evidence import StreamEvidence
from harness.interfaces.fusion import FusionRule, Knowledge
from harness.interfaces.recogniser import TrainingData
from harness.segments import Segments


class JointScorer(Protocol):
    """A trained joint model. A dataclass of arrays and plain values can also be saved by `bench fit`."""

    def score(self, frames: Mapping[str, Array], segments: Segments, missing: Mapping[str, Array]) -> StreamEvidence:
        """Evidence from each stream's `(frames, dimensions)`, whose tokens lie end to end in the same rows.

        `missing` marks, for each stream, the `(tokens,)` in which it carries no signal.
        """
        ...


class JointModel(FusionRule):
    """An entry of `--fusion` that trains as a recogniser does, but on all streams.

    It gets the fold's whole training part under the conditions of `--fit-noise`. The streams come at the frame rate of
    the fastest, so their frames are in step.

    class Nearest(JointModel):
        name = "nearest"

        def train(self, data, seed):
            return NearestModel(...)  # whose score() returns StreamEvidence.of_items("nearest", scores)
    """

    needs = frozenset({"features"})

    @abstractmethod
    def train(self, data: TrainingData, seed: int) -> JointScorer: ...

    def knows(self) -> Knowledge:
        return "fitted"

    @classmethod
    def missing_methods(cls) -> list[str]:
        return sorted(cls.__abstractmethods__)
