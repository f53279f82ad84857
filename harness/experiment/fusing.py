"""`fuse`: benchmarks rules on the scores of the user's own models."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from harness.data.items import file_title
from harness.data.scales import Scale, as_log_scores, stream_scales, with_absent_streams
from harness.data.score_arrays import scores_from_arrays
from harness.data.score_tables import scores_from_sheets
from harness.digests import digest
from harness.errors import UserError
from harness.execution.cache import Cache
from harness.execution.workers import Progress, open_workers
from harness.experiment.evaluation import Evaluation
from harness.experiment.folds import Splitting, check_seed
from harness.experiment.results import Protocol, evaluate_and_record, writable_leaderboard
from harness.experiment.rules import choose_rules
from harness.experiment.score_source import ScoreSource
from harness.files import existing_path
from harness.leaderboard.store import DEFAULT_FOLDER
from harness.registry.discovery import Registry
from harness.registry.specs import Choice
from harness.tables.reading import read_table


def fuse(
    scores: str | Path | Sequence[str | Path] | Mapping[str, Any],
    labels: ArrayLike | None = None,
    *,
    fusion: Choice = "all",
    scale: Scale | None = None,
    probabilities: bool = False,
    absent: str | None = None,
    classes: ArrayLike | None = None,
    speakers: ArrayLike | None = None,
    split: ArrayLike | None = None,
    name: str | None = None,
    synthetic: bool = False,
    folds: int = 5,
    seed: int = 0,
    plugins: Sequence[str | Path] = (),
    leaderboard: str | Path | None = DEFAULT_FOLDER,
    cache: str | Path | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> pa.Table:
    """Like `run`, on a file of scores, on `{stream: array}`, or on `{condition: {stream: array}}`.

    Arrays are `(items, classes)`; in a masked array, a masked row is a missing stream. They need `labels`:
    column indices, or members of `classes`. `speakers` and `split` give one value for each item.
    """
    started = time.perf_counter()
    registry = Registry(plugins)
    rule_choice = choose_rules(registry, fusion)
    splitting = Splitting(folds, split if isinstance(split, str) else None)
    check_seed(seed)
    folder = writable_leaderboard(leaderboard)
    if not isinstance(scores, Mapping):
        paths = [
            existing_path(path, "table of scores") for path in ([scores] if isinstance(scores, str | Path) else scores)
        ]
        named = classes.split(",") if isinstance(classes, str) else classes
        table = scores_from_sheets([read_table(path, ["id"]) for path in paths], paths, named)
        origins, title = [path.name for path in paths], "+".join(map(file_title, paths))
    else:
        table = scores_from_arrays(scores, labels, classes, speakers, None if splitting.by else split)
        origins, title = ["arrays"], "arrays"
    if not any(table.items.labels):
        raise UserError("The scores need their labels: a column 'label' or, for arrays, fuse(scores, labels).")
    scales = dict.fromkeys(table.streams if probabilities else (), "probability") | stream_scales(scale, table.streams)
    source = ScoreSource.split(with_absent_streams(as_log_scores(table, scales), absent), splitting, seed)
    rules = rule_choice.for_setting(source.setting, all(map(len, source.developed)))

    tested = np.concatenate(source.tested).tolist()
    ids = [table.items.ids[item] for item in tested]
    title = name or title
    flags = ["--probabilities"] * probabilities + ["--synthetic"] * synthetic + ["--name", title] * bool(name)
    protocol = Protocol(
        {
            "corpus": title,
            "synthetic": synthetic,
            "words": "all",
            "split": source.description,
            "seed": seed,
            "system": title,
            "board": digest(source.protocol, seed),
            "system_id": source.content,
        },
        table.classes,
        {
            "id": ids,
            "label": source.labels[tested].tolist(),
            "speaker": [table.items.speakers[i] for i in tested],
            "recording": ids,
        },
        {condition: digest(condition) for condition in table.conditions},
        None,
        ["fuse", *origins, *flags, *splitting.arguments, "--seed", str(seed)],
        {"streams": list(table.streams)},
    )
    with open_workers(Cache(cache), registry, jobs, progress=progress) as workers:
        evaluation = Evaluation(source, rules, table.conditions, sorted(table.conditions), seed, workers.cache)
        return evaluate_and_record(evaluation, protocol, workers, registry, folder, started)
