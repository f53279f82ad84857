"""Compiled CTC sums and alignments over an automaton of texts.

A state is a node of the automaton with the label of the last frame. State n is node n with the blank.
"""

import numpy as np

from harness.arrays import Array
from harness.search.lanes import kernel

_NEGLIGIBLE = 25.0  # nats


@kernel
def lattice(moves: Array, label_bytes: Array, label_bounds: Array, blank: int) -> tuple[Array, Array, Array]:
    """Each state's node and label; and the `(arcs, 3)` node that a label leaves, the state that it reaches, and the
    state of that node which holds the same label, from which the label would only be a repeat, or -1."""
    labels = len(label_bounds) - 1
    nodes, columns = list(range(len(moves))), [blank] * len(moves)
    state_of = {-1: -1}
    sources, targets = [0][:0], [0][:0]
    reached = np.zeros(len(moves), np.bool_)
    reached[0], waiting = True, [0]
    while waiting:
        source = waiting.pop()
        for label in range(labels):
            node, at = source, label_bounds[label]
            while node >= 0 and at < label_bounds[label + 1]:
                node, at = moves[node, label_bytes[at]], at + 1
            if node < 0 or at == label_bounds[label]:
                continue
            if node * labels + label not in state_of:
                state_of[node * labels + label] = len(nodes)
                nodes.append(node)
                columns.append(label)
            sources.append(source)
            targets.append(state_of[node * labels + label])
            if not reached[node]:
                reached[node] = True
                waiting.append(node)
    arcs = np.empty((len(sources), 3), np.int64)
    for n in range(len(arcs)):
        arcs[n, 0], arcs[n, 1] = sources[n], targets[n]
        arcs[n, 2] = state_of.get(sources[n] * labels + columns[targets[n]], -1)
    return np.array(nodes), np.array(columns), arcs


@kernel
def _log_add(a: float, b: float) -> float:
    best, other = (a, b) if a > b else (b, a)
    return best + np.log1p(np.exp(other - best)) if other > best - _NEGLIGIBLE else best


@kernel
def _best_states(held: Array, nodes: Array, best: Array) -> None:
    """Fills `best` with the best state of each node."""
    for node in range(len(best)):
        best[node] = node
    for state in range(len(best), len(held)):
        if held[state] > held[best[nodes[state]]]:
            best[nodes[state]] = state


@kernel
def sum_over_paths(scores: Array, nodes: Array, columns: Array, arcs: Array, final: Array) -> float:
    """The log of the summed probability of all paths through the `(frames, labels)` log posteriors."""
    size = len(final)
    held, best = np.full(len(nodes), -np.inf), np.empty(size, np.int64)
    rest, total = np.empty(size), np.empty(size)
    held[0] = 0.0
    for t in range(len(scores)):
        # Keeping the best state apart lets a label's own state be left out of a sum without cancellation.
        _best_states(held, nodes, best)
        rest[:] = -np.inf
        for state in range(len(held)):
            if state != best[nodes[state]]:
                rest[nodes[state]] = _log_add(rest[nodes[state]], held[state])
        for node in range(size):
            total[node] = _log_add(held[best[node]], rest[node])
        before = held.copy()
        held[:size] = total
        for n in range(len(arcs)):
            source, target, repeat = arcs[n, 0], arcs[n, 1], arcs[n, 2]
            arriving = total[source]
            if repeat == best[source]:
                arriving = rest[source]
            elif repeat >= 0 and before[repeat] > arriving - _NEGLIGIBLE:
                arriving += np.log1p(-np.exp(before[repeat] - arriving))
            held[target] = _log_add(held[target], arriving)
        for state in range(len(held)):
            held[state] += scores[t, columns[state]]
    log_total = -np.inf
    for state in range(len(held)):
        if final[nodes[state]]:
            log_total = _log_add(log_total, held[state])
    return log_total


@kernel
def best_path(scores: Array, nodes: Array, columns: Array, arcs: Array, final: Array) -> tuple[float, Array, Array]:
    """The score of the likeliest path, and its label and its node at each frame."""
    size = len(final)
    held, best, second = np.full(len(nodes), -np.inf), np.empty(size, np.int64), np.empty(size, np.int64)
    came_from = np.empty((len(scores), len(nodes)), np.int32)
    held[0] = 0.0
    for t in range(len(scores)):
        _best_states(held, nodes, best)
        without_best = held.copy()
        without_best[best] = -np.inf
        _best_states(without_best, nodes, second)
        for state in range(len(held)):
            came_from[t, state] = best[state] if state < size else state
        for n in range(len(arcs)):
            source, target, repeat = arcs[n, 0], arcs[n, 1], arcs[n, 2]
            leaving = second[source] if repeat == best[source] else best[source]
            if held[leaving] > held[came_from[t, target]]:
                came_from[t, target] = leaving
        held = held[came_from[t]]
        for state in range(len(held)):
            held[state] += scores[t, columns[state]]
    ending = np.where(final[nodes], held, -np.inf)
    path, state = np.empty(len(scores), np.int64), int(ending.argmax())
    for t in range(len(scores) - 1, -1, -1):
        path[t], state = state, came_from[t, state]
    return ending.max(), columns[path], nodes[path]
