"""Evidence from the scores of outside models. Each item is a token of one frame."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from harness.arrays import Array
from harness.data.scores import Scores
from harness.digests import bytes_digest, digest
from harness.errors import UserError
from harness.execution.versions import code_of
from harness.execution.workers import Workers
from harness.experiment.folds import Splitting
from harness.experiment.source import BATCH_VALUES, Batch
from harness.interfaces.evidence import Evidence
from harness.interfaces.fusion import Setting

DEVELOPMENT_ITEMS = 20_000
"""Rules fit on a sample of at most this many items."""

log = logging.getLogger("harness")


@dataclass
class ScoreSource:
    """A part is (whether it is for testing, its fold, the position of its first item in that fold)."""

    scores: Scores
    description: str
    tested: Sequence[Array]
    """The items that each fold tests."""
    developed: Sequence[Array]
    """The items that each fold's rules fit on."""
    plugins = ()

    @classmethod
    def split(cls, scores: Scores, splitting: Splitting, seed: int) -> Self:
        """The `dev` items if there are any, or else cross-validation on the test items."""
        if len(scores.streams) < 2:
            raise UserError(f"Fusion needs at least two streams, and the scores have only '{scores.streams[0]}'.")
        parts = np.array([split or "test" for split in scores.items.splits])
        test, dev = np.flatnonzero(parts == "test"), np.flatnonzero(parts == "dev")
        if not len(test):
            raise UserError("No item is in the 'test' split.")
        if ignored := np.count_nonzero(parts == "train"):
            log.info("%d 'train' items are left out: models score their own training data too well.", ignored)
        _check_presence(scores, test, np.concatenate([test, dev]))
        if splitting.by:
            test, dev = np.union1d(test, dev), dev[:0]
        if len(dev):
            description, tested, developed = "its own dev/test split", [test], [dev]
        elif len(test) < splitting.folds:
            description, tested, developed = "no split", [test], [dev]
        else:
            ids, speakers = (
                [values[item] for item in test.tolist()] for values in (scores.items.ids, scores.items.speakers)
            )
            split = splitting.split(ids, speakers, [None] * len(test), seed, "item")
            tested = [test[np.isin(split.groups, fold.test)] for fold in split.folds]
            developed = [test[np.isin(split.groups, fold.train)] for fold in split.folds]
            description = split.description
        rng = np.random.default_rng(seed)
        return cls(scores, description, tested, [np.sort(rng.permutation(d)[:DEVELOPMENT_ITEMS]) for d in developed])

    @property
    def setting(self) -> Setting:
        return Setting(tuple(self.scores.streams), hmm=False)

    @cached_property
    def labels(self) -> Array:
        return np.array(self.scores.labels)

    @cached_property
    def protocol(self) -> str:
        """Identifies the items, their labels and the folds, but not the scores."""
        scores = self.scores
        items = [
            bytes_digest(np.asarray(a, np.int64).tobytes()) for a in (scores.labels, *self.tested, *self.developed)
        ]
        return digest(scores.items.ids, scores.items.speakers, scores.classes, items)

    @cached_property
    def content(self) -> str:
        by_condition = zip(self.scores.conditions, self.scores.values, strict=True)
        return digest(self.scores.streams, {name: bytes_digest(values.tobytes()) for name, values in by_condition})

    def key(self, condition: str) -> str:
        return digest(code_of(), self.protocol, self.content, condition)

    @property
    def _part_size(self) -> int:
        return max(BATCH_VALUES // len(self.scores.classes), 1)

    def test_parts(self) -> list[list[tuple[bool, int, int]]]:
        starts = (range(0, len(items), self._part_size) for items in self.tested)
        return [[(True, fold, start) for start in found] for fold, found in enumerate(starts)]

    def development_parts(self, fold: int) -> list[tuple[bool, int, int]]:
        return [(False, fold, start) for start in range(0, len(self.developed[fold]), self._part_size)]

    def prepare(self, workers: Workers, needs: Mapping[Any, set[str]]) -> None:
        """The scores are ready as they are."""

    def batches(self, part: tuple[bool, int, int], conditions: Sequence[str]) -> Iterator[Batch]:
        testing, fold, start = part
        scores, items = (
            self.scores,
            (self.tested if testing else self.developed)[fold][start : start + self._part_size],
        )
        for condition in conditions:
            values = scores.values[scores.conditions.index(condition)][:, items]
            missing = np.isnan(values[..., 0])
            values[missing] = -np.log(len(scores.classes))
            present = ~missing.all(axis=0) | testing
            if present.any():
                evidence = Evidence.from_scores(dict(zip(scores.streams, values[:, present], strict=True)))
                yield Batch(condition, evidence, self.labels[items[present]], np.ones(len(scores.classes), bool))


def _check_presence(scores: Scores, test: Array, used: Array) -> None:
    missing = np.isnan(scores.values[..., 0])
    if (~missing).sum(axis=1).max() < 2:
        raise UserError("No item has scores from two streams. Give an item the same id in every stream.")
    for condition, gaps in zip(scores.conditions, missing, strict=True):
        if len(scores.conditions) > 1 and len(absent := test[gaps[:, test].all(axis=0)]):
            raise UserError(
                f"{len(absent)} test item(s), such as '{scores.items.ids[absent[0]]}', have no scores under the condition "
                f"'{condition}'. Conditions are compared on the same items, so each needs the same ids."
            )
        counted = used[~gaps[:, used].all(axis=0) | np.isin(used, test)]
        for stream, count in zip(scores.streams, gaps[:, counted].sum(axis=1), strict=True):
            if count:
                message = "The stream '%s' is missing for %d of %d items under '%s'. It counts as uninformative there."
                log.warning(message, stream, count, len(counted), condition)
