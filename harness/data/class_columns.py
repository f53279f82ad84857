"""Decides which columns of a table of scores are classes, and which class each label names."""

import logging
import re
import unicodedata
from collections.abc import Collection, Sequence

import numpy as np

from harness.arrays import Array
from harness.errors import UserError
from harness.formats.headers import column_key
from harness.formats.sheet import Sheet

NOTES = frozenset(
    "age confidence conf correct duration end entropy epoch fold frames index latency length level_0 loss margin "
    "pred predicted prediction rank row run seed snr start time timestamp weight y_pred".split()
)
"""Columns of numbers that tables often have, and that are no class unless a label says so."""
POSITIVE = {
    **{"0": "1", "-1": "1", "false": "true", "no": "yes", "neg": "pos", "negative": "positive"},
    **{"impostor": "genuine", "imposter": "genuine", "nontarget": "target", "non_target": "target"},
    **{"different": "same", "nonmatch": "match", "non_match": "match", "nonmated": "mated", "spoof": "bonafide"},
}
"""The positive class that goes with each negative one. A single score speaks for the positive class."""
MULTI_LABEL = (
    "Multi-label data is not supported: each item needs exactly one class. Fuse each label as two classes of its own."
)

log = logging.getLogger("harness")


def class_key(name: str) -> str:
    """A label or header without case, spacing, or the `.0` that a column of floats adds."""
    plain = unicodedata.normalize("NFC", name).strip()
    return re.sub(r"\.0+$", "", plain) if re.fullmatch(r"-?\d+(\.0+)?", plain) else column_key(plain)


def name_columns(sheet: Sheet, columns: Sequence[int], known: Collection[str]) -> dict[int, str]:
    """The class that each column would be: one of `known` if it matches, perhaps after a common prefix."""
    headers = {column: " ".join(unicodedata.normalize("NFC", sheet.headers[column]).split()) for column in columns}
    by_key = {class_key(name): name for name in sorted(known, key=len, reverse=True)}
    if not any(class_key(header) in by_key for header in headers.values()):
        prefix = _prefix(headers.values(), by_key)
        headers = {
            column: header.removeprefix(prefix).strip("])") if header.startswith(prefix) else header
            for column, header in headers.items()
        }
    exact = set(headers.values()) & set(known)
    by_key = {key: name for key, name in by_key.items() if name not in exact}
    return {
        column: header if header in exact else by_key.get(class_key(header), header)
        for column, header in headers.items()
    }


def _prefix(headers: Collection[str], keys: Collection[str]) -> str:
    """The start, such as `class_` or `p(`, after which most headers name a class."""
    counts: dict[str, int] = {}
    for header in headers:
        for cut in range(1, min(len(header), 40)):
            apart = not (header[cut - 1].isalpha() and header[cut].isalpha()) and not header[cut - 1].isdigit()
            if apart and class_key(header[cut:].strip("])")) in keys:
                counts[header[:cut]] = counts.get(header[:cut], 0) + 1
    return max(counts, key=lambda prefix: (counts[prefix], len(prefix)), default="")


def named_by_labels(sheet: Sheet, roles: Collection[str], labels: Collection[str]) -> set[int]:
    """The columns that a label names. One such as GRID's word `set` must not be taken for a role's synonym."""
    keys = set(map(class_key, labels)) - set(roles)
    return {column for column, header in enumerate(sheet.headers) if class_key(header) in keys}


def real_classes(names: Sequence[str], values: Array, labelled: Array, items: Array) -> Array:
    """A mask of the columns of `(rows, columns)` values that hold a class's scores.

    `labelled` marks those that some label names, and `items` is each row's item. Another column is a class if it is
    numbered as they are. It is a note if it has such a name, or is the same for all of an item's streams.
    """
    kept = labelled.copy()
    has_several_rows = np.bincount(items).max() > 1
    _, first_rows, item_of_row = np.unique(items, return_index=True, return_inverse=True)
    for column in np.flatnonzero(~labelled).tolist():
        cells, name = values[:, column], names[column]
        is_of_item = has_several_rows and np.array_equal(cells, cells[first_rows][item_of_row], equal_nan=True)
        if _is_next_in_line(name, np.compress(labelled, names).tolist()):
            kept[column] = True
        elif not (is_of_item or column_key(name) in NOTES):
            if labelled.any():
                raise UserError(
                    f"No item has the label '{name}', so it is unclear whether that column is a class. "
                    "Delete it, or list the classes with --classes."
                )
            kept[column] = True
    if ignored := np.compress(~kept, names).tolist():
        log.info("These columns are no class's scores, and are ignored: %s.", ", ".join(ignored))
    return kept


def _is_next_in_line(name: str, classes: Sequence[str]) -> bool:
    """Whether a column is numbered as the classes are, like `7` or `n0143`."""
    stem = name.rstrip("0123456789")
    return len(classes) > 0 and all(re.fullmatch(rf"{re.escape(stem)}\d+", other) for other in (name, *classes))


def two_classes(header: str, labels: Sequence[str]) -> list[str]:
    """The class that a single column of scores speaks against, and the one that it speaks for."""
    if len(labels) != 2:
        raise UserError(f"The scores need one column for each class: there is only '{header}', for {len(labels)}.")
    for against, favoured in (labels, labels[::-1]):
        if header == favoured or (header != against and POSITIVE.get(class_key(against)) == class_key(favoured)):
            return [against, favoured]
    raise UserError(f"It is unclear whether '{header}' speaks for '{labels[0]}' or '{labels[1]}'. Name it after that.")
