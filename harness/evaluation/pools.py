"""Regroups batches into the pools that an adaptive rule learns from and decides."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
from xxhash import xxh3_64_intdigest

from harness.arrays import Array
from harness.tasks.batch import Batch

POOL_VALUES = 20_000_000
"""A pool has about this many frame scores at most, which bounds the memory. The last may have half as many again."""
LEAST_TOKEN_VALUES = 200
"""A token with fewer scores, such as a transcript, counts as this many."""


def pooled(batches: Iterable[Batch], ids: Sequence[str], size: int | None, seed: int = 0) -> Iterator[Batch]:
    """Pools of at most `size` tokens, from batches that come one condition after another. None keeps the batches.

    A hash of its id decides each token's pool and place, so neither the input's order nor its batches do.
    """
    if size is None:
        yield from batches
        return
    for _, same_condition in groupby(batches, lambda batch: batch.condition):
        for held in _held_together(same_condition):
            whole = _joined(held)
            hashes = [xxh3_64_intdigest(ids[item].encode(), seed) for item in whole.items.tolist()]
            order = np.argsort(np.array(hashes, np.uint64), kind="stable")
            for number, tokens in enumerate(np.array_split(order, -(-len(order) // size))):
                # What the corruptions measured and what scoring took are reported once.
                yield (replace(whole, measured={}, scoring_seconds=0) if number else whole).take(tokens)


def _held_together(batches: Iterable[Batch]) -> Iterator[list[Batch]]:
    """Runs of batches that are small enough to be in memory at once."""
    held: list[Batch] = []
    values = 0
    for batch in batches:
        held.append(batch)
        values += _sizes(batch).sum()
        while values > 1.5 * POOL_VALUES:
            first, held = _split(held)
            yield first
            values = sum(_sizes(remaining).sum() for remaining in held)
    if held:
        yield held


def _split(batches: Sequence[Batch]) -> tuple[list[Batch], list[Batch]]:
    """Cut the batches in two, after the token that fills a pool."""
    first, rest, room = [], [], POOL_VALUES
    for batch in batches:
        sizes = _sizes(batch)
        fits = np.cumsum(sizes) - sizes < room
        room -= sizes.sum()
        if fits.all():
            first.append(batch)
        elif fits.any():
            first.append(batch.take(np.flatnonzero(fits)))
            rest.append(replace(batch, measured={}, scoring_seconds=0).take(np.flatnonzero(~fits)))
        else:
            rest.append(batch)
    return first, rest


def _sizes(batch: Batch) -> Array:
    """`(tokens,)` how many frame scores each has."""
    sizes = sum(stream.decoder.lengths * stream.frame_scores.shape[1] for stream in batch.evidence.streams)
    return np.maximum(sizes, LEAST_TOKEN_VALUES)


def _joined(batches: Sequence[Batch]) -> Batch:
    measured: dict[str, list[float]] = {}
    for batch in batches:
        for name, values in batch.measured.items():
            measured.setdefault(name, []).extend(values)
    return replace(
        batches[0],
        items=np.concatenate([batch.items for batch in batches]),
        evidence=batches[0].evidence.followed_by([batch.evidence for batch in batches[1:]]),
        scoring_seconds=sum(batch.scoring_seconds for batch in batches),
        measured=measured,
    )
