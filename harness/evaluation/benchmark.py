"""What one seed of a run consists of: its cells, the fits behind each, and the keys under which they are cached."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from harness.errors import UserError
from harness.evaluation.confidence import calibration_sample
from harness.evaluation.development import Scope
from harness.evaluation.rules import Sweep, learns_from_labels, members_of, pool_size
from harness.evaluation.source import EvidenceSource
from harness.execution.cache import cache_key
from harness.interfaces.corruption import CLEAN
from harness.interfaces.fusion import FusionRule
from harness.interfaces.metric import ErrorRate, Metric
from harness.interfaces.plugin import Plugin

SENTENCE_WIDTH = 200
"""For the size of a calibration's sample, a sentence counts as this many scores."""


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
    """The conditions that fitted rules learn under."""
    metric: Metric
    """What sweeps, oracles and some fits optimise, and what the run reports."""

    def __post_init__(self) -> None:
        if reason := self.metric.objection(self.source.task.class_count(self.source.words)):
            raise UserError(f"The metric {self.metric.spec} {reason}.")

    @property
    def plugins(self) -> list[Plugin]:
        return [*self.source.plugins, *(member for rule in self.rules for member in members_of(rule)), self.metric]

    @property
    def cells(self) -> list[Cell]:
        return [Cell(rule, condition) for rule in range(len(self.rules)) for condition in self.test_conditions]

    def scope(self, cell: Cell, fold: int) -> Scope | None:
        """What the rule is fitted or tuned on for this cell and fold. None if it needs neither."""
        rule = self.rules[cell.rule]
        if rule.knows() == "oracle":
            return Scope(None, (cell.condition,))
        if learns_from_labels(rule):
            return Scope(fold, tuple(self.fit_conditions))
        return self.tuning_scope(fold)

    def tuning_scope(self, fold: int) -> Scope | None:
        """The data on which even rules without a `fit` get language weights and stream scales, if they need any."""
        is_needed = self.source.task.tunes or not self.source.setting.common_scale
        return Scope(fold, self._calibration_conditions) if is_needed else None

    def optimised_metric(self, rule: int) -> str | None:
        """The metric that the rule's fit optimises, unless that is the error rate."""
        plugin = self.rules[rule]
        heeds_metric = isinstance(plugin, Sweep) or (plugin.optimises_metric and self.source.task.fixed_classes)
        return self.metric.spec if heeds_metric and not isinstance(self.metric, ErrorRate) else None

    def calibrating_cells(self, rule: int) -> list[Cell]:
        """The cells whose test decisions are cross-fitted to calibrate the rule. Empty if a `dev` part does that."""
        conditions = [condition for condition in self._calibration_conditions if condition in self.test_conditions]
        if self.rules[rule].knows() == "oracle":  # it has no fit that could decide a `dev` part
            return [Cell(rule, condition) for condition in conditions or self.test_conditions]
        return [] if self.source.split.has_development_part else [Cell(rule, condition) for condition in conditions]

    def adapts(self, rule: int) -> bool:
        """Whether the rule needs all of a fold's test parts in one piece of work."""
        return pool_size(self.rules[rule]) is not None

    def calibrating_parts(self, fold: int, rule: int) -> Sequence[Hashable]:
        """Enough of the fold's test parts to calibrate the rule."""
        parts = self.source.test_parts(fold)
        if self.adapts(rule):
            return parts
        sizes = np.cumsum([len(self.source.items_of(part)) for part in parts])
        width = self.source.task.class_count(self.source.words) or SENTENCE_WIDTH
        return parts[: int(np.searchsorted(sizes, calibration_sample(width))) + 1]

    def calibration_scope(self, rule: int, fold: int) -> Scope:
        """The development data that calibrate a rule: under the conditions that it has met."""
        return self.scope(Cell(rule, CLEAN), fold) or Scope(fold, self._calibration_conditions)

    def keeps(self, belief: str) -> bool:
        """Whether outcomes hold this kind of probability. All classes' are kept only if the metric needs them."""
        return belief != "probabilities" or belief in self.metric.needs

    def fit_key(self, rule: int, scope: Scope) -> str:
        evidence = [self._evidence_keys[label] for label in scope.conditions]
        metric = self.metric.cache_key if self.optimised_metric(rule) else None
        return cache_key("fit", self.rules[rule].cache_key, scope, evidence, self._tuning_keys, metric)

    def calibration_key(self, rule: int, fold: int) -> str:
        cells = [*(Cell(rule, condition) for condition in self._calibration_conditions), *self.calibrating_cells(rule)]
        return cache_key("calibration", fold, list(map(self._decisions_key, cells)))

    def cell_key(self, cell: Cell) -> str:
        calibration = self.calibration_key(cell.rule, 0)
        return cache_key("row", self._decisions_key(cell), calibration, self.keeps("probabilities"))

    def _decisions_key(self, cell: Cell) -> object:
        scope = self.scope(cell, 0)
        fit = scope and self.fit_key(cell.rule, scope)
        return self.rules[cell.rule].cache_key, self._evidence_keys[cell.condition], fit

    @cached_property
    def _calibration_conditions(self) -> tuple[str, ...]:
        """The conditions that blind rules are tuned and calibrated under: `clean`, if there is such data."""
        has_clean = CLEAN in (*self.test_conditions, *self.fit_conditions)
        return (CLEAN,) if has_clean else tuple(self.fit_conditions)

    @cached_property
    def _evidence_keys(self) -> dict[str, str]:
        common = repr(self.source.task), self.source.split.key, self.source.seed
        labels = {*self.test_conditions, *self.fit_conditions}
        return {label: cache_key("evidence", common, self.source.key(label)) for label in labels}

    @cached_property
    def _tuning_keys(self) -> list[str]:
        scope = self.tuning_scope(0)
        return [self._evidence_keys[label] for label in scope.conditions] if scope else []
