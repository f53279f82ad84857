"""`run`: benchmarks rules on a corpus of recordings."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from harness.api.experiment import Experiment
from harness.api.joining import Joining
from harness.data.splits import seeds_of
from harness.evaluation.rows import Recorder, writable_leaderboard
from harness.evaluation.rules import choose_rules
from harness.evaluation.saved_scores import ScoreWriter, check_destination
from harness.execution.cache import Cache
from harness.execution.workers import Progress, open_workers
from harness.leaderboard.store import DEFAULT_FOLDER
from harness.registry.discovery import Registry
from harness.registry.specs import Choice


def run(
    *,
    fusion: Choice = "all",
    noise: Choice | None = None,
    suite: Choice | None = None,
    corpus: Choice | Path | None = None,
    task: str | None = None,
    words: str | Sequence[str] | None = None,
    count: str | None = None,
    normalise: str | None = None,
    features: Choice | None = None,
    recogniser: Choice | None = None,
    grammar: str | Path | None = None,
    nbest: int | None = None,
    train_noise: Choice | None = None,
    fit_noise: Choice | None = None,
    tune: bool = False,
    folds: int | None = None,
    split: str | None = None,
    seed: int | str | Sequence[int] | None = None,
    board: str | Path | None = None,
    save_scores: str | Path | None = None,
    plugins: Sequence[str | Path] = (),
    leaderboard: str | Path | None = DEFAULT_FOLDER,
    cache: str | Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> pa.Table:
    """Run rules under conditions, add the rows to the leaderboard unless that is None, and return them.

    The arguments are those of `bench run`. Plugins may be given as text, as objects, or as lists of either.
    Raises `UserError` for a mistake, and `RulesFailed`, after saving the other rows, if a rule fails.
    """
    started, registry = time.perf_counter(), Registry(plugins)
    options: dict[str, Any] = {
        **{"task": task, "words": words, "count": count, "normalise": normalise, "folds": folds, "split": split},
        **{"features": features, "recogniser": recogniser, "grammar": grammar, "nbest": nbest, "seed": seed},
        **{"noise": noise, "suite": suite, "train_noise": train_noise, "fit_noise": fit_noise, "corpus": corpus},
    }
    options = {key: value for key, value in options.items() if value is not None}
    joining = Joining.of(board, leaderboard, options, registry) if board is not None else None
    options = joining.options if joining else options
    rules, seeds = choose_rules(registry, fusion, tune), seeds_of(options.pop("seed", 0))
    experiment = Experiment.of(registry, options.pop("corpus", None), **options)
    folder = writable_leaderboard(leaderboard)
    if save_scores is not None:
        check_destination(Path(save_scores), len(seeds))

    with open_workers(Cache(cache), registry, jobs, scheduler, progress) as workers:
        inventory = experiment.inventory(workers)
        splits = {seed: inventory.split(experiment.splitting, seed) for seed in seeds}
        evaluations = [
            experiment.evaluation(inventory, split, seed, rules, workers.cache) for seed, split in splits.items()
        ]
        if joining:
            joining.join(inventory, evaluations[0].provider.origin, folder)
        results = Recorder(workers, folder, experiment.fitting, started).evaluate(evaluations)
        if save_scores is not None:
            ScoreWriter(evaluations[0]).write(Path(save_scores), workers)
        return results
