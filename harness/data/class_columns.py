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
POSITIVE = {"0": "1", "-1": "1", "false": "true", "no": "yes", "neg": "pos", "negative": "positive"}
"""Of two such classes, a single score speaks for the second."""
ENOUGH_ROWS = 20
"""With fewer, a column's values can't show that it is out of place."""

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
        headers = {c: h[len(prefix) :].strip("])") if h.startswith(prefix) else h for c, h in headers.items()}
    exact = set(headers.values()) & set(known)
    by_key = {key: name for key, name in by_key.items() if name not in exact}
    return {column: h if h in exact else by_key.get(class_key(h), h) for column, h in headers.items()}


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
    """Columns such as GRID's word `set`, which must not be taken for a role's synonym."""
    keys = set(map(class_key, labels)) - set(roles)
    return {column for column, header in enumerate(sheet.headers) if class_key(header) in keys}


def real_classes(names: Sequence[str], values: Array, labelled: Array, items: Array, streams: Array) -> Array:
    """A mask of the `(rows, columns)` that hold a class's scores. One that no label names must look the part.

    `labelled` marks the columns that some label names. `items` and `streams` are each row's codes.
    """
    kept = labelled.copy()
    several = np.bincount(items).max() > 1
    first = np.unique(items, return_index=True, return_inverse=True)
    doubtful = []
    for column in np.flatnonzero(~labelled).tolist():
        cells = values[:, column]
        alike = several and np.array_equal(cells, cells[first[1]][first[2]], equal_nan=True)
        numbered = _is_next_in_line(names[column], np.compress(labelled, names).tolist())
        if numbered or not (alike or column_key(names[column]) in NOTES):
            kept[column] = True
            doubtful += [] if numbered else [column]
    for column in doubtful:
        if labelled.any() and not all(_fits_in(values[streams == s], kept, labelled, column) for s in set(streams)):
            raise UserError(
                f"No item has the label '{names[column]}', and that column's numbers are unlike the other classes'. "
                "Delete it, or list the classes with --classes."
            )
    if ignored := np.compress(~kept, names).tolist():
        log.info("These columns are no class's scores, and are ignored: %s.", ", ".join(ignored))
    return kept


def _is_next_in_line(name: str, classes: Sequence[str]) -> bool:
    """Whether it is numbered as the classes are, like `7` or `n0143`."""
    stem = name.rstrip("0123456789")
    return len(classes) > 0 and all(re.fullmatch(rf"{re.escape(stem)}\d+", other) for other in (name, *classes))


def _fits_in(values: Array, kept: Array, labelled: Array, column: int) -> bool:
    """Whether one stream's rows sum to 1 with the column, or else it varies like a class that is never right."""
    values = values[~np.isnan(values[:, labelled]).all(axis=1)]
    if len(values) < ENOUGH_ROWS:
        return True
    with np.errstate(all="ignore"):
        for chances in (values, np.exp(values), np.exp(-values)):
            with_it, without = (np.median(np.abs(chances[:, mask].sum(axis=1) - 1)) for mask in (kept, labelled))
            if min(with_it, without) < 0.01:
                return bool(with_it <= without + 1e-3)
    own, others = values[:, column], values[:, labelled]
    if np.array_equal(own, np.round(own)) and not np.array_equal(others, np.round(others)):
        return False
    low, high = np.quantile(np.nan_to_num(others), [0.02, 0.85])
    return bool(
        np.median(own) <= high and (own > others.max(axis=1)).mean() < 0.2 and (np.ptp(own) > 0 or own[0] <= low)
    )


def two_classes(header: str, labels: Sequence[str]) -> list[str]:
    """For one score: the class that it speaks against, and the one that it speaks for."""
    if len(labels) != 2:
        raise UserError(f"The scores need one column for each class: there is only '{header}', for {len(labels)}.")
    for against, favoured in (labels, labels[::-1]):
        if header == favoured or (header != against and POSITIVE.get(class_key(against)) == class_key(favoured)):
            return [against, favoured]
    raise UserError(f"It is unclear whether '{header}' speaks for '{labels[0]}' or '{labels[1]}'. Name it after that.")
