"""What one seed of a run consists of: its cells, the fits behind each, and the keys under which they are cached."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from harness.evaluation.development import Scope
from harness.evaluation.rules import members_of
from harness.evaluation.source import EvidenceSource
from harness.execution.cache import cache_key
from harness.interfaces.corruption import CLEAN
from harness.interfaces.fusion import FusionRule
from harness.interfaces.plugin import Plugin


class Cell(NamedTuple):
    """One rule under one condition, which becomes one row of results."""

    rule: int
    """Its place among the benchmark's rules."""
    condition: str


@dataclass
class Benchmark:
    source: EvidenceSource
    rules: Sequence[FusionRule]
    """The single streams come first, in their order."""
    test_conditions: Sequence[str]
    fit_conditions: Sequence[str]
    """Those that fitted rules learn under."""

    @property
    def plugins(self) -> list[Plugin]:
        return [*self.source.plugins, *(member for rule in self.rules for member in members_of(rule))]

    @property
    def cells(self) -> list[Cell]:
        return [Cell(rule, condition) for rule in range(len(self.rules)) for condition in self.test_conditions]

    def scope(self, cell: Cell, fold: int) -> Scope | None:
        """What the rule is fitted or tuned on for this cell and fold. None if it needs neither."""
        knowledge = self.rules[cell.rule].knows()
        if knowledge == "oracle":
            return Scope(None, (cell.condition,))
        if knowledge == "fitted":
            return Scope(fold, tuple(self.fit_conditions))
        return self.tuning_scope(fold)

    def tuning_scope(self, fold: int) -> Scope | None:
        """What the task tunes blind rules on: clean data, if there is any."""
        if not self.source.task.tunes:
            return None
        has_clean = CLEAN in (*self.test_conditions, *self.fit_conditions)
        return Scope(fold, (CLEAN,) if has_clean else tuple(self.fit_conditions))

    def fit_key(self, rule: int, scope: Scope) -> str:
        evidence = [self._evidence_keys[label] for label in scope.conditions]
        return cache_key("fit", self.rules[rule].cache_key, scope, evidence, self._tuning_keys)

    def cell_key(self, cell: Cell) -> str:
        scope = self.scope(cell, 0)
        fit = scope and self.fit_key(cell.rule, scope)
        return cache_key("row", self.rules[cell.rule].cache_key, self._evidence_keys[cell.condition], fit)

    @cached_property
    def _evidence_keys(self) -> dict[str, str]:
        common = repr(self.source.task), self.source.split.key, self.source.seed
        labels = {*self.test_conditions, *self.fit_conditions}
        return {label: cache_key("evidence", common, self.source.key(label)) for label in labels}

    @cached_property
    def _tuning_keys(self) -> list[str]:
        scope = self.tuning_scope(0)
        return [self._evidence_keys[label] for label in scope.conditions] if scope else []
