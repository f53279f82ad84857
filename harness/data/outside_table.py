"""What tables of scores and of transcripts share once they are read, and the reader that a saved rule keeps."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from harness.arrays import Array
from harness.data.corrections import SIMILARITY, StreamCorrection
from harness.data.items import Items
from harness.data.voices import are_voices
from harness.errors import UserError
from harness.interfaces.corruption import CLEAN
from harness.interfaces.evidence import BATCH_VALUES, Evidence
from harness.interfaces.fusion import Setting
from harness.saving import saved_as
from harness.tasks import Task
from harness.tasks.batch import Batch, Vocabulary

log = logging.getLogger("harness")


class OutsideTable(ABC):
    """Outside systems' output for some items, from each stream under each condition."""

    items: Items
    streams: Sequence[str]
    conditions: Sequence[str]
    classes: Sequence[str]
    """Empty for sentences."""

    @property
    @abstractmethod
    def present(self) -> Array:
        """`(conditions, streams, items)` where a stream has any output."""

    @property
    @abstractmethod
    def setting(self) -> Setting: ...

    @property
    @abstractmethod
    def values_per_item(self) -> int:
        """About the number of scores that one stream has for an item."""

    @property
    @abstractmethod
    def content(self) -> str:
        """Identifies the output."""

    @abstractmethod
    def evidence(self, condition: int, items: Array) -> Evidence: ...

    def with_classes(self, order: Sequence[str]) -> OutsideTable:
        """The table with its classes' columns in this order."""
        return self

    @property
    def batch_size(self) -> int:
        return max(BATCH_VALUES // self.values_per_item, 1)

    def with_evidence(self, condition: str, items: Array) -> Array:
        """The items, of those given, for which some stream has output under the condition."""
        return items[self.present[self.conditions.index(condition)][:, items].any(axis=0)]

    def conditions_of(self, items: Array) -> list[str]:
        """The conditions under which any of the items has output."""
        return [condition for condition in self.conditions if len(self.with_evidence(condition, items))]

    def check_comparable(self) -> None:
        """Refuses what can't be fused or compared, and counts what is missing."""
        if not any(self.items.labels):
            raise UserError(
                "There is no column 'label'. Add one; or give sentences --reference FILE, and arrays their labels."
            )
        if len(self.streams) < 2:
            raise UserError(f"Fusion needs at least two streams, and there is only '{self.streams[0]}'.")
        if self.present.sum(axis=1).max() < 2:
            raise UserError("No item has scores from two streams. Give an item the same id in every stream.")
        parts = np.array([part or "test" for part in self.items.splits])
        if ignored := np.count_nonzero(parts == "train"):
            log.info("%d 'train' items are left out: models score their own training data too well.", ignored)
        self._check_test_sets(parts)
        if are_voices(self.streams):
            return  # items need not have as many voices as each other
        for condition, present in zip(self.conditions, self.present, strict=True):
            counted = (parts != "train") & present.any(axis=0)
            if len(self.conditions) == 1:
                counted |= parts == "test"
            counts = zip(self.streams, (~present[:, counted]).sum(axis=1).tolist(), strict=True)
            if lacking := [f"'{stream}' is missing for {count}" for stream, count in counts if count]:
                listing = ", and ".join(lacking[:8]) + (", and others for some" if lacking[8:] else "")
                message = "The stream %s of %d items under '%s'. It counts as uninformative there."
                log.warning(message, listing, counted.sum(), condition)

    def _check_test_sets(self, parts: Array) -> None:
        """Refuses conditions whose test items differ, unless they share none and there is a `dev` part.

        Without that part, copies of an item under other ids could fall on both sides of a fold.
        """
        is_test, has_output = parts == "test", np.asarray(self.present.any(axis=1))
        test_sets = list({mask.tobytes(): mask for mask in has_output[:, is_test]}.values())
        if len(self.conditions) == 1 or ("dev" in parts and np.all(np.count_nonzero(test_sets, axis=0) == 1)):
            return
        for condition, covered in zip(self.conditions, has_output, strict=True):
            if len(absent := np.flatnonzero(is_test & ~covered)):
                raise UserError(
                    f"{len(absent)} test item(s), such as '{self.items.ids[absent[0]]}', have no scores under the "
                    f"condition '{condition}'. Conditions are compared on the same items, so each needs the same ids. "
                    "If there is a 'dev' split, they may instead have no test item in common."
                )


@saved_as(
    "harness.TableReader", "task", "streams", "vocabulary", "classes", "scales", "looks", "options", "corrections"
)
@dataclass(frozen=True)
class TableReader:
    """How a table was read, and so how new tables must be read for a rule that was fitted on it."""

    task: Task
    streams: Sequence[str]
    vocabulary: Vocabulary
    """Its words are the classes, in the order in which rules get them."""
    classes: Sequence[Any]
    """The classes in the order, and of the type, in which the user gave them."""
    scales: Mapping[str, str]
    """The scale of each stream for which the user named one."""
    looks: Mapping[str, str] = field(default_factory=dict)
    """What each stream's numbers were like before they were put on the log scale."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """The user's other options that new tables need too, such as the CTC blank."""
    corrections: Mapping[str, StreamCorrection] = field(default_factory=dict)
    """What development items showed about some streams' scores."""

    @property
    def similarities(self) -> list[str]:
        """The streams whose scores mean nothing until they are calibrated."""
        return [stream for stream in self.streams if self.scales.get(stream) == SIMILARITY]

    def fitted_on(self, table: OutsideTable, items: Array) -> TableReader:
        """The reader with the classes' counts and the streams' corrections from these development items."""
        if self.similarities and not (self.task.fixed_classes and len(items)):
            raise UserError(
                f"The scale '{SIMILARITY}' is calibrated on development items with classes, and there are none. "
                "Add data, or a 'dev' split."
            )
        if not (self.task.fixed_classes and len(items)):
            return self
        labels = self.task.truths(table.items.take(items).references, self.vocabulary.words)
        vocabulary = replace(self.vocabulary, counts=np.bincount(labels, minlength=len(self.vocabulary.words)))
        corrections = {}
        if self.similarities or vocabulary.log_prior is not None:
            conditions = [CLEAN] if CLEAN in table.conditions else table.conditions
            by_condition = [self.batch(table, condition, items).evidence for condition in conditions]
            for number, name in enumerate(self.streams):
                present = np.concatenate([~evidence.missing[number] for evidence in by_condition])
                scores = np.concatenate([evidence.word_scores[number] for evidence in by_condition])[present]
                stream_labels = np.tile(labels, len(conditions))[present]
                corrections[name] = StreamCorrection.fit(scores, stream_labels, vocabulary, name in self.similarities)
        return replace(self, vocabulary=vocabulary, corrections=corrections)

    def matched(self, table: OutsideTable) -> OutsideTable:
        """A new table, with its classes in the known order. It must have the same streams and classes."""
        for what, known, new in (
            ("streams", self.streams, table.streams),
            ("classes", self.vocabulary.words, table.classes),
        ):
            if set(known) != set(new):
                raise UserError(
                    f"The model has the {what} {', '.join(known[:20])}; these data have {', '.join(new[:20])}."
                )
        return table.with_classes(self.vocabulary.words)

    def batch(self, table: OutsideTable, condition: str, items: Array) -> Batch:
        by_name = {stream.name: stream for stream in table.evidence(table.conditions.index(condition), items).streams}
        by_name |= {name: correct(by_name[name]) for name, correct in self.corrections.items()}
        return Batch(condition, items, Evidence([by_name[name] for name in self.streams]), self.vocabulary)
