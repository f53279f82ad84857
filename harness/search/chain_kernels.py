"""Compiled dynamic programming along the chain of one given sentence. See `chains.py` for the arrays."""

import numpy as np

from harness.arrays import Array
from harness.search.lanes import kernel

_NEGLIGIBLE = 25.0  # nats


@kernel
def _spell(
    columns: Array, stay: Array, leave: Array, reach: Array, starts: Array, words: Array
) -> tuple[Array, Array, Array]:
    """For each state of the sentence: its row in the table of pieces, where else it is entered from, its word.

    State 0 stands for the start, and the last for the end. A second way in of -1 is none.
    """
    pause = len(starts) - 2
    gap = starts[pause + 1] - starts[pause]
    size = 2 + gap
    for word in words:
        size += starts[word + 1] - starts[word] + gap
    rows, sources, places = np.zeros(size, np.int64), np.full(size, -1), np.full(size, -1)
    at = 1
    for turn in range(2 * len(words) + 1):
        piece = words[turn // 2] if turn % 2 else pause
        for row in range(starts[piece], starts[piece + 1]):
            rows[at], places[at] = row, turn // 2 if turn % 2 else -1
            if row > starts[piece]:
                sources[at] = at - reach[row] if reach[row] > 1 else -1
            elif turn % 2 and (turn == 1 or columns[rows[at - gap - 1]] != columns[row]):
                sources[at] = at - gap - 1  # past the pause, unless that would merge two equal labels
            at += 1
    sources[at] = at - gap - 1
    return rows, sources, places


@kernel
def _walk(
    scores: Array, columns: Array, stay: Array, leave: Array, sources: Array, forward: bool, back: Array
) -> float:
    """The arrays are the sentence's own. `back` gets each step's source, if it has a row for each frame."""
    size, frames = len(columns), len(scores)
    held, left = np.full(size, -np.inf), np.full(size + 1, -np.inf)  # the extra cell is what -1 reads
    left[0] = 0.0
    for t in range(frames + 1):
        for j in range(size - 1, 0 if t < frames else size - 2, -1):
            stayed, entered, jumped = held[j] + stay[j], left[j - 1], left[sources[j]]
            best = max(stayed, entered, jumped)
            if len(back):
                back[t, j] = j if best == stayed else j - 1 if best == entered else sources[j]
            if forward and best > -np.inf:
                rest = 0.0
                for other in (stayed, entered, jumped):
                    rest += 1.0 if other == best else np.exp(other - best) if other > best - _NEGLIGIBLE else 0.0
                best += np.log(rest) if rest > 1 else 0.0
            if t == frames:
                return best
            if j < size - 1:
                held[j] = best + scores[t, columns[j]]
                left[j] = held[j] + leave[j]
        left[0] = -np.inf
    return -np.inf


@kernel
def score_all(
    scores: Array,
    columns: Array,
    stay: Array,
    leave: Array,
    reach: Array,
    starts: Array,
    words: Array,
    bounds: Array,
    forward: bool,
) -> Array:
    out, nothing = np.empty(len(bounds) - 1), np.empty((0, 0), np.int32)
    for n in range(len(out)):
        rows, sources, _ = _spell(columns, stay, leave, reach, starts, words[bounds[n] : bounds[n + 1]])
        out[n] = _walk(scores, columns[rows], stay[rows], leave[rows], sources, forward, nothing)
    return out


@kernel
def align(
    scores: Array, columns: Array, stay: Array, leave: Array, reach: Array, starts: Array, words: Array
) -> tuple[float, Array, Array]:
    rows, sources, places = _spell(columns, stay, leave, reach, starts, words)
    back = np.zeros((len(scores) + 1, len(rows)), np.int32)
    total = _walk(scores, columns[rows], stay[rows], leave[rows], sources, False, back)
    path, state = np.empty(len(scores), np.int64), len(rows) - 1
    for t in range(len(scores), 0, -1):
        path[t - 1] = state = back[t, state]
    return total, columns[rows[path]], places[path]
