"""Splits recordings into training, development and test parts, without looking at their labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from harness.digests import digest
from harness.errors import UserError

MIN_SPEAKERS = 5
"""With fewer, folds are made of recordings."""
INNER_FOLDS = 4
MAX_FOLDS = 100

Groups: TypeAlias = tuple[int, ...]


@dataclass(frozen=True)
class Fold:
    train: Groups
    test: Groups
    development: Sequence[tuple[int, Groups]]
    """Groups for rules to fit on, each with the groups that train the models that score it."""


@dataclass(frozen=True)
class Split:
    description: str
    groups: Sequence[int]
    """The group of each recording. Folds are made of whole groups."""
    folds: Sequence[Fold]


def check_protocol(folds: int, seed: int) -> None:
    if not 2 <= folds <= MAX_FOLDS:
        raise UserError(f"--folds must be from 2 to {MAX_FOLDS}, not {folds}.")
    if not 0 <= seed < 2**63:
        raise UserError(f"--seed must be from 0 to 2^63 - 1, not {seed}.")


def make_split(
    units: Sequence[str], speakers: Sequence[str], given: Sequence[str | None], folds: int, seed: int, unit: str
) -> Split:
    """The data's own split if it has one, or else cross-validation.

    Recordings with one name in `units` always share a group. `unit` is what to call them.
    """
    if any(given):
        return _own_split(units, speakers, given, seed)
    by, names = ("speaker", speakers) if len(set(speakers)) >= MIN_SPEAKERS else (unit, units)
    if len(set(names)) < folds:
        raise UserError(
            f"{folds} folds need at least {folds} {by}s, and there are {len(set(names))}. "
            "Add data, lower --folds, or give the data a split of its own."
        )
    # Two folds are cut in halves, so that each training part still has inner folds.
    count = 4 if folds == 2 else folds
    groups = _deal(names, count, seed)
    if len(set(names)) < count:
        groups = _deal(names, folds, seed)
    used = sorted(set(groups))
    result = []
    for fold in range(folds):
        train = tuple(group for group in used if group % folds != fold)
        result.append(Fold(train, tuple(group for group in used if group not in train), _inner(train)))
    return Split(f"{folds} folds by {by}", groups, result)


def _own_split(units: Sequence[str], speakers: Sequence[str], given: Sequence[str | None], seed: int) -> Split:
    for needed in ("train", "test"):
        if needed not in given:
            raise UserError(f"The data has a split of its own, but nothing usable is in its '{needed}' part.")
    training = [index for index, part in enumerate(given) if part == "train"]
    names = speakers if len({speakers[index] for index in training}) >= MIN_SPEAKERS else units
    dealt = dict(zip(training, _deal([names[index] for index in training], INNER_FOLDS, seed), strict=True))
    dev, test = INNER_FOLDS, INNER_FOLDS + 1
    groups = [dealt.get(index, dev if part == "dev" else test) for index, part in enumerate(given)]
    train = tuple(sorted(set(dealt.values())))
    if "dev" in given:
        return Split("its own train/dev/test split", groups, [Fold(train, (test,), [(dev, train)])])
    return Split("its own train/test split", groups, [Fold(train, (test,), _inner(train))])


def _inner(train: Groups) -> list[tuple[int, Groups]]:
    return [(held, tuple(group for group in train if group != held)) for held in train if len(train) > 1]


def _deal(names: Sequence[str], count: int, seed: int) -> list[int]:
    """Deal each run of `count` sorted names out at random. Clips named after their word spread evenly."""
    ordered = sorted(set(names))
    group_of: dict[str, int] = {}
    for start in range(0, len(ordered), count):
        hand = sorted(range(count), key=lambda group: digest(seed, start, group))
        group_of.update(zip(ordered[start : start + count], hand, strict=False))
    return [group_of[name] for name in names]
