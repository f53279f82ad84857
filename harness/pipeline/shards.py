"""Cuts a corpus into shards: the few recordings whose features are made, stored and held together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from harness.arrays import Array
from harness.data.inventory import Inventory
from harness.data.splits import Split
from harness.digests import digest
from harness.segments import Segments

MOST_CLIPS, MOST_TOKENS = 80, 640
"""Recordings of features are far smaller than clips of sound and video, so only their tokens are counted."""


@dataclass(frozen=True)
class Shard:
    """A few recordings of one group. It holds no label."""

    group: int
    recordings: Sequence[int]
    """Their places in the inventory."""
    tokens: Segments
    """How many tokens each recording has."""
    items: Array
    """`(tokens,)` places in the inventory's items."""
    spans: Array
    """`(tokens, 2)` seconds."""


def groups_of_recordings(inventory: Inventory, split: Split) -> list[int]:
    """The split's group of each recording, which is that of its first token."""
    return split.groups[inventory.tokens_per_recording.bounds[:-1]].tolist()


def shards_of_split(inventory: Inventory, split: Split, seed: int) -> list[Shard]:
    """Each group's shards. Recordings are shuffled, so that any few shards are a fair sample of their group."""
    recordings, groups = inventory.recordings, groups_of_recordings(inventory, split)
    order = sorted(range(len(recordings)), key=lambda n: (groups[n], digest(seed, recordings[n].recording.id)))
    return list(cut_into_shards(inventory, order, groups))


def cut_into_shards(inventory: Inventory, order: Sequence[int], groups: Sequence[int]) -> Iterator[Shard]:
    """`order` lists the recordings group by group, and `groups` has the group of each in the inventory."""
    most_recordings = MOST_CLIPS if inventory.streams.domain == "speech" else MOST_TOKENS
    members: list[int] = []
    tokens, seconds = 0, 0.0
    for number, following in zip(order, [*order[1:], None], strict=True):
        members.append(number)
        tokens += len(inventory.recordings[number].tokens.ids)
        seconds += inventory.recordings[number].duration
        full = len(members) == most_recordings or tokens >= MOST_TOKENS or seconds >= inventory.task.shard_seconds
        if full or following is None or groups[following] != groups[number]:
            counts, items = inventory.tokens_per_recording.take(members)
            spans = [span for member in members for span in inventory.recordings[member].tokens.spans]
            yield Shard(groups[number], members, counts, items, np.array(spans, float))
            members, tokens, seconds = [], 0, 0.0
