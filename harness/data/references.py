"""Joins a system's file of transcripts with a file of references."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.data.transcript_rows import transcript_roles
from harness.data.voices import are_rare
from harness.errors import UserError
from harness.formats.outputs import sheet_of
from harness.formats.sheet import Sheet

log = logging.getLogger("harness")


def with_references(sheets: Sequence[Sheet], reference: Sheet, paths: Sequence[Path]) -> list[Sheet]:
    """The sheets with each id's label, speaker and split.

    A file of one stream counts as empty where it lacks an id, unless it is one of many that have a few ids each.
    """
    files_with = Counter(name for sheet in sheets for name in _folded_ids(sheet))
    are_partial = are_rare(len(sheets), max(files_with.values(), default=0))
    if are_partial and (lacking := sorted(_folded_ids(reference) - files_with.keys())):
        raise UserError(f"No file has {len(lacking)} id(s) of '{reference.name}', such as '{lacking[0]}'.")
    return [_labelled(sheet, reference, path, are_partial) for sheet, path in zip(sheets, paths, strict=True)]


def _folded_ids(sheet: Sheet) -> set[str]:
    return {name.casefold() for name in sheet.text(sheet.roles(["id"])["id"]).to_pylist()}


def _labelled(sheet: Sheet, reference: Sheet, path: Path, is_partial: bool) -> Sheet:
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
    lacking = [] if is_partial else sorted(row_of.keys() - columns["id"])
    if lacking:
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
