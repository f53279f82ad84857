"""Compiled dynamic programming over left-to-right paths."""

import numpy as np

from harness.arrays import Array
from harness.search.lanes import LOWEST, WIDTH, kernel, load, log_add, maximum, store

_RESCALE_EVERY = 64  # frames; keeps float32 path scores small, so that long tokens lose no precision


@kernel
def decode(scores: Array, bounds: Array, stay: Array, leave: Array, forward: bool) -> Array:
    """`(tokens, words)` scores. All words' states lie in one row, and advance together."""
    words, states = stay.shape
    size = words * states
    padded = -(-size // WIDTH) * WIDTH
    remain, enter = np.zeros(padded, np.float32), np.full(padded, LOWEST, np.float32)
    for w in range(words):
        for s in range(states):
            remain[w * states + s] = max(stay[w, s], LOWEST)
            if s:
                enter[w * states + s] = max(leave[w, s - 1], LOWEST)
    # Two rows in turn. Each starts after a margin, from which the first state reads its left neighbour.
    row = WIDTH + padded
    paths = np.empty(2 * row, np.float32)
    out = np.zeros((len(bounds) - 1, words))
    for token in range(len(out)):
        start, old, new = bounds[token], WIDTH, WIDTH + row
        for j in range(len(paths)):
            paths[j] = LOWEST
        for w in range(words):
            paths[old + w * states] = max(scores[start, w * states], LOWEST)
        for t in range(start + 1, bounds[token + 1]):
            for j in range(0, size, WIDTH):
                stayed = load(paths, old + j, WIDTH) + load(remain, j, WIDTH)
                entered = load(paths, old + j - 1, WIDTH) + load(enter, j, WIDTH)
                both = log_add(stayed, entered) if forward else maximum(stayed, entered)
                store(paths, new + j, WIDTH, maximum(both + load(scores, t * size + j, size - j), LOWEST))
            old, new = new, old
            if (t - start) % _RESCALE_EVERY == 0:
                for w in range(words):
                    peak = LOWEST
                    for s in range(states):
                        peak = max(peak, paths[old + w * states + s])
                    for s in range(states):
                        paths[old + w * states + s] -= peak
                    out[token, w] += peak
        for w in range(words):
            total = out[token, w] + paths[old + (w + 1) * states - 1] + leave[w, states - 1]
            out[token, w] = total if total > LOWEST / 2 else -np.inf
    return out


@kernel
def best_paths(scores: Array, bounds: Array, stay: Array, leave: Array, words: Array) -> Array:
    """`(frames,)` column of each token's best path through its given word."""
    states = stay.shape[1]
    path = np.empty(len(scores), np.int64)
    advanced = np.zeros((len(scores), states), np.bool_)
    best = np.empty(states)
    for token, w in enumerate(words):
        start, stop, column = bounds[token], bounds[token + 1], w * states
        for s in range(states):
            best[s] = -np.inf if s else scores[start, column]
        for t in range(start + 1, stop):
            for s in range(states - 1, 0, -1):
                stayed, entered = best[s] + stay[w, s], best[s - 1] + leave[w, s - 1]
                advanced[t, s] = entered > stayed or s == t - start
                best[s] = max(stayed, entered) + scores[t, column + s]
            best[0] += stay[w, 0] + scores[t, column]
        state = states - 1
        for t in range(stop - 1, start - 1, -1):
            path[t] = column + state
            state -= advanced[t, state]
    return path


@kernel
def forward_backward(scores: Array, bounds: Array, stay: Array, leave: Array) -> tuple[Array, float]:
    """Forward-backward for one word: `(frames, states)` log(alpha * beta), and the total log-likelihood."""
    frames, states = scores.shape
    # Rows have a margin on each side, so that every state has two neighbours.
    row = -(-states // WIDTH) * WIDTH + 2
    remain, onward = np.zeros(row, np.float32), np.full(row, LOWEST, np.float32)
    for s in range(states):
        remain[1 + s] = stay[s]
        onward[1 + s] = leave[s] if s < states - 1 else LOWEST
    out = np.empty((frames, states), np.float32)
    ahead, behind = np.full(row, LOWEST, np.float32), np.full(row, LOWEST, np.float32)
    total = 0.0
    for token in range(len(bounds) - 1):
        start, length = bounds[token], bounds[token + 1] - bounds[token]
        alpha = np.full((length, row), LOWEST, np.float32)
        alpha[0, 1] = scores[start, 0]
        for t in range(1, length):
            for s in range(0, states, WIDTH):
                old = (t - 1) * row + 1 + s
                stayed = load(alpha, old, WIDTH) + load(remain, 1 + s, WIDTH)
                entered = load(alpha, old - 1, WIDTH) + load(onward, s, WIDTH)
                emitted = load(scores, (start + t) * states + s, states - s)
                store(alpha, old + row, WIDTH, maximum(log_add(stayed, entered) + emitted, LOWEST))
        total += alpha[length - 1, states] + leave[states - 1]
        for s in range(states):
            behind[1 + s] = 0 if s == states - 1 else LOWEST
        for t in range(length - 1, -1, -1):
            for s in range(0, states, WIDTH):
                beta, at = load(behind, 1 + s, WIDTH), (start + t) * states + s
                store(out, at, states - s, load(alpha, t * row + 1 + s, WIDTH) + beta)
                store(ahead, 1 + s, WIDTH, maximum(beta + load(scores, at, states - s), LOWEST))
            for s in range(0, states, WIDTH):
                stayed = load(ahead, 1 + s, WIDTH) + load(remain, 1 + s, WIDTH)
                moved = load(ahead, 2 + s, WIDTH) + load(onward, 1 + s, WIDTH)
                store(behind, 1 + s, WIDTH, log_add(stayed, moved))
    return out, total
