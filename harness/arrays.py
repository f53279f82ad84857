"""The array type of every interface, and views that can't be written."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]


def read_only(values: ArrayLike, dtype: DTypeLike | None = None) -> Array:
    """A contiguous view that can't be written. Copies only if the layout or the type must change."""
    view = np.ascontiguousarray(values, dtype=dtype).view()
    view.setflags(write=False)
    return view
