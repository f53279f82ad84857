"""Narrow forms of the wide result tables, for a page or a screen."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

import pyarrow as pa

from harness.leaderboard.schema import notes_of, with_notes
from harness.leaderboard.scorecard import rule_of

MEAN = "mean"


def by_condition(rows: Iterable[Mapping[str, Any]], notes: Sequence[str]) -> pa.Table:
    """Error rates with a row for each condition and a column for each rule. Only full columns get a mean."""
    columns: dict[str, dict[str, float]] = {}
    oracles = False
    for row in rows:
        oracles |= row["knowledge"] == "oracle"
        name = rule_of(row) + ("*" if row["knowledge"] == "oracle" else "")
        columns.setdefault(name, {})[row["condition"]] = row["wer"]
    conditions = list(dict.fromkeys(condition for column in columns.values() for condition in column))
    arrays = [
        pa.array([*map(column.get, conditions), fmean(column.values()) if len(column) == len(conditions) else None])
        for column in columns.values()
    ]
    table = pa.table([pa.array([*conditions, MEAN]), *arrays], names=["condition", *columns])
    legend = "Word error rate in per cent." + (" * marks an oracle, which saw the test labels." if oracles else "")
    return with_notes(table, [*notes, legend])


def for_a_page(table: pa.Table) -> pa.Table:
    """Without the columns that only repeat what the table's notes say, or that a paired test supersedes."""
    repeated = {"corpus", "synthetic", "board", "paired", "conditions"}
    if "paired" in table.column_names and table["paired"][0].as_py():
        repeated |= {"a_low", "a_high", "b_low", "b_high", "p_value"}
    if "system" in table.column_names and len(set(table["system"].to_pylist())) == 1:
        repeated.add("system")
    return table.select([name for name in table.column_names if name not in repeated]) if notes_of(table) else table
