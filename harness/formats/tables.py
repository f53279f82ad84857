"""Reads CSV or TSV from a spreadsheet or a script, a workbook, or Parquet."""

import csv
import io
import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.arrays import Array
from harness.errors import UserError, suggest
from harness.files import read_text
from harness.formats.headers import column_key, means
from harness.formats.sheet import Sheet

MAX_BYTES = 2 * 10**9
MAX_WORKBOOK_BYTES = 200 * 10**6
MAX_CELLS = 250_000_000
MAX_TITLE_ROWS = 50
DELIMITERS = ",;\t|"


class NoSuchColumn(UserError):
    """A table lacks a column that is required."""


def read_table(path: Path, required: Sequence[str]) -> Sheet:
    """Read a table, whose header is the first row with all `required` keys or their synonyms. `a|b` accepts either."""
    if not path.is_file():
        raise UserError(f"'{path.name}' is not a file. Give a table.")
    limit = MAX_WORKBOOK_BYTES if path.suffix.lower() == ".xlsx" else MAX_BYTES
    if path.stat().st_size > limit:
        raise UserError(f"'{path.name}' is larger than the limit of {limit / 1e9:g} GB. Split it.")
    read = {".parquet": _read_parquet, ".xlsx": _read_workbook}.get(path.suffix.lower(), _read_delimited)
    try:
        sheet = read(path, required)
    except (pa.ArrowException, csv.Error) as error:
        raise UserError(f"Can't read '{path.name}': {error}.") from error
    if not len(sheet):
        raise UserError(f"'{path.name}' has a header, but no rows.")
    return sheet


def _lacking(headers: Sequence[str], required: Sequence[str]) -> list[str]:
    keys = set(map(column_key, headers))
    return [roles for roles in required if not any(means(key, role) for role in roles.split("|") for key in keys)]


def _refuse_header(path: Path, headers: Sequence[str], required: Sequence[str]) -> NoReturn:
    wanted = _lacking(headers, required)[0].split("|")[0]
    near = suggest(wanted, filter(None, headers))
    hint = near.replace("Did you mean", "Should that be the name of") if near.startswith("Did") else ""
    needs = ", ".join(name.replace("|", " or ") for name in required)
    raise NoSuchColumn(f"'{path.name}' has no column '{wanted}'. Its header needs: {needs}. {hint}".strip())


def _read_parquet(path: Path, required: Sequence[str]) -> Sheet:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        if file.metadata.num_rows * file.metadata.num_columns > MAX_CELLS:
            raise UserError(f"'{path.name}' has more than the limit of {MAX_CELLS:,} cells. Split it.")
        table = file.read([name for name in file.schema_arrow.names if not name.startswith("__index_level_")])
    if _lacking(table.column_names, required):
        _refuse_header(path, table.column_names, required)
    return _tidy(path, table.column_names, table, np.arange(len(table)) + 1, None)


def _read_workbook(path: Path, required: Sequence[str]) -> Sheet:
    """Reads the one sheet of a workbook that has the header."""
    from python_calamine import CalamineError, CalamineWorkbook, CellError

    def text(cell: Any) -> str:
        if isinstance(cell, CellError):
            return cell.value
        return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)

    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets: dict[str, list[list[Any]]] = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                    skip_empty_area=False, preserve_errors=True
                )
                for name in book.sheet_names
            }
    except CalamineError as error:
        raise UserError(f"'{path.name}' is not a workbook that can be read: {error}.") from error
    starts = [
        (name, number, [text(cell) for cell in row])
        for name, rows in sheets.items()
        for number, row in enumerate(rows[:MAX_TITLE_ROWS] or [[]], 1)
    ]
    name, number, headers = min(starts, key=lambda start: len(_lacking(start[2], required)))
    if _lacking(headers, required):
        _refuse_header(path, headers, required)
    if len(tables := {start[0] for start in starts if not _lacking(start[2], required)}) > 1:
        raise UserError(f"'{path.name}' has such a table on several sheets: {', '.join(sorted(tables))}. Keep one.")
    rows = sheets[name][number:]
    for row_number, row in enumerate(rows, number + 1):
        for header, cell in zip(headers, row, strict=True):
            if isinstance(cell, CellError):
                raise UserError(
                    f"'{path.name}' has the error {cell.value} in row {row_number}, column '{header}'. Mend that cell."
                )
    columns = [pa.array([text(row[column]) for row in rows], pa.string()) for column in range(len(headers))]
    return _tidy(path, headers, pa.table(columns, headers), np.arange(len(rows)) + number + 1, None)


def _read_delimited(path: Path, required: Sequence[str]) -> Sheet:
    import pyarrow.csv

    data = read_text(path, MAX_BYTES).encode()
    lines = list(islice(io.TextIOWrapper(io.BytesIO(data), encoding="utf-8"), MAX_TITLE_ROWS))
    candidates = [
        (number, delimiter, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []))
        for number, line in enumerate(lines or [""], 1)
        for delimiter in DELIMITERS
    ]
    number, delimiter, headers = min(
        candidates, key=lambda candidate: (len(_lacking(candidate[2], required)), len(candidate[2]) < 2)
    )
    if _lacking(headers, required):
        _refuse_header(path, headers, required)

    skipped: list[Any] = []
    ragged: list[Any] = []

    def on_ragged_row(row: Any) -> str:
        if row.text.strip(f'{delimiter} \t"\x1a'):
            ragged.append(row)
        else:
            skipped.append(row)
        return "skip"

    names = [str(position) for position in range(len(headers))]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(use_threads=False, skip_rows=number, column_names=names, block_size=1 << 24),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=on_ragged_row
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    if ragged:
        listing = "".join(f"\n  row {row.number} has {row.actual_columns}" for row in ragged[:10])
        raise UserError(
            f"'{path.name}' has {len(headers)} columns in its header, but not in every row. "
            f"Put quotes around a cell that holds '{delimiter}'.{listing}"
        )
    numbers = np.setdiff1d(np.arange(len(table) + len(skipped)) + number + 1, [row.number for row in skipped])
    return _tidy(path, headers, table, numbers[: len(table)], delimiter)


def _tidy(path: Path, headers: Sequence[str], table: pa.Table, numbers: Array, delimiter: str | None) -> Sheet:
    kept, used = [], np.zeros(len(table), bool)
    for position, (header, chunks) in enumerate(zip(headers, table.columns, strict=True), 1):
        column = chunks.combine_chunks()
        if pa.types.is_large_string(column.type) or pa.types.is_string(column.type):
            column = pc.utf8_trim_whitespace(column.cast(pa.string()).fill_null(""))
        filled = pc.not_equal(column, "") if pa.types.is_string(column.type) else column.is_valid()
        if not re.fullmatch(r"\s*|Unnamed: [\d.]+", header):
            kept.append((header.strip(), column))
            used |= filled.to_numpy(zero_copy_only=False)
        elif filled.true_count and kept:  # before the first name stands the index that pandas and R write
            raise UserError(f"Column {position} of '{path.name}' has values but no name. Name it, or delete it.")
    columns = [column if used.all() else column.filter(used) for _, column in kept]
    return Sheet(path.name, [header for header, _ in kept], columns, numbers[used], delimiter)
