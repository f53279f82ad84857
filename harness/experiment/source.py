"""What the evaluation of rules needs from its data, be that recordings or a table of scores."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from harness.arrays import Array
from harness.execution.workers import Workers
from harness.interfaces.evidence import Evidence
from harness.interfaces.fusion import Setting
from harness.interfaces.plugin import Plugin

BATCH_VALUES = 1 << 19
"""About the number of frame scores that one stream has in a batch."""


@dataclass(frozen=True)
class Batch:
    condition: str
    evidence: Evidence
    labels: Array
    """`(tokens,)` indices into the vocabulary. Those past the evidence's words have no model."""
    trained: Array
    """`(words,)` whether the word had training tokens. Others are never predicted."""
    scoring_seconds: float = 0.0
    measured: Mapping[str, Sequence[float]] = field(default_factory=dict)


class Source(Protocol):
    """Evidence comes in parts, each small enough for one task."""

    @property
    def setting(self) -> Setting: ...

    @property
    def plugins(self) -> Sequence[Plugin]: ...

    def key(self, condition: str) -> str:
        """Identifies all evidence under this condition, with its labels and folds."""
        ...

    def test_parts(self) -> Sequence[Sequence[Hashable]]:
        """For each fold, its parts. Their tokens, in this order, are the run's test tokens."""
        ...

    def development_parts(self, fold: int) -> Sequence[Hashable]:
        """What the fold's rules may fit on."""
        ...

    def prepare(self, workers: Workers, needs: Mapping[Any, set[str]]) -> None:
        """Do in parallel the costly work behind these parts' conditions."""
        ...

    def batches(self, part: Any, conditions: Sequence[str]) -> Iterator[Batch]:
        """Under each condition, the part's tokens in order."""
        ...
