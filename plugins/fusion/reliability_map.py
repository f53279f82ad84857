"""Stream weights looked up from an estimate of reliability."""

import numpy as np
from pydantic import Field

from harness import Array, Evidence, Examples, FusionRule, log_posterior

from .learning import entropy


def mean_entropies(evidence: Evidence) -> Array:
    """`(streams, tokens)` nats."""
    return np.array([s.decoder.token_means(entropy(log_posterior(s.frame_scores))) for s in evidence.streams])


class ReliabilityMap(FusionRule):
    """Word scores weighted through a fitted map from each stream's entropy to its accuracy.

    a_k = the stream's accuracy on development tokens of about the same mean frame entropy
    w_k = max(log((N - 1) a_k / (1 - a_k)), 0.001),  score = sum over streams of w_k log P(O_k|word)

    It follows the schemes that map an estimated SNR to a weight, but estimates reliability from the scores,
    so that it suits any stream. The weights are the log-odds of a weighted vote among N words.
    """

    name = "reliability-map"
    revision = 1

    bins: int = Field(
        default=8, ge=1, le=100, description="Equally full bins of entropy, between which it interpolates."
    )

    def fit(self, examples: Examples) -> "FittedMap":
        measured, correct = [], []
        for evidence, labels in examples:
            measured.append(mean_entropies(evidence))
            correct.append(evidence.word_scores.argmax(axis=2) == labels)
            rivals = max(evidence.shape[1] - 1, 1)
        maps = []
        for entropies, right in zip(np.hstack(measured), np.hstack(correct), strict=True):
            bins = np.array_split(entropies.argsort(kind="stable"), min(self.bins, len(entropies)))
            odds = [rivals * (right[found].sum() + 1) / ((~right[found]).sum() + 1) for found in bins]
            maps.append([[entropies[found].mean() for found in bins], np.maximum(np.log(odds), 1e-3)])
        return FittedMap(maps=np.array(maps))


class FittedMap(FusionRule):
    maps: np.ndarray
    """`(streams, 2, bins)`: entropies, and the weights there."""

    def score(self, evidence: Evidence) -> Array:
        weights = [np.interp(found, *table) for found, table in zip(mean_entropies(evidence), self.maps, strict=True)]
        return np.einsum("kt,ktw->tw", weights, evidence.word_scores)
