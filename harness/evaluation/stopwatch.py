"""Times each rule, and charges it for the work that it needs even where another rule has done that already."""

import time
from weakref import WeakKeyDictionary

from harness.evaluation.fitted import FittedFusion
from harness.interfaces.evidence import StreamEvidence
from harness.tasks.batch import Batch, Decisions
from harness.tasks.single_stream import SingleStream

_WARMED_UP: set[type] = set()


class Stopwatch:
    def __init__(self) -> None:
        self._decoding_seconds: WeakKeyDictionary[StreamEvidence, float] = WeakKeyDictionary()
        self._decided_alone: WeakKeyDictionary[StreamEvidence, tuple[Decisions, float]] = WeakKeyDictionary()

    def decide(self, fusion: FittedFusion, batch: Batch) -> tuple[Decisions, float]:
        """The decisions, and the seconds that they take. A stream that conditions share decides alone only once."""
        rule = fusion.fitted_rule.rule
        if type(rule) is not SingleStream:
            return self._timed(fusion, batch)
        if (stream := rule.of(batch.unprepared)) not in self._decided_alone:
            self._decided_alone[stream] = self._timed(fusion, batch)
        return self._decided_alone[stream]

    def _timed(self, fusion: FittedFusion, batch: Batch) -> tuple[Decisions, float]:
        rule, shared = fusion.fitted_rule.rule, 0.0
        if type(rule) not in _WARMED_UP:
            fusion.decide(batch)  # imports and compilation are not the rule's time
            _WARMED_UP.add(type(rule))
        if "shared_states" in rule.needs:  # a frame rule decodes for itself
            _ = batch.evidence.frame_scores
        elif "scores" in rule.needs:
            shared = sum(map(self._decoded, batch.evidence.streams))
        elif type(rule) is SingleStream and fusion.front_end.task.fixed_classes:
            shared = self._decoded(rule.of(batch.evidence))
        started = time.perf_counter()
        return fusion.decide(batch), time.perf_counter() - started + shared

    def _decoded(self, stream: StreamEvidence) -> float:
        if stream not in self._decoding_seconds:
            started = time.perf_counter()
            _ = stream.word_scores
            self._decoding_seconds[stream] = time.perf_counter() - started
        return self._decoding_seconds[stream]
