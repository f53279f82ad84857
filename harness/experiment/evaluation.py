"""Fits and applies the rules, whatever the evidence comes from."""

import time
import traceback
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, MutableMapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np

from harness.arrays import Array
from harness.digests import digest
from harness.errors import WriteError, describe
from harness.execution.cache import Cache
from harness.execution.versions import code_of
from harness.execution.workers import Workers
from harness.experiment.examples import Replay
from harness.experiment.source import Batch, Source
from harness.interfaces.evidence import Examples, StreamEvidence
from harness.interfaces.fusion import FrameRule, FusionRule
from harness.interfaces.plugin import Plugin

Scope: TypeAlias = int | str
"""What one fit serves: a fold for a fitted rule, a condition for an oracle."""
Failures: TypeAlias = dict[int, str]
"""The traceback of each rule that failed, by its index."""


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


@dataclass
class Evaluation:
    source: Source
    rules: Sequence[FusionRule]
    conditions: Sequence[str]
    fit_conditions: Sequence[str]
    seed: int
    cache: Cache
    _fitted: dict[tuple[int, Scope], FusionRule] = field(default_factory=dict)
    _warm: set[int] = field(default_factory=set)

    @property
    def plugins(self) -> list[Plugin]:
        return [*self.source.plugins, *self.rules]

    def run(self, workers: Workers) -> tuple[dict[Cell, Outcome], Failures]:
        """The outcomes of the rules that worked, computing only what the cache lacks."""
        cells = [Cell(rule, condition) for rule in range(len(self.rules)) for condition in self.conditions]
        outcomes = {cell: self.cache.read(self._cell_key(cell)) for cell in cells}
        missing = [cell for cell in cells if outcomes[cell] is None]
        failures: Failures = {}
        if missing:
            outcomes.update(self._compute(workers, missing, failures))
        return {cell: outcome for cell, outcome in outcomes.items() if cell.rule not in failures}, failures

    def _compute(self, workers: Workers, cells: Sequence[Cell], failures: Failures) -> dict[Cell, Outcome]:
        folds = self.source.test_parts()
        fits: defaultdict[Scope, list[int]] = defaultdict(list)
        for rule, scope in dict.fromkeys((cell.rule, scope) for cell in cells for scope in self._scopes(cell)):
            if self._fit_key(rule, scope) not in self.cache:
                fits[scope].append(rule)
        needs = defaultdict(set, {part: {cell.condition for cell in cells} for parts in folds for part in parts})
        for scope in fits:
            parts, conditions = self._material(scope)
            for part in parts:
                needs[part].update(conditions)
        self.source.prepare(workers, needs)

        # Rules that fit on the same evidence share a task, unless that would leave cores idle.
        ways = workers.jobs if sum(isinstance(scope, int) for scope in fits) == 1 else 1
        fit_tasks = [(scope, rules[i::ways]) for scope, rules in fits.items() for i in range(min(ways, len(rules)))]
        for failed in workers.map("Fitting rules", self.fit, fit_tasks):
            failures.update(failed)

        cells = [cell for cell in cells if cell.rule not in failures]
        outcomes = {cell: Outcome() for cell in cells}
        tasks = [(fold, part, cells) for fold, parts in enumerate(folds) for part in parts]
        for found, failed in workers.map("Fusing", self.decide, tasks if cells else []):
            failures.update(failed)
            for cell, outcome in found.items():
                outcomes[cell].add(outcome)
        for cell, outcome in outcomes.items():
            if cell.rule not in failures:
                outcome.predictions = [np.concatenate(outcome.predictions)]
                self.cache.write(self._cell_key(cell), outcome)
        return outcomes

    def _scopes(self, cell: Cell) -> Sequence[Scope]:
        knowledge = self.rules[cell.rule].knows()
        return [] if knowledge == "blind" else [cell.condition] if knowledge == "oracle" else self._folds

    @cached_property
    def _folds(self) -> range:
        return range(len(self.source.test_parts()))

    def _material(self, scope: Scope) -> tuple[Sequence[Hashable], Sequence[str]]:
        """The parts and conditions that a fit may see. Only here can test labels reach a rule."""
        if isinstance(scope, str):
            return [part for parts in self.source.test_parts() for part in parts], [scope]
        return self.source.development_parts(scope), self.fit_conditions

    @cached_property
    def _evidence_keys(self) -> dict[str, str]:
        return {label: self.source.key(label) for label in {*self.conditions, *self.fit_conditions}}

    def _fit_key(self, rule: int, scope: Scope) -> str:
        evidence = [
            self._evidence_keys[label] for label in ([scope] if isinstance(scope, str) else self.fit_conditions)
        ]
        return "fit-" + digest(_code(), self.rules[rule].cache_key, scope, evidence, self.seed)

    def _cell_key(self, cell: Cell) -> str:
        fits = [self._fit_key(cell.rule, scope) for scope in self._scopes(cell)[:1]]
        evidence = self._evidence_keys[cell.condition]
        return "row-" + digest(_code(), self.rules[cell.rule].cache_key, evidence, fits)

    def fit(self, scope: Scope, rules: Iterable[int]) -> Failures:
        examples = self._examples(scope)
        failures: Failures = {}
        for rule in rules:
            with _noting_failure(failures, rule):
                self._fitted_rule(rule, scope, examples)
        return failures

    def _examples(self, scope: Scope) -> Examples:
        return Examples(Replay(self.source, *self._material(scope)), self.seed)

    def _fitted_rule(self, rule: int, scope: Scope, examples: Examples | None = None) -> FusionRule:
        def learn() -> FusionRule:
            # A copy keeps a rule that stores what it learns on itself from carrying it into another fold.
            return deepcopy(self.rules[rule]).checked_fit(examples or self._examples(scope))

        if (rule, scope) not in self._fitted:
            self._fitted[rule, scope] = self.cache.get(self._fit_key(rule, scope), learn)
        return self._fitted[rule, scope]

    def decide(self, fold: int, part: Hashable, cells: Sequence[Cell]) -> tuple[Mapping[Cell, Outcome], Failures]:
        """Apply rules to one part of the test data. It is stored too, so that an interrupted run resumes."""
        key = "decisions-" + digest(part, cells, [self._cell_key(cell) for cell in cells])
        if (stored := self.cache.read(key)) is not None:
            return stored, {}
        outcomes = {cell: Outcome() for cell in cells}
        failures: Failures = {}
        by_condition = defaultdict(list)
        for cell in cells:
            by_condition[cell.condition].append(cell)
        opens_fold = part == self.source.test_parts()[fold][0]
        timed: MutableMapping[StreamEvidence, float] = WeakKeyDictionary()
        for batch in self.source.batches(part, list(by_condition)):
            decoding_seconds = _decode_streams(batch, timed)
            for cell in by_condition[batch.condition]:
                if cell.rule in failures:
                    continue
                with _noting_failure(failures, cell.rule):
                    rule, outcome = self.rules[cell.rule], outcomes[cell]
                    if scopes := self._scopes(cell):
                        rule = self._fitted_rule(cell.rule, scopes[fold % len(scopes)])
                        if opens_fold and fold < len(scopes):
                            outcome.fitted = [_plain_parameters(rule)]
                    if cell.rule not in self._warm:
                        rule.checked_score(batch.evidence)  # imports and compilation are not the rule's time
                        self._warm.add(cell.rule)
                    outcome.add(_apply(rule, batch, decoding_seconds))
        if not failures:
            self.cache.write(key, outcomes)
        return outcomes, failures


def _code() -> list[str]:
    """This stage's own, and the helpers that rules reach through the public API."""
    return [code_of()]


def _decode_streams(batch: Batch, timed: MutableMapping[StreamEvidence, float]) -> float:
    """Do the work that rules share, so that the first to ask isn't charged for it. Returns decoding's time."""
    if batch.evidence.shared_states:
        _ = batch.evidence.frame_scores
    for stream in batch.evidence.streams:
        if stream not in timed:
            stream.decoder.for_items(1, 1).decode([[0]])  # loads the kernel
            started = time.perf_counter()
            _ = stream.word_scores
            timed[stream] = time.perf_counter() - started
    return sum(timed[stream] for stream in batch.evidence.streams)


def _apply(rule: FusionRule, batch: Batch, decoding_seconds: float) -> Outcome:
    started = time.perf_counter()
    scores = rule.checked_score(batch.evidence)
    candidates = np.flatnonzero(batch.trained)
    predictions = candidates[scores[:, candidates].argmax(axis=1)].astype(np.int32)
    # A frame rule decodes for itself. Other rules build on the streams' own decoding.
    seconds = time.perf_counter() - started + (0 if isinstance(rule, FrameRule) else decoding_seconds)
    outcome = Outcome([predictions], seconds, batch.scoring_seconds)
    outcome.diagnostics.update({str(name): float(value) for name, value in rule.diagnose(batch.evidence).items()})
    outcome.measured.update({name: list(values) for name, values in batch.measured.items()})
    return outcome


def _plain_parameters(rule: FusionRule) -> dict[str, Any]:
    def is_plain(value: object) -> bool:
        return isinstance(value, str | int | float) or (isinstance(value, tuple) and all(map(is_plain, value)))

    return {key: value for key in type(rule).model_fields if is_plain(value := getattr(rule, key))}


@contextmanager
def _noting_failure(failures: Failures, rule: int) -> Iterator[None]:
    try:
        yield
    except WriteError:  # a full disk is not the rule's fault
        raise
    except (Exception, SystemExit) as error:
        failures[rule] = describe(error), traceback.format_exc()
