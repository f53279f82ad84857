"""The list of things to be decided, whether they are a corpus's tokens or a table's rows."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from harness.arrays import Array


@dataclass(frozen=True)
class Items:
    """A list of items, with an entry for each in every field. What the data don't give is empty text."""

    ids: Sequence[str]
    labels: Sequence[str]
    """The labels in the spelling against which errors are counted."""
    references: Sequence[str]
    """The labels as the streams would spell them. They differ only for sentences that are normalised afterwards."""
    speakers: Sequence[str]
    recordings: Sequence[str]
    """Items that share one are not independent, and so stay in one fold. Copies of a recording share one too."""
    splits: Sequence[str]
    """`train`, `dev` or `test`, if the data have a split of their own."""
    positions: Sequence[int]
    """Their order in the user's input. The list itself is sorted, so that no result depends on that order."""

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, indices: Sequence[int] | Array) -> Items:
        places = np.asarray(indices).tolist()
        columns = (getattr(self, field.name) for field in fields(self))
        return Items(*([column[place] for place in places] for column in columns))
