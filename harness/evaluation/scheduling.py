"""Hands out the work that the cache lacks: first the evidence, then the fits, then the decisions."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from harness.evaluation.benchmark import Cell
from harness.evaluation.development import Scope
from harness.evaluation.failures import Failures, map_surviving
from harness.evaluation.outcomes import Outcome
from harness.evaluation.work import Work
from harness.execution.workers import Workers


def complete(work: Work, workers: Workers) -> tuple[dict[Cell, Outcome], Failures]:
    """The outcome of every cell whose rule works, with its answers in the order of the source's `tested`."""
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
    for scope in fits:
        for part in scope.parts(source):
            needs[part].update(scope.conditions)
    source.prepare(workers, needs)
    # Rules that are fitted on the same evidence share a task, unless that would leave cores idle.
    ways = workers.jobs if len(source.folds) == 1 else 1

    def tasks() -> list[tuple[Any, ...]]:
        alive = {scope: [rule for rule in rules if rule not in failures] for scope, rules in fits.items()}
        return [(scope, rules[way::ways]) for scope, rules in alive.items() for way in range(min(ways, len(rules)))]

    for failed in map_surviving(workers, "Fitting rules", work.fit, tasks, failures):
        failures.update(failed)


def _decide_all(work: Work, workers: Workers, cells: Sequence[Cell], failures: Failures) -> dict[Cell, Outcome]:
    source = work.benchmark.source

    def tasks() -> list[tuple[Any, ...]]:
        alive = [cell for cell in cells if cell.rule not in failures]
        return [(fold, part, alive) for fold in source.folds for part in source.test_parts(fold) if alive]

    outcomes: defaultdict[Cell, Outcome] = defaultdict(Outcome)
    for decided, failed in map_surviving(workers, "Fusing", work.decide, tasks, failures):
        failures.update(failed)
        for cell, outcome in decided.items():
            outcomes[cell].add(outcome)
    for cell, outcome in outcomes.items():
        if cell.rule not in failures:
            outcome.arrange(source.tested)
            work.cache.write(work.benchmark.cell_key(cell), outcome)
    return outcomes
