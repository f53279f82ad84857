"""What results say about where their evidence came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

REVISION = 3
"""The revision of the core's stages: folds, seeding, cutting, search and tuning. Raise it when their results change."""


@dataclass(frozen=True)
class Provenance:
    corpus: str
    synthetic: bool
    system: str
    """The features, recognisers and training noise, as a user would read them."""
    board_id: str
    system_id: str
    condition_ids: Mapping[str, str]
    command: Sequence[str]
    """The arguments that lead to this board and system, with paths cut to their last component."""
    local_paths: Mapping[str, str]
    """The path behind each such name. Results don't hold these."""
    details: Mapping[str, Any]
    """For the result file's metadata."""
    trained_on: tuple[str | None, Sequence[str]] = (None, ())
    """A short name for the conditions that the models were trained under, and their labels."""


def as_flags(options: Mapping[str, Any]) -> list[str]:
    """Keywords of the API as a command's arguments. Those that are None or False are left out."""
    arguments = []
    for key, value in options.items():
        if value is None or value is False:
            continue
        arguments.append(f"--{key.replace('_', '-')}")
        if value is not True:
            arguments.append(str(value))
    return arguments
