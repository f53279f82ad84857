"""`fuse`: benchmarks rules on the scores or transcripts of the user's own systems."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
from numpy.typing import ArrayLike

from harness.api.experiment import check_nbest
from harness.api.outside import Outside, fit_conditions, read_outside, require_labels
from harness.data.splits import Splitting, seeds_of
from harness.data.scales import Scale
from harness.tasks.candidates import NBEST
from harness.evaluation.evaluation import Evaluation
from harness.evaluation.provider import as_flags
from harness.evaluation.rows import Recorder, writable_leaderboard
from harness.evaluation.rules import choose_rules
from harness.evaluation.tables import Table, check_streams
from harness.execution.cache import Cache
from harness.execution.workers import Progress, open_workers
from harness.leaderboard.store import DEFAULT_FOLDER
from harness.registry.discovery import Registry
from harness.registry.specs import Choice


def fuse(
    scores: Outside,
    labels: ArrayLike | None = None,
    *,
    fusion: Choice = "all",
    scale: Scale | None = None,
    probabilities: bool = False,
    absent: str | None = None,
    classes: ArrayLike | None = None,
    speakers: ArrayLike | None = None,
    split: ArrayLike | None = None,
    reference: str | Path | None = None,
    alphabet: str | Path | None = None,
    blank: str | None = None,
    delimiter: str | None = None,
    count: str = "words",
    normalise: str = "standard",
    nbest: int = NBEST,
    name: str | None = None,
    synthetic: bool = False,
    fit_noise: str | Sequence[str] | None = None,
    tune: bool = False,
    folds: int = 5,
    seed: int | str | Sequence[int] = 0,
    plugins: Sequence[str | Path] = (),
    leaderboard: str | Path | None = DEFAULT_FOLDER,
    cache: str | Path | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> pa.Table:
    """Like `run`, on files, on `{stream: array}`, or on `{condition: {stream: array}}`.

    Arrays are `(items, classes)`; in a masked array, a masked row is a missing stream. They need `labels`:
    column indices, or members of `classes`. `speakers` gives one value for each item. So may `split`, or else
    it is `speaker` or `recording`.
    """
    started, registry = time.perf_counter(), Registry(plugins)
    choice, seeds = choose_rules(registry, fusion, tune), seeds_of(seed)
    splitting, folder = Splitting(folds, split if isinstance(split, str) else None), writable_leaderboard(leaderboard)
    check_nbest(nbest)
    data, naming = read_outside(
        scores, labels, scale=scale, probabilities=probabilities, absent=absent, classes=classes, speakers=speakers,
        parts=None if splitting.by else split, reference=reference, alphabet=alphabet, count=count, normalise=normalise,
        blank=blank, delimiter=delimiter, name=name, synthetic=synthetic,
    )  # fmt: skip
    require_labels(data)
    check_streams(data)
    options = {"folds": folds, "split": splitting.by, "nbest": None if nbest == NBEST else nbest}
    naming = replace(naming, command=[*naming.command, *as_flags(options)])
    tables = [Table.split(data, naming, splitting, seed) for seed in seeds]
    rules = choice.for_setting(data.setting, all(map(len, tables[0].developed)))
    fitted_on, fitting = fit_conditions(fit_noise, data.conditions)
    with open_workers(Cache(cache), registry, jobs, progress=progress) as workers:
        evaluations = [Evaluation(table, rules, data.conditions, fitted_on, workers.cache, nbest) for table in tables]
        return Recorder(workers, folder, fitting, started).evaluate(evaluations)
