"""Evidence from outside systems: tables of scores, or of transcripts."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from harness.arrays import Array
from harness.data.splits import Splitting, tests_new_speakers
from harness.data.scores import Scores
from harness.data.transcript_tables import Transcripts
from harness.digests import digest
from harness.errors import UserError
from harness.evaluation.provider import REVISION, Batch, Origin, held_out_groups
from harness.execution.versions import code_of
from harness.execution.workers import Workers
from harness.interfaces.evidence import BATCH_VALUES
from harness.interfaces.fusion import Setting

DEVELOPMENT_ITEMS, DEVELOPMENT_SENTENCES = 20_000, 500
"""Rules fit on a sample of at most this many."""

log = logging.getLogger("harness")


class Part(NamedTuple):
    testing: bool
    fold: int
    start: int
    """The position of its first item in the fold."""


@dataclass(frozen=True)
class Naming:
    """What the user called a table, and how to read it again."""

    title: str
    synthetic: bool
    words: str
    counts: str
    command: Sequence[str]
    paths: Mapping[str, str]
    details: Mapping[str, Any]


@dataclass
class Table:
    data: Scores | Transcripts
    naming: Naming
    seed: int
    description: str
    new_speakers: bool
    tested: Sequence[Array]
    """The items that each fold tests."""
    developed: Sequence[Array]
    """The items that each fold's rules fit on."""
    plugins = ()

    @classmethod
    def split(cls, data: Scores | Transcripts, naming: Naming, splitting: Splitting, seed: int) -> Self:
        """The `dev` items if there are any, or else cross-validation on the test items."""
        items, parts = data.items, np.array([split or "test" for split in data.items.splits])
        parts[parts == "dev"] = "test" if splitting.by else "dev"
        test, dev = np.flatnonzero(parts == "test"), np.flatnonzero(parts == "dev")
        if not len(test):
            raise UserError("No item is in the 'test' split.")
        ids, speakers = ([values[item] for item in test.tolist()] for values in (items.ids, items.speakers))
        if len(dev):
            new = tests_new_speakers(np.take(items.speakers, [*test, *dev]).tolist(), parts[[*test, *dev]].tolist())
            return cls(data, naming, seed, "its own dev/test split", new, [test], [dev])._sampled()
        if len(test) < splitting.folds:
            return cls(data, naming, seed, "no split", False, [test], [dev])
        split = splitting.split(ids, speakers, [None] * len(test), seed, "item")
        tested = [test[np.isin(split.groups, fold.test)] for fold in split.folds]
        developed = [test[np.isin(split.groups, fold.train)] for fold in split.folds]
        return cls(data, naming, seed, split.description, split.by_speaker, tested, developed)._sampled()

    @classmethod
    def final(cls, data: Scores | Transcripts, naming: Naming, splitting: Splitting, seed: int) -> Self:
        """For a rule that is put to use. Nothing is tested, and the data's own test part is left out."""
        used = np.flatnonzero(np.isin(data.items.splits, ("", "dev", "test") if splitting.by else ("", "dev")))
        if not len(used):
            raise UserError("No item is in the 'dev' split. To fit on the 'test' items too, add --split recording.")
        return cls(data, naming, seed, "no split", splitting.by != "recording", [used[:0]], [used])._sampled()

    def _sampled(self) -> Self:
        rng, limit = (
            np.random.default_rng(self.seed),
            DEVELOPMENT_SENTENCES if self.setting.sentences else DEVELOPMENT_ITEMS,
        )
        return replace(self, developed=[np.sort(rng.permutation(items)[:limit]) for items in self.developed])

    @cached_property
    def setting(self) -> Setting:
        return self.data.setting

    @cached_property
    def _board(self) -> str:
        """Identifies the items, their labels and the way of splitting, but not the scores."""
        items = self.data.items
        return digest(
            items.ids,
            items.labels,
            items.speakers,
            items.splits,
            self.data.classes,
            self.description,
            self.naming.words,
        )

    @property
    def origin(self) -> Origin:
        items, naming, tested = self.data.items, self.naming, np.concatenate(self.tested).tolist()
        columns = {
            "corpus": naming.title,
            "synthetic": naming.synthetic,
            "task": "sentences" if self.setting.sentences else "words",
            "counts": naming.counts,
            "words": naming.words,
            "split": self.description,
            "new_speakers": self.new_speakers,
            "system": naming.title,
            "board": self._board,
            "system_id": digest(REVISION, self.data.content),
        }
        fields = {"id": items.ids, "label": items.labels, "speaker": items.speakers, "recording": items.ids}
        tokens = {name: [values[item] for item in tested] for name, values in fields.items()}
        identities = {condition: digest(condition) for condition in self.data.conditions}
        details = {"streams": list(self.data.streams), **naming.details}
        return Origin(
            columns,
            tokens,
            self.data.classes,
            identities,
            (None, ()),
            naming.command,
            naming.paths,
            details,
            getattr(self.data, "counted", str),
        )

    def key(self, condition: str) -> str:
        return digest(self._evidence_key, condition)

    @cached_property
    def _evidence_key(self) -> str:
        return digest(code_of("data"), self._board, self.data.content, self.tested, self.developed)

    @property
    def _part_size(self) -> int:
        return max(BATCH_VALUES // self.data.width, 1)

    def test_parts(self) -> list[list[Part]]:
        return [
            [Part(True, fold, at) for at in range(0, len(own), self._part_size)] for fold, own in enumerate(self.tested)
        ]

    def development_parts(self, fold: int) -> list[Part]:
        return [Part(False, fold, start) for start in range(0, len(self.developed[fold]), self._part_size)]

    @cached_property
    def _groups(self) -> Array:
        items, used, groups = (
            self.data.items,
            np.unique(np.concatenate(self.developed)),
            np.arange(len(self.data.items.ids)),
        )
        groups[used] = held_out_groups(
            np.take(items.speakers, used).tolist(), np.take(items.ids, used).tolist(), self.new_speakers
        )
        return groups

    def prepare(self, workers: Workers, needs: Mapping[Any, set[str]]) -> None:
        """The scores are ready as they are."""

    def batches(self, part: Part, conditions: Sequence[str]) -> Iterator[Batch]:
        items = (self.tested if part.testing else self.developed)[part.fold][part.start : part.start + self._part_size]
        for condition in conditions:
            index = self.data.conditions.index(condition)
            if len(used := items[self.data.present[index][:, items].any(axis=0) | part.testing]):
                trained = np.ones(len(self.data.classes), bool)
                yield Batch(
                    condition, self.data.evidence(index, used), self.data.truths[used], self._groups[used], trained
                )


def check_streams(data: Scores | Transcripts) -> None:
    """Refuses what can't be fused or compared, and counts what is missing."""
    if len(data.streams) < 2:
        raise UserError(f"Fusion needs at least two streams, and there is only '{data.streams[0]}'.")
    if data.present.sum(axis=1).max() < 2:
        raise UserError("No item has scores from two streams. Give an item the same id in every stream.")
    parts = np.array([split or "test" for split in data.items.splits])
    if ignored := np.count_nonzero(parts == "train"):
        log.info("%d 'train' items are left out: models score their own training data too well.", ignored)
    for condition, present in zip(data.conditions, data.present, strict=True):
        if len(data.conditions) > 1 and len(absent := np.flatnonzero((parts == "test") & ~present.any(axis=0))):
            raise UserError(
                f"{len(absent)} test item(s), such as '{data.items.ids[absent[0]]}', have no scores under the "
                f"condition '{condition}'. Conditions are compared on the same items, so each needs the same ids."
            )
        counted = (parts == "test") | ((parts == "dev") & present.any(axis=0))
        counts = dict(zip(data.streams, (~present[:, counted]).sum(axis=1).tolist(), strict=True))
        if lacking := [f"'{stream}' is missing for {count}" for stream, count in counts.items() if count]:
            message = "The stream %s of %d items under '%s'. It counts as uninformative there."
            log.warning(
                message,
                ", and ".join(lacking[:8]) + (", and others for some" if lacking[8:] else ""),
                counted.sum(),
                condition,
            )
