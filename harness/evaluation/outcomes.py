"""What applying a rule yields, and how it is timed."""

import time
import traceback
from collections import Counter, defaultdict
from collections.abc import Iterator, MutableMapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

from harness.arrays import Array
from harness.errors import RunStopped, describe
from harness.evaluation.deciding import Decider
from harness.evaluation.provider import Batch
from harness.evaluation.rules import SingleStream
from harness.interfaces.evidence import StreamEvidence
from harness.status import blaming

Failures: TypeAlias = dict[int, tuple[str, str]]
"""The cause and the traceback of each rule that failed, by its index."""


class Cell(NamedTuple):
    rule: int
    condition: str


@dataclass
class Outcome:
    """One rule's results under one condition."""

    predictions: list[Array] = field(default_factory=list)
    seconds: float = 0.0
    scoring_seconds: float = 0.0
    diagnostics: Counter[str] = field(default_factory=Counter)
    measured: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    fitted: list[dict[str, Any]] = field(default_factory=list)

    def add(self, other: "Outcome") -> None:
        self.predictions += other.predictions
        self.fitted += other.fitted
        self.seconds += other.seconds
        self.scoring_seconds += other.scoring_seconds
        self.diagnostics.update(other.diagnostics)
        for name, values in other.measured.items():
            self.measured[name] += values


_WARM: set[type] = set()


@dataclass
class Stopwatch:
    """Charges each rule for the work that it needs, even where another rule has done that already."""

    _decoding: MutableMapping[StreamEvidence, float] = field(default_factory=WeakKeyDictionary)
    _alone: MutableMapping[StreamEvidence, tuple[Array, float]] = field(default_factory=WeakKeyDictionary)

    def apply(self, decider: Decider, batch: Batch, raw: Batch) -> Outcome:
        """`raw` is the batch as its provider gave it, whose streams recur under other conditions."""
        rule = decider.rule
        if isinstance(rule, SingleStream):
            (stream,) = rule.matched(raw.evidence).streams
            self._alone[stream] = predictions, seconds = self._alone.get(stream) or self._timed(decider, batch)
        else:
            predictions, seconds = self._timed(decider, batch)
        outcome = Outcome([predictions], seconds, batch.scoring_seconds)
        outcome.diagnostics.update({str(k): float(v) for k, v in rule.diagnose(rule.matched(batch.evidence)).items()})
        outcome.measured.update({name: list(values) for name, values in batch.measured.items()})
        return outcome

    def _timed(self, decider: Decider, batch: Batch) -> tuple[Array, float]:
        needs, shared = decider.rule.requires(), 0.0
        if type(decider.rule) not in _WARM:
            decider.decide(batch)  # imports and compilation are not the rule's time
            _WARM.add(type(decider.rule))
        if "shared_states" in needs:  # a frame rule decodes for itself
            _ = batch.evidence.frame_scores
        elif "scores" in needs or batch.truths.dtype != object:
            shared = sum(map(self._decoded, decider.rule.matched(batch.evidence).streams))
        started = time.perf_counter()
        return decider.decide(batch), time.perf_counter() - started + shared

    def _decoded(self, stream: StreamEvidence) -> float:
        if stream not in self._decoding:
            started = time.perf_counter()
            _ = stream.word_scores
            self._decoding[stream] = time.perf_counter() - started
        return self._decoding[stream]


def culprit_of(rule: int) -> str:
    return f"Rule {rule}"


@contextmanager
def noting_failure(failures: Failures, rule: int) -> Iterator[None]:
    try:
        with blaming(culprit_of(rule)):
            yield
    except (RunStopped, KeyboardInterrupt):
        raise
    except BaseException as error:
        failures[rule] = describe(error), traceback.format_exc()
