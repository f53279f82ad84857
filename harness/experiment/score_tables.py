"""Scores from the user's own models, read from a table or taken from arrays."""

import logging
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from harness.arrays import Array
from harness.errors import UserError, by_cause, suggest
from harness.interfaces.corpus import SPLITS, in_stream_order
from harness.interfaces.corruption import CLEAN
from harness.tables import MAX_CELLS, Sheet, column_key, read_table

ROUNDING = 1e-3
"""Probabilities may exceed 1 by this much."""

log = logging.getLogger("harness")


@dataclass(frozen=True)
class Scores:
    """Items are in the order of their ids."""

    ids: Sequence[str]
    labels: Array
    speakers: Sequence[str]
    splits: Sequence[str | None]
    classes: Sequence[str]
    streams: Sequence[str]
    conditions: Sequence[str]
    values: Array
    """`(conditions, streams, items, classes)`. A row of NaN is a stream that is missing for an item."""

    def as_log_scores(self, probabilities: bool) -> "Scores":
        """In float32, which could not have held the smallest probabilities themselves."""
        given = self.values[~np.isnan(self.values[..., 0])]
        if not given.size:
            raise UserError("Every row of scores is empty or masked.")
        in_range = given.min() >= 0 and given.max() <= 1 + ROUNDING
        if probabilities and not in_range:
            raise UserError(
                f"Probabilities lie between 0 and 1, but these range from {given.min():g} to {given.max():g}."
            )
        if probabilities:
            with np.errstate(divide="ignore"):
                return replace(self, values=np.log(self.values).astype(np.float32))
        for stream, name in enumerate(self.streams):
            rows = self.values[:, stream][~np.isnan(self.values[:, stream, :, 0])]
            for total, advice in ((1, "Say so"), (100, "Divide them by 100, and say so")):
                if rows.size and rows.min() >= 0 and np.allclose(rows.sum(axis=1), total, rtol=0.02):
                    raise UserError(
                        f"The scores of '{name}' are probabilities: every row sums to {total}. {advice} with "
                        "--probabilities, or give every stream as log-likelihoods or logits."
                    )
        with np.errstate(over="ignore"):
            return replace(self, values=self.values.astype(np.float32))


def read_scores(path: Path) -> Scores:
    sheet = read_table(path, ["id", "label", "stream"])
    position = {key: sheet.find(key) for key in ("id", "label", "stream", "condition", "split", "speaker")}
    class_columns = _class_columns(sheet, position)
    if len(class_columns) < 2:
        raise UserError(f"'{path.name}' needs one column of scores for each class, and at least two classes.")
    names, codes = {}, {}
    for key, column in position.items():
        encoded = sheet.text(column).dictionary_encode()
        spelled = [_spelling(key, name) for name in encoded.dictionary.to_pylist()]
        distinct = list(dict.fromkeys(spelled))
        names[key] = sorted(distinct) if key == "id" else in_stream_order(distinct) if key == "stream" else distinct
        index = {name: code for code, name in enumerate(names[key])}
        codes[key] = np.array([index[name] for name in spelled])[encoded.indices.to_numpy()]

    values, empty, problems = sheet.numbers(class_columns)

    def complain(rows: Array, message: str) -> None:
        problems.extend((int(row), message) for row in np.flatnonzero(rows)[:1000])

    absent = empty.all(axis=1)
    unparsed = np.isin(np.arange(len(sheet)), [row for row, _ in problems])
    complain(
        ~(values < np.finfo(np.float32).max).all(axis=1) & ~absent & ~unparsed, "a score is empty, NaN or +infinity"
    )
    for key, column in position.items():
        for code, name in enumerate(names[key]):
            if column is not None and not name:
                complain(codes[key] == code, f"its {key} is empty")
            elif key == "split" and column is not None and name not in SPLITS:
                complain(codes[key] == code, f"its split is '{name}', not train, dev or test")
    item = codes["id"]
    first_row = np.unique(item, return_index=True)[1]
    for key in ("label", "speaker", "split"):
        complain(codes[key] != codes[key][first_row[item]], f"an earlier row gives its id another {key}")
    shape = len(names["condition"]), len(names["stream"]), len(first_row)
    if np.prod(shape, dtype=float) * len(class_columns) > MAX_CELLS:
        raise UserError(f"Conditions x streams x items x classes exceeds the limit of {MAX_CELLS:,} scores.")
    cell = np.ravel_multi_index((codes["condition"], codes["stream"], item), shape)
    repeated = ~np.isin(np.arange(len(sheet)), np.unique(cell, return_index=True)[1])
    complain(repeated, "it is a duplicate: an earlier row has the same id, stream and condition")
    classes = _classes(sheet, class_columns, names["label"])
    whole = (np.isnan(values) | (values == np.round(values))).all(axis=0)
    for name in sorted(set(np.compress(whole & ~whole.all(), classes)) - set(names["label"])):
        if np.isfinite(values[:, classes.index(name)]).all() and np.ptp(values[:, classes.index(name)]):
            raise UserError(f"The column '{name}' holds whole numbers, and no item has it as its label. Delete it.")
    for code, label in enumerate(names["label"]):
        if label and label not in classes:
            complain(codes["label"] == code, f"its label '{label}' has no column. {suggest(label, classes)}")
    if problems:
        found = [(sheet.where(row), message) for row, message in sorted(problems)]
        raise UserError(f"The scores can't be used:{by_cause(found, limit=10)}")

    dense = np.full((*shape, len(classes)), np.nan)
    order = np.argsort(classes)
    dense.reshape(-1, len(classes))[cell] = values[:, order]
    label_of = {name: label for label, name in enumerate(sorted(classes))}
    per_item = {key: [names[key][code] for code in codes[key][first_row]] for key in ("label", "speaker", "split")}
    labels = np.array([label_of[name] for name in per_item["label"]])
    splits = [split or None for split in per_item["split"]]
    return Scores(
        names["id"], labels, per_item["speaker"], splits, sorted(classes), names["stream"], names["condition"], dense
    )


def _class_columns(sheet: Sheet, position: Mapping[str, int | None]) -> list[int]:
    """The other columns, except those of notes: no label names them, and they hold no number."""
    labels = {column_key(_spelling("label", label)) for label in sheet.text(position["label"]).unique().to_pylist()}
    others = [column for column in range(len(sheet.headers)) if column not in position.values()]
    notes = [
        column
        for column in others
        if column_key(_spelling("label", sheet.headers[column])) not in labels and not sheet.holds_numbers(column)
    ]
    if notes:
        log.info("These columns hold no scores, and are ignored: %s.", ", ".join(sheet.headers[c] for c in notes))
    return [column for column in others if column not in notes]


def _spelling(key: str, name: str) -> str:
    if key == "condition" and name.casefold() in ("", CLEAN):
        return CLEAN
    return unicodedata.normalize("NFC", name.casefold() if key in ("split", "stream") else name)


def _classes(sheet: Sheet, columns: Sequence[int], labels: Sequence[str]) -> list[str]:
    """Each class column's name, spelled as the labels spell it if only case or spacing differs."""
    headers = [unicodedata.normalize("NFC", sheet.headers[column]) for column in columns]
    unmatched = {column_key(label): label for label in labels if label not in headers}
    known = set(labels)
    classes = [header if header in known else unmatched.get(column_key(header), header) for header in headers]
    if len(set(classes)) < len(classes):
        twice = next(name for name in classes if classes.count(name) > 1)
        raise UserError(f"'{sheet.name}' has two columns for the class '{twice}'.")
    if unused := [name for name in classes if name not in known]:
        message = "No item's label is %s. These columns still count as classes: delete any that is not one."
        log.warning(message, ", ".join(unused[:10]))
    return classes


def scores_from_arrays(
    scores: Mapping[str, Any],
    labels: ArrayLike,
    classes: ArrayLike | None,
    speakers: ArrayLike | None,
    split: ArrayLike | None,
) -> Scores:
    """See `harness.fuse`."""
    nested = scores if all(isinstance(value, Mapping) for value in scores.values()) else {CLEAN: scores}
    arrays = {(c, s): np.asarray(v, np.float64) for c, by_stream in nested.items() for s, v in by_stream.items()}
    truth = np.asarray(labels)
    shapes = {values.shape for values in arrays.values()}
    if len(shapes) != 1 or len(shape := shapes.copy().pop()) != 2 or truth.shape != shape[:1] or not truth.size:
        raise UserError(
            f"Scores need the one shape (items, classes), and a label for each item: "
            f"got {sorted(shapes)} and {truth.shape}."
        )
    names = [str(name) for name in (range(shape[1]) if classes is None else np.asarray(classes))]
    if len(set(names)) != len(names) or len(names) != shape[1]:
        raise UserError(f"classes must name each of the {shape[1]} columns once.")
    label_of = {name: label for label, name in enumerate(names)}
    if unknown := sorted(set(map(str, truth)) - set(names)):
        raise UserError(f"The label '{unknown[0]}' is not a column's index. Name the columns with classes=[...].")
    streams = list(dict.fromkeys(stream for _, stream in arrays))
    dense = np.full((len(nested), len(streams), *shape), np.nan)
    for (condition, stream), values in arrays.items():
        present: Any = np.ones(len(values), bool)
        if isinstance(given := nested[condition][stream], np.ma.MaskedArray):
            present = ~np.ma.getmaskarray(given).all(axis=1)
        if len(bad := np.flatnonzero(present & ~(values < np.inf).all(axis=1))):
            raise UserError(
                f"Item {bad[0]} of '{stream}' has a score of NaN or +infinity. Mask the rows that are missing."
            )
        dense[list(nested).index(condition), streams.index(stream), present] = values[present]

    def per_item(name: str, given: ArrayLike | None) -> list[str]:
        if given is not None and np.shape(given) != truth.shape:
            raise UserError(f"{name} needs one value for each of the {len(truth)} items.")
        return [""] * len(truth) if given is None else [str(value) for value in np.asarray(given)]

    splits = per_item("split", split)
    if split is not None and (odd := set(splits) - set(SPLITS)):
        raise UserError(f"split holds '{odd.pop()}', not train, dev or test.")
    ids = [f"{item:0{len(str(len(truth)))}}" for item in range(len(truth))]
    indices = np.array([label_of[str(label)] for label in truth])
    return Scores(
        ids, indices, per_item("speakers", speakers), [s or None for s in splits], names, streams, list(nested), dense
    )
