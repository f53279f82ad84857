"""What all plugins share: a name, validated parameters, and a fingerprint."""

import math
import re
import sys
from functools import cached_property
from pathlib import Path
from types import FunctionType
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, field_validator
from pydantic.fields import FieldInfo

from harness.digests import bytes_digest, content_digest, digest, source_digest
from harness.files import existing_path


class Plugin(BaseModel):
    """A frozen model whose fields are its parameters.

    A subclass that sets `name` is registered under it. Its docstring is its help text: a one-line summary,
    then the formula and the publication.
    """

    model_config = ConfigDict(
        frozen=True,
        populate_by_name=True,
        extra="forbid",
        allow_inf_nan=False,
        arbitrary_types_allowed=True,
        defer_build=True,
    )

    kind: ClassVar[str]
    name: ClassVar[str]
    named: ClassVar[bool] = False
    """Whether the class set its own name. Base classes and fitted rules don't, and are not registered."""
    source: ClassVar[str | None] = None
    """Digest of the source code as it was when imported, so that later edits can't mislabel results."""

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        cls.named = "name" in cls.__dict__
        if not cls.named:
            cls.name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "-", cls.__name__).lower()
        if not cls.__module__.startswith(f"{__package__}."):
            own = source_digest(cls.__module__)
            cls.source = own and digest(own, [getattr(base, "source", None) for base in cls.__bases__])

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_"):
            raise AttributeError(
                f"a plugin can't be changed. Declare a parameter as `{name}: float = 1`, without an __init__; "
                f"and to keep what `fit` learns, return {type(self).__name__}({name}=...)"
            )
        super().__setattr__(name, value)

    @field_validator("*")
    @classmethod
    def _paths_exist(cls, value: object) -> object:
        return existing_path(value, "path") if isinstance(value, Path) else value

    @classmethod
    def summary(cls) -> str:
        """The first line of the docstring."""
        return (cls.__doc__ or "").strip().partition("\n")[0]

    @classmethod
    def missing_methods(cls) -> list[str]:
        """What the author has yet to define."""
        return sorted(cls.__abstractmethods__)

    @classmethod
    def parameter_fields(cls) -> dict[str, FieldInfo]:
        """By the name that users type, which is a field's alias if it has one."""
        return {cls.model_fields[key].alias or key: cls.model_fields[key] for key in cls.parameter_names()}

    @classmethod
    def parameter_names(cls) -> list[str]:
        """The class's own parameters, then those that it inherits, nearest first."""

        def distance(key: str) -> int:
            return sum(key in getattr(parent, "model_fields", ()) for parent in cls.__mro__)

        return sorted(cls.model_fields, key=distance)

    @cached_property
    def parameters(self) -> dict[str, Any]:
        """Every parameter as JSON would hold it. A path becomes its last component and its content's hash."""
        names = zip(self.parameter_fields(), self.parameter_names(), strict=True)
        return {typed: _portable(getattr(self, attribute)) for typed, attribute in names}

    @cached_property
    def spec(self) -> str:
        """The plugin as a user would type it, without the parameters left at their defaults."""
        fields = self.parameter_fields()
        return self.name + "".join(
            f":{key}={_typed(value)}"
            for key, value in self.parameters.items()
            if fields[key].is_required() or value != _portable(fields[key].get_default(call_default_factory=True))
        )

    @cached_property
    def fingerprint(self) -> str:
        """Identifies the source code and the parameters."""
        return digest(self.name, self.source or self._pickled_class(), self.parameters)

    @cached_property
    def cache_key(self) -> str:
        """Also covers private attributes and, for a class from a script or a function, the variables it uses."""
        cls = type(self)
        importable = cls.__module__ != "__main__" and (
            getattr(sys.modules.get(cls.__module__), cls.__qualname__, None) is cls
        )
        private = _portable(self.__pydantic_private__)
        return digest(self.fingerprint, private, None if importable else self._pickled_class())

    def _pickled_class(self) -> str:
        import cloudpickle

        return bytes_digest(cloudpickle.dumps(type(self)))

    def model_copy(self, *, update: Any = None, deep: bool = False) -> Self:
        """Also forgets cached properties, such as the fingerprint, which the copy must work out anew."""
        copy = super().model_copy(update=update, deep=deep)
        for key in set(vars(copy)) - set(type(self).model_fields):
            if isinstance(getattr(type(self), key, None), cached_property):
                del vars(copy)[key]
        return copy


def _portable(value: Any) -> Any:
    if isinstance(value, Path):
        return f"{value.name}@{content_digest(value)[:8]}"
    if isinstance(value, list | tuple):
        return [_portable(item) for item in value]
    if isinstance(value, dict):
        return {str(key): _portable(item) for key, item in value.items()}
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return int(value)
    if value is None or isinstance(value, str | int | float):
        return value
    import cloudpickle

    # An importable function is pickled as its name alone.
    source = source_digest(value.__module__) if isinstance(value, FunctionType) else None
    return f"{type(value).__name__}@{digest(bytes_digest(cloudpickle.dumps(value)), source)[:8]}"


def _typed(value: Any) -> str:
    if isinstance(value, list):
        return "/".join(map(_typed, value))
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)
