"""What development items show about an outside stream: how to read its raw similarities, and if it holds the prior."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from harness.arrays import Array
from harness.interfaces.evidence import StreamEvidence
from harness.saving import saved_as
from harness.search.posteriors import log_posterior
from harness.tasks.batch import Vocabulary
from harness.tasks.calibration import Temperature

SIMILARITY = "similarity"
"""The scale of scores such as cosines, distances and a matcher's own numbers."""
WORST_LOSS = 10.0
"""Nats. No single item counts for more, so that a few gross errors don't decide whether scores hold the prior."""


@saved_as("harness.StreamCorrection", "calibration", "log_prior")
@dataclass(frozen=True)
class StreamCorrection:
    calibration: Temperature | None
    """Turns similarities into posteriors."""
    log_prior: Array | None
    """The prior that the scores hold, if the classes are uneven and the scores are posteriors."""

    @classmethod
    def fit(cls, scores: Array, labels: Array, vocabulary: Vocabulary, is_similarity: bool) -> Self:
        log_prior = vocabulary.log_prior
        if is_similarity:
            # One score for two classes also has a threshold to find.
            leaning = np.array([0.0, 1.0]) if scores.shape[1] == 2 else log_prior
            if leaning is None:
                leaning = np.zeros(scores.shape[1])
            return cls(Temperature.fit(scores, labels, leaning), log_prior)
        if log_prior is None or not len(labels):
            return cls(None, None)

        def loss(logits: Array) -> float:
            return -float(np.maximum(log_posterior(logits)[np.arange(len(labels)), labels], -WORST_LOSS).sum())

        return cls(None, log_prior if loss(scores) < loss(scores + log_prior) else None)

    def __call__(self, stream: StreamEvidence) -> StreamEvidence:
        if self.calibration is not None:
            calibrated = replace(stream, frame_scores=log_posterior(self.calibration.logits(stream.word_scores)))
            stream = calibrated if stream.missing is None else calibrated.flattened(stream.missing)
        return replace(stream, log_prior=self.log_prior)
