"""Fusion that lets the streams fall out of step within a word."""

import numpy as np
from pydantic import Field

from harness import Array, Evidence, FrameRule


class ProductHmm(FrameRule):
    """A product HMM: each stream has its own state, at most `drift` from the other's.

    The pair of states (i, j) emits p(X_A|i)^w p(X_V|j)^(1-w), and its transition probabilities are the
    streams' own, weighted in the same way. Both streams start in the first state and end in the last.

    After Tomlinson, Russell and Brooke 1996. The pairs are built from the jointly trained model and are not
    retrained, and the best path is always taken. With drift=0 it is `fixed`.
    """

    name = "product-hmm"
    revision = 1
    stream_count = 2
    needs = FrameRule.needs | {"hmm", "fixed_classes"}

    drift: int = Field(default=1, ge=0, le=4, description="States by which the streams may differ.")
    weight: float = Field(default=0.5, ge=0, le=1, description="w, for the first stream.")

    def score(self, evidence: Evidence) -> Array:
        from .product_hmm_kernel import decode_pairs

        decoder = evidence.decoder
        # With the words last, the kernel's innermost loop is over all of them at once.
        scores = evidence.frame_scores.reshape(2, -1, decoder.words, decoder.states).transpose(0, 1, 3, 2)
        moves = np.stack([decoder.stay.T, decoder.leave.T])
        weights = np.array([self.weight, 1 - self.weight], np.float32)[:, None, None, None]
        weighted = np.multiply(scores, weights, order="C")
        return decode_pairs(weighted, np.ascontiguousarray(moves * weights), decoder.bounds, self.drift)
