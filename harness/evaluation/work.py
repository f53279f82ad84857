"""The pieces of a benchmark that workers do: fitting rules for a fold, and deciding a part of its test data."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from harness.evaluation.benchmark import Benchmark, Cell
from harness.evaluation.development import DevelopmentSet, Scope
from harness.evaluation.failures import Failures, noting_failure
from harness.evaluation.fitted import FittedFusion, FittedRule
from harness.evaluation.fitting import fit_rule
from harness.evaluation.outcomes import Outcome
from harness.evaluation.stopwatch import Stopwatch
from harness.execution.cache import Cache, cache_key
from harness.interfaces.plugin import Plugin


@dataclass
class Work:
    """Each method takes what it needs from the cache, and computes whatever is missing there."""

    benchmark: Benchmark
    cache: Cache
    _fitted_rules: dict[tuple[int, Scope], FittedRule] = field(default_factory=dict)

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

    def decide(self, fold: int, part: Hashable, cells: Sequence[Cell]) -> tuple[dict[Cell, Outcome], Failures]:
        """Decide one part of a fold's test data. The result is stored too, so that an interrupted run resumes."""
        key = cache_key("decisions", part, cells, list(map(self.benchmark.cell_key, cells)))
        if (stored := self.cache.read(key)) is not None:
            return stored, Failures()
        outcomes, failures, stopwatch = {cell: Outcome() for cell in cells}, Failures(), Stopwatch()
        by_condition: defaultdict[str, dict[Cell, FittedFusion]] = defaultdict(dict)
        for cell in (cell for cell in cells if cell.rule not in failures):
            with noting_failure(failures, cell.rule):
                by_condition[cell.condition][cell] = fusion = self.fitted(cell, fold)
                if scope := self.benchmark.scope(cell, fold):
                    outcomes[cell].fitted[scope.fold] = fusion.fitted_rule.record
        for batch in self.benchmark.source.batches(part, list(by_condition)):
            for cell, fusion in by_condition[batch.condition].items():
                if cell.rule not in failures:
                    with noting_failure(failures, cell.rule):
                        batch = fusion.prepare(batch)  # only the first does any work
                        outcomes[cell].add(Outcome.of(fusion, batch, *stopwatch.decide(fusion, batch)))
        if not failures:
            self.cache.write(key, outcomes)
        return outcomes, failures

    def fitted(self, cell: Cell, fold: int) -> FittedFusion:
        """What the fold tests for this cell."""
        scope = self.benchmark.scope(cell, fold)
        rule = self._fitted_rule(cell.rule, scope) if scope else FittedRule(self.benchmark.rules[cell.rule])
        return FittedFusion(self.benchmark.source.front_end(fold), self.stream_tunings(fold), rule)

    def development(self, scope: Scope) -> DevelopmentSet:
        untuned = self._untuned(scope)
        return replace(untuned, stream_tunings=self.stream_tunings(scope.fold or 0, untuned))

    def stream_tunings(self, fold: int, at_hand: DevelopmentSet | None = None) -> tuple[Any, ...]:
        """The tuning of each stream's own decisions. `at_hand` saves scoring the data again, if it has that scope."""
        streams = range(len(self.benchmark.source.setting.streams))
        if (scope := self.benchmark.tuning_scope(fold)) is None:
            return tuple(None for _ in streams)
        development = at_hand if at_hand and at_hand.scope == scope else self._untuned(scope)
        return tuple(self._fitted_rule(stream, scope, development).tuning for stream in streams)

    def _untuned(self, scope: Scope) -> DevelopmentSet:
        return DevelopmentSet(self.benchmark.source, scope, tuple(None for _ in self.benchmark.source.setting.streams))

    def _fitted_rule(self, rule: int, scope: Scope, development: DevelopmentSet | None = None) -> FittedRule:
        if (rule, scope) not in self._fitted_rules:
            self._fitted_rules[rule, scope] = self.cache.get(
                self.benchmark.fit_key(rule, scope),
                lambda: fit_rule(self.benchmark.rules[rule], development or self.development(scope)),
            )
        return self._fitted_rules[rule, scope]
