"""Reads the table of a verification task: a row for each trial, and one column of scores for each matcher."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa

from harness.data.class_columns import NOTES, POSITIVE, class_key, name_columns
from harness.data.rows import ROLES, spelling
from harness.errors import UserError
from harness.formats.headers import column_key, match_roles
from harness.formats.sheet import Sheet
from harness.formats.tables import NoSuchColumn, read_table

TRIAL_LABELS = ("genuine", "is_genuine", "is_target", "same", "is_same", "match", "is_match", "mated", "key", "class")
"""Other headers of the label in such a table."""
TRIAL_NOTES = frozenset("trial trial_id pair pair_id probe probe_id enrol enroll enrol_id enroll_id gallery".split())


def read_trials(path: Path) -> Sheet:
    """Reads a table of trials. It needs no ids, so its header is found by its label, if it has one."""
    for header in ("label", *TRIAL_LABELS):
        with suppress(NoSuchColumn):
            return read_table(path, [header])
    return read_table(path, [])


def by_matcher(sheet: Sheet, classes: Sequence[str] | None) -> list[tuple[str, Sheet]]:
    """Each matcher's name with a table of its own. It is empty unless the sheet is such a table.

    `classes` stand in for the labels of new trials that have none.
    """
    keys = dict(enumerate(map(column_key, sheet.headers)))
    roles = match_roles(sheet.name, keys, ROLES)
    label = roles.get("label", next((column for column, key in keys.items() if key in TRIAL_LABELS), None))
    if "stream" in roles:
        return []
    names = classes or sheet.text(label).unique().to_pylist()
    labels = {class_key(name): spelling("label", name) for name in names if name}
    pair = next(((no, yes) for no, yes in POSITIVE.items() if labels.keys() >= {no, yes}), None)
    others = [column for column in keys if column not in (label, *roles.values())]
    if pair is None or set(name_columns(sheet, others, labels.values()).values()) & set(labels.values()):
        return []
    numeric = (column for column in others if keys[column] not in NOTES | TRIAL_NOTES and sheet.holds_numbers(column))
    matchers = [column for column in numeric if keys[column] and not _is_a_counter(sheet, column)]
    if len(matchers) < 2:
        return []
    if strays := sorted(labels.keys() - set(pair)):
        raise UserError(
            f"The trials of '{sheet.name}' must be '{labels[pair[0]]}' or '{labels[pair[1]]}', "
            f"but one is '{labels[strays[0]]}'."
        )
    favoured = labels[pair[1]]
    # Ids set the folds, so they must not depend on titles or empty rows.
    shared = {
        "id": pa.array(np.arange(1, len(sheet.row_numbers) + 1)),
        **{role: sheet.columns[column] for role, column in roles.items()},
    }
    if label is not None:
        typed = sheet.text(label).dictionary_encode()
        spelled = [labels.get(class_key(name), name) for name in typed.dictionary.to_pylist()]
        shared["label"] = pa.array(spelled, pa.string()).take(typed.indices)

    def matcher_sheet(column: int) -> Sheet:
        columns = [*shared.values(), sheet.columns[column]]
        return Sheet(sheet.name, [*shared, favoured], columns, sheet.row_numbers, sheet.delimiter)

    return [(sheet.headers[column], matcher_sheet(column)) for column in matchers]


def _is_a_counter(sheet: Sheet, column: int) -> bool:
    return bool((np.diff(sheet.numbers([column])[0][:, 0]) == 1).all())
