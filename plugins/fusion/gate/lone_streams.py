"""Where only one stream is left, nothing checks the gate's corrections, so that stream's own scores get most say."""

from collections.abc import Sequence

import numpy as np

from harness import Array, Segments

from .correction import gaps_of
from .experts import StreamExperts

LONE_SHARE = 0.7
"""The weight of the lone stream's original scores, against the gate's."""
SAMPLE_STEP = 7
"""A token's typical gap is taken from every so many of its rows."""


def with_lone_streams(fused: Array, streams: Sequence[StreamExperts], by_frame: bool) -> Array:
    """Blends a lone stream's original scores into `fused`, in place. Its rows are frames, or else tokens."""
    alive = ~np.column_stack([stream.dead for stream in streams])
    segments = streams[0].decoder.segments if by_frame else Segments(np.ones(len(alive)))
    for token in np.flatnonzero(alive.sum(axis=1) == 1):
        rows = slice(segments.bounds[token], segments.bounds[token + 1])
        lone = streams[alive[token].argmax()].stream
        lone_scores = lone.frame_scores if by_frame else lone.word_scores
        lone_gaps = gaps_of(np.maximum(lone_scores[rows], -1e30), 1)
        scale = np.median(gaps_of(fused[rows], 1)[::SAMPLE_STEP]) / max(np.median(lone_gaps[::SAMPLE_STEP]), 1e-9)
        fused[rows] = (1 - LONE_SHARE) * fused[rows] - LONE_SHARE * scale * lone_gaps
    return fused
