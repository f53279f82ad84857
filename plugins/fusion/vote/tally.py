"""Counts of anything that can be hashed, such as pairs of words, in arrays that are quick to search and to save."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from xxhash import xxh3_64_intdigest

from harness import Array, saved_as

_ODD, _SHIFT = np.uint64(0x9E3779B97F4A7C15), np.uint64(29)


def hashes(texts: Iterable[str]) -> Array:
    """64 bits for each text, the same in every process."""
    return np.array([xxh3_64_intdigest(text.encode()) for text in texts], np.uint64)


def keys_of(kind: str, *columns: Array) -> Array:
    """One key for each row of these columns of hashes. `kind` keeps apart the things that one tally counts."""
    return _mixed(_ODD, hashes([kind]), *columns)


def _mixed(keys: Array | np.uint64, *columns: Array) -> Array:
    for column in columns:
        keys = (keys ^ column.astype(np.uint64, copy=False)) * _ODD
        keys ^= keys >> _SHIFT
    return np.asarray(keys)


class Counts(Protocol):
    def count(self, keys: Array, tokens: Array) -> Array:
        """How often each key occurred in the development data, as the token that asks for it may know."""
        ...


@saved_as("harness_plugins.Tally", "keys", "counts")
@dataclass(frozen=True)
class Tally:
    keys: Array
    """In rising order."""
    counts: Array

    @classmethod
    def of(cls, keys: Array) -> Self:
        distinct, counts = np.unique(keys, return_counts=True)
        return cls(distinct, counts.astype(np.float32))

    def count(self, keys: Array, tokens: Array | None = None) -> Array:
        order = keys.argsort()  # a search in order stays in the CPU's cache
        counts = np.zeros(len(keys), np.float32)
        if len(self.keys):
            places = np.minimum(np.searchsorted(self.keys, keys[order]), len(self.keys) - 1)
            counts[order] = np.where(self.keys[places] == keys[order], self.counts[places], 0)
        return counts


class HeldOutTally:
    """Counts for the development tokens themselves. Each is told only what occurred outside its own part."""

    def __init__(self, keys: Array, tokens: Array, part_of_token: Array) -> None:
        self.whole, self._part_of_token = Tally.of(keys), part_of_token
        self._by_part = Tally.of(_mixed(keys, part_of_token[tokens]))

    def count(self, keys: Array, tokens: Array) -> Array:
        return self.whole.count(keys) - self._by_part.count(_mixed(keys, self._part_of_token[tokens]))
