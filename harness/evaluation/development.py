"""The labelled evidence that a fit may see. Only here can test labels reach a rule."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias
from weakref import WeakKeyDictionary

import numpy as np

from harness.arrays import Array, read_only
from harness.tasks.candidates import Lister
from harness.evaluation.provider import Batch, Provider
from harness.interfaces.evidence import Evidence, Examples, StreamEvidence
from harness.text.alternatives import first_reading

KEPT_BYTES, KEPT_SENTENCE_BYTES = 250_000_000, 1_600_000_000
"""Evidence up to this size is scored once for all passes and rules. The rest is scored anew each time."""


@dataclass(frozen=True)
class FoldFit:
    """A fit that serves one fold, on its development data under these conditions."""

    fold: int
    conditions: tuple[str, ...]

    def parts(self, provider: Provider) -> Sequence[Hashable]:
        return provider.development_parts(self.fold)


@dataclass(frozen=True)
class OracleFit:
    """A fit that serves one condition, on the test data under it."""

    conditions: tuple[str]

    def parts(self, provider: Provider) -> Sequence[Hashable]:
        return [part for parts in provider.test_parts() for part in parts]


Scope: TypeAlias = FoldFit | OracleFit


@dataclass
class _Memory:
    batches: dict[Hashable, list[Batch]] = field(default_factory=dict)
    used: int = 0
    listed: WeakKeyDictionary[Evidence, dict[bool, Sequence[StreamEvidence]]] = field(default_factory=WeakKeyDictionary)
    """A batch's streams with their candidates' scores, without and with the references among those."""


@dataclass(frozen=True)
class Material:
    """It can be iterated more than once, within a memory budget."""

    provider: Provider
    scope: Scope
    lister: Lister
    half: int | None = None
    """Only the tokens of even groups, or only those of odd ones."""
    _memory: _Memory = field(default_factory=_Memory)

    def batches(self) -> Iterator[Batch]:
        """As they would come in a test."""
        for batch in self._batches():
            yield replace(batch, evidence=self._listed(batch, False)) if self._sentences else batch

    def _listed(self, batch: Batch, with_references: bool) -> Evidence:
        known = self._memory.listed.setdefault(batch.evidence, {})
        if with_references not in known:
            references = _plain(batch) if with_references else None
            known[with_references] = self.lister.listed(batch.evidence, batch.grammar, references).streams
        return Evidence(known[with_references])

    @property
    def examples(self) -> Examples:
        return Examples(self, self.provider.seed, self.provider.setting.vocabulary, not self._sentences)

    def __iter__(self) -> Iterator[tuple[Evidence, Array]]:
        for batch in self._batches():
            if self._sentences:
                references = _plain(batch)
                evidence = self._listed(batch, True)
                candidates = (
                    evidence.streams[0].decoder.candidates
                    if self.provider.setting.scores
                    else [[r] for r in references]
                )
                labels = np.array([own.index(words) for own, words in zip(candidates, references, strict=True)])
                usable = np.array([not batch.grammar or batch.grammar.log_probability(r) > -np.inf for r in references])
            else:
                evidence, labels = batch.evidence, batch.truths
                usable = np.isin(labels, np.flatnonzero(batch.trained))
            # A token with a word that has no model teaches nothing about fusion.
            if usable.any():
                evidence = Evidence(evidence.streams, batch.groups)
                yield evidence if usable.all() else evidence.take(np.flatnonzero(usable)), read_only(labels[usable])

    @property
    def _sentences(self) -> bool:
        return self.provider.setting.sentences

    def _batches(self) -> Iterator[Batch]:
        for part in self.scope.parts(self.provider):
            for batch in self._memory.batches.get(part) or self._scored(part):
                if self.half is None:
                    yield batch
                elif len(tokens := np.flatnonzero(batch.groups % 2 == self.half)):
                    yield replace(
                        batch,
                        evidence=batch.evidence.take(tokens),
                        truths=batch.truths[tokens],
                        groups=batch.groups[tokens],
                    )

    def _scored(self, part: Hashable) -> Iterator[Batch]:
        batches: list[Batch] = []
        counted: set[StreamEvidence] = set()
        limit = KEPT_SENTENCE_BYTES if self._sentences else KEPT_BYTES
        room = limit - self._memory.used
        for batch in self.provider.batches(part, self.scope.conditions):
            yield batch
            if room > 0:
                batches.append(batch)
                room -= sum(s.frame_scores.nbytes + s.features.nbytes for s in set(batch.evidence.streams) - counted)
                counted.update(batch.evidence.streams)
        self._memory.used = limit - room
        if room > 0:
            self._memory.batches[part] = batches


def _plain(batch: Batch) -> list[tuple[str, ...]]:
    return [tuple(first_reading(" ".join(words)).split()) for words in batch.truths]
