"""Builds ROVER's word transition network."""

import numpy as np
from numba import njit

from harness import Array

SUBSTITUTION, GAP, PASSING_NULL, AGAINST_NULL = 4.0, 3.0, 0.001, 1.0
"""SCTK's costs."""


@njit(cache=True, nogil=True)
def align_all(codes: Array, lengths: Array) -> Array:
    """For sentences whose words lie end to end, `(slots, sentences)` places of words, or -1 for none."""
    network, start = np.empty((0, len(lengths)), np.int64), 0
    for sentence, size in enumerate(lengths):
        costs, moves = np.empty((len(network) + 1, size + 1)), np.ones((len(network) + 1, size + 1), np.int8)
        for j in range(size + 1):
            costs[0, j] = GAP * j
        for i in range(1, len(network) + 1):
            skip = GAP
            for earlier in range(sentence):
                skip = PASSING_NULL if network[i - 1, earlier] < 0 else skip
            costs[i, 0], moves[i, 0] = costs[i - 1, 0] + skip, 2
            for j in range(1, size + 1):
                swap = SUBSTITUTION
                for earlier in range(sentence):
                    arc = network[i - 1, earlier]
                    swap = min(swap, AGAINST_NULL if arc < 0 else SUBSTITUTION * (codes[arc] != codes[start + j - 1]))
                paired, added, skipped = costs[i - 1, j - 1] + swap, costs[i, j - 1] + GAP, costs[i - 1, j] + skip
                costs[i, j] = best = min(paired, added, skipped)
                moves[i, j] = 0 if paired == best else 1 if added == best else 2
        grown = np.full((len(network) + size, len(lengths)), -1)
        i, j, row = len(network), size, len(grown)
        while i or j:
            row, move = row - 1, moves[i, j]
            if move != 1:
                i -= 1
                for earlier in range(sentence):
                    grown[row, earlier] = network[i, earlier]
            if move != 2:
                j -= 1
                grown[row, sentence] = start + j
        network, start = grown[row:], start + size
    return network
