"""The prefix beam search of Hannun et al. 2014, for CTC posteriors without a vocabulary."""

import heapq
import math

import numpy as np

from harness.arrays import Array

LABELS_PER_FRAME = 6
LEAST_CHANCE = 1e-5
"""A label is tried only if its chance is more than this share of that of the frame's likeliest."""


def best_labellings(scores: Array, blank: int, beam: int) -> list[tuple[tuple[int, ...], float]]:
    """From `(frames, labels)` log posteriors: the likeliest strings of labels, with their log probabilities."""
    tried = np.argsort(-scores, axis=1)[:, :LABELS_PER_FRAME]
    peaks = scores.max(axis=1, keepdims=True).astype(np.float64)
    chances, scale = np.exp(np.take_along_axis(scores, tried, axis=1) - peaks), float(peaks.sum())
    # A prefix is a number, so that extending and comparing cost the same however long it is.
    links: list[tuple[int, int]] = [(0, -1)]
    known: dict[tuple[int, int], int] = {}
    prefixes = [(0, [1.0, 0.0])]  # each with its chances of ending in a blank, and in its last label
    for labels, row in zip(tried.tolist(), chances.tolist(), strict=True):
        grown: dict[int, list[float]] = {}
        for label, chance in zip(labels, row, strict=True):
            for prefix, (paused, held) in prefixes if chance > LEAST_CHANCE else ():
                if label == blank:
                    grown.setdefault(prefix, [0, 0])[0] += (paused + held) * chance
                    continue
                if repeated := label == links[prefix][1]:
                    grown.setdefault(prefix, [0, 0])[1] += held * chance
                if (longer := known.setdefault((prefix, label), len(links))) == len(links):
                    links.append((prefix, label))
                grown.setdefault(longer, [0, 0])[1] += (paused if repeated else paused + held) * chance
        prefixes = heapq.nlargest(beam, grown.items(), key=lambda entry: sum(entry[1]))
        top = sum(prefixes[0][1])
        prefixes = [(prefix, [paused / top, held / top]) for prefix, (paused, held) in prefixes if paused + held]
        scale += math.log(top)

    def spelled(prefix: int) -> tuple[int, ...]:
        labels = []
        while prefix:
            prefix, label = links[prefix]
            labels.append(label)
        return tuple(reversed(labels))

    return [(spelled(prefix), math.log(sum(ends)) + scale) for prefix, ends in prefixes]
