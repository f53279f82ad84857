"""Scores from the user's own models."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from harness.arrays import Array
from harness.data.rows import Items
from harness.digests import bytes_digest, digest
from harness.interfaces.evidence import Evidence
from harness.interfaces.fusion import Setting


@dataclass(frozen=True)
class Scores:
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

    @property
    def labels(self) -> list[int]:
        """Each item's column, or -1 if it has no label."""
        column_of = {name: column for column, name in enumerate(self.classes)}
        return [column_of.get(label, -1) for label in self.items.labels]

    @cached_property
    def present(self) -> Array:
        """`(conditions, streams, items)`"""
        return ~np.isnan(self.values[..., 0])

    @property
    def setting(self) -> Setting:
        return Setting(tuple(self.streams), hmm=False, vocabulary=tuple(self.classes))

    @property
    def width(self) -> int:
        """About the number of scores that a stream has for an item."""
        return len(self.classes)

    @cached_property
    def content(self) -> str:
        by_condition = zip(self.conditions, self.values, strict=True)
        return digest(self.streams, {name: bytes_digest(values.data) for name, values in by_condition})

    @cached_property
    def truths(self) -> Array:
        return np.array(self.labels)

    def evidence(self, condition: int, items: Array) -> Evidence:
        values = self.values[condition][:, items]
        values[~self.present[condition][:, items]] = -np.log(len(self.classes))
        return Evidence.from_scores(dict(zip(self.streams, values, strict=True)))
