"""Scores from the user's own models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from harness.arrays import Array
from harness.data.items import Items
from harness.data.outside_table import OutsideTable
from harness.digests import bytes_digest, digest
from harness.interfaces.evidence import Evidence
from harness.interfaces.fusion import Setting


@dataclass(frozen=True)
class Scores(OutsideTable):
    """A score for each class, for each item, from each stream."""

    items: Items
    classes: Sequence[str]
    streams: Sequence[str]
    conditions: Sequence[str]
    values: Array
    """`(conditions, streams, items, classes)`. A row of NaN is a stream that is missing for an item.

    As it was read, a single score for the second of two classes has a last axis of 1.
    """
    listed: Array
    """`(conditions, streams)` whether the stream was mentioned under the condition at all."""
    given_order: Sequence[str]
    """The classes in the order of the user's columns."""

    @property
    def labels(self) -> list[int]:
        """Each item's column, or -1 if it has no label."""
        column_of = {name: column for column, name in enumerate(self.classes)}
        return [column_of.get(label, -1) for label in self.items.labels]

    @cached_property
    def present(self) -> Array:
        return ~np.isnan(self.values[..., 0])

    @property
    def setting(self) -> Setting:
        return Setting(tuple(self.streams), hmm=False, vocabulary=tuple(self.classes))

    @property
    def values_per_item(self) -> int:
        return len(self.classes)

    @cached_property
    def content(self) -> str:
        by_condition = zip(self.conditions, self.values, strict=True)
        return digest(self.streams, {name: bytes_digest(values.data) for name, values in by_condition})

    def with_classes(self, order: Sequence[str]) -> Scores:
        column_of = {name: column for column, name in enumerate(self.classes)}
        return replace(self, classes=order, values=self.values[..., [column_of[name] for name in order]])

    def evidence(self, condition: int, items: Array) -> Evidence:
        values = self.values[condition][:, items]
        values[~self.present[condition][:, items]] = -np.log(len(self.classes))
        return Evidence.from_scores(dict(zip(self.streams, values, strict=True)))
