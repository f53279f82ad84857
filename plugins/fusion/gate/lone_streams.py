"""Where only one stream is left, nothing checks the gate's corrections, so that stream's own scores get most say."""

from collections.abc import Sequence

import numpy as np

from harness import Array, Segments

from .correction import gaps_of
from .experts import StreamExperts

OWN_SHARE = 0.7
SAMPLE_STEP = 7
"""A token's typical gap is taken from every so many of its rows."""


def with_lone_streams(fused: Array, streams: Sequence[StreamExperts], by_frame: bool) -> Array:
    """`fused` has a row for each frame, or else for each token. It is changed in place."""
    alive = ~np.column_stack([own.dead for own in streams])
    bounds = (streams[0].stream.decoder.segments if by_frame else Segments(np.ones(len(alive)))).bounds
    for token in np.flatnonzero(alive.sum(axis=1) == 1):
        rows, lone = slice(bounds[token], bounds[token + 1]), streams[alive[token].argmax()].stream
        own_gaps = gaps_of(np.maximum((lone.frame_scores if by_frame else lone.word_scores)[rows], -1e30), 1)
        scale = np.median(gaps_of(fused[rows], 1)[::SAMPLE_STEP]) / max(np.median(own_gaps[::SAMPLE_STEP]), 1e-9)
        fused[rows] = (1 - OWN_SHARE) * fused[rows] - OWN_SHARE * scale * own_gaps
    return fused
