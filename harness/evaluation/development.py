"""Gives a rule's `fit` its evidence and labels, from the part of the data that it may learn from."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from harness.arrays import Array, read_only
from harness.evaluation.judging import MetricJudge
from harness.evaluation.pools import pooled
from harness.evaluation.source import EvidenceSource
from harness.interfaces.evidence import Evidence, Examples, StreamEvidence
from harness.interfaces.metric import Metric
from harness.search.lexicons import Sentence
from harness.tasks.batch import Batch, Vocabulary
from harness.tasks.sentence_choice import transcript_example


class Scope(NamedTuple):
    """What one fit learns from: a fold's development data under some conditions."""

    fold: int | None
    """None for an oracle, which learns from the test data of all folds."""
    conditions: tuple[str, ...]

    @property
    def model_fold(self) -> int:
        """The fold whose models and vocabulary are used. An oracle uses the first."""
        return self.fold or 0

    def parts(self, source: EvidenceSource) -> Sequence[Hashable]:
        if self.fold is None:
            return [part for fold in source.folds for part in source.test_parts(fold)]
        return source.development_parts(self.fold)


@dataclass
class _KeptBatch:
    """A batch with its prepared forms, which hold searches and scores that are costly to repeat."""

    batch: Batch
    prepared: dict[tuple[Any, ...], Batch] = field(default_factory=dict)
    example: tuple[Evidence, Array, Array] | None = None


@dataclass
class _Memory:
    by_part: dict[Hashable, list[_KeptBatch]] = field(default_factory=dict)
    used_bytes: int = 0


@dataclass(frozen=True)
class DevelopmentSet:
    """The labelled evidence that a rule may be fitted on. It can be read many times.

    Batches are kept in memory up to a budget, and the rest are scored anew.
    """

    source: EvidenceSource
    scope: Scope
    stream_tunings: tuple[Any, ...]
    """For sentences, the language weights with which each stream alone proposes candidates. Otherwise all None."""
    metric: Metric
    """What is optimised on it."""
    item_mask: Array | None = None
    """`(items,)` which of the source's items to keep. None keeps all of the scope's."""
    _memory: _Memory = field(default_factory=_Memory)

    @property
    def conditions(self) -> Sequence[str]:
        return self.scope.conditions

    @cached_property
    def items(self) -> Array:
        """The places of its tokens among the source's items."""
        in_scope = np.concatenate([np.empty(0, int), *map(self.source.items_of, self.scope.parts(self.source))])
        return in_scope if self.item_mask is None else in_scope[self.item_mask[in_scope]]

    def only(self, items: Array) -> DevelopmentSet:
        item_mask = np.zeros(len(self.source.split.items), bool)
        item_mask[items] = True
        return replace(self, item_mask=item_mask)

    def labelled(self) -> Iterator[tuple[Batch, Array]]:
        """Each batch as it would come in a test, with its true answers."""
        for kept in self._kept_batches():
            if self.stream_tunings not in kept.prepared:
                kept.prepared[self.stream_tunings] = self.source.task.prepare(kept.batch, self.stream_tunings)
            batch, wanted = kept.prepared[self.stream_tunings], self._wanted(kept.batch)
            if wanted.any():
                batch = batch if wanted.all() else batch.take(np.flatnonzero(wanted))
                yield batch, self.source.truths[batch.items]

    def as_tested(self, pool_size: int | None) -> Iterator[tuple[Batch, Array]]:
        """Like `labelled`, but in pools for an adaptive rule."""
        if pool_size is None:
            yield from self.labelled()
            return
        scored = self.source.by_condition(self.scope.parts(self.source), self.conditions)
        batches = (batch.take(np.flatnonzero(wanted)) for batch in scored if (wanted := self._wanted(batch)).any())
        for pool in pooled(batches, self.source.split.items.ids, pool_size, self.source.seed):
            yield self.source.task.prepare(pool, self.stream_tunings), self.source.truths[pool.items]

    @property
    def vocabulary(self) -> Vocabulary:
        return self.source.front_end(self.scope.model_fold).vocabulary

    def examples(self, by_metric: bool) -> Examples:
        """What a rule's `fit` gets. Without `by_metric`, their `losses` count errors."""
        source, tokens = self.source, len(self.items) * len(self.conditions)
        judge = MetricJudge.of(self.metric, source.task, self.vocabulary, tokens) if by_metric else None
        return Examples(
            self, source.seed, source.setting.vocabulary, source.task.fixed_classes, judge, self._transcripts
        )

    def _transcripts(self) -> Iterator[tuple[Evidence, list[Sentence]]]:
        for batch, truths in self.labelled():
            evidence = Evidence(batch.evidence.streams, self.source.split.held_out_units[batch.items])
            yield transcript_example(evidence, truths, self.source.task.unit)

    def __iter__(self) -> Iterator[tuple[Evidence, Array]]:
        """Each batch's evidence, with the column of each true answer, as a rule's `fit` gets them."""
        for kept in self._kept_batches():
            items = kept.batch.items
            if kept.example is None:
                kept.example = self.source.task.example(kept.batch, self.source.truths[items], self.stream_tunings)
            shared, labels, instructive = kept.example
            if (wanted := instructive & self._wanted(kept.batch)).any():
                evidence = Evidence(shared.streams, self.source.split.held_out_units[items])
                if not wanted.all():
                    evidence = evidence.take(np.flatnonzero(wanted))
                yield evidence, read_only(labels[wanted])

    def _wanted(self, batch: Batch) -> Array:
        return np.ones(len(batch.items), bool) if self.item_mask is None else self.item_mask[batch.items]

    def _kept_batches(self) -> Iterator[_KeptBatch]:
        for part in self.scope.parts(self.source):
            if self.item_mask is None or self.item_mask[self.source.items_of(part)].any():
                yield from self._memory.by_part.get(part) or self._scored(part)

    def _scored(self, part: Hashable) -> Iterator[_KeptBatch]:
        batches: list[_KeptBatch] = []
        counted: set[StreamEvidence] = set()
        used, budget = self._memory.used_bytes, self.source.task.development_bytes
        for batch in self.source.batches(part, self.scope.conditions):
            kept = _KeptBatch(batch)
            yield kept
            if used < budget:
                batches.append(kept)
                used += sum(stream.frame_scores.nbytes for stream in set(batch.evidence.streams) - counted)
                counted.update(batch.evidence.streams)
        self._memory.used_bytes = used
        if used < budget:
            self._memory.by_part[part] = batches
