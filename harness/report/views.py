"""Narrow forms of the wide result tables, for a page or a screen."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from statistics import fmean
from typing import Any

import pyarrow as pa

from harness.leaderboard.ranking import met_notes
from harness.leaderboard.schema import notes_of, with_notes

MEAN = "mean"


def by_system(table: pa.Table, key: str) -> Iterator[pa.Table]:
    """`by_condition` for each system of a table of summary rows."""
    for system, rows in groupby(table.to_pylist(), lambda row: row["system"]):
        yield by_condition(list(rows), [notes_of(table)[0], f"System: {system}"], key)


def by_condition(rows: Sequence[Mapping[str, Any]], notes: Sequence[str], key: str = "condition") -> pa.Table:
    """Error rates: a row for each condition or other `key`, and a column for each rule, with a mean if it is full."""
    found: dict[str, dict[str, list[float]]] = {}
    for row in rows:
        name = row["fusion"] + "*" * (row["knowledge"] in ("oracle", "prefitted"))
        found.setdefault(name, {}).setdefault(row[key] or "(unnamed)", []).append(row["wer"] or 0)
    columns = [{condition: fmean(seeds) for condition, seeds in column.items()} for column in found.values()]
    conditions = list(dict.fromkeys(condition for column in columns for condition in column))
    arrays = [
        pa.array([*map(column.get, conditions), fmean(column.values()) if len(column) == len(conditions) else None])
        for column in columns
    ]
    table = pa.table([pa.array([*conditions, MEAN]), *arrays], names=[key, *found])
    seeds = sorted({seed for row in rows for seed in row.get("seeds") or [row["seed"]]})
    legend = f"{rows[0]['counts'][:-1].capitalize()} error rate in per cent"
    legend += (
        f", as a mean over the seeds {', '.join(map(str, seeds))}."
        if seeds[1:]
        else "".join(f", with seed {s}." for s in seeds)
    )
    legend += " * marks what saw the test labels, or may have." * any(name.endswith("*") for name in found)
    return with_notes(table, [*notes, *met_notes([(row["fusion"], dict(row)) for row in rows]), legend])


def for_a_page(table: pa.Table) -> pa.Table:
    """Without the columns that only repeat what the table's notes say, or that a paired test supersedes."""
    repeated = {"corpus", "synthetic", "board", "paired", "conditions", "seeds"}
    if "paired" in table.column_names and table["paired"][0].as_py():
        repeated |= {"a_low", "a_high", "b_low", "b_high", "p_value"}
    if "system" in table.column_names and len(set(table["system"].to_pylist())) == 1:
        repeated.add("system")
    return table.select([name for name in table.column_names if name not in repeated]) if notes_of(table) else table
