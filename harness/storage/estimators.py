"""Saves scikit-learn's estimators through skops, which unlike pickle builds only the types that it is allowed to."""

from collections.abc import Iterable
from typing import Any

from harness.errors import UserError

_TRUSTED = ("sklearn.", "numpy.dtype", "numpy.random.", "scipy.sparse.")
"""Beyond what skops trusts by itself: the inner types of trees, neighbours and boosting."""
_NO_MODELS = ("sklearn.datasets.", "sklearn.externals.", "sklearn.utils.")


def estimator_bytes(estimator: Any) -> bytes:
    from skops.io import dumps, get_untrusted_types

    data = dumps(estimator)
    _require_trusted(get_untrusted_types(data=data))
    return data


def estimator_from(data: bytes) -> Any:
    from skops.io import get_untrusted_types, loads

    _require_trusted(types := get_untrusted_types(data=data))
    return loads(data, trusted=types)


def _require_trusted(types: Iterable[str]) -> None:
    for name in types:
        if name != "sklearn.utils._bunch.Bunch" and (not name.startswith(_TRUSTED) or name.startswith(_NO_MODELS)):
            raise UserError(
                f"The model's estimator holds a {name}, which can't be saved or loaded without running code."
            )
