"""Result files on disk. A run adds one file, and nothing is ever rewritten."""

import re
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.arrays import Array
from harness.errors import UserError
from harness.files import atomic_write, existing_path
from harness.leaderboard.schema import COMMON, FORMAT_VERSION, SCHEMAS, UNTESTED, VERSION_KEY, provenance_of, upgraded
from harness.leaderboard.statistics import MAX_BLOCKS
from harness.leaderboard.tokens import TestSet
from harness.tasks.calibration import sigmoid

PUBLISHED = Path(str(files("harness_boards")))
"""The boards that come with streamfuse."""
MAX_NAME = 40
MOST_CONFIDENCES = 400_000
"""A file keeps the confidence of each prediction if it has at most this many. Its metrics don't need them."""

_SUMMARY_ONLY = pa.ipc.IpcReadOptions(included_fields=list(range(len(COMMON))), use_threads=False)
_WHOLE = pa.ipc.IpcReadOptions(use_threads=False)
_NULLABLE = (
    *("fit_noise", "fitted", "diagnostics", "measured", "vocabulary", "test_tokens", "condition_level"),
    *("note", "fit_seconds", "tuned_for", "log_odds"),
)


def board_name(row: Mapping[str, Any]) -> str:
    """A board's name, which is safe for a folder whatever the corpus and the words are called."""
    title = row["corpus"] if row["words"] == "all" else f"{row['corpus']}-{row['words']}"
    return "-".join(filter(None, [_plain(title)[:MAX_NAME].strip("-"), _plain(row["board"])[:8]]))


def _plain(text: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", text.casefold()))


def board_folder(row: Mapping[str, Any], leaderboard: Path) -> Path:
    """The folder of a row's board. The same data under another name is still the same board, and keeps its folder."""
    existing = (path for path in sorted(leaderboard.glob(f"*-{row['board'][:8]}")) if path.is_dir())
    return next(existing, leaderboard / board_name(row))


def write_results(results: pa.Table, leaderboard: Path) -> Path:
    row = results.select(["corpus", "words", "board", "run"]).slice(0, 1).to_pylist()[0]
    path = board_folder(row, leaderboard) / f"{row['run']}.arrow"
    if len(results) * len(results["predictions"][0]) > MOST_CONFIDENCES:
        place = results.schema.get_field_index("log_odds")
        results = results.set_column(place, results.field(place), pa.nulls(len(results), results.field(place).type))
    options = pa.ipc.IpcWriteOptions(compression=pa.Codec("zstd", 10), use_threads=False)
    with atomic_write(path) as file, pa.ipc.new_file(file, results.schema, options=options) as writer:
        writer.write_table(results)
    return path


def read_file(path: Path, *, whole: bool) -> pa.Table:
    """A result file, or only the summary columns that all formats have. Raises `UserError` for anything else."""
    try:
        with pa.OSFile(str(path)) as file:
            reader = pa.ipc.open_file(file, options=_WHOLE if whole else _SUMMARY_ONLY)
            version = int((reader.schema.metadata or {}).get(VERSION_KEY, 0))
            if version > FORMAT_VERSION:
                raise UserError(f"'{path}' has format {version}, from a newer streamfuse. Upgrade to read it.")
            if version < 1 or not reader.schema.equals(SCHEMAS[version] if whole else COMMON):
                raise UserError(f"'{path}' is an Arrow file, but not a streamfuse result.")
            table = reader.read_all()
        table.validate(full=True)
        if not len(table):
            raise ValueError("it has no rows")
        table["created"][0].as_py()
        if whole:
            _check(table)
    except (OSError, ValueError, KeyError, OverflowError, pa.ArrowException) as error:
        if not whole:
            read_file(path, whole=True)  # which can tell a foreign file from a damaged one
        raise UserError(f"'{path}' is damaged, or not a result file: {error}") from error
    return table


def _check(table: pa.Table) -> None:
    if not {"command", "versions", "seconds"} <= provenance_of(table.schema).keys():
        raise ValueError("its provenance is incomplete")
    if any(len(table[name].unique()) != 1 for name in ("created", "board", "system")):
        raise ValueError("its rows are not those of one run")
    if gaps := [name for name in table.column_names if name not in _NULLABLE and table[name].null_count]:
        raise ValueError(f"its column '{gaps[0]}' has gaps")
    if not table["test_tokens"][0].is_valid:
        raise ValueError("its first row, which lists the test tokens, is missing")
    test_set = TestSet.of(table)
    if set(pc.list_value_length(table["predictions"]).to_pylist()) != {len(test_set.labels)}:
        raise ValueError("its predictions don't match its test tokens")
    predicted = table["predictions"].combine_chunks().flatten().to_numpy().reshape(len(table), -1)
    highest = max(predicted.max(), test_set.labels.max())
    if predicted.min() < UNTESTED or test_set.labels.min() < 0 or highest >= len(test_set.vocabulary):
        raise ValueError("its predictions lie outside its vocabulary")
    if not np.array_equal(test_set.errors(predicted).sum(axis=1), table["errors"].to_numpy()):
        raise ValueError("its predictions don't add up to its error counts")
    if "measurements" in table.column_names:
        _check_probabilities(table, test_set, np.count_nonzero(predicted > UNTESTED, axis=1))


def _check_probabilities(table: pa.Table, test_set: TestSet, tested: Array) -> None:
    kept = table["log_odds"].is_valid().to_numpy()
    if not np.array_equal(pc.list_value_length(table["log_odds"]).drop_null().to_numpy(), tested[kept]):
        raise ValueError("its confidences don't match its predictions")
    deviations = table["measurements"].combine_chunks().flatten().field("deviations")
    if set(pc.list_value_length(deviations).unique().to_pylist()) - {min(len(test_set.clusters.sizes), MAX_BLOCKS)}:
        raise ValueError("its measurements don't match its test tokens")


def result_files(location: Path) -> Sequence[Path]:
    """A file itself, or the files of a board's folder, or those of a folder of boards."""
    if location.is_file():
        return [location]
    return sorted([*location.glob("[!.]*.arrow"), *location.glob("*/[!.]*.arrow")])


def read_results(path: str | Path) -> pa.Table:
    """One result file, whole. Its provenance is JSON in the schema's metadata."""
    return read_file(existing_path(path, "result file"), whole=True)


def predictions(results: pa.Table) -> pa.Table:
    """A run's table with one row for each rule, condition, seed and token.

    Words come as `word` and `predicted`, and sentences as `label` and `hypothesis`. `confidence` is the calibrated
    chance that the answer has no error. It is null in formats 1 and 2, and in the file of a large run.
    """
    test_set, log_odds = TestSet.of(results), upgraded(results)["log_odds"].combine_chunks()
    said, heard = test_set.task.prediction_columns
    words, answers = pa.array(test_set.vocabulary, pa.string()), results["predictions"].combine_chunks().flatten()
    tested = np.flatnonzero(answers.to_numpy() > UNTESTED)
    rows, tokens = np.divmod(tested, len(test_set.labels))
    known, confidence = log_odds.is_valid().to_numpy(zero_copy_only=False)[rows], np.zeros(len(rows))
    confidence[known] = sigmoid(log_odds.flatten().to_numpy().astype(float))
    return pa.table(
        {
            **{name: results[name].take(rows) for name in ("fusion", "condition", "seed")},
            **{name: test_set.tokens.field(name).take(tokens) for name in ("id", "speaker", "recording")},
            said: words.take(test_set.labels[tokens]),
            heard: words.take(answers.take(tested)),
            "confidence": pa.array(confidence, mask=~known),
        }
    )
