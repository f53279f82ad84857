"""The tree-trellis search of Soong and Huang 1991. See `graph.py` and `links.py` for the arrays.

A Viterbi pass finds the best score with which each slot can end at each frame. Sentences then grow backwards,
best first, and those scores tell exactly how good each can become.

Slots go in blocks as wide as a vector. A block sleeps, and costs nothing, while all of its paths are out of the beam.
"""

import heapq

import numpy as np

from harness.arrays import Array
from harness.search.lanes import LOWEST, WIDTH, first, kernel, load, max_across, maximum, repeated, store

_DEAD = LOWEST / 2
type _Links = tuple[Array, Array, Array, Array, Array]


@kernel
def _peak(values: Array, start: int, count: int) -> float:
    top = repeated(LOWEST)
    for j in range(0, count, WIDTH):
        top = maximum(top, load(values, start + j, count - j))
    return first(max_across(top))


@kernel
def _viterbi(
    scores: Array, peaks: Array, columns: Array, pause: Array, starts: Array, runs: Array, first_runs: Array,
    stay: Array, enter: Array, skip: Array, leave: Array, pause_stay: Array, pause_leave: Array, links: _Links,
    beam: float,
) -> tuple[Array, Array]:  # fmt: skip
    """`(blocks, frames + 1, WIDTH)`: the best score of the frames before each, for a path that then leaves the slot.

    Only the blocks that ever woke are filled in. Their numbers come second.
    """
    frames, width = scores.shape
    bounds, targets, link_weights, best_link, worst_link = links
    slots, words, blocks = len(starts), len(starts) - 1, len(first_runs) - 1
    row, span = blocks * WIDTH, len(columns) + 2 * WIDTH
    exits = np.empty((blocks, frames + 1, WIDTH), np.float32)
    paths, pauses = np.full(2 * span, LOWEST, np.float32), np.full((len(pause) + 1, row), LOWEST, np.float32)
    entries, ends = np.full(row, LOWEST, np.float32), np.full(row, LOWEST, np.float32)
    tops = np.full(blocks, LOWEST, np.float32)  # of each block's paths
    is_awake, ever_woke = np.zeros(blocks, np.bool_), np.zeros(blocks, np.bool_)
    skips = skip.max() > _DEAD
    start = words // WIDTH
    exits[start] = LOWEST
    exits[start, 0, words % WIDTH] = ends[words] = tops[start] = 0
    pauses[0, words] = 0  # row 0 of `pauses` holds the words' own ends
    is_awake[start] = ever_woke[start] = True
    old, new, leader = WIDTH, WIDTH + span, np.float32(0)
    for t in range(frames):
        peak, cutoff = peaks[t], np.float32(max(leader - beam, _DEAD))
        # A slot whose best link loses to the worst link of another can start nothing.
        floor = repeated(cutoff)
        for block in range(blocks):
            if not is_awake[block]:
                continue
            low = block * WIDTH
            if tops[block] >= cutoff:
                floor = maximum(floor, load(ends, low, WIDTH) + load(worst_link, low, slots - low))
                continue
            is_awake[block] = False
            for j in range(runs[first_runs[block]], runs[first_runs[block + 1]]):
                paths[old + j] = paths[new + j] = LOWEST
            pauses[:, low : low + WIDTH] = LOWEST
        bar = first(max_across(floor))
        for block in range(blocks):
            if tops[block] < cutoff:
                continue
            for slot in range(np.uint64(block * WIDTH), np.uint64(min(block * WIDTH + WIDTH, slots))):
                if ends[slot] + best_link[slot] < bar:
                    continue
                for run in range(bounds[slot], bounds[slot + np.uint64(1)]):
                    target, linked = targets[run], load(link_weights, run * WIDTH, WIDTH) + ends[slot]
                    if not is_awake[np.uint64(target) // np.uint64(WIDTH)]:
                        if first(max_across(linked)) < cutoff:
                            continue
                        is_awake[target // WIDTH] = True
                    store(entries, target, WIDTH, maximum(load(entries, target, WIDTH), linked))
        leader = LOWEST
        for block in range(blocks):
            if not is_awake[block]:
                tops[block] = LOWEST
                continue
            if not ever_woke[block]:
                exits[block], ever_woke[block] = LOWEST, True
            low, top = block * WIDTH, repeated(LOWEST)
            for run in range(first_runs[block], first_runs[block + 1]):
                source = t * width + columns[runs[run]] - runs[run]
                for j in range(runs[run], runs[run + 1], WIDTH):
                    left = runs[run + 1] - j
                    best = load(paths, old + j, WIDTH) + load(stay, j, left)
                    best = maximum(best, load(paths, old + j - 1, WIDTH) + load(enter, j, left))
                    if skips:
                        best = maximum(best, load(paths, old + j - 2, WIDTH) + load(skip, j, left))
                    best = maximum(best + (load(scores, source + j, left) - peak), LOWEST)
                    store(paths, new + j, WIDTH, best)
                    top = maximum(top, best)
            for k in range(len(pause), 0, -1):
                emitted = max(scores[t, pause[k - 1]] - peak, LOWEST)
                moved = pause_leave[k - 2] if k > 1 else np.float32(0)
                stayed = load(pauses, k * row + low, WIDTH) + pause_stay[k - 1]
                best = maximum(maximum(stayed, load(pauses, (k - 1) * row + low, WIDTH) + moved) + emitted, LOWEST)
                store(pauses, k * row + low, WIDTH, best)
                top = maximum(top, best)
            highest = first(max_across(top))
            for slot in range(np.uint64(low), np.uint64(min(low + WIDTH, words))):
                # Unsigned indices spare numba its checks for negative ones.
                head, tail = np.uint64(starts[slot]), np.uint64(starts[slot + np.uint64(1)] - 1)
                entered = entries[slot] + (scores[t, np.uint64(columns[head])] - peak)
                paths[np.uint64(new) + head] = max(paths[np.uint64(new) + head], entered)
                pauses[0, slot] = paths[np.uint64(new) + tail] + leave[tail]
                highest = max(highest, entered)
            if block == start:
                pauses[0, words] = LOWEST
            leaving = maximum(load(pauses, low, WIDTH), load(pauses, len(pause) * row + low, WIDTH) + pause_leave[-1])
            store(ends, low, WIDTH, leaving)
            store(exits, (block * (frames + 1) + t + 1) * WIDTH, WIDTH, leaving)
            store(entries, low, WIDTH, repeated(LOWEST))
            tops[block], leader = highest, max(leader, highest)
        old, new = new, old
    return exits, np.flatnonzero(ever_woke)


@kernel
def _link(links: _Links, before: int, slot: int) -> np.float32:
    bounds, targets, link_weights, _, _ = links
    run = bounds[before] + min(slot // WIDTH, bounds[before + 1] - bounds[before] - 1)  # it can lie no later
    while run >= bounds[before] and targets[run] > slot:
        run -= 1
    if run < bounds[before] or slot >= targets[run] + WIDTH:
        return LOWEST
    return link_weights[run, slot - targets[run]]


@kernel
def _backwards(
    after: Array, scores: Array, peaks: Array, columns: Array, stay: Array, leave: Array, skip: Array
) -> Array:
    """From the best score of the frames from each on, the same with one more chain in front."""
    size = len(columns)
    held, out = np.full(size + 2, LOWEST, np.float32), np.full(len(after), LOWEST, np.float32)
    last = len(scores) - 1
    while last > 0 and after[last + 1] < _DEAD:
        last -= 1
    for t in range(last, -1, -1):
        held[size] = after[t + 1]
        for j in range(size):
            best = max(held[j] + stay[j], held[j + 1] + leave[j], held[j + 2] + skip[j])
            held[j] = max(best + (scores[t, columns[j]] - peaks[t]), LOWEST)
        out[t] = held[0]
    return out


@kernel
def best_sentences(
    scores: Array, columns: Array, pause: Array, starts: Array, runs: Array, first_runs: Array,
    stay: Array, enter: Array, skip: Array, leave: Array, pause_stay: Array, pause_leave: Array, links: _Links,
    ends: Array, count: int, beam: float,
) -> tuple[Array, Array, Array]:  # fmt: skip
    """The slots of up to `count` sentences in rows, how many each has, and their scores."""
    frames, slots = len(scores), len(starts)
    peaks = np.empty(frames, np.float32)  # taken off each frame, so that float32 keeps its precision
    for t in range(frames):
        peaks[t] = _peak(scores, t * scores.shape[1], scores.shape[1])
    exits, blocks = _viterbi(
        scores, peaks, columns, pause, starts, runs, first_runs,
        stay, enter, skip, leave, pause_stay, pause_leave, links, beam,
    )  # fmt: skip
    no_skip = np.full(len(pause), LOWEST, np.float32)

    # A node is the end of a sentence: its first slot, the node after that, and its scores from each frame on.
    finish = np.full(frames + 1, LOWEST, np.float32)
    finish[frames] = 0
    nodes, onwards = [(-1, -1, 0)], [finish]
    queue = [(np.float32(0), 0, 0, 0) for _ in range(0)]
    complete, totals, reached = [0][:0], [0.0][:0], np.empty(WIDTH, np.float32)
    node = 0
    while True:
        slot, depth, after = nodes[node][0], nodes[node][2], onwards[node]
        for block in blocks:
            best = repeated(LOWEST)
            for t in range(frames + 1):
                best = maximum(best, load(exits, (block * (frames + 1) + t) * WIDTH, WIDTH) + after[t])
            store(reached, 0, WIDTH, best)
            for before in range(block * WIDTH, min(block * WIDTH + WIDTH, slots)):
                total = reached[before % WIDTH] + (_link(links, before, slot) if node else ends[before])
                if total > _DEAD:
                    heapq.heappush(queue, (-total, -depth, node, before))  # of equals the longest, so that ties end
        node = -1
        while queue and len(complete) < count and node < 0:
            cost, _, parent, slot = heapq.heappop(queue)
            if slot == slots - 1:
                complete.append(parent)
                totals.append(peaks.astype(np.float64).sum() - cost)
                continue
            after = onwards[parent] + (_link(links, slot, nodes[parent][0]) if parent else ends[slot])
            after = np.maximum(after, _backwards(after, scores, peaks, pause, pause_stay, pause_leave, no_skip))
            states = slice(starts[slot], starts[slot + 1])
            skips = np.full(states.stop - states.start, LOWEST, np.float32)
            skips[:-2] = skip[states][2:]
            onwards.append(_backwards(after, scores, peaks, columns[states], stay[states], leave[states], skips))
            node = len(nodes)
            nodes.append((slot, parent, nodes[parent][2] + 1))
        if node < 0:
            break

    lengths = np.array([nodes[node][2] for node in complete], np.int64)
    sentences = np.zeros((len(complete), lengths.max() if len(complete) else 0), np.int64)
    for n, node in enumerate(complete):
        for place in range(lengths[n]):
            sentences[n, place], node = nodes[node][0], nodes[node][1]
    return sentences, lengths, np.array(totals)
