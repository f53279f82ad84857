"""Compiled dynamic programming along given sentences. See `chains.py` for the arrays."""

import numpy as np

from harness.arrays import Array
from harness.search.lanes import kernel


@kernel
def _spell(starts: Array, words: Array, bounds: Array) -> tuple[Array, ...]:
    """A tree of states, in which a sentence shares its first words with the sentence before it.

    State 0 stands for the start. Gives each state's row in the table of pieces, its word's place or -1, and
    whether the state before it leads to it; the other `(to, from)` moves; and each sentence's two last states.
    """
    pause = len(starts) - 2
    gap = starts[pause + 1] - starts[pause]
    rows, places, follows, jumps = [0], [-1], [False], [(0, 0)][:0]
    tails, ends = np.zeros(len(words) + 1, np.int64), np.empty((len(bounds) - 1, 2), np.int64)

    def append(piece: int, place: int) -> None:
        for row in range(starts[piece], starts[piece + 1]):
            rows.append(row)
            places.append(place)
            follows.append(row > starts[piece] or place < 0)

    append(pause, -1)
    before = words[:0]
    for n in range(len(ends)):
        sentence, shared = words[bounds[n] : bounds[n + 1]], 0
        while shared < min(len(sentence), len(before)) and sentence[shared] == before[shared]:
            shared += 1
        for place in range(shared, len(sentence)):
            jumps.append((len(rows), tails[place] + gap))
            jumps.append((len(rows), tails[place]))  # past the pause
            append(sentence[place], place)
            tails[place + 1] = len(rows) - 1
            append(pause, -1)
        ends[n, 0], ends[n, 1], before = tails[len(sentence)] + gap, tails[len(sentence)], sentence
    moves = np.array([state for jump in jumps for state in jump], np.uint32).reshape(-1, 2)
    return np.array(rows), np.array(places), np.array(follows), moves, ends


@kernel
def _walk(scores: Array, columns: Array, stay: Array, leave: Array, follows: Array, jumps: Array, back: Array) -> Array:
    """The score of leaving each state after the last frame. `back` gets each step's source, if it has rows."""
    size, columns, link = len(columns), columns.astype(np.uint32), np.where(follows, 0.0, -np.inf)
    held, left = np.full(size, -np.inf), np.full(size, -np.inf)
    left[0] = 0.0
    for t in range(len(scores)):
        for j in range(1, size if len(back) else 0):
            back[t, j] = j - 1 if left[j - 1] + link[j] > held[j] + stay[j] else j
        for j in range(size - 1):
            stayed, entered = held[j + 1] + stay[j + 1], left[j] + link[j + 1]
            held[j + 1] = stayed if stayed > entered else entered
        for n in range(len(jumps)):
            to, source = jumps[n, 0], jumps[n, 1]
            if len(back) and left[source] > held[to]:
                back[t, to] = source
            held[to] = max(held[to], left[source])
        for j in range(size):
            held[j] += scores[t, columns[j]]
            left[j] = held[j] + leave[j]
    return left


@kernel
def score_all(
    scores: Array, columns: Array, stay: Array, leave: Array, starts: Array, words: Array, bounds: Array
) -> Array:
    rows, _, follows, jumps, ends = _spell(starts, words, bounds)
    left = _walk(scores, columns[rows], stay[rows], leave[rows], follows, jumps, np.empty((0, 0), np.int32))
    return np.array([max(left[paused], left[spoken]) for paused, spoken in ends])


@kernel
def align(
    scores: Array, columns: Array, stay: Array, leave: Array, starts: Array, words: Array
) -> tuple[float, Array, Array]:
    rows, places, follows, jumps, ends = _spell(starts, words, np.array([0, len(words)]))
    back = np.zeros((len(scores), len(rows)), np.int32)
    left = _walk(scores, columns[rows], stay[rows], leave[rows], follows, jumps, back)
    path, state = np.empty(len(scores), np.int64), ends[0, left[ends[0]].argmax()]
    total = left[state]
    for t in range(len(scores) - 1, -1, -1):
        path[t], state = state, back[t, state]
    return total, columns[rows[path]], places[path]
