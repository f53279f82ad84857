"""Reading type annotations."""

from collections.abc import Iterator
from typing import Any, TypeAliasType, get_args, get_origin


def _parts(annotation: Any) -> Iterator[Any]:
    """The annotation and all that is nested in it, with each alias replaced by what it stands for."""
    if isinstance(annotation, TypeAliasType):
        yield from _parts(annotation.__value__)
        return
    yield annotation
    for argument in get_args(annotation):
        yield from _parts(argument)


def literal_choices(annotation: Any) -> list[str]:
    """The strings that an annotation's `Literal`s allow."""
    return [part for part in _parts(annotation) if isinstance(part, str)]


def allows_list(annotation: Any) -> bool:
    return any(get_origin(part) in (tuple, list) for part in _parts(annotation))
