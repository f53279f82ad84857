"""Takes scores from arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from harness.arrays import as_numbers
from harness.data.class_columns import MULTI_LABEL, class_key
from harness.data.items import Items
from harness.data.scores import Scores
from harness.errors import UserError
from harness.formats.headers import SPLITS, split_name
from harness.interfaces.corpus import in_stream_order, one_spelling
from harness.interfaces.corruption import CLEAN


def scores_from_arrays(
    scores: Mapping[str, Any],
    labels: ArrayLike | None,
    classes: ArrayLike | None,
    speakers: ArrayLike | None = None,
    split: ArrayLike | None = None,
) -> Scores:
    """A table of scores from an array for each stream, perhaps by condition. `harness.fuse` describes the arguments."""
    nested = scores if all(isinstance(value, Mapping) for value in scores.values()) else {CLEAN: scores}
    raw_scores = {
        (str(condition), str(stream)): values
        for condition, by_stream in nested.items()
        for stream, values in by_stream.items()
    }
    raw_scores = _by_column_name(raw_scores, classes)
    arrays = {key: as_numbers(values, f"The scores of '{key[1]}'") for key, values in raw_scores.items()}
    arrays = {key: values[:, None] if values.ndim == 1 else values for key, values in arrays.items()}
    shapes = sorted({values.shape for values in arrays.values()})
    if len(shapes) != 1 or len(shapes[0]) != 2 or 0 in shapes[0]:
        raise UserError(f"Every stream's scores need the one shape (items, classes), but they have {shapes}.")
    count, width = shapes[0]

    names = [str(name) for name in (range(max(width, 2)) if classes is None else np.ravel(classes))]
    if len(set(names)) != len(names) or len(names) != max(width, 2):
        raise UserError(f"classes must name each of the {max(width, 2)} classes once.")
    class_of = {class_key(name): name for name in names} | {name: name for name in names}
    raw_labels = np.asarray(labels, dtype=object)
    if raw_labels.shape == (count, width) and width > 1 and (raw_labels.astype(bool).sum(axis=1) > 1).any():
        raise UserError(f"Some rows of labels mark several classes. {MULTI_LABEL}")
    typed = per_item("labels", labels, count)
    class_of_label = {label: class_of.get(label, class_of.get(class_key(label), "")) for label in set(typed)}
    if labels is not None and (unknown := sorted(label for label, name in class_of_label.items() if not name)):
        raise UserError(f"The label '{unknown[0]}' is not a column's index. Name the columns with classes=[...].")

    conditions = list(dict.fromkeys(condition for condition, _ in arrays))
    streams = in_stream_order({stream for _, stream in arrays})
    dense = np.full((len(conditions), len(streams), count, width), np.nan)
    listed = np.zeros(dense.shape[:2], bool)
    for (condition, stream), values in arrays.items():
        present = ~np.ma.getmaskarray(raw_scores[condition, stream]).reshape(count, -1).all(axis=1)
        if len(bad := np.flatnonzero(present & ~(values < np.inf).all(axis=1))):
            raise UserError(
                f"Item {bad[0]} of '{stream}' has a score of NaN or +infinity. Mask the rows that are missing."
            )
        cell = conditions.index(condition), streams.index(stream)
        dense[cell][present], listed[cell] = values[present], True
    items = numbered_items([class_of_label[label] for label in typed], speakers, split)
    return Scores(items, names, streams, conditions, dense, listed, names)


def _by_column_name(scores: Mapping[Any, Any], classes: Any) -> dict[Any, Any]:
    """Puts the columns of data frames that name the same classes into one order."""
    headers = {key: list(map(str, values.columns)) for key, values in scores.items() if hasattr(values, "columns")}
    names = next(iter(headers.values()), []) if classes is None else list(map(str, np.ravel(classes)))
    orders = {
        key: [columns.index(name) for name in names]
        for key, columns in headers.items()
        if sorted(columns) == sorted(names)
    }
    return {key: np.asarray(values)[:, orders[key]] if key in orders else values for key, values in scores.items()}


def numbered_items(labels: list[str], speakers: ArrayLike | None, split: ArrayLike | None) -> Items:
    count = len(labels)
    splits = list(map(split_name, per_item("split", split, count)))
    if split is not None and (odd := set(splits) - set(SPLITS)):
        raise UserError(f"split holds '{odd.pop()}', not train, dev or test.")
    ids = [f"{item:0{len(str(count))}}" for item in range(count)]
    return Items(ids, labels, labels, one_spelling(per_item("speakers", speakers, count)), ids, splits, range(count))


def per_item(name: str, argument: Any, count: int) -> list[str]:
    """One value for each item, as text, which is empty if none is given."""
    if argument is None:
        return [""] * count
    values = np.asarray(argument, dtype=object)
    if values.shape not in ((count,), (count, 1)):
        raise UserError(f"{name} needs one value for each of the {count} items, but has the shape {values.shape}.")
    return [str(int(value)) if isinstance(value, bool) else str(value) for value in values.ravel().tolist()]
