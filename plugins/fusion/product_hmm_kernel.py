"""The Viterbi search over pairs of states."""

import numpy as np
from numba import njit

from harness import Array

IMPOSSIBLE = -1e30


@njit(cache=True, nogil=True, fastmath=True)
def decode_pairs(scores: Array, moves: Array, bounds: Array, drift: int) -> Array:
    """`(tokens, words)` from weighted `(2, frames, states, words)` scores and `(2, 2, states, words)` log
    probabilities of staying and leaving."""
    _, _, states, words = scores.shape
    out = np.empty((len(bounds) - 1, words))
    # Row and column 0 are an impossible margin. Going backwards, a cell's sources are still those of t - 1.
    best = np.empty((states + 1, states + 1, words))
    for token in range(len(out)):
        best[:] = IMPOSSIBLE
        for w in range(words):
            best[1, 1, w] = scores[0, bounds[token], 0, w] + scores[1, bounds[token], 0, w]
        for t in range(bounds[token] + 1, bounds[token + 1]):
            for i in range(states - 1, -1, -1):
                for j in range(min(i + drift, states - 1), max(i - drift, 0) - 1, -1):
                    before_i, before_j = max(i - 1, 0), max(j - 1, 0)
                    for w in range(words):
                        stay, enter = moves[1, 0, j, w], moves[1, 1, before_j, w]
                        first_stays = max(best[i + 1, j + 1, w] + stay, best[i + 1, j, w] + enter) + moves[0, 0, i, w]
                        first_moves = max(best[i, j + 1, w] + stay, best[i, j, w] + enter) + moves[0, 1, before_i, w]
                        best[i + 1, j + 1, w] = max(first_stays, first_moves) + scores[0, t, i, w] + scores[1, t, j, w]
        for w in range(words):
            out[token, w] = best[states, states, w] + moves[0, 1, states - 1, w] + moves[1, 1, states - 1, w]
    return out
