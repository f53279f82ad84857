"""Scores from the user's own models."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.arrays import Array
from harness.data.items import Items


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
