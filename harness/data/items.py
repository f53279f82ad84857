"""The list of things to be decided, whether they are a corpus's tokens or a table's rows."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from harness.arrays import Array


@dataclass(frozen=True)
class Items:
    """Each field has an entry for each item. What the data don't give is empty text."""

    ids: Sequence[str]
    labels: Sequence[str]
    """As errors are counted against them."""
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

    def take(self, chosen: Sequence[int] | Array) -> Items:
        places = np.asarray(chosen).tolist()
        return Items(*([values[place] for place in places] for values in (getattr(self, f.name) for f in fields(self))))
