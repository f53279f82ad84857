"""What the evaluation of rules needs from its data, be that recordings or a table from outside."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from harness.arrays import Array
from harness.execution.workers import Workers
from harness.interfaces.evidence import Evidence
from harness.interfaces.fusion import Setting
from harness.interfaces.plugin import Plugin
from harness.search.grammar import Grammar

REVISION = 3
"""Of the core's own stages: folds, seeding, cutting, search and tuning. Raise it when their results change."""
FEWEST_GROUPS = 6
"""Speakers. With fewer, the groups that a fit can hold out are recordings."""


@dataclass(frozen=True)
class Batch:
    condition: str
    evidence: Evidence
    truths: Array
    """`(tokens,)` indices into the vocabulary, of which those past the evidence's words have no model; or sentences."""
    groups: Array
    """See `Evidence.groups`."""
    trained: Array
    """`(words,)` whether the word had training tokens. Others are never predicted."""
    grammar: Grammar | None = None
    scoring_seconds: float = 0.0
    measured: Mapping[str, Sequence[float]] = field(default_factory=dict)


@dataclass(frozen=True)
class Origin:
    """What a provider says of itself in results."""

    columns: Mapping[str, Any]
    """corpus, synthetic, task, counts, words, split, new_speakers, system, board and system_id."""
    tokens: Mapping[str, Sequence[str]]
    """The id, label, speaker and recording of the test tokens, in the order in which the provider yields them."""
    vocabulary: Sequence[str]
    """Empty for sentences."""
    condition_ids: Mapping[str, str]
    trained_on: tuple[str | None, Sequence[str]]
    """A short name for the conditions that the models met, and their labels."""
    command: Sequence[str]
    """The arguments that lead to this board and system, with paths cut to their last component."""
    paths: Mapping[str, str]
    """The local path behind each such name. Results don't hold these."""
    details: Mapping[str, Any]
    counted: Callable[[str], str] = str
    """Respells a decided sentence as its errors are counted."""


class Provider(Protocol):
    """Evidence for one seed. It comes in parts, each small enough for one task."""

    @property
    def seed(self) -> int: ...

    @property
    def setting(self) -> Setting: ...

    @property
    def origin(self) -> Origin: ...

    @property
    def plugins(self) -> Sequence[Plugin]: ...

    def key(self, condition: str) -> str:
        """Identifies all evidence under this condition, with its labels and folds."""
        ...

    def test_parts(self) -> Sequence[Sequence[Hashable]]:
        """For each fold, its parts. Their tokens, in this order, are the run's test tokens."""
        ...

    def development_parts(self, fold: int) -> Sequence[Hashable]:
        """What the fold's rules may fit on."""
        ...

    def prepare(self, workers: Workers, needs: Mapping[Any, set[str]]) -> None:
        """Do in parallel the costly work behind these parts' conditions."""
        ...

    def batches(self, part: Any, conditions: Sequence[str]) -> Iterator[Batch]:
        """Under each condition, the part's tokens in order."""
        ...


def held_out_groups(speakers: Sequence[str], units: Sequence[str], new_speakers: bool) -> Array:
    """`Evidence.groups` for the tokens that rules may fit on."""
    if new_speakers and len(set(speakers)) >= FEWEST_GROUPS:
        return np.unique(speakers, return_inverse=True)[1]
    names, index = np.unique(units, return_inverse=True)
    return np.random.default_rng(0).permutation(len(names))[index]  # sorted ids may take the labels in turn


def as_flags(options: Mapping[str, Any]) -> list[str]:
    """Keywords of the API as a command's arguments. Those that are None or False are left out."""
    given = {
        f"--{key.replace('_', '-')}": value
        for key, value in options.items()
        if value is not None and value is not False
    }
    return [text for flag, value in given.items() for text in ([flag] if value is True else [flag, str(value)])]
