"""Fits a rule on all the development data for `fit`, and calibrates it on decisions that were held out."""

import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from harness.errors import UserError
from harness.evaluation.benchmark import Cell
from harness.evaluation.confidence import calibrated
from harness.evaluation.development import Scope
from harness.evaluation.failures import Failures, map_surviving, noting_failure
from harness.evaluation.fitted import FittedFusion
from harness.evaluation.fitting import held_out_decisions
from harness.evaluation.judging import value_of
from harness.evaluation.scheduling import fit_all
from harness.evaluation.work import Work
from harness.execution.workers import Workers
from harness.interfaces.corruption import CLEAN
from harness.interfaces.plugin import Plugin
from harness.tasks.batch import Batch
from harness.tasks.calibration import Calibration, calibration_error


def fit_for_use(work: Work, workers: Workers, rule: int) -> tuple[FittedFusion, dict[str, Any]]:
    """The rule of this number, fitted and measured. The benchmark has one fold, which tests nothing."""
    benchmark, source = work.benchmark, work.benchmark.source
    cell, scope = Cell(rule, CLEAN), Scope(0, tuple(benchmark.fit_conditions or [CLEAN]))
    if benchmark.rules[cell.rule].knows() == "oracle":
        raise UserError(f"{benchmark.rules[rule].spec} is an oracle: it needs the labels of the data that it decides.")
    parts = scope.parts(source)
    if len({unit for part in parts for unit in source.split.held_out_units[source.items_of(part)].tolist()}) < 2:
        raise UserError("There is too little data to fit on. Add data, or a 'dev' split.")
    source.prepare(workers, {part: set(scope.conditions) for part in parts})
    source.front_end(0, workers)
    failures = Failures()
    fit_all(work, workers, [Cell(number, CLEAN) for number in range(len(benchmark.rules))], failures)
    judged = map_surviving(
        workers, "Calibrating", _Calibrator(work).calibrate, lambda: [] if failures else [(cell, scope)], failures
    )
    for _, failed in judged:
        failures.update(failed)
    if failures:
        culprit, (cause, _) = next(iter(failures.items()))
        raise UserError(f"Rule {benchmark.rules[culprit].spec} failed: {cause}")
    [((calibration, measured), _)] = judged
    return replace(work.fitted_fusion(cell, 0), calibration=calibration), measured


@dataclass
class _Calibrator:
    work: Work

    @property
    def plugins(self) -> list[Plugin]:
        return self.work.plugins

    def calibrate(self, cell: Cell, scope: Scope) -> tuple[Any, Failures]:
        failures, result = Failures(), None
        with noting_failure(failures, cell.rule):
            result = self._calibrated(cell, scope)
        return result, failures

    def _calibrated(self, cell: Cell, scope: Scope) -> tuple[Calibration, dict[str, Any]]:
        task, development = self.work.benchmark.source.task, self.work.development(scope)
        held_out = held_out_decisions(self.work.benchmark.rules[cell.rule], development)
        assert held_out is not None
        decisions, truths = held_out
        metric = self.work.benchmark.metric
        calibration = calibrated(task, decisions, truths, development.vocabulary)
        right = task.right(truths, decisions.answers)
        batch, _ = next(development.labelled())
        return calibration, {
            "conditions": list(scope.conditions),
            "held_out_decisions": len(right),
            "held_out_wrong_percent": float(100 - 100 * right.mean()),
            "metric": metric.spec,
            "held_out_value": value_of(metric, task, decisions, truths, development.vocabulary),
            "calibration_error_percent": 100 * calibration_error(calibration.confidence(decisions.scores), right),
            "rule_ms_per_item": 1000 * min(_seconds_for_one(self.work.fitted_fusion(cell, 0), batch) for _ in range(5)),
        }


def _seconds_for_one(fusion: FittedFusion, batch: Batch) -> float:
    one, started = batch.take(np.array([0])), time.perf_counter()
    fusion.decide(one)
    return time.perf_counter() - started
