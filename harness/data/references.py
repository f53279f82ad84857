"""Joins a system's file of transcripts with a file of references."""

import logging
from dataclasses import replace
from pathlib import Path

from harness.data.transcript_rows import transcript_roles
from harness.errors import UserError
from harness.formats.outputs import sheet_of
from harness.formats.sheet import Sheet

log = logging.getLogger("harness")


def with_references(sheet: Sheet, reference: Sheet, path: Path) -> Sheet:
    """The sheet with each id's label, speaker and split. A file of one stream counts as empty where it lacks an id."""
    roles = reference.roles(["id", "label", "text", "hypothesis", "speaker", "split", "recording"])
    label = next((roles[role] for role in ("label", "text", "hypothesis") if role in roles), None)
    if label is None:
        raise UserError(f"'{reference.name}' has no column 'label' for the references.")
    row_of = {name: row for row, name in enumerate(reference.text(roles["id"]).to_pylist())}
    role_of = {column: role for role, column in transcript_roles(sheet).items()}
    columns = {role_of.get(n, header): sheet.text(n).to_pylist() for n, header in enumerate(sheet.headers)}
    by_folded = {name.casefold(): name for name in row_of}
    if len(by_folded) == len(row_of):  # as in sclite, case doesn't count, unless the references differ by it
        columns["id"] = [by_folded.get(name.casefold(), name) for name in columns["id"]]
    if strangers := [name for name in columns["id"] if name not in row_of]:
        raise UserError(
            f"{len(strangers)} id(s) of '{sheet.name}', such as '{strangers[0]}', are not in '{reference.name}'."
        )
    if lacking := sorted(row_of.keys() - columns["id"]):
        if {"stream", "condition", "posteriors"} & columns.keys():
            raise UserError(
                f"'{sheet.name}' has nothing for {len(lacking)} id(s) of '{reference.name}', such as '{lacking[0]}'."
            )
        log.warning(
            "'%s' has no words for %d id(s), such as '%s'. They count as empty.", sheet.name, len(lacking), lacking[0]
        )
    columns = {role: cells + (lacking if role == "id" else [""] * len(lacking)) for role, cells in columns.items()}
    rows = [row_of[name] for name in columns["id"]]
    described = {role: roles[role] for role in ("speaker", "split", "recording") if role in roles}
    for role, column in [("label", label), *described.items()]:
        columns[role] = reference.text(column).take(rows).to_pylist()
    return replace(sheet_of(path, columns, [*sheet.row_numbers, *[0] * len(lacking)]), delimiter=sheet.delimiter)
