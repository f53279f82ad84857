"""What all plugins share: a name, validated parameters, and a fingerprint."""

import math
import re
import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from types import FunctionType
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, field_validator
from pydantic.fields import FieldInfo

from harness.digests import bytes_digest, content_digest, digest
from harness.files import existing_path
from harness.sources import Source, note_loaded_modules, source_of_module, source_of_pickle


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
    revision: ClassVar[int | None] = None
    """Declare it, and raise it whenever the results change. Without one, any change of code is a new revision."""

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        cls.named = "name" in cls.__dict__
        if not cls.named:
            cls.name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "-", cls.__name__).lower()
        # Pydantic keeps the enclosing function's variables, which would travel to workers with the class.
        cls.__pydantic_parent_namespace__ = None
        note_loaded_modules()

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
        """The parameters' fields, by the name that users type: a field's alias if it has one."""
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

    @property
    def full_name(self) -> str:
        """Its name; or `NAME@OWNER` if it is a user's plugin that has the name of a built-in one."""
        return vars(self).get("_full_name", self.name)

    def renamed(self, full_name: str) -> Self:
        """A copy that results call by another `full_name`."""
        copy = self.model_copy()
        vars(copy)["_full_name"] = full_name
        return copy

    @cached_property
    def spec(self) -> str:
        """The plugin as a user would type it, without the parameters left at their defaults."""
        fields = self.parameter_fields()
        return self.full_name + "".join(
            f":{key}={_typed(value)}"
            for key, value in self.parameters.items()
            if fields[key].is_required() or value != _portable(fields[key].get_default(call_default_factory=True))
        )

    def sweep_spec(self, members: Sequence[Plugin]) -> str:
        """The spec that sweeps over these plugins of its own class."""
        spec = self.full_name
        for key in self.parameters:
            values = dict.fromkeys(_typed(member.parameters[key]) for member in members)
            if len(values) > 1 or f":{key}=" in self.spec:
                spec += f":{key}={','.join(values)}"
        return spec

    @cached_property
    def version(self) -> str:
        """The revision that the class declares, or else a digest of its code and of its bases' versions."""
        parts: list[str] = []
        for cls in self.lineage():
            if (revision := vars(cls).get("revision")) is not None:
                return digest(parts, revision)[:8] if parts else str(revision)
            source = source_of_module(cls.__module__)
            parts.append(source.code if source else self._pickled_class())
        return digest(parts, None if self.importable else self._pickled_variables())[:8]

    @cached_property
    def fingerprint(self) -> str:
        """Identifies results: equal fingerprints are comparable. A parameter left at its default doesn't count."""
        return digest(self.spec, self.version, _portable(self.__pydantic_private__))

    @cached_property
    def sources(self) -> list[Source]:
        """The code of the class and of its bases. The core's own code is not listed: each stage keys that."""
        import cloudpickle

        outside = {cls.__module__: cls for cls in self.lineage() if not cls.__module__.startswith("harness.")}
        return [source_of_module(name) or source_of_pickle(cloudpickle.dumps(cls)) for name, cls in outside.items()]

    @cached_property
    def source_key(self) -> str:
        """Changes with any edit to the plugin's code, and with the version of any library that it imports."""
        return digest([source.key for source in self.sources])

    @cached_property
    def code_key(self) -> str:
        """Like `source_key`, but it also covers the variables that a class from a script or a function uses."""
        return digest(self.full_name, self.source_key, None if self.importable else self._pickled_class())

    @cached_property
    def cache_key(self) -> str:
        return digest(self.code_key, self.parameters, _portable(self.__pydantic_private__))

    @property
    def importable(self) -> bool:
        cls = type(self)
        return cls.__module__ != "__main__" and getattr(sys.modules.get(cls.__module__), cls.__qualname__, None) is cls

    @classmethod
    def lineage(cls) -> list[type]:
        """The class and its bases, mixins included, without the contracts and what those derive from."""
        bases = (base for base in cls.__mro__ if base not in Plugin.__mro__)
        return [base for base in bases if not base.__module__.startswith(f"{__package__}.")]

    def _pickled_variables(self) -> list[Any]:
        """What its methods read from an enclosing function."""
        functions = (value for value in vars(type(self)).values() if isinstance(value, FunctionType))
        # Python adds this function to evaluate annotations, and it holds the whole namespace of the class.
        methods = (function for function in functions if function.__name__ != "__annotate__")
        values = (cell.cell_contents for method in methods for cell in method.__closure__ or ())
        return [_portable(value) for value in values if not isinstance(value, type | FunctionType)]

    def _pickled_class(self) -> str:
        import cloudpickle

        return bytes_digest(cloudpickle.dumps(type(self)))

    def model_copy(self, *, update: Any = None, deep: bool = False) -> Self:
        """A copy without cached properties, such as the fingerprint, which it must work out anew."""
        copy = super().model_copy(update=update, deep=deep)
        for key in set(vars(copy)) - set(type(self).model_fields):
            if isinstance(getattr(type(self), key, None), cached_property):
                del vars(copy)[key]
        return copy


def _portable(value: Any) -> Any:
    """A parameter's value as JSON can hold it. Paths and other objects become a name and a digest."""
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
    source = source_of_module(value.__module__) if isinstance(value, FunctionType) else None
    return f"{type(value).__name__}@{digest(bytes_digest(cloudpickle.dumps(value)), source and source.key)[:8]}"


def _typed(value: Any) -> str:
    """A parameter's value as a user would type it in a spec."""
    if isinstance(value, list):
        return "/".join(map(_typed, value))
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)
