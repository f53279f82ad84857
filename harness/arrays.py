"""The array type of every interface, and views that can't be written."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from harness.errors import UserError

type Array = NDArray[Any]


def read_only(values: ArrayLike, dtype: DTypeLike | None = None) -> Array:
    """A contiguous view that can't be written. Copies only if the layout or the type must change."""
    view = np.ascontiguousarray(values, dtype=dtype).view()
    view.setflags(write=False)
    return view


def as_numbers(values: Any, what: str) -> Array:
    """A user's array as float64. `what` starts the message if it is ragged, or holds anything else."""
    try:
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError, RuntimeError) as error:
        raise UserError(f"{what} are not a rectangular array of numbers: {error}") from error


def objects(values: Iterable[Any]) -> Array:
    """A one-dimensional array of objects, even if the values are sequences themselves."""
    return np.fromiter(values, object)
