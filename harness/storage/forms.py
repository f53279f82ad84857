"""Under which name, and with which keys, the objects of each class are saved."""

import sys
from collections import OrderedDict
from typing import Any

from harness.registry.plugin_files import MODULE_PREFIX
from harness.saving import DECLARED, SavedForm, field_names

COLLECTIONS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}
MAPPINGS: dict[str, Any] = {"ordered": OrderedDict, "mapping": dict}


def package_of(cls: type) -> str:
    return cls.__module__.partition(".")[0]


def implicit_name(cls: type) -> str:
    """The saved name of a class that declares none. It outlasts a move within the package, and an edit to its file."""
    package = package_of(cls)
    return cls.__name__ if package.startswith(("__main__", MODULE_PREFIX)) else f"{package}.{cls.__name__}"


def form_of(cls: type) -> SavedForm | None:
    """How a class is saved: as it declares, or else by its own field names. None if it has no fields to go by."""
    if cls in DECLARED:
        return DECLARED[cls]
    names = field_names(cls)
    return None if names is None else SavedForm(implicit_name(cls), {name: name for name in names})


def is_from(library: str, base: str, cls: type) -> bool:
    """Whether the class derives from `library.base`. Nothing can, unless the library is loaded already."""
    return library in sys.modules and issubclass(cls, getattr(sys.modules[library], base))
