"""The pieces of a benchmark that workers do: fitting rules for a fold, and calibrating and deciding its test data."""

import time
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from harness.arrays import Array
from harness.evaluation.benchmark import Benchmark, Cell
from harness.evaluation.confidence import FoldCalibration, calibrated
from harness.evaluation.development import DevelopmentSet, Scope
from harness.evaluation.failures import Failures, noting_failure
from harness.evaluation.fitted import FittedFusion, FittedRule
from harness.evaluation.fitting import fit_rule, held_out_decisions
from harness.evaluation.outcomes import Outcome
from harness.evaluation.pools import pooled
from harness.evaluation.rules import pool_size
from harness.evaluation.stopwatch import Stopwatch
from harness.execution.cache import Cache, cache_key
from harness.interfaces.plugin import Plugin
from harness.tasks.batch import Batch, Decisions

type Outcomes = dict[Cell, Outcome]


class _Decided(NamedTuple):
    """One batch of one cell, before it is calibrated."""

    cell: Cell
    items: Array
    decisions: Decisions
    outcome: Outcome


@dataclass
class Work:
    """A benchmark's pieces of work. Each takes what it needs from the cache, and computes whatever is missing there."""

    benchmark: Benchmark
    cache: Cache
    _fitted_rules: dict[tuple[int, Scope], FittedRule] = field(default_factory=dict)
    _calibrations: dict[tuple[int, int], FoldCalibration] = field(default_factory=dict)

    @property
    def plugins(self) -> list[Plugin]:
        return self.benchmark.plugins

    def fit(self, scope: Scope, rules: Iterable[int]) -> Failures:
        """Fit these rules on one development set, which is scored once for them all."""
        development, failures = self.development(scope), Failures()
        for rule in rules:
            with noting_failure(failures, rule):
                self._fitted_rule(rule, scope, development)
        return failures

    def calibrate(self, fold: int, rules: Sequence[int]) -> tuple[Outcomes, Failures]:
        """Store each rule's calibration for a fold.

        Without a `dev` part, this decides the first test parts and cross-fits on them. Their outcomes are returned, so
        that they are not decided twice.
        Either all of the rules adapt, or none does.
        """
        benchmark, source, failures = self.benchmark, self.benchmark.source, Failures()
        cells = [cell for rule in rules for cell in benchmark.calibrating_cells(rule)]
        parts = benchmark.calibrating_parts(fold, rules[0])
        key = self._outcomes_key(parts, cells)
        is_calibrated = all(self.cache.read(benchmark.calibration_key(rule, fold)) is not None for rule in rules)
        if is_calibrated and (stored := self.cache.read(key)) is not None:
            return stored, failures
        decided = list(self._decide_batches(fold, parts, cells, failures))
        for rule in (rule for rule in rules if rule not in failures):
            with noting_failure(failures, rule):
                if batches := [batch for batch in decided if batch.cell.rule == rule]:
                    items = np.concatenate([batch.items for batch in batches])
                    decisions = Decisions.joined([batch.decisions for batch in batches])
                    vocabulary = source.front_end(fold).vocabulary
                    calibration = FoldCalibration.across_test(source, items, decisions, vocabulary)
                else:
                    calibration = self._calibrated_on_development(rule, fold)
                self._calibrations[rule, fold] = calibration
                self.cache.write(benchmark.calibration_key(rule, fold), calibration)
        return self._calibrated_outcomes(fold, decided, failures, key), failures

    def decide(self, fold: int, parts: Sequence[Hashable], cells: Sequence[Cell]) -> tuple[Outcomes, Failures]:
        """Decide some parts of a fold's test data. The result is stored too, so that an interrupted run resumes."""
        key, failures = self._outcomes_key(parts, cells), Failures()
        if (stored := self.cache.read(key)) is not None:
            return stored, failures
        decided = self._decide_batches(fold, parts, cells, failures)
        return self._calibrated_outcomes(fold, decided, failures, key), failures

    def fitted_fusion(self, cell: Cell, fold: int) -> FittedFusion:
        """What the fold tests for this cell."""
        scope = self.benchmark.scope(cell, fold)
        unfitted = self.benchmark.rules[cell.rule]
        rule = self._fitted_rule(cell.rule, scope) if scope else FittedRule(unfitted, pool_size=pool_size(unfitted))
        return FittedFusion(self.benchmark.source.front_end(fold), self.stream_tunings(fold), rule)

    def development(self, scope: Scope) -> DevelopmentSet:
        untuned = self._untuned_development(scope)
        return replace(untuned, stream_tunings=self.stream_tunings(scope.model_fold, untuned))

    def stream_tunings(self, fold: int, at_hand: DevelopmentSet | None = None) -> tuple[Any, ...]:
        """The tuning of each stream's own decisions. `at_hand` saves scoring the data again, if it has that scope."""
        streams = range(len(self.benchmark.source.setting.streams))
        if (scope := self.benchmark.tuning_scope(fold)) is None:
            return tuple(None for _ in streams)
        development = at_hand if at_hand and at_hand.scope == scope else self._untuned_development(scope)
        return tuple(self._fitted_rule(stream, scope, development).tuning for stream in streams)

    def _decide_batches(
        self, fold: int, parts: Sequence[Hashable], cells: Sequence[Cell], failures: Failures
    ) -> Iterator[_Decided]:
        stopwatch = Stopwatch()
        by_pool_size: defaultdict[int | None, dict[str, dict[Cell, FittedFusion]]] = defaultdict(dict)
        for cell in (cell for cell in cells if cell.rule not in failures):
            with noting_failure(failures, cell.rule):
                fusion = self.fitted_fusion(cell, fold)
                by_pool_size[fusion.fitted_rule.pool_size].setdefault(cell.condition, {})[cell] = fusion
        for size, by_condition in by_pool_size.items():
            for batch in self._batches(parts, list(by_condition), size):
                for cell, fusion in by_condition[batch.condition].items():
                    if cell.rule in failures:
                        continue
                    with noting_failure(failures, cell.rule):
                        batch = fusion.prepare(batch)  # only the first does any work
                        decisions, seconds = stopwatch.decide(fusion, batch)
                        outcome = Outcome.of(fusion, batch, decisions, seconds)
                    if cell.rule not in failures:
                        yield _Decided(cell, batch.items, decisions, outcome)

    def _batches(self, parts: Sequence[Hashable], conditions: Sequence[str], size: int | None) -> Iterator[Batch]:
        """The parts' batches, which are regrouped into pools if a pool `size` is given."""
        source = self.benchmark.source
        if size is None:
            return (batch for part in parts for batch in source.batches(part, conditions))
        return pooled(source.by_condition(parts, conditions), source.split.items.ids, size, source.seed)

    def _calibrated_outcomes(self, fold: int, decided: Iterable[_Decided], failures: Failures, key: str) -> Outcomes:
        """The outcomes with their probabilities, which are stored under `key` unless a rule has failed."""
        outcomes: defaultdict[Cell, Outcome] = defaultdict(Outcome)
        for cell, items, decisions, outcome in (batch for batch in decided if batch.cell.rule not in failures):
            beliefs = self._calibration(cell.rule, fold).beliefs(self.benchmark.source, items, decisions)
            outcome.beliefs = {name: [values] for name, values in beliefs.items() if self.benchmark.keeps(name)}
            if (scope := self.benchmark.scope(cell, fold)) and cell not in outcomes:
                fitted = self._fitted_rule(cell.rule, scope)
                outcome.fitted[scope.fold], outcome.fit_seconds[scope.fold] = fitted.record, fitted.seconds
            outcomes[cell].add(outcome)
        if not failures:
            self.cache.write(key, dict(outcomes))
        return dict(outcomes)

    def _outcomes_key(self, parts: Sequence[Hashable], cells: Sequence[Cell]) -> str:
        return cache_key("decisions", parts, cells, list(map(self.benchmark.cell_key, cells)))

    def _calibration(self, rule: int, fold: int) -> FoldCalibration:
        if (rule, fold) not in self._calibrations:
            if (stored := self.cache.read(self.benchmark.calibration_key(rule, fold))) is None:
                self.calibrate(fold, [rule])  # the cache has dropped it, or is another machine's
            else:
                self._calibrations[rule, fold] = stored
        return self._calibrations[rule, fold]

    def _calibrated_on_development(self, rule: int, fold: int) -> FoldCalibration:
        development = self.development(self.benchmark.calibration_scope(rule, fold))
        held_out = held_out_decisions(self.benchmark.rules[rule], development)
        assert held_out is not None
        return FoldCalibration([calibrated(self.benchmark.source.task, *held_out, development.vocabulary)])

    def _untuned_development(self, scope: Scope) -> DevelopmentSet:
        untuned = tuple(None for _ in self.benchmark.source.setting.streams)
        return DevelopmentSet(self.benchmark.source, scope, untuned, self.benchmark.metric)

    def _fitted_rule(self, rule: int, scope: Scope, development: DevelopmentSet | None = None) -> FittedRule:
        def fit() -> FittedRule:
            started = time.perf_counter()
            fitted = fit_rule(self.benchmark.rules[rule], development or self.development(scope))
            return replace(fitted, seconds=time.perf_counter() - started)

        if (rule, scope) not in self._fitted_rules:
            self._fitted_rules[rule, scope] = self.cache.get(self.benchmark.fit_key(rule, scope), fit)
        return self._fitted_rules[rule, scope]
