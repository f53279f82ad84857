"""Reads a table as people save it: CSV or TSV from a spreadsheet or a script, or Parquet."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.arrays import Array
from harness.errors import UserError, suggest

MAX_BYTES = 2 * 10**9
MAX_CELLS = 250_000_000
MAX_TITLE_ROWS = 50
DELIMITERS = ",;\t|"

_NUMBER = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity|nan)$"
_THOUSANDS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"


def column_key(header: str) -> str:
    """A header without its differences of case and spacing."""
    return re.sub(r"[\s_-]+", "_", header.strip().casefold())


@dataclass(frozen=True)
class Sheet:
    """A table without its empty rows. Text stays exactly as typed, but for spaces around it."""

    name: str
    headers: Sequence[str]
    columns: Sequence[pa.Array]
    row_numbers: Array
    """As a spreadsheet would show them."""
    delimiter: str | None

    def __len__(self) -> int:
        return len(self.row_numbers)

    def find(self, key: str) -> int | None:
        """The position of the first column with this `column_key`."""
        return next((i for i, header in enumerate(self.headers) if column_key(header) == key), None)

    def where(self, row: int) -> str:
        return f"{self.name} row {self.row_numbers[row]}"

    def text(self, column: int | None) -> pa.Array:
        """A column as strings. An empty cell, or a column that is absent, gives empty ones."""
        if column is None:
            return pa.repeat("", len(self))
        try:
            return pc.utf8_trim_whitespace(self.columns[column].cast(pa.string()).fill_null(""))
        except pa.ArrowException as error:
            raise UserError(f"{self.name}: the column '{self.headers[column]}' can't be read as text.") from error

    def holds_numbers(self, column: int) -> bool:
        cells = pc.replace_substring_regex(self.text(column), "[, \N{MINUS SIGN}]", "")
        return bool(pc.match_substring_regex(cells, _NUMBER).true_count)

    def numbers(self, columns: Sequence[int]) -> tuple[Array, Array, list[tuple[int, str]]]:
        """`(rows, columns)` values, a mask of the empty cells, and (row, message) for those that aren't numbers.

        Decimal commas are understood. It is an error to leave open whether a mark separates thousands.
        """
        values = np.full((len(columns), len(self)), np.nan)
        empty = np.zeros(values.shape, bool)
        texts = {}
        for slot, column in enumerate(columns):
            cells = self.columns[column]
            if pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type):
                values[slot] = cells.to_numpy(zero_copy_only=False)
                empty[slot] = cells.is_null().to_numpy(zero_copy_only=False)
            else:
                texts[slot] = cells if pa.types.is_string(cells.type) else self.text(column)
        comma = self._decimal_mark(list(texts.values())) == ","
        problems = []
        for slot, cells in texts.items():
            blank = pc.equal(cells, "")
            empty[slot] = blank.to_numpy(zero_copy_only=False)
            cells = pc.replace_substring(cells, ",", ".") if comma else cells
            cells = pc.if_else(blank, "nan", cells) if empty[slot].any() else cells
            try:
                values[slot] = cells.cast(pa.float64()).to_numpy()
            except pa.ArrowInvalid:
                cells = pc.replace_substring(cells, "\N{MINUS SIGN}", "-")
                valid = pc.match_substring_regex(cells, _NUMBER)
                values[slot] = pc.if_else(valid, cells, "nan").cast(pa.float64()).to_numpy()
                for row in np.flatnonzero(~valid.to_numpy(zero_copy_only=False))[:1000]:
                    problems.append((int(row), f"{self.headers[columns[slot]]} is '{texts[slot][row]}', not a number"))
        return values.T, empty.T, problems

    def _decimal_mark(self, texts: Sequence[pa.Array]) -> str:
        """The one mark that the numbers use. The locale's own, which the delimiter betrays, is never in doubt."""

        def example(pattern: str, unless: str = "^$") -> str | None:
            for cells in texts:
                if not re.search(pattern.encode(), memoryview(cells.buffers()[2] or b"")):
                    continue
                found = pc.and_not(pc.match_substring_regex(cells, pattern), pc.match_substring_regex(cells, unless))
                if (
                    row := pc.index(pc.and_not(found, pc.match_substring_regex(cells, "[a-df-zA-DF-Z]")), True).as_py()
                ) >= 0:
                    return f"'{cells[row]}' ({self.where(row)})"
            return None

        comma = example(",")
        if comma is None and self.delimiter != ";":
            return "."
        point = example(r"\.")
        if comma and point:
            raise UserError(f"The numbers mix marks, as in {comma} and {point}. Use one decimal mark, and no other.")
        mark, sample = (",", comma) if comma else (".", point)
        if sample and (mark == ",") != (self.delimiter == ";") and not example(re.escape(mark), _THOUSANDS):
            raise UserError(
                f"In {sample}, '{mark}' may mark decimals or thousands. "
                "Save the table with commas between cells, decimal points, and no thousands separators."
            )
        return mark


def read_table(path: Path, required: Sequence[str]) -> Sheet:
    """The header is the first row with all `required` column keys. `a|b` accepts either."""
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"'{path.name}' is larger than the limit of {MAX_BYTES / 1e9:g} GB. Split it.")
    try:
        sheet = _read_parquet(path, required) if path.suffix.lower() == ".parquet" else _read_text(path, required)
    except UnicodeError as error:
        raise UserError(f"'{path.name}' is not UTF-8 text. In a spreadsheet, save it as 'CSV UTF-8'.") from error
    except (pa.ArrowException, csv.Error) as error:
        hint = " In a spreadsheet, save it as 'CSV UTF-8'." if "UTF8" in str(error) else ""
        raise UserError(f"Can't read '{path.name}': {error}.{hint}") from error
    if not len(sheet):
        raise UserError(f"'{path.name}' has a header, but no rows.")
    return sheet


def _lacking(headers: Sequence[str], required: Sequence[str]) -> list[str]:
    keys = set(map(column_key, headers))
    return [wanted for wanted in required if keys.isdisjoint(wanted.split("|"))]


def _refuse_header(path: Path, headers: Sequence[str], required: Sequence[str]) -> NoReturn:
    wanted = _lacking(headers, required)[0].split("|")[0]
    near = suggest(wanted, filter(None, headers))
    hint = near.replace("Did you mean", "Should that be the name of") if near.startswith("Did") else ""
    needs = ", ".join(name.replace("|", " or ") for name in required)
    raise UserError(f"'{path.name}' has no column '{wanted}'. Its header needs: {needs}. {hint}".strip())


def _read_parquet(path: Path, required: Sequence[str]) -> Sheet:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        if file.metadata.num_rows * file.metadata.num_columns > MAX_CELLS:
            raise UserError(f"'{path.name}' has more than the limit of {MAX_CELLS:,} cells. Split it.")
        table = file.read([name for name in file.schema_arrow.names if not name.startswith("__index_level_")])
    if _lacking(table.column_names, required):
        _refuse_header(path, table.column_names, required)
    return _tidy(path, table.column_names, table, np.arange(len(table)) + 1, None)


def _read_text(path: Path, required: Sequence[str]) -> Sheet:
    import pyarrow.csv

    with path.open(encoding="utf-8-sig") as file:
        lines = list(islice(file, MAX_TITLE_ROWS))
    candidates = [
        (number, delimiter, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []))
        for number, line in enumerate(lines or [""], 1)
        for delimiter in DELIMITERS
    ]
    number, delimiter, headers = min(candidates, key=lambda found: len(_lacking(found[2], required)))
    if _lacking(headers, required):
        _refuse_header(path, headers, required)

    skipped: list[Any] = []
    ragged: list[Any] = []

    def on_ragged_row(row: Any) -> str:
        (ragged if row.text.strip(f'{delimiter} \t"\x1a') else skipped).append(row)
        return "skip"

    names = [str(position) for position in range(len(headers))]
    table = pyarrow.csv.read_csv(
        path,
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
        if pa.types.is_string(column.type):
            column = pc.utf8_trim_whitespace(column.fill_null(""))
        filled = pc.not_equal(column, "") if pa.types.is_string(column.type) else column.is_valid()
        used |= filled.to_numpy(zero_copy_only=False)
        if not re.fullmatch(r"\s*|Unnamed: \d+", header):
            kept.append((header.strip(), column))
        elif filled.true_count:
            raise UserError(f"Column {position} of '{path.name}' has values but no name. Name it, or delete it.")
    columns = [column if used.all() else column.filter(used) for _, column in kept]
    return Sheet(path.name, [header for header, _ in kept], columns, numbers[used], delimiter)
