"""A table in memory, whose cells are read as text or as numbers."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.arrays import Array
from harness.errors import UserError
from harness.formats.headers import SPLITS, column_key, match_roles, resembled, split_name

_NUMBER = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity|nan)$"
_THOUSANDS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"


@dataclass(frozen=True)
class Sheet:
    """A table without its empty rows. Text stays exactly as typed, but for spaces around it."""

    name: str
    headers: Sequence[str]
    columns: Sequence[pa.Array]
    row_numbers: Array
    """Each row's number, as a spreadsheet would show it."""
    delimiter: str | None

    def __len__(self) -> int:
        return len(self.row_numbers)

    def find(self, key: str) -> int | None:
        """The position of the first column with this `column_key`."""
        return next((i for i, header in enumerate(self.headers) if column_key(header) == key), None)

    def roles(self, wanted: Sequence[str], others: Collection[int] = ()) -> dict[str, int]:
        """The position of each of the `wanted` columns that is there, under its own name or a usual synonym.

        A header that only resembles one is refused. The columns in `others` are known to be something else.
        """
        free = {column: column_key(header) for column, header in enumerate(self.headers) if column not in others}
        column_of = match_roles(self.name, free, wanted)
        unmatched = [role for role in wanted if role not in column_of]
        for column in free.keys() - column_of.values():
            meant = resembled(free[column], unmatched)
            if not meant and "split" in unmatched and self._lists_splits(column):
                meant = "split"
            if meant:
                raise UserError(
                    f"'{self.name}' has a column '{self.headers[column]}' that can't be used. "
                    f"Did you mean '{meant}'? Rename it, or delete it."
                )
        return column_of

    def _lists_splits(self, column: int) -> bool:
        cells = self.columns[column]
        is_text = pa.types.is_string(cells.type) or pa.types.is_dictionary(cells.type)
        return is_text and all(split_name(cell) in SPLITS for cell in self.text(column).unique().to_pylist())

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
                matches = pc.and_not(pc.match_substring_regex(cells, pattern), pc.match_substring_regex(cells, unless))
                has_letters = pc.match_substring_regex(cells, "[a-df-zA-DF-Z]")  # but for an exponent's e
                row = pc.index(pc.and_not(matches, has_letters), True).as_py()
                if row >= 0:
                    return f"'{cells[row]}' ({self.where(row)})"
            return None

        comma = example(",")
        if comma is None and self.delimiter != ";":
            return "."
        point = example(r"\.")
        if comma and point:
            raise UserError(f"The numbers mix marks, as in {comma} and {point}. Use one decimal mark, and no other.")
        mark, sample = (",", comma) if comma else (".", point)
        locale_mark = "," if self.delimiter == ";" else "."
        if sample and mark != locale_mark and not example(re.escape(mark), _THOUSANDS):
            raise UserError(
                f"In {sample}, '{mark}' may mark decimals or thousands. "
                "Save the table with commas between cells, decimal points, and no thousands separators."
            )
        return mark
