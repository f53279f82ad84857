"""Turns objects into JSON, with their arrays and estimators as files beside it."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import PurePath
from typing import IO, Any

import numpy as np

from harness.errors import UserError
from harness.interfaces.plugin import Plugin
from harness.saving import SavedForm
from harness.storage.estimators import estimator_bytes
from harness.storage.forms import COLLECTIONS, MAPPINGS, form_of, implicit_name, is_from


class Encoder:
    def __init__(self) -> None:
        self.members: dict[str, Callable[[IO[bytes]], object]] = {}
        """By file name, what writes each file that the JSON refers to."""
        self._seen: dict[int, tuple[int, Any]] = {}

    def encoded(self, value: Any) -> Any:
        """The value as JSON. An object that comes again, such as a model that streams share, is saved once."""
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            return {"array" if isinstance(value, np.ndarray) else "number": self._array(value)}
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, PurePath):
            return {"path": str(value)}
        if id(value) in self._seen:
            return {"same": self._seen[id(value)][0]}
        if (node := self._object(value)) is not None:
            number = len(self._seen)
            self._seen[id(value)] = number, value  # holding the value keeps its id from being reused
            return node | {"id": number}
        if isinstance(value, Mapping):
            kind = next((name for name, cls in MAPPINGS.items() if isinstance(value, cls)), "mapping")
            return {kind: [self.encoded(list(pair)) for pair in value.items()]}
        if isinstance(value, list | tuple | set | frozenset):
            items = list(map(self.encoded, value))
            return next(({name: items} for name, cls in COLLECTIONS.items() if isinstance(value, cls)), items)
        if getattr(value, "__module__", None) in ("torch.nn.functional", "torch._C._nn"):
            return {"torch function": value.__name__}
        raise UserError(
            f"The model holds a {type(value).__name__}, which can't be saved without pickle. Keep what is learned in "
            "plain values, numpy arrays, dataclasses, scikit-learn's estimators or PyTorch's modules."
        )

    def _object(self, value: Any) -> dict[str, Any] | None:
        cls = type(value)
        if is_from("torch", "Tensor", cls):
            trained = is_from("torch.nn", "Parameter", cls)
            return {"tensor": self._array(value.detach().cpu().numpy()), "parameter": trained}
        if is_from("torch.nn", "Module", cls):
            return {"module": implicit_name(cls), "state": self.encoded(dict(value.__getstate__()))}
        if is_from("sklearn.base", "BaseEstimator", cls):
            data, number = estimator_bytes(value), len(self.members)
            self.members[f"{number}.skops"] = lambda file: file.write(data)
            return {"estimator": number}
        form = form_of(cls)
        return None if form is None else self._record(value, form)

    def _record(self, value: Any, form: SavedForm) -> dict[str, Any]:
        state = {key: getattr(value, attribute) for key, attribute in form.attributes.items()} | _private_state(value)
        node = {"class": form.name, "layout": form.version, "fields": {k: self.encoded(v) for k, v in state.items()}}
        return node | ({"version": value.version} if is_versioned(value) else {})

    def _array(self, values: Any) -> int:
        number = len(self.members)
        self.members[f"{number}.npy"] = partial(_save_array, np.asarray(values))
        return number


def _save_array(values: Any, file: IO[bytes]) -> None:
    np.save(file, values, allow_pickle=False)


def _private_state(value: Any) -> dict[str, Any]:
    """What a plugin keeps beside its parameters, without what it can compute again."""
    if not isinstance(value, Plugin):
        return {}
    kept = {name: item for name, item in vars(value).items() if name[0] == "_" and not hasattr(type(value), name)}
    return kept | (value.__pydantic_private__ or {})


def is_versioned(value: Any) -> bool:
    """Whether a load can tell that the code of this plugin has changed since it was saved."""
    return isinstance(value, Plugin) and value.named and value.importable
