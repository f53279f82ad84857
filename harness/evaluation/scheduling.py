"""Hands out the work that the cache lacks: the evidence, the fits, the calibrations and the decisions."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from itertools import filterfalse
from typing import Any

from harness.evaluation.benchmark import Cell
from harness.evaluation.development import Scope
from harness.evaluation.failures import Failures, map_surviving
from harness.evaluation.outcomes import Outcome
from harness.evaluation.rules import is_joint
from harness.evaluation.source import EvidenceSource
from harness.evaluation.work import Work
from harness.execution.workers import Workers


def run_cells(work: Work, workers: Workers) -> tuple[dict[Cell, Outcome], Failures]:
    """Compute the cells that the cache lacks. The outcomes' items are places in the source's `tested`."""
    outcomes = {cell: work.cache.read(work.benchmark.cell_key(cell)) for cell in work.benchmark.cells}
    failures = Failures()
    if missing := [cell for cell, outcome in outcomes.items() if outcome is None]:
        fit_all(work, workers, missing, failures)
        outcomes |= _decide_all(work, workers, missing, failures)
    return {cell: outcome for cell, outcome in outcomes.items() if cell.rule not in failures}, failures


def fit_all(work: Work, workers: Workers, cells: Sequence[Cell], failures: Failures) -> None:
    """Prepare the evidence for these cells, and make the fits that they need."""
    benchmark, source = work.benchmark, work.benchmark.source
    wanted = {(cell.rule, benchmark.scope(cell, fold)): None for cell in cells for fold in source.folds}
    fits: defaultdict[Scope, list[int]] = defaultdict(list)
    for rule, scope in wanted:
        if scope and benchmark.fit_key(rule, scope) not in work.cache:
            fits[scope].append(rule)
    tested = {cell.condition for cell in cells}
    needs = defaultdict(set, {part: set(tested) for fold in source.folds for part in source.test_parts(fold)})
    joint = {number for number, rule in enumerate(benchmark.rules) if is_joint(rule)}
    for scope, rules in fits.items():
        trained_on = source.training_parts(scope.model_fold) if joint.intersection(rules) else []
        fitted_on = scope.parts(source) if source.task.tunes or not joint.issuperset(rules) else []
        for part in (*trained_on, *fitted_on):
            needs[part].update(scope.conditions)
    source.prepare(workers, needs)
    shares = _tasks_per_fold(source, workers)

    def tasks() -> list[tuple[Any, ...]]:
        """Joint models take longest and share nothing, so each has a task of its own, and they come first."""
        alone, together = [], []
        for scope, rules in fits.items():
            alive = [rule for rule in rules if rule not in failures]
            alone += [(scope, [rule]) for rule in alive if rule in joint]
            others = [rule for rule in alive if rule not in joint]
            together += [(scope, hand) for hand in _dealt(others, shares)]
        return alone + together

    for failed in map_surviving(workers, "Fitting rules", work.fit, tasks, failures):
        failures.update(failed)


def _decide_all(work: Work, workers: Workers, cells: Sequence[Cell], failures: Failures) -> dict[Cell, Outcome]:
    """Calibrate each rule, decide the remaining test parts, and cache each cell's outcome."""
    benchmark, source = work.benchmark, work.benchmark.source
    outcomes: defaultdict[Cell, Outcome] = defaultdict(Outcome)

    def gather(stage: str, method: Callable[..., Any], tasks: Callable[[], list[tuple[Any, ...]]]) -> None:
        for decided, failed in map_surviving(workers, stage, method, tasks, failures):
            failures.update(failed)
            for cell, outcome in decided.items():
                outcomes[cell].add(outcome)

    def needs_calibrating(rule: int) -> bool:
        is_stored = all(benchmark.calibration_key(rule, fold) in work.cache for fold in source.folds)
        return not is_stored or not wanted.isdisjoint(benchmark.calibrating_cells(rule))

    wanted = set(cells)
    uncalibrated = list(filter(needs_calibrating, dict.fromkeys(cell.rule for cell in cells)))
    calibrating = {cell for rule in uncalibrated for cell in benchmark.calibrating_cells(rule)}

    def calibrations() -> list[tuple[Any, ...]]:
        alive = [rule for rule in uncalibrated if rule not in failures]
        shares = _tasks_per_fold(source, workers)
        groups = list(filter(benchmark.adapts, alive)), list(filterfalse(benchmark.adapts, alive))
        return [(fold, hand) for rules in groups for fold in source.folds for hand in _dealt(rules, shares)]

    def decisions() -> list[tuple[Any, ...]]:
        pooled: defaultdict[tuple[int, str], list[Cell]] = defaultdict(list)
        by_part: defaultdict[tuple[int, Hashable], list[Cell]] = defaultdict(list)
        decided_parts = cache(benchmark.calibrating_parts)
        for fold in source.folds:
            parts = source.test_parts(fold)
            for cell in (cell for cell in cells if cell.rule not in failures):
                # Calibrating has already decided the first parts of some cells.
                left = parts[len(decided_parts(fold, cell.rule)) :] if cell in calibrating else parts
                if left and benchmark.adapts(cell.rule):
                    pooled[fold, cell.condition].append(cell)
                    continue
                for part in left:
                    by_part[fold, part].append(cell)
        tasks: list[tuple[Any, ...]] = [(fold, [part], task_cells) for (fold, part), task_cells in by_part.items()]
        return tasks + [(fold, source.test_parts(fold), task_cells) for (fold, _), task_cells in pooled.items()]

    gather("Fusing", work.calibrate, calibrations)
    gather("Fusing", work.decide, decisions)
    finished = {cell: outcomes[cell] for cell in cells if cell.rule not in failures}
    for cell, outcome in finished.items():
        outcome.merge_batches(source.tested)
        work.cache.write(benchmark.cell_key(cell), outcome)
    return finished


def _dealt(rules: list[int], shares: int) -> list[list[int]]:
    """The rules dealt out in turn into at most `shares` lists, none of them empty."""
    return [rules[share::shares] for share in range(min(shares, len(rules)))]


def _tasks_per_fold(source: EvidenceSource, workers: Workers) -> int:
    """Rules that work on the same evidence share a task, unless that would leave cores idle."""
    return workers.jobs if len(source.folds) == 1 else 1
