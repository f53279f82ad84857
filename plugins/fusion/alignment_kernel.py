"""Builds ROVER's word transition network."""

import numpy as np
from numba import njit

from harness import Array

SUBSTITUTION, GAP, PASSING_NULL, AGAINST_NULL = 4.0, 3.0, 0.001, 1.0
"""SCTK's costs."""
LIKE_SPELLING, UNLIKE_SPELLING = 2.0, 5.0
"""The range of a substitution's cost, where spelling counts."""
PAIRED, ADDED, SKIPPED = 0, 1, 2


@njit(inline="always")
def _least_cost(slot: Array, codes: Array, code: int) -> float:
    cost = SUBSTITUTION
    for arc in slot:
        if arc < 0:
            cost = min(cost, AGAINST_NULL)
        elif codes[arc] == code:
            cost = 0.0
    return cost


@njit(inline="always")
def _mean_cost(slot: Array, codes: Array, code: int, unlikeness: Array) -> float:
    total = 0.0
    for arc in slot:
        if arc < 0:
            total += GAP
        elif codes[arc] != code:
            total += LIKE_SPELLING + (UNLIKE_SPELLING - LIKE_SPELLING) * unlikeness[codes[arc], code]
    return total / len(slot)


@njit(cache=True, nogil=True)
def align_all(codes: Array, lengths: Array, bands: Array, unlikeness: Array, by_spelling: int) -> Array:
    """For sentences whose words lie end to end, `(slots, sentences)` places of words, or -1 for none.

    `bands` is `(sentences, words of the first + 1, 2)`: after so many words of the first sentence, the fewest and
    the most words of each other one that an alignment may have used.

    The first `by_spelling` sentences pay the mean of their costs against a slot's words, by the `(codes, codes)`
    `unlikeness` of their spellings, from 0 to 1. The others pay the least, as in SCTK.
    """
    network, start = np.empty((0, len(lengths)), np.int64), 0
    for sentence, size in enumerate(lengths):
        limits, passed = np.empty((len(network) + 1, 2), np.int64), 0
        for i in range(len(limits)):
            if i and network[i - 1, 0] >= 0:
                passed += 1
            limits[i, 0], limits[i, 1] = bands[sentence, passed, 0], bands[sentence, passed, 1]
        offsets = np.cumsum(limits[:, 1] - limits[:, 0] + 1) - limits[:, 1] - 1
        moves = np.full(offsets[-1] + limits[-1, 1] + 1, ADDED, np.int8)
        costs, above = np.full(size + 1, np.inf), np.full(size + 1, np.inf)
        costs[: limits[0, 1] + 1] = GAP * np.arange(limits[0, 1] + 1)
        for i in range(1, len(limits)):
            costs, above = above, costs
            costs[max(limits[max(i - 2, 0), 0] - 1, 0) : limits[i, 0]] = np.inf
            slot = network[i - 1, :sentence]
            nulls = 0
            for arc in slot:
                if arc < 0:
                    nulls += 1
            skip = GAP * (1 - nulls / sentence) if sentence < by_spelling else PASSING_NULL if nulls else GAP
            for j in range(limits[i, 0], limits[i, 1] + 1):
                paired, added, skipped = np.inf, np.inf, above[j] + skip
                if j:
                    if sentence < by_spelling:
                        swap = _mean_cost(slot, codes, codes[start + j - 1], unlikeness)
                    else:
                        swap = _least_cost(slot, codes, codes[start + j - 1])
                    paired, added = above[j - 1] + swap, costs[j - 1] + GAP
                costs[j] = best = min(paired, added, skipped)
                moves[offsets[i] + j] = PAIRED if paired == best else ADDED if added == best else SKIPPED
        grown = np.full((len(network) + size, len(lengths)), -1)
        i, j, row = len(network), size, len(grown)
        while i or j:
            row, move = row - 1, moves[offsets[i] + j]
            if move != ADDED:
                i -= 1
                for earlier in range(sentence):
                    grown[row, earlier] = network[i, earlier]
            if move != SKIPPED:
                j -= 1
                grown[row, sentence] = start + j
        network, start = grown[row:], start + size
    return network
