"""Fits one rule on all the development data, and measures it on the halves that it didn't see."""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from harness.storage.confidence import Calibration, Decisions, calibration_error
from harness.errors import UserError, blamed_on
from harness.evaluation.deciding import Decider
from harness.evaluation.evaluation import Evaluation
from harness.evaluation.fitting import held_out
from harness.evaluation.material import FoldFit
from harness.evaluation.outcomes import Cell, Failures
from harness.evaluation.provider import Batch
from harness.execution.workers import Workers
from harness.interfaces.corruption import CLEAN

MEASURED_VALUES = 5_000_000
"""The confidence is set on a sample with about this many word scores."""


def fit_for_use(evaluation: Evaluation, workers: Workers) -> tuple[list[Decider], Calibration, dict[str, Any]]:
    """The deciders of the single streams and then of the rule, its calibration, and what was measured."""
    rule, provider = evaluation.rules[-1], evaluation.provider
    if rule.knows() == "oracle":
        raise UserError(f"{rule.spec} is an oracle: it needs the labels of the data that it decides.")
    if not provider.development_parts(0):
        raise UserError("There is too little data to fit on. Add data, or a 'dev' split.")
    scope = FoldFit(0, tuple(evaluation.fit_conditions or [CLEAN]))
    provider.prepare(workers, {part: set(scope.conditions) for part in scope.parts(provider)})
    cells = [Cell(number, CLEAN) for number in range(len(evaluation.rules))]
    failures: Failures = {}
    evaluation.fit_all(workers, cells, failures)
    for number, (cause, _) in failures.items():
        raise UserError(f"Rule {evaluation.rules[number].spec} failed: {cause}")
    deciders = [evaluation.decider(cell, 0) for cell in cells]

    material, found, right = evaluation.material(scope), [], []
    with blamed_on(f"Rule {rule.spec} failed"):
        for decider, batch in held_out(rule, material):
            found.append(Decisions.of(decider, batch))
            right.append(found[-1].answers == batch.truths)
        one = replace(batch, evidence=batch.evidence.take([0]), truths=batch.truths[:1])
        seconds = min(_seconds(deciders[-1], replace(one, evidence=one.evidence.take([0]))) for _ in range(5))
    gaps, hits = np.concatenate([own.gaps for own in found]), np.concatenate(right)
    sample = np.random.default_rng(0).permutation(len(hits))[: MEASURED_VALUES // gaps.shape[1]]
    calibration = Calibration.fit(gaps[sample], hits[sample])
    measured = {
        "conditions": list(scope.conditions),
        "held_out_decisions": len(hits),
        "held_out_wrong_percent": float(100 - 100 * hits.mean()),
        "calibration_error_percent": 100 * calibration_error(calibration.confidence(gaps), hits),
        "rule_ms_per_item": 1000 * seconds,
    }
    return deciders, calibration, measured


def _seconds(decider: Decider, batch: Batch) -> float:
    started = time.perf_counter()
    decider.decide(batch)
    return time.perf_counter() - started
