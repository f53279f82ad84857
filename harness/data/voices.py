"""Pools many streams with a few items each, such as crowd workers, into an item's first voice, second and so on."""

from collections.abc import Sequence

import numpy as np

from harness.arrays import Array
from harness.segments import Segments

MANY_STREAMS = 20


def are_rare(streams: int, most_on_an_item: int) -> bool:
    """Whether so many streams are better pooled."""
    return streams >= max(MANY_STREAMS, 3 * most_on_an_item)


def voice_names(count: int) -> list[str]:
    return [f"voice{number:0{len(str(count))}}" for number in range(1, count + 1)]


def are_voices(streams: Sequence[str]) -> bool:
    """Whether these streams came from pooling."""
    return bool(streams) and list(streams) == voice_names(len(streams))


def voice_of_rows(items: Array, streams: Array) -> Array:
    """`(rows,)` the place of each row's stream among its item's streams, in the order of their first rows."""
    width = streams.max() + 1
    pairs, first_rows, pair_of_row = np.unique(items * width + streams, return_index=True, return_inverse=True)
    owners, places = pairs // width, np.empty(len(pairs), np.int64)
    places[np.lexsort((first_rows, owners))] = Segments(np.unique(owners, return_counts=True)[1]).positions
    return places[pair_of_row]
