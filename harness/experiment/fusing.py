"""`fuse`: benchmarks rules on the scores of the user's own models."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from harness.digests import digest
from harness.errors import UserError
from harness.experiment.cache import Cache
from harness.experiment.evaluation import Evaluation
from harness.experiment.folds import check_protocol
from harness.experiment.results import Protocol, evaluate_and_record, writable_leaderboard
from harness.experiment.rules import choose_rules
from harness.experiment.score_source import ScoreSource
from harness.experiment.score_tables import read_scores, scores_from_arrays
from harness.experiment.workers import Progress, open_workers
from harness.files import existing_path
from harness.leaderboard.store import DEFAULT_FOLDER
from harness.registry.discovery import Registry
from harness.registry.specs import Choice


def fuse(
    scores: str | Path | Mapping[str, Any],
    labels: ArrayLike | None = None,
    *,
    fusion: Choice = "all",
    probabilities: bool = False,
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
    check_protocol(folds, seed)
    folder = writable_leaderboard(leaderboard)
    if isinstance(scores, str | Path):
        path = existing_path(scores, "table of scores")
        table, origin = read_scores(path), path.name
    elif labels is None:
        raise UserError("Arrays of scores need their labels: fuse(scores, labels).")
    else:
        table, origin = scores_from_arrays(scores, labels, classes, speakers, split), "arrays"
    source = ScoreSource.split(table.as_log_scores(probabilities), folds, seed)
    rules = rule_choice.for_setting(source.setting, all(map(len, source.developed)))

    tested = np.concatenate(source.tested).tolist()
    ids = [table.ids[item] for item in tested]
    title = name or Path(origin).stem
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
            "label": table.labels[tested].tolist(),
            "speaker": [table.speakers[i] for i in tested],
            "recording": ids,
        },
        {condition: digest(condition) for condition in table.conditions},
        None,
        ["fuse", origin, *flags, "--folds", str(folds), "--seed", str(seed)],
        {"streams": list(table.streams)},
    )
    with open_workers(Cache(cache), registry, jobs, progress=progress) as workers:
        evaluation = Evaluation(source, rules, table.conditions, sorted(table.conditions), seed, workers.cache)
        return evaluate_and_record(evaluation, protocol, workers, registry, folder, started)
