"""Narrow forms of the wide result tables, for a page or a screen."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from statistics import fmean
from typing import Any

import pyarrow as pa

from harness.leaderboard.notes import condition_notes, met_notes, uneven_note
from harness.leaderboard.schema import RANKED, captions_of, notes_of, provenance_of, with_notes
from harness.leaderboard.scope import Asked
from harness.leaderboard.scorecard import ERROR_RATE, row_figures, rows_of
from harness.leaderboard.tokens import TestSet

MEAN = "mean"


def by_system(table: pa.Table, key: str) -> Iterator[pa.Table]:
    """`by_condition` for each system of a table of summary rows."""
    for system, rows in groupby(table.to_pylist(), lambda row: row["system"]):
        yield by_condition(list(rows), [notes_of(table)[0], f"System: {system}"], captions_of(table), key)


def of_run(results: pa.Table, asked: Asked) -> Iterator[pa.Table]:
    """What a run prints: its metric by condition, and for uneven classes a second one."""
    rows, test_set = rows_of(results), TestSet.of(results)
    measured = {row["condition"]: json.loads(row["measured"]) for row in rows if row["measured"]}
    readings = [
        f"{label} gave {value:.3g} {name}" for label, means in measured.items() for name, value in means.items()
    ]
    notes = [test_set.protocol(rows[0]), f"System: {rows[0]['system']}"]
    if readings:
        notes.append(f"Measured: {'; '.join(readings)}.")
    notes += condition_notes([provenance_of(results.schema)], [row["condition"] for row in rows])
    yield by_condition(rows, notes, test_set.wording.captions(asked.chosen_metric))
    if beside := asked.metric_beside(test_set):
        table = by_condition([row | row_figures(row, beside) for row in rows], [], test_set.wording.captions(beside))
        yield with_notes(table, ["", uneven_note(test_set, beside), notes_of(table)[-1]], captions_of(table))


def by_condition(
    rows: Sequence[Mapping[str, Any]], notes: Sequence[str], captions: Mapping[str, Any], key: str = "condition"
) -> pa.Table:
    """A row for each condition or other `key`, and a column for each rule, with a mean if it is full."""
    by_rule: dict[str, dict[str, list[float]]] = {}
    for row in rows:
        if row["value"] is None:
            continue
        name = row["fusion"] if row["knowledge"] in RANKED else f"{row['fusion']}*"
        by_rule.setdefault(name, {}).setdefault(row[key] or "(unnamed)", []).append(row["value"])
    columns = [{condition: fmean(seeds) for condition, seeds in column.items()} for column in by_rule.values()]
    conditions = list(dict.fromkeys(condition for column in columns for condition in column))
    arrays = [
        pa.array([*map(column.get, conditions), fmean(column.values()) if len(column) == len(conditions) else None])
        for column in columns
    ]
    table = pa.table([pa.array([*conditions, MEAN]), *arrays], names=[captions.get(key, key), *by_rule])
    seeds = ", ".join(map(str, sorted({seed for row in rows for seed in row.get("seeds") or [row["seed"]]})))
    legend = captions["legend"] + (f", as a mean over the seeds {seeds}." if "," in seeds else f", with seed {seeds}.")
    if any(name.endswith("*") for name in by_rule):
        legend += " * marks what saw the test labels, or may have."
    return with_notes(table, [*notes, *met_notes([(row["fusion"], row) for row in rows]), legend], captions)


def for_a_page(table: pa.Table) -> pa.Table:
    """The table without columns that only repeat its notes or another column, or that a paired test supersedes."""
    names, repeated = table.column_names, {"corpus", "synthetic", "board", "paired", "conditions", "seeds"}
    if "paired" in names and table["paired"][0].as_py():
        repeated |= {"a_low", "a_high", "b_low", "b_high", "p_value"}
    if "system" in names and len(set(table["system"].to_pylist())) == 1:
        repeated.add("system")
    if "metric" in names and set(table["metric"].drop_null().to_pylist()) == {ERROR_RATE.spec}:
        repeated |= {"metric", "joint", *(name for name in names if "value" in name and name != "beside_value")}
        if "wer_low" in names:
            repeated |= {"low", "high"}
    elif "metric" in names:
        repeated |= {"joint", *(name for name in names if "wer" in name.split("_"))}
    return table.select([name for name in names if name not in repeated]) if notes_of(table) else table
