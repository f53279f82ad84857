"""Reads scores from tables: one for all streams, or one for each."""

import logging
import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from harness.arrays import Array
from harness.data.class_columns import MULTI_LABEL, class_key, name_columns, named_by_labels, real_classes, two_classes
from harness.data.rows import ROLES, Rows, spelling
from harness.data.scores import Scores
from harness.errors import UserError, suggest
from harness.formats.headers import column_key, match_roles
from harness.formats.sheet import Sheet
from harness.formats.tables import MAX_CELLS

log = logging.getLogger("harness")


def scores_from_sheets(
    sheets: Sequence[Sheet], streams: Sequence[str], classes: Sequence[str] | None, fitted_streams: Sequence[str] = ()
) -> Scores:
    """Joins sheets into one table of scores.

    `streams` name the sheets that have no column for that. `classes`, if given, are the only columns of scores.
    """
    known = set(classes) if classes else {label for sheet in sheets for label in _labels(sheet)}
    _refuse_several_labels(sheets, known)
    roles = [sheet.roles(ROLES, named_by_labels(sheet, ROLES, known)) for sheet in sheets]
    rows = Rows.of(sheets, roles, streams, fitted_streams=fitted_streams)
    _refuse_label_rows(rows)
    items = rows.items()
    columns = [
        _candidates(sheet, list(sheet_roles.values()), known) for sheet, sheet_roles in zip(sheets, roles, strict=True)
    ]
    one_score = all(len(column_of) == 1 or not known & column_of.keys() for column_of in columns) and len(known) == 2
    if classes and not one_score:
        columns = [{name: column for name, column in column_of.items() if name in known} for column_of in columns]
    names = sorted({name for column_of in columns for name in column_of})
    if np.prod(rows.shape, dtype=float) * len(names) > MAX_CELLS:
        raise UserError(f"Conditions x streams x items x classes exceeds the limit of {MAX_CELLS:,} scores.")
    values, empty, unreadable = _numbers(sheets, columns, names)

    labelled = np.isin(names, list(known))
    kept = real_classes(names, values, labelled, rows.codes["id"])
    names, values, empty = np.compress(kept, names).tolist(), values[:, kept], empty[:, kept]
    required = classes if classes and not one_score else names
    for sheet, column_of in zip(sheets, columns, strict=True):
        if lacking := [name for name in required if name not in column_of]:
            hint = suggest(lacking[0], column_of)
            raise UserError(f"'{sheet.name}' has no column for the class '{lacking[0]}'. {hint}")
    if not names:
        raise UserError(f"'{sheets[0].name}' needs one column of scores for each class.")
    if len(names) == 1:
        names = two_classes(names[0], list(classes or sorted(known)))

    rows.problems += unreadable
    faulty = np.asarray(~(values < np.finfo(np.float32).max).all(axis=1) & ~empty.all(axis=1))
    faulty[[row for row, _ in unreadable]] = False
    rows.complain(faulty, "a score is empty, NaN or +infinity")
    repeated = np.ones(len(values), bool)
    repeated[np.unique(rows.cells, return_index=True)[1]] = False
    rows.complain(repeated, "it is a duplicate: an earlier row has the same id, stream and condition")
    class_of = _classes_of_labels(rows, names)
    rows.refuse_problems("scores")

    dense, listed = np.full((*rows.shape, values.shape[1]), np.nan), np.zeros(rows.shape[:2], bool)
    dense.reshape(-1, values.shape[1])[rows.cells] = values
    listed[rows.codes["condition"], rows.codes["stream"]] = True
    labels = [class_of[label] for label in items.labels]
    given_order = names if values.shape[1] == 1 else sorted(names, key=columns[0].__getitem__)
    items = replace(items, labels=labels, references=labels)
    return Scores(items, names, rows.names["stream"], rows.names["condition"], dense, listed, given_order)


def _refuse_several_labels(sheets: Sequence[Sheet], labels: Collection[str]) -> None:
    """Refuses a label such as `comedy|drama`, which names no column while each of its parts names one."""
    headers = {class_key(header) for sheet in sheets for header in sheet.headers}
    for label in sorted(labels):
        parts = {class_key(part) for part in re.split(r"[,;|+/&\[\]'\"]", label) if part.strip()}
        words = set(map(class_key, label.split()))
        several = any(len(pieces) > 1 and pieces <= headers for pieces in (parts, words))
        if several and class_key(label) not in headers:
            raise UserError(f"The label '{label}' names several classes. {MULTI_LABEL}")


def _labels(sheet: Sheet) -> list[str]:
    column = match_roles(sheet.name, dict(enumerate(map(column_key, sheet.headers))), ["label"]).get("label")
    return [spelling("label", label) for label in sheet.text(column).unique().to_pylist() if label]


def _refuse_label_rows(rows: Rows) -> None:
    """Refuses a table with a row for each of an item's labels. Many rows then differ from another in that alone."""
    cells, labels = rows.cells, rows.codes["label"]
    distinct_cells = len(np.unique(cells))
    extra_labels = len(np.unique(cells * (labels.max() + 1) + labels)) - distinct_cells
    if extra_labels > max(distinct_cells / 20, 2):
        raise UserError(f"Many ids have several rows for one stream, each with another label. {MULTI_LABEL}")


def _candidates(sheet: Sheet, taken: Sequence[int], known: set[str]) -> dict[str, int]:
    """By class, the columns that a label names or that hold numbers."""
    named = name_columns(sheet, [column for column in range(len(sheet.headers)) if column not in taken], known)
    column_of: dict[str, int] = {}
    for column, name in named.items():
        if (name in known or sheet.holds_numbers(column)) and column_of.setdefault(name, column) != column:
            raise UserError(f"'{sheet.name}' has two columns for the class '{name}'.")
    if notes := [sheet.headers[column] for column in named.keys() - column_of.values()]:
        log.info("These columns hold no scores, and are ignored: %s.", ", ".join(notes))
    return column_of


def _numbers(
    sheets: Sequence[Sheet], columns: Sequence[dict[str, int]], names: Sequence[str]
) -> tuple[Array, Array, list[tuple[int, str]]]:
    """`Sheet.numbers` for all rows, with a column for each name."""
    values = np.full((sum(map(len, sheets)), len(names)), np.nan)
    empty, unreadable, start = np.ones(values.shape, bool), [], 0
    for sheet, column_of in zip(sheets, columns, strict=True):
        rows, slots = slice(start, start + len(sheet)), np.searchsorted(names, list(column_of))
        values[rows, slots], empty[rows, slots], problems = sheet.numbers(list(column_of.values()))
        unreadable += [(start + row, message) for row, message in problems]
        start += len(sheet)
    return values, empty, unreadable


def _classes_of_labels(rows: Rows, classes: Sequence[str]) -> dict[str, str]:
    by_name = {class_key(name): name for name in classes} | {name: name for name in ("", *classes)}
    class_of = {label: by_name.get(label, by_name.get(class_key(label))) for label in rows.names["label"]}
    for code, (label, name) in enumerate(class_of.items()):
        if name is None:
            rows.complain(rows.codes["label"] == code, f"its label '{label}' has no column. {suggest(label, classes)}")
    return {label: name or "" for label, name in class_of.items()} | {"": ""}
