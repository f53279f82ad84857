"""Splits recordings into training, development and test parts, without looking at their labels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import TypeAlias

from harness.digests import digest
from harness.errors import UserError

UNITS = ("speaker", "recording")
INNER_FOLDS = 4
MAX_FOLDS = 100
MAX_SEEDS = 100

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
    by_speaker: bool
    """Whether no test speaker is trained or fitted on, so that the results speak of new speakers."""

    def final(self) -> "Split":
        """For a system that is put to use. Nothing is tested, and only the data's own test part is left out."""
        if len(self.folds) == 1:
            return replace(self, folds=[replace(self.folds[0], test=())])
        everything = tuple(sorted(set(self.groups)))
        return replace(self, folds=[Fold(everything, (), _inner(everything))])


@dataclass(frozen=True)
class Splitting:
    """How the user asked for the data to be split."""

    folds: int = 5
    by: str | None = None
    """Default: the data's own split, or else by speaker wherever there are two."""

    def __post_init__(self) -> None:
        if not isinstance(self.folds, Integral) or not 2 <= self.folds <= MAX_FOLDS:
            raise UserError(f"--folds must be from 2 to {MAX_FOLDS}, not {self.folds}.")
        if self.by not in (None, *UNITS):
            raise UserError(f"--split takes {' or '.join(UNITS)}, not '{self.by}'.")

    def split(
        self, units: Sequence[str], speakers: Sequence[str], given: Sequence[str | None], seed: int, unit: str
    ) -> Split:
        """Recordings with one name in `units` always share a group. `unit` is what to call them."""
        if any(given) and self.by is None:
            return _own_split(units, speakers, given, seed)
        if self.by == "speaker" and len(set(speakers)) < 2:
            raise UserError("--split speaker needs at least two speakers, and the data names one at most.")
        by_speaker = self.by != "recording" and len(set(speakers)) > 1
        names = speakers if by_speaker else units
        count = min(self.folds, len(set(names))) if by_speaker else self.folds
        if len(set(names)) < count:
            raise UserError(
                f"{count} folds need at least {count} {unit}s, and there are {len(set(names))}. "
                "Add data, lower --folds, or give the data a split of its own."
            )
        groups = _deal(names, count, seed)
        if count == 2:
            groups = _halved(groups, names, units, seed)
        used = sorted(set(groups))
        trained = [tuple(group for group in used if group % count != fold) for fold in range(count)]
        folds = [Fold(train, tuple(group for group in used if group not in train), _inner(train)) for train in trained]
        return Split(f"{count} folds by {'speaker' if by_speaker else unit}", groups, folds, by_speaker)


def seeds_of(seed: int | str | Sequence[int]) -> list[int]:
    """From a number, a list, or text such as `0,1,2`."""
    typed = seed.split(",") if isinstance(seed, str) else seed if isinstance(seed, Iterable) else [seed]
    texts = [str(value).strip() for value in typed]
    if not 0 < len(texts) <= MAX_SEEDS or not all(text.isdecimal() and int(text) < 2**63 for text in texts):
        raise UserError(f"--seed takes up to {MAX_SEEDS} whole numbers from 0 to 2^63 - 1, as in 0,1,2; not {seed}.")
    return list(dict.fromkeys(map(int, texts)))


def one_seed(seed: int | str | Sequence[int], what: str) -> int:
    if len(seeds := seeds_of(seed)) > 1:
        raise UserError(f"{what} takes one seed. Run the command once for each.")
    return seeds[0]


def _halved(groups: Sequence[int], speakers: Sequence[str], units: Sequence[str], seed: int) -> list[int]:
    """Each of two groups in two parts, so that a training part still has inner folds."""
    halves: dict[int, int] = {}
    for group in (0, 1):
        halves |= _inner_groups([index for index, own in enumerate(groups) if own == group], speakers, units, 2, seed)
    return [group + 2 * halves[index] for index, group in enumerate(groups)]


def _inner_groups(
    members: Sequence[int], speakers: Sequence[str], units: Sequence[str], count: int, seed: int
) -> dict[int, int]:
    names = speakers if len({speakers[index] for index in members}) > 1 else units
    return dict(zip(members, _deal([names[index] for index in members], count, seed), strict=True))


def _own_split(units: Sequence[str], speakers: Sequence[str], given: Sequence[str | None], seed: int) -> Split:
    for needed in ("train", "test"):
        if needed not in given:
            raise UserError(f"The data has a split of its own, but nothing usable is in its '{needed}' part.")
    training = [index for index, part in enumerate(given) if part == "train"]
    dealt = _inner_groups(training, speakers, units, INNER_FOLDS, seed)
    dev, test = INNER_FOLDS, INNER_FOLDS + 1
    groups = [dealt.get(index, dev if part == "dev" else test) for index, part in enumerate(given)]
    train = tuple(sorted(set(dealt.values())))
    fold = Fold(train, (test,), [(dev, train)] if "dev" in given else _inner(train))
    description = f"its own train/{'dev/' * ('dev' in given)}test split"
    return Split(description, groups, [fold], tests_new_speakers(speakers, given))


def tests_new_speakers(speakers: Sequence[str], parts: Sequence[str | None]) -> bool:
    tested, others = ({s for s, part in zip(speakers, parts, strict=True) if (part == "test") == t} for t in (1, 0))
    return tested.isdisjoint(others)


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
