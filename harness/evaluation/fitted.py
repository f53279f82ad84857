"""A fitted rule, with the front end that makes its evidence. Each fold tests one, and `fit` saves one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from harness.interfaces.fit_signature import signature_of
from harness.interfaces.fusion import FusionRule
from harness.saving import saved_as
from harness.tasks import Task
from harness.tasks.batch import Batch, Decisions, Vocabulary
from harness.tasks.calibration import Calibration
from harness.tasks.common_scale import OnCommonScale


class FrontEnd(Protocol):
    """Turns data into evidence: a `TrainedSystem` for recordings, or a `TableReader` for outside systems' output."""

    @property
    def task(self) -> Task: ...

    @property
    def streams(self) -> Sequence[str]: ...

    @property
    def vocabulary(self) -> Vocabulary: ...

    @property
    def classes(self) -> Sequence[Any]:
        """The classes in the order, and of the type, in which the user gave them. Empty for sentences."""
        ...


@saved_as("harness.FittedRule", "rule", "tuning", "choice", None, "pool_size")
@dataclass(frozen=True)
class FittedRule:
    rule: FusionRule
    """What the rule's `fit` returned, or the rule itself if it is blind, with any factors for its streams."""
    tuning: Any = None
    """What the task set on development data: for sentences, the language weights."""
    choice: str | None = None
    """The member that a sweep picked."""
    seconds: float = 0.0
    """The time that the fit took."""
    pool_size: int | None = None
    """For an adaptive rule, the most tokens that it gets at a time."""

    @property
    def record(self) -> dict[str, Any]:
        """What fitting chose, as far as that is plain values."""
        values = {key: value for key, value in self.rule if _is_plain(value)} if signature_of(self.rule) else {}
        if isinstance(self.rule, OnCommonScale):
            values |= {f"scale_{stream}": factor for stream, factor in self.rule.factors.items()}
        if self.tuning is not None:
            values |= self.tuning.record
        if self.choice:
            values["choice"] = self.choice
        return values


def _is_plain(value: object) -> bool:
    return isinstance(value, str | int | float) or (isinstance(value, tuple) and all(map(_is_plain, value)))


@saved_as("harness.FittedFusion", "front_end", "stream_tunings", "rule", "calibration")
@dataclass(frozen=True)
class FittedFusion:
    front_end: FrontEnd
    stream_tunings: Sequence[Any]
    """For sentences, the language weights with which each stream alone proposes candidates. Otherwise all None."""
    fitted_rule: FittedRule
    calibration: Calibration | None = None
    """Only `fit` sets it. A benchmark keeps a `FoldCalibration` beside each fold instead."""

    def prepare(self, batch: Batch) -> Batch:
        """The batch as its rule gets it. All the rules of one fold may share the result."""
        return self.front_end.task.prepare(batch, self.stream_tunings)

    def decide(self, batch: Batch) -> Decisions:
        """The rule's decisions for a batch of the front end's evidence."""
        return self.front_end.task.decide(self.fitted_rule.rule, self.fitted_rule.tuning, self.prepare(batch))
