"""Evidence from outside systems: a table of their scores, or of their transcripts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from harness.arrays import Array
from harness.data.outside_table import OutsideTable, TableReader
from harness.data.splits import Split
from harness.data.transcripts import Transcripts
from harness.digests import digest
from harness.evaluation.provenance import REVISION, Provenance
from harness.evaluation.source import EvidenceSource
from harness.execution.workers import Workers
from harness.interfaces.fusion import Setting
from harness.tasks.batch import Batch

DEVELOPMENT_TRANSCRIPTS = 20_000
"""The most transcripts that rules are fitted on. The task's own limit is for sentences that need a search."""


class TablePart(NamedTuple):
    fold: int
    start: int
    """The place of its first item among the fold's."""
    for_fitting: bool
    """Whether it is of the fold's development items, and not its test items."""


class TableOrigin(NamedTuple):
    """What the user called a table, and how to read it again."""

    title: str
    synthetic: bool
    command: Sequence[str]
    local_paths: dict[str, str]
    system: str
    board_parts: Sequence[str] = ()
    """What identifies the board, beside the items and their split."""
    details: Mapping[str, Any] = {}
    """For the result file's metadata."""


@dataclass
class TableSource(EvidenceSource):
    table: OutsideTable
    reader: TableReader
    origin: TableOrigin
    split: Split
    seed: int

    def __post_init__(self) -> None:
        self.task = self.reader.task
        self._readers: dict[int, TableReader] = {}

    @property
    def setting(self) -> Setting:
        return self.table.setting

    @property
    def words(self) -> Sequence[str]:
        return self.table.classes

    @cached_property
    def provenance(self) -> Provenance:
        """The items, their labels and the way of splitting make the board, and the scores make the system."""
        items, origin = self.table.items, self.origin
        protocol = [
            items.ids,
            items.labels,
            items.speakers,
            items.splits,
            self.words,
            self.split.description,
            self.task.title,
            *origin.board_parts,
        ]
        if items.recordings != items.ids:
            protocol.append(items.recordings)
        return Provenance(
            corpus=origin.title,
            synthetic=origin.synthetic,
            system=origin.system,
            board_id=digest(*protocol),
            system_id=digest(REVISION, self.table.content, *self.reader.similarities),
            condition_ids={condition: digest(condition) for condition in self.table.conditions},
            command=origin.command,
            local_paths=origin.local_paths,
            details={
                "streams": list(self.table.streams),
                "scales": dict(self.reader.scales),
                **self.task.details,
                **origin.details,
            },
        )

    def key(self, condition: str) -> str:
        return digest(self.provenance.board_id, self.provenance.system_id, condition)

    def test_parts(self, fold: int) -> list[TablePart]:
        return self._parts(fold, for_fitting=False)

    def development_parts(self, fold: int) -> list[TablePart]:
        return self._parts(fold, for_fitting=True)

    def items_of(self, part: TablePart) -> Array:
        return self._items[part.fold, part.for_fitting][part.start : part.start + self.table.batch_size]

    def front_end(self, fold: int, workers: Workers | None = None) -> TableReader:
        if fold not in self._readers:
            self._readers[fold] = self.reader.fitted_on(self.table, self._items[fold, True])
        return self._readers[fold]

    def batches(self, part: TablePart, conditions: Sequence[str]) -> Iterator[Batch]:
        """Where there is only one condition, a test item that no stream has output for is still decided."""
        keeps_all = not part.for_fitting and len(self.table.conditions) == 1
        for condition in conditions:
            items = self.items_of(part) if keeps_all else self.table.with_evidence(condition, self.items_of(part))
            if len(items):
                yield self.front_end(part.fold).batch(self.table, condition, items)

    def _parts(self, fold: int, for_fitting: bool) -> list[TablePart]:
        starts = range(0, len(self._items[fold, for_fitting]), self.table.batch_size)
        return [TablePart(fold, start, for_fitting) for start in starts]

    @cached_property
    def _items(self) -> dict[tuple[int, bool], Array]:
        """For each fold, its test items, and a sample of its development items."""
        rng = np.random.default_rng(self.seed)
        items = {}
        is_text = isinstance(self.table, Transcripts) and not self.table.lexicons
        most = DEVELOPMENT_TRANSCRIPTS if is_text else self.task.development_items
        for number, fold in enumerate(self.split.folds):
            development = self.split.members(tuple(group for group, _ in fold.development))
            items[number, False] = self.split.members(fold.test)
            items[number, True] = np.sort(rng.permutation(development)[:most])
        return items
