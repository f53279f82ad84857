"""Looks at a sample of a corpus's features, for columns that give the label away and for what zero means."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from harness.arrays import Array
from harness.data.loading import Loader
from harness.interfaces.corpus import Problem

SAMPLE = 400
"""How many recordings are looked at, spread evenly over the corpus's own listing."""
FEWEST = 30
"""With fewer recordings, a column could look like a label or a counter by chance."""
STEADY_SHARE = 0.95
"""A column that moves the same way in this share of its steps from row to row is a counter or a clock."""
USUAL_ZEROS = 0.02
"""If its dimensions would all be zero by chance in this share of the recordings, a stream of zeros is a reading."""


@dataclass(frozen=True)
class Survey:
    problems: Sequence[Problem]
    """One for each stream with a column that holds the label, the row number or the time."""
    zero_readings: frozenset[str]
    """The streams in which all zeros is an ordinary reading, as it is for a few yes-or-no features."""

    @classmethod
    def of(cls, loader: Loader, usable: Sequence[int], streams: Sequence[str]) -> Self:
        """Surveys these streams of features. A recording of several frames counts by its mean."""
        ordered = sorted(usable, key=lambda index: loader.listed[index].position)
        sample = ordered[:: len(ordered) // SAMPLE + 1]
        if not streams or not sample:
            return cls([], frozenset())
        means = [[signals[name].values.mean(axis=0) for name in streams] for signals in map(loader.signals, sample)]
        by_stream = zip(*means, strict=True)
        columns = {name: np.array(stream_means) for name, stream_means in zip(streams, by_stream, strict=True)}
        words = [" ".join(token.word for token in loader.listed[index].recording.tokens) for index in sample]
        labels = np.unique(words, return_inverse=True)[1]
        problems = [
            Problem(f"the stream '{name}'", message, fatal=True)
            for name, values in columns.items()
            for message in _giveaways(values, labels, len(loader.listed))
            if len(sample) >= FEWEST
        ]
        zeros = {name: np.prod((values == 0).mean(axis=0)) for name, values in columns.items()}
        return cls(problems, frozenset(name for name, chance in zeros.items() if USUAL_ZEROS < chance < 1))


def _giveaways(values: Array, labels: Array, total: int) -> Iterator[str]:
    """What is wrong with the `(recordings, dimensions)` of one stream, in a corpus of `total` recordings."""
    firsts = np.unique(labels, return_index=True)[1]
    by_class = (values == values[firsts[labels]]).all(axis=0) & (np.ptp(values, axis=0) > 0)
    tells_all = len(np.unique(values[firsts][:, by_class], axis=0)) == len(firsts)
    if by_class.any() and tells_all and len(labels) >= 3 * len(firsts):
        yield f"its {_listed(by_class)} is a copy of the label. Remove it"
        return
    steps = np.diff(values, axis=0)
    rising, falling = (steps > 0).sum(axis=0), (steps < 0).sum(axis=0)
    steady = (np.maximum(rising, falling) >= STEADY_SHARE * (rising + falling)) & (rising + falling >= FEWEST / 2)
    ordered = np.sort(values, axis=0)
    whole = (values % 1 == 0).all(axis=0) & (np.diff(ordered, axis=0) > 0).all(axis=0)
    shuffled_count = whole & (ordered[0] >= 0) & (ordered[-1] <= total) & (np.ptp(values, axis=0) > 0.9 * total)
    if (counters := steady | shuffled_count).any():
        yield (
            f"its {_listed(counters)} counts the items, as a row number or a time stamp does, and so can give "
            "their labels away. Remove it; or, if the items are sorted by a real measurement, shuffle them"
        )


def _listed(columns: Array) -> str:
    first, *others = (np.flatnonzero(columns) + 1).tolist()
    return f"column {first}" + (f", with {len(others)} more," if others else "")
