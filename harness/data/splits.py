"""Splits items into training, development and test parts, without looking at their labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from harness.arrays import Array
from harness.data.items import Items
from harness.digests import digest
from harness.errors import UserError

INNER_FOLDS = 4
FEWEST_SPEAKERS = 6
"""With fewer speakers than this, a fit holds out recordings instead."""
HOLDOUT_SHARE = 0.1
"""Of the speakers or recordings, `--split holdout` tests this share, and fits rules on as many again."""
UNUSED = -1
"""The group of items that no fold trains on, fits on or tests."""

type Groups = tuple[int, ...]
"""Numbers of groups. Each item is in one group, and a fold trains on some groups and tests others."""


@dataclass(frozen=True)
class Fold:
    train: Groups
    test: Groups
    development: Sequence[tuple[int, Groups]]
    """Groups for rules to fit on, each with the groups that train the models that score it."""


@dataclass(frozen=True)
class Split:
    items: Items
    description: str
    groups: Array
    """`(items,)`. Folds are made of whole groups."""
    folds: Sequence[Fold]
    by_speaker: bool
    """Whether no test speaker is trained or fitted on, so that the results speak of new speakers."""

    def members(self, groups: Groups) -> Array:
        """The indices of the items in these groups."""
        return np.flatnonzero(np.isin(self.groups, groups))

    def final(self) -> Split:
        """The split for a system that is put to use. It tests nothing, and leaves out only the data's own test part."""
        if len(self.folds) == 1 and self.folds[0].development:
            return replace(self, folds=[replace(self.folds[0], test=())])
        everything = tuple(group for group in np.unique(self.groups).tolist() if group != UNUSED)
        return replace(self, folds=[Fold(everything, (), _inner_folds(everything) or [(everything[0], ())])])

    @cached_property
    def held_out_units(self) -> Array:
        """`(items,)` what a fit holds out whole: each item's speaker, or its recording if speakers are few."""
        used = self.members(tuple({group for fold in self.folds for group, _ in fold.development}))
        speakers, recordings = (np.take(names, used) for names in (self.items.speakers, self.items.recordings))
        units = np.arange(len(self.items))
        if self.by_speaker and len(set(speakers.tolist())) >= FEWEST_SPEAKERS:
            units[used] = np.unique(speakers, return_inverse=True)[1]
        else:
            names, numbers = np.unique(recordings, return_inverse=True)
            shuffled = np.random.default_rng(0).permutation(len(names))  # sorted ids may take labels in turn
            units[used] = shuffled[numbers]
        return units

    @cached_property
    def recording_numbers(self) -> Array:
        """`(items,)` numbers, in a random order, that the items of one recording share."""
        names, numbers = np.unique(self.items.recordings, return_inverse=True)
        return np.random.default_rng(0).permutation(len(names))[numbers]

    @cached_property
    def has_development_part(self) -> bool:
        """Whether the data's own `dev` part is there to calibrate on. It needs no models of its own."""
        fold = self.folds[0]
        groups = tuple(group for group, train in fold.development if train == fold.train)
        return len(set(self.held_out_units[self.members(groups)].tolist())) > 1

    @property
    def key(self) -> str:
        return digest(
            self.groups, self.held_out_units, [(fold.train, fold.test, fold.development) for fold in self.folds]
        )


@dataclass(frozen=True)
class Splitting:
    """How the user asked for the data to be split."""

    folds: int = 5
    by: str | None = None
    """`speaker`, `recording` or `holdout`. Default: the data's own split, or else by speaker wherever there are two."""

    def split(
        self, items: Items, seed: int, trains_models: bool = True, same_speakers: Mapping[str, str] | None = None
    ) -> Split:
        """Splits the items. Without `trains_models`, they come scored by outside models, so `train` items are useless.

        `same_speakers` maps speakers that must stay together to one name.
        """
        speakers = [(same_speakers or {}).get(speaker, speaker) for speaker in items.speakers]
        own_parts = {"train", "dev", "test"} if trains_models else {"dev"}
        if self.by is None and own_parts & set(items.splits):
            return _own_split(items, speakers, seed, trains_models)
        if self.by == "holdout":
            if not trains_models:
                raise UserError("--split holdout saves training models, and these are scores. Leave it out.")
            return _holdout(items, speakers, seed)
        used = [n for n, part in enumerate(items.splits) if trains_models or part != "train"]
        groups = np.full(len(items), UNUSED)
        if not trains_models and len(used) < self.folds:
            groups[used] = 0
            return Split(items, "no split", groups, [Fold((), (0,), [])], False)
        speakers, recordings = [speakers[n] for n in used], [items.recordings[n] for n in used]
        if self.by == "speaker" and len(set(speakers)) < 2:
            raise UserError("--split speaker needs at least two speakers, and the data names one at most.")
        by_speaker = self.by != "recording" and len(set(speakers)) > 1
        names = speakers if by_speaker else recordings
        count = min(self.folds, len(set(names))) if by_speaker else self.folds
        if by_speaker:
            unit = "speaker"
        elif trains_models or items.recordings != items.ids:
            unit = "recording"
        else:
            unit = "item"
        if len(set(names)) < count:
            raise UserError(
                f"{count} folds need at least {count} {unit}s, and there are {len(set(names))}. "
                "Add data, lower --folds, or give the data a split of its own."
            )
        dealt = _deal(names, count, seed)
        if count == 2:
            dealt = _halved(dealt, names, recordings, seed)
        groups[used] = dealt
        all_groups = sorted(set(dealt))
        folds = []
        for fold in range(count):
            train = tuple(group for group in all_groups if group % count != fold)
            test = tuple(group for group in all_groups if group % count == fold)
            folds.append(Fold(train, test, _inner_folds(train)))
        return Split(items, f"{count} folds by {unit}", groups, folds, by_speaker)


def _own_split(items: Items, speakers: Sequence[str], seed: int, trains_models: bool) -> Split:
    """The data's own split. Its training part is dealt into inner folds, which stand in for a missing `dev` part."""
    parts = [part or "test" for part in items.splits]
    if trains_models and (lacking := [part for part in ("train", "test") if part not in parts]):
        raise UserError(f"The data has a split of its own, but nothing usable is in its '{lacking[0]}' part.")
    training = [index for index, part in enumerate(parts) if part == "train" and trains_models]
    dealt = _inner_groups(training, speakers, items.recordings, INNER_FOLDS, seed)
    group_of = {"train": UNUSED, "dev": INNER_FOLDS, "test": INNER_FOLDS + 1}
    groups = np.array([dealt.get(index, group_of[part]) for index, part in enumerate(parts)])
    train = tuple(sorted(set(dealt.values())))
    fold = Fold(train, (group_of["test"],), [(group_of["dev"], train)] if "dev" in parts else _inner_folds(train))
    used = [(speaker, part) for speaker, part, group in zip(speakers, parts, groups, strict=True) if group != UNUSED]
    tested = {speaker for speaker, part in used if part == "test"}
    seen = {speaker for speaker, part in used if part != "test"}
    used_parts = {part for _, part in used} | {"test"}
    named = "/".join(part for part in ("train", "dev", "test") if part in used_parts)
    return Split(items, f"its own {named} split", groups, [fold], tested.isdisjoint(seen))


def _holdout(items: Items, speakers: Sequence[str], seed: int) -> Split:
    """One split, so that a costly model trains only once. It is the same for all seeds, which share a board."""
    unit, names = ("speaker", speakers) if len(set(speakers)) > 1 else ("recording", items.recordings)
    ordered = sorted(set(names), key=digest)
    if len(ordered) < 3:
        raise UserError(f"--split holdout needs at least 3 {unit}s, and there are {len(ordered)}.")
    size = max(round(HOLDOUT_SHARE * len(ordered)), 1)
    part_of = dict.fromkeys(ordered[:size], "test") | dict.fromkeys(ordered[size : 2 * size], "dev")
    parted = replace(items, splits=[part_of.get(name, "train") for name in names])
    return replace(_own_split(parted, speakers, seed, trains_models=True), description=f"a holdout by {unit}")


def _halved(groups: Sequence[int], speakers: Sequence[str], recordings: Sequence[str], seed: int) -> list[int]:
    """Cuts each of two groups in two, so that a training part still has inner folds."""
    halves: dict[int, int] = {}
    for group in (0, 1):
        members = [index for index, item_group in enumerate(groups) if item_group == group]
        halves |= _inner_groups(members, speakers, recordings, 2, seed)
    return [group + 2 * halves[index] for index, group in enumerate(groups)]


def _inner_groups(
    members: Sequence[int], speakers: Sequence[str], recordings: Sequence[str], count: int, seed: int
) -> dict[int, int]:
    names = speakers if len({speakers[index] for index in members}) > 1 else recordings
    return dict(zip(members, _deal([names[index] for index in members], count, seed), strict=True))


def _inner_folds(train: Groups) -> list[tuple[int, Groups]]:
    return [(held, tuple(group for group in train if group != held)) for held in train if len(train) > 1]


def _deal(names: Sequence[str], count: int, seed: int) -> list[int]:
    """Deal each run of `count` sorted names out at random. Clips named after their word spread evenly."""
    ordered = sorted(set(names))
    group_of: dict[str, int] = {}
    for start in range(0, len(ordered), count):
        hand = sorted(range(count), key=lambda group: digest(seed, start, group))
        group_of.update(zip(ordered[start : start + count], hand, strict=False))
    return [group_of[name] for name in names]
