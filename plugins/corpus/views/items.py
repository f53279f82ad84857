"""Tells the views from the labels among some named arrays, and turns them all the same way."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from harness import SPLITS, Array, UserError, column_key, in_stream_order, means, resembled, split_name

from ...media.labels import word

ROLES = ("label", "speaker", "split", "id")
NO_FEATURE = re.compile(
    r"(.+_)?(ids?|idx|timestamps?|time_stamps?|datetime)|[psu]id|index|row(_?(num|number|no))?|time|date"
    r"|(session|trial|recording|fold|class|category)s?(_?(num|number|no|name))?"
)
"""Names of columns that tell the items apart, or group them, without measuring anything."""
LABEL_NAMES = ("y", "gt", "gnd", "labels", "truelabel", "truelabels", "class")
MAX_VALUES, MAX_VIEWS = 500_000_000, 64

log = logging.getLogger("harness")


def role_of(name: str) -> str | None:
    """What an array or a column of this name holds, if that is no view."""
    key = column_key(name)
    if key in LABEL_NAMES:
        return "label"
    return next((role for role in ROLES if means(key, role) or means(key.removesuffix("s"), role)), None)


def refuse_if_no_feature(name: str, where: str) -> None:
    """Refuses a name that suggests a subject, a label, a counter or a clock, which must not become a feature."""
    key = column_key(name)
    meant = resembled(key.removesuffix("s"), ("speaker", "label", "split"))
    if meant or NO_FEATURE.fullmatch(key):
        rename = f"Did you mean '{meant}'? Rename it" if meant else "Call it 'speaker' if it names the subjects"
        raise UserError(f"{where} has '{name}', which can't be used as a feature. {rename}, or remove it.")


def _with_parts_joined(named: Mapping[str, Any]) -> Mapping[str, Any]:
    """Arrays such as `x1_train` and `x1_test` become `x1`, and `split` says which part each item is from."""
    parts: dict[str, dict[str, Any]] = {}
    others = {}
    for name, values in named.items():
        words = column_key(re.sub(r"(?<=[a-zA-Z\d])(?=(?:[Tt]rain|[Tt]est)$)", "_", name)).split("_")
        marked = [word for word in words if split_name(word) in SPLITS]
        if len(marked) == 1 and len(words) > 1:
            parts.setdefault(split_name(marked[0]), {})["_".join(w for w in words if w != marked[0])] = values
        else:
            others[name] = values
    if len(parts) < 2 or not all(map(_has_labels, parts.values())):
        return named
    by_part = {part: Items.of(arrays, labelled=True) for part, arrays in sorted(parts.items(), reverse=True)}
    shapes = [{name: view.shape[1:] for name, view in items.views.items()} for items in by_part.values()]
    if any(part_shapes != shapes[0] for part_shapes in shapes):
        raise UserError(f"The parts {' and '.join(by_part)} have different views: {' and '.join(map(str, shapes))}.")
    if others:
        log.info("These arrays are of no part, and are ignored: %s.", ", ".join(others))
    views = {name: np.concatenate([items.views[name] for items in by_part.values()]) for name in shapes[0]}
    return views | {
        "labels": np.array([label for items in by_part.values() for label in items.labels]),
        "speaker": np.array([speaker for items in by_part.values() for speaker in items.speakers]),
        "split": np.array([part for part, items in by_part.items() for _ in items.ids]),
    }


def _has_labels(arrays: Mapping[str, Any]) -> bool:
    return any(role_of(name) == "label" for name in arrays)


def _views_among(arrays: Mapping[str, Array], count: int, beside_cells: bool) -> dict[str, Array]:
    """Those of the arrays without a role that are views. One that may name the items' subjects is refused."""
    views = {}
    for name, values in arrays.items():
        is_column = values.size == count and count in values.shape
        if is_column:
            refuse_if_no_feature(name, "The file")
            if values.dtype.kind != "f" or not (values % 1).any():
                raise UserError(
                    f"'{name}' has a name or a whole number for each item. Call it 'speaker' if it names the subjects, "
                    "or 'id'. Otherwise remove it, or join it to a view."
                )
        if values.dtype.kind not in "fiub" or not (is_column or values.ndim > 1) or not values.size:
            log.info("'%s' is no matrix of numbers, and is ignored.", name)
        elif beside_cells:
            log.info("'%s' is not in the cell array of views, and is ignored.", name)
        else:
            views[word(name).casefold()] = values.reshape(-1, 1) if is_column else values
    return views


def as_array(name: str, values: Any) -> Any:
    """The values as a dense array, or as a list of those if they are a cell array of views."""
    if hasattr(values, "toarray"):
        if np.prod(values.shape) > MAX_VALUES:
            raise UserError(f"'{name}' has more than the limit of {MAX_VALUES:,} values.")
        return values.astype(np.float32).toarray()
    is_cell = isinstance(values, list | tuple) or getattr(values, "dtype", None) == np.dtype(object)
    cells = []
    if is_cell:
        cells = list(np.ravel(values) if isinstance(values, np.ndarray) else values)
    may_be_views = 0 < len(cells) <= MAX_VIEWS and column_key(name) in ("x", "data", "fea", "views")
    if may_be_views and all(np.ndim(cell) or hasattr(cell, "toarray") for cell in cells):
        return [as_array(f"view {number}", cell) for number, cell in enumerate(cells, 1)]
    try:
        return np.asarray(values)
    except ValueError as error:
        raise UserError(f"'{name}' is not a rectangular array: {error}") from error


@dataclass(frozen=True)
class Items:
    views: Mapping[str, Array]
    """Each is `(items, frames, dimensions)`."""
    ids: Sequence[str]
    labels: Sequence[str]
    speakers: Sequence[str]
    splits: Sequence[Any]

    @classmethod
    def of(cls, named: Mapping[str, Any], labelled: bool) -> Self:
        roles: dict[str, Array] = {}
        cells: dict[str, Array] = {}
        others: dict[str, Array] = {}
        for name, raw in _with_parts_joined(named).items():
            values = as_array(name, raw)
            if isinstance(values, list):
                cells |= {f"view{n}": cell[:, None] if cell.ndim == 1 else cell for n, cell in enumerate(values, 1)}
            elif role := role_of(name):
                if not np.array_equal(roles.setdefault(role, values), values):
                    raise UserError(f"'{name}' and another array could both be the {role}s. Remove one.")
            else:
                others[name] = values
        if labelled and "label" not in roles:
            raise UserError(f"There are no labels among {', '.join(named)}. Call them 'labels', 'Y' or 'gt'.")
        columns = {role: _texts(role, values) for role, values in roles.items()}
        matrices = cells or {name: values for name, values in others.items() if values.ndim > 1}
        count = len(next(iter(columns.values()))) if columns else _shared_size(matrices)
        views = cells | _views_among(others, count, beside_cells=bool(cells))
        if not 0 < len(views) <= MAX_VIEWS:
            raise UserError(f"There are {len(views)} views, not 1 to {MAX_VIEWS}. Each is a matrix, or a cell of X.")
        if uneven := [role for role, texts in columns.items() if len(texts) != count]:
            raise UserError(f"There are {count:,} items, but {len(columns[uneven[0]]):,} {uneven[0]}s.")
        ids = columns.get("id") or [f"{row:0{len(str(count))}}" for row in range(count)]
        splits = [split_name(text) for text in columns["split"]] if "split" in columns else [None] * count
        if odd := set(splits) - {None, *SPLITS}:
            raise UserError(f"The split '{odd.pop()}' is not train, dev or test.")
        return cls(
            _oriented(views, count),
            ids,
            columns.get("label", ["?"] * count),
            columns.get("speaker", ["unknown"] * count),
            splits,
        )


def _texts(role: str, values: Array) -> list[str]:
    """One text for each item, from a row, a column, identical copies of one, or one-hot vectors."""
    values = np.atleast_1d(np.squeeze(values))
    if not values.size:
        raise UserError(f"The array of {role}s is empty.")
    if values.ndim == 2:
        values = values if len(values) > values.shape[1] else values.T
        if (values == values[:, :1]).all():
            values = values[:, 0]
        elif values.dtype.kind in "fiub" and ((values > 0).sum(axis=1) == 1).all():
            values = values.argmax(axis=1)
    if values.ndim != 1:
        raise UserError(f"The {role}s have the shape {values.shape}, not one value for each item.")
    cells = (cell.decode() if isinstance(cell, bytes) else cell for cell in values.tolist())
    texts = [str(int(cell)) if isinstance(cell, float) and cell.is_integer() else word(str(cell)) for cell in cells]
    if gaps := [row for row, text in enumerate(texts) if text in ("", "nan", "None")]:
        raise UserError(f"Item {gaps[0] + 1} has no {role}.")
    return texts


def _shared_size(views: Mapping[str, Array]) -> int:
    """The number of items, where there are no labels to count. They are rows wherever that fits."""
    firsts = {len(values) for values in views.values()}
    return next(iter(views.values())).shape[1] if len(firsts) > 1 else max(firsts, default=0)


def _oriented(views: Mapping[str, Array], count: int) -> dict[str, Array]:
    """Each view as `(items, frames, dimensions)`. A square one is taken to lie as the others do."""
    items_in_columns = {
        len(view) != count
        for view in views.values()
        if view.ndim == 2 and view.shape != (count, count) and 1 not in view.shape
    }
    oriented = {}
    for name in in_stream_order(views):
        values = views[name]
        item_axes = values.shape if values.ndim == 2 else values.shape[:1]
        if values.dtype.kind not in "fiub" or values.ndim > 3 or count not in item_axes:
            raise UserError(
                f"The view '{name}' has the shape {values.shape}, not numbers for each of the {count:,} items."
            )
        is_square = values.shape == (count, count)
        if is_square and len(items_in_columns) > 1:
            raise UserError(f"The view '{name}' is square, and the others lie both ways. Put the items in rows.")
        if values.ndim == 2 and (len(values) != count or (is_square and items_in_columns == {True})):
            values = values.T
        oriented[name] = np.ascontiguousarray(values, np.float32).reshape(count, -1, values.shape[-1])
    return oriented
