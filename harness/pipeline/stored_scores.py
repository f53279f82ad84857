"""Keeps the scores of costly recognisers in the cache, by their model and their input."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from harness.arrays import Array
from harness.digests import bytes_digest
from harness.execution.cache import Cache, cache_key
from harness.interfaces.evidence import StreamEvidence
from harness.pipeline.trained_system import Scorer
from harness.segments import Segments


def stored_scorer(scorer: Scorer, cache: Cache, model_key: str, pieces: Array) -> Scorer:
    """`pieces` has a number for each token. Tokens with one number are scored and stored together."""

    def score(frames: Array, segments: Segments) -> StreamEvidence:
        scored = []
        for piece in dict.fromkeys(pieces.tolist()):
            taken, rows = segments.take(pieces == piece)
            own = frames if len(taken) == len(segments) else frames[rows]
            key = cache_key("scores", model_key, taken.lengths, bytes_digest(np.ascontiguousarray(own).data))
            scored.append(cache.get(key, lambda own=own, taken=taken: scorer(own, taken)))  # type: ignore[misc]
        return _joined(scored)

    return score


def _joined(pieces: Sequence[StreamEvidence]) -> StreamEvidence:
    if len(pieces) == 1:
        return pieces[0]
    features, scores = (
        np.concatenate([getattr(piece, name) for piece in pieces]) for name in ("features", "frame_scores")
    )
    decoder = replace(pieces[0].decoder, lengths=np.concatenate([piece.decoder.lengths for piece in pieces]))
    return StreamEvidence(pieces[0].name, features, scores, decoder, log_prior=pieces[0].log_prior)
