"""`fuse`: benchmarks rules on the scores or transcripts of the user's own systems."""

import time
from typing import Any

import pyarrow as pa
from numpy.typing import ArrayLike

from harness.api.joining import Joining
from harness.api.options import FUSE, Options, takes
from harness.api.outside import Outside, OutsideInput
from harness.api.session import workers_for, writable_leaderboard
from harness.evaluation.results import BenchmarkRunner
from harness.evaluation.rules import RuleChoice, choose_rules
from harness.registry.discovery import Registry


@takes(FUSE)
def fuse(scores: Outside, labels: ArrayLike | None = None, **keywords: Any) -> pa.Table:
    """Like `run`, on files, on `{stream: array}`, or on `{condition: {stream: array}}`.

    Arrays are `(items, classes)`; in a masked array, a masked row is a missing stream. They need `labels`:
    column indices, or members of `classes`. `speakers` gives one value for each item. So may `split`, or else
    it is `speaker` or `recording`.
    """
    started, options = time.perf_counter(), Options.of(FUSE, keywords)
    registry = Registry(options.plugins)
    rules = choose_rules(registry, options.fusion, options.tune)
    return run_on_table(OutsideInput.of(scores, labels, options, registry), rules, registry, started)


def run_on_table(
    outside: OutsideInput, rules: RuleChoice, registry: Registry, started: float, joining: Joining | None = None
) -> pa.Table:
    """Benchmarks rules on outside systems' output. `started` is the `time.perf_counter()` when the command began."""
    options, leaderboard = outside.options, writable_leaderboard(outside.options)
    benchmarks = [outside.benchmark(outside.split(seed), seed, rules) for seed in options.seed]
    if joining:
        joining.join(benchmarks[0].source, leaderboard)
    with workers_for(options, registry) as workers:
        return BenchmarkRunner(workers, leaderboard, outside.fit_noise, started).run(benchmarks)
