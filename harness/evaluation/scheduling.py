"""Schedules the fits and the decisions that the cache lacks, whatever the evidence comes from."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from harness.digests import digest
from harness.tasks.candidates import NBEST, Lister
from harness.evaluation.deciding import Decider
from harness.evaluation.fitting import fit
from harness.evaluation.material import FoldFit, Material, OracleFit, Scope
from harness.evaluation.outcomes import Cell, Failures, Outcome, Stopwatch, culprit_of, noting_failure
from harness.evaluation.provider import Provider
from harness.evaluation.rules import members_of
from harness.execution.cache import Cache
from harness.execution.versions import code_of
from harness.execution.workers import WorkerDied, Workers
from harness.interfaces.corruption import CLEAN
from harness.interfaces.fusion import FusionRule
from harness.interfaces.plugin import Plugin
from harness.interfaces.recogniser import Recogniser
from harness.search.graph import Weights

RETRIES = 2
"""After a worker has died for no known reason."""


@dataclass
class Evaluation:
    provider: Provider
    rules: Sequence[FusionRule]
    """The single streams come first, in their order."""
    conditions: Sequence[str]
    fit_conditions: Sequence[str]
    cache: Cache
    nbest: int = NBEST
    _deciders: dict[tuple[int, Scope], Decider] = field(default_factory=dict)

    @property
    def plugins(self) -> list[Plugin]:
        return [*self.provider.plugins, *(member for rule in self.rules for member in members_of(rule))]

    def run(self, workers: Workers) -> tuple[dict[Cell, Outcome], Failures]:
        """The outcomes of the rules that worked."""
        cells = [Cell(rule, condition) for rule in range(len(self.rules)) for condition in self.conditions]
        outcomes = {cell: self.cache.read(self._cell_key(cell)) for cell in cells}
        failures: Failures = {}
        if missing := [cell for cell in cells if outcomes[cell] is None]:
            self.fit_all(workers, missing, failures)
            outcomes.update(self._decide_all(workers, missing, failures))
        return {cell: outcome for cell, outcome in outcomes.items() if cell.rule not in failures}, failures

    def fit_all(self, workers: Workers, cells: Sequence[Cell], failures: Failures) -> None:
        fits: defaultdict[Scope, list[int]] = defaultdict(list)
        for rule, scope in dict.fromkeys((cell.rule, scope) for cell in cells for scope in self.scopes(cell)):
            if self._fit_key(rule, scope) not in self.cache:
                fits[scope].append(rule)
        tested = {cell.condition for cell in cells}
        needs = defaultdict(set, {part: set(tested) for parts in self._folds for part in parts})
        for scope in fits:
            for part in scope.parts(self.provider):
                needs[part].update(scope.conditions)
        self.provider.prepare(workers, needs)

        # Rules that fit on the same evidence share a task, unless that would leave cores idle.
        ways = workers.jobs if len(self._folds) == 1 else 1

        def tasks() -> list[tuple[Any, ...]]:
            alive = {scope: [rule for rule in rules if rule not in failures] for scope, rules in fits.items()}
            return [(scope, rules[i::ways]) for scope, rules in alive.items() for i in range(min(ways, len(rules)))]

        for failed in self._map(workers, "Fitting rules", self.fit, tasks, failures):
            failures.update(failed)

    def _decide_all(self, workers: Workers, cells: Sequence[Cell], failures: Failures) -> dict[Cell, Outcome]:
        def tasks() -> list[tuple[Any, ...]]:
            alive = [cell for cell in cells if cell.rule not in failures]
            return [(fold, part, alive) for fold, parts in enumerate(self._folds) for part in parts if alive]

        outcomes: defaultdict[Cell, Outcome] = defaultdict(Outcome)
        for found, failed in self._map(workers, "Fusing", self.decide, tasks, failures):
            failures.update(failed)
            for cell, outcome in found.items():
                outcomes[cell].add(outcome)
        for cell, outcome in outcomes.items():
            if cell.rule not in failures:
                outcome.predictions = [np.concatenate(outcome.predictions)]
                self.cache.write(self._cell_key(cell), outcome)
        return outcomes

    def _map(
        self,
        workers: Workers,
        stage: str,
        method: Callable[..., Any],
        tasks: Callable[[], list[tuple[Any, ...]]],
        failures: Failures,
    ) -> list[Any]:
        """Other people's code runs in other processes. A rule that ends one fails, and the rest start again."""
        risky = (plugin for plugin in self.plugins if isinstance(plugin, FusionRule | Recogniser))
        apart, retries = any(map(workers.registry.is_foreign, risky)), RETRIES
        rule_of = {culprit_of(rule): rule for rule in range(len(self.rules))}
        while True:
            try:
                return workers.map(stage, method, tasks(), apart)
            except WorkerDied as death:
                if death.culprit in rule_of:
                    cause = "it ended its process, or ran out of memory"
                    failures[rule_of[death.culprit]] = cause, cause
                elif death.culprit or (retries := retries - 1) < 0:
                    raise

    @cached_property
    def _folds(self) -> Sequence[Sequence[Hashable]]:
        return self.provider.test_parts()

    def met(self, cell: Cell) -> Sequence[str]:
        """The conditions that the rule is fitted on for this cell."""
        return next((scope.conditions for scope in self.scopes(cell)), ())

    def scopes(self, cell: Cell) -> Sequence[Scope]:
        """One for all folds, one for each, or none. For sentences even a blind rule has weights to set."""
        knowledge = self.rules[cell.rule].knows()
        if knowledge == "oracle":
            return [OracleFit((cell.condition,))]
        if knowledge != "fitted" and not self.provider.setting.sentences:
            return []
        plain = (CLEAN,) if CLEAN in (*self.conditions, *self.fit_conditions) else tuple(self.fit_conditions)
        conditions = tuple(self.fit_conditions) if knowledge == "fitted" else plain
        return [FoldFit(fold, conditions) for fold in range(len(self._folds))]

    @cached_property
    def _evidence_keys(self) -> dict[str, str]:
        code = code_of("evaluation", "interfaces", "search", "segments.py", "text")
        nbest = self.provider.setting.sentences and self.nbest
        return {
            label: digest(code, self.provider.key(label), nbest) for label in {*self.conditions, *self.fit_conditions}
        }

    def _fit_key(self, rule: int, scope: Scope) -> str:
        evidence = [self._evidence_keys[label] for label in scope.conditions]
        return "fit-" + digest(self.rules[rule].cache_key, repr(scope), evidence, self.provider.seed)

    def _cell_key(self, cell: Cell) -> str:
        fits = [self._fit_key(cell.rule, scope) for scope in self.scopes(cell)[:1]]
        return "row-" + digest(self.rules[cell.rule].cache_key, self._evidence_keys[cell.condition], fits)

    def fit(self, scope: Scope, rules: Iterable[int]) -> Failures:
        material = self.material(scope)
        failures: Failures = {}
        for rule in rules:
            with noting_failure(failures, rule):
                self._fitted(rule, material)
        return failures

    def material(self, scope: Scope) -> Material:
        return Material(self.provider, scope, self.lister(scope.fold if isinstance(scope, FoldFit) else 0))

    def lister(self, fold: int) -> Lister:
        return Lister(self.nbest, lambda stream: self.decider(Cell(stream, CLEAN), fold).weights or Weights())

    def _fitted(self, rule: int, material: Material) -> Decider:
        if (rule, material.scope) not in self._deciders:
            key = self._fit_key(rule, material.scope)
            self._deciders[rule, material.scope] = self.cache.get(key, partial(fit, self.rules[rule], material))
        return self._deciders[rule, material.scope]

    def decider(self, cell: Cell, fold: int) -> Decider:
        if not (scopes := self.scopes(cell)):
            return Decider(self.rules[cell.rule])
        return self._fitted(cell.rule, self.material(scopes[fold % len(scopes)]))

    def decide(self, fold: int, part: Hashable, cells: Sequence[Cell]) -> tuple[Mapping[Cell, Outcome], Failures]:
        """Apply rules to one part of the test data. It is stored too, so that an interrupted run resumes."""
        key = "decisions-" + digest(part, cells, [self._cell_key(cell) for cell in cells])
        if (stored := self.cache.read(key)) is not None:
            return stored, {}
        outcomes, lister, stopwatch = {cell: Outcome() for cell in cells}, self.lister(fold), Stopwatch()
        failures: Failures = {}
        by_condition: defaultdict[str, dict[Cell, Decider]] = defaultdict(dict)
        for cell in (cell for cell in cells if cell.rule not in failures):
            with noting_failure(failures, cell.rule):
                by_condition[cell.condition][cell] = decider = self.decider(cell, fold)
                if part == self._folds[fold][0] and fold < len(self.scopes(cell)):
                    outcomes[cell].fitted = [decider.record]
        for raw in self.provider.batches(part, list(by_condition)):
            sentences = self.provider.setting.sentences
            batch = replace(raw, evidence=lister.listed(raw.evidence, raw.grammar)) if sentences else raw
            for cell, decider in by_condition[batch.condition].items():
                if cell.rule not in failures:
                    with noting_failure(failures, cell.rule):
                        outcomes[cell].add(stopwatch.apply(decider, batch, raw))
        if not failures:
            self.cache.write(key, outcomes)
        return outcomes, failures
