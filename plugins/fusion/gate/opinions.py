"""What the gate weighs: each stream's word scores, and measures of how far they can be trusted."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from harness import Array, StreamEvidence, log_posterior

from ..learning import best_first, entropy
from .recalibration import compressed


class Opinion(NamedTuple):
    scores: Array
    """`(tokens, experts, words)` per frame, with the best word at 0: as given, and perhaps recalibrated."""
    measures: Array
    """`(tokens, measures)`"""
    dead: Array
    """`(tokens,)` whether the stream is missing, or never changes during the token."""


def opinion_of(stream: StreamEvidence, recalibrate: Callable[[Array], Array] | None) -> Opinion:
    """`recalibrate` maps compressed log posteriors to corrected frame scores."""
    decoder, lengths = stream.decoder, stream.decoder.lengths
    posteriors = log_posterior(stream.frame_scores)
    values = compressed(posteriors)
    experts = [stream.word_scores, *([decoder.decode(recalibrate(values))] if recalibrate else [])]
    scores = np.stack(experts, axis=1) / lengths[:, None, None]

    change = np.zeros(len(values), np.float32)
    change[1:] = np.abs(values[1:] - values[:-1]).mean(axis=1)
    change[decoder.bounds[:-1]] = 0
    best_state, spread, motion = decoder.token_means(
        np.column_stack([stream.frame_scores.max(axis=1), entropy(posteriors), change])
    ).T
    top = best_first(scores, 4)
    rivals = top[..., 1:] if top.shape[-1] > 1 else top
    margins = top[..., :1] - np.stack([rivals[..., 0], rivals.mean(axis=-1), scores.mean(axis=-1)], axis=-1)
    gaps = np.column_stack([best_state - top[:, 0, 0], motion, margins.reshape(len(lengths), -1)])
    measures = np.column_stack([best_state, top[:, 0, 0], spread, np.log(0.02 + np.maximum(gaps, 0))])
    dead = np.where(lengths > 1, motion < 1e-4, np.ptp(stream.word_scores, axis=1) == 0)
    return Opinion((scores - top[..., :1]).astype(np.float32), measures, dead)
