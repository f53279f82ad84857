"""Reads files of views as named arrays."""

import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import harness
from harness import Array, UserError

from ...media.labels import word
from .items import MAX_VALUES, refuse_if_no_feature, role_of

if TYPE_CHECKING:
    from harness import Sheet

TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".xlsx")


def holds_views(path: Path) -> bool:
    if path.is_file():
        return path.suffix.lower() in (".mat", ".npz")
    others = (
        file for file in harness.visible_files(path) if file.suffix.lower() not in (*TABLE_SUFFIXES, ".txt", ".md")
    )
    return len(_tables(path)) > 1 and next(others, None) is None


def _tables(folder: Path) -> list[Path]:
    return sorted(
        file for file in folder.iterdir() if file.suffix.lower() in TABLE_SUFFIXES and file.name[0] not in ".~"
    )


def column_names(path: Path) -> dict[str, list[str]]:
    """The headers of each view in a folder of tables, if they are names."""
    names = {}
    for file in _tables(path) if path.is_dir() else ():
        sheet = harness.read_table(file, [])
        headers = [sheet.headers[column] for column in _features_and_roles(sheet, role_of(file.stem))[0]]
        if not role_of(file.stem) and _as_numbers(headers) is None:
            names[word(file.stem).casefold()] = headers
    return names


def _as_numbers(headers: Sequence[str]) -> list[float] | None:
    try:
        return [float(header.replace(",", ".")) for header in headers]
    except ValueError:
        return None


def _features_and_roles(sheet: Sheet, file_role: str | None) -> tuple[list[int], dict[int, str]]:
    """The columns of features, and the role of each other column. Beside an x, a y is a coordinate and no label."""
    roles = {column: role for column, header in enumerate(sheet.headers) if (role := role_of(header))}
    folded = [header.casefold() for header in sheet.headers]
    if not file_role and len(folded) - len(roles) > 1 and "x" in folded:
        roles = {column: role for column, role in roles.items() if folded[column] != "y"}
    return [column for column in range(len(folded)) if column not in roles], roles


def read_views(path: Path) -> dict[str, Any]:
    if path.is_dir():
        return _read_tables(_tables(path))
    try:
        if path.suffix.lower() == ".mat":
            from pymatreader import read_mat

            return {name: values for name, values in read_mat(path).items() if not name.startswith("__")}
        with np.load(path) as archive:
            if sum(member.file_size for member in archive.zip.infolist()) > 8 * MAX_VALUES:
                raise UserError(f"'{path.name}' has more than the limit of {MAX_VALUES:,} values.")
            return dict(archive)
    except (ValueError, TypeError, EOFError, OSError, zipfile.BadZipFile) as error:
        raise UserError(f"'{path.name}' is damaged, or holds more than plain arrays: {error}") from error


def _read_tables(files: list[Path]) -> dict[str, Any]:
    """All tables' arrays by name. Rows are matched by their ids if every table has some, or else by their order."""
    tables = {file: _read_table(file) for file in files}
    sizes = {len(values) for table, _ in tables.values() for values in table.values()}
    # A first row of 0, 1, 2, ... or a lone word may be a header or an item. The other tables tell which.
    certain_sizes = (_row_count(table) for table, doubtful in tables.values() if not doubtful)
    count = min(certain_sizes, default=min(sizes) - 1)
    by_id = all("id" in table for table, _ in tables.values())
    named: dict[str, Any] = {}
    for file, (table, doubtful) in tables.items():
        size = _row_count(table)
        if size != count and not (doubtful and size == count + 1):
            raise UserError(f"'{file.name}' has {size:,} rows, and another table has {count:,}.")
        order = size - count + (np.argsort(table["id"], kind="stable") if by_id else np.arange(count))
        for name, values in table.items():
            earlier = named.setdefault(name, values[order])
            if not np.array_equal(earlier, values[order], equal_nan=values.dtype.kind == "f"):
                raise UserError(f"The {name}s of '{file.name}' differ from those of another table.")
    return named


def _row_count(table: dict[str, Array]) -> int:
    return len(next(iter(table.values())))


def _read_table(file: Path) -> tuple[dict[str, Array], bool]:
    """A table's view and its other columns, and whether their first row may be a header."""
    sheet, file_role = harness.read_table(file, []), role_of(file.stem)
    features, roles = _features_and_roles(sheet, file_role)
    table = {role: np.array(sheet.text(column).to_pylist()) for column, role in roles.items()}
    if file_role and file_role not in table:
        if len(features) != 1:
            raise UserError(f"'{file.name}' needs one column, or one that is called '{file_role}'.")
        cells = sheet.text(features[0]).to_pylist()
        if roles:
            return table | {file_role: np.array(cells)}, False
        return table | {file_role: np.array([sheet.headers[features[0]], *cells])}, True
    if file_role or not features:
        return table, False
    for column in features:
        refuse_if_no_feature(sheet.headers[column], f"'{file.name}'")
    values, empty, problems = sheet.numbers(features)
    if problems:
        row, message = problems[0]
        raise UserError(f"{sheet.where(row)}: {message}.")
    if empty.any():
        raise UserError(f"{sheet.where(np.flatnonzero(empty.any(axis=1))[0])}: a cell is empty.")
    first_row = _as_numbers(sheet.headers)
    if first_row is None:
        return table | {file.stem: values}, False
    counts_columns = first_row in (list(range(len(first_row))), list(range(1, len(first_row) + 1)))
    return {file.stem: np.vstack([first_row, values])}, counts_columns
