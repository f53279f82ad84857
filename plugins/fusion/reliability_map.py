"""Stream weights looked up from an estimate of reliability."""

import numpy as np
from pydantic import Field

from harness import Array, Evidence, Examples, FusionRule, log_posterior, saved_as

from .learning import entropy, gaps_per_frame, parts_of, typical, with_frames

BINS = (1, 2, 4, 8, 16)
TYPICAL_NATS = 5
"""For the entropy, each stream's typical gap is scaled to this."""
FARTHEST = 2
"""Typical gaps. A word that is farther behind counts as this far."""


class ReliabilityMap(FusionRule):
    """Word scores weighted through a fitted map from each stream's entropy to its accuracy.

    a_k = the stream's accuracy on development tokens of about the same mean frame entropy
    w_k = max(log((N - 1) a_k / (1 - a_k)), 0.001),  score = sum over streams of w_k z_k(word)

    It follows the schemes that map an estimated SNR to a weight, but estimates reliability from the scores,
    so that it suits any stream. The weights are the log-odds of a weighted vote among N words. z is the word
    score in units of the stream's median gap to its best word, and at least -2.
    """

    name = "reliability-map"
    revision = 2

    bins: int | None = Field(
        default=None, ge=1, le=100, description="Equally full bins of entropy. Default: chosen on held-out parts."
    )

    def fit(self, examples: Examples) -> FittedMap:
        (gaps, labels), parts = examples.collect(gaps_per_frame), examples.collect(parts_of)[0]
        scales = typical(gaps)
        entropies, votes = examples.collect(lambda evidence: _entropies(evidence, scales))[0], _votes(gaps, scales)
        right = gaps.argmin(axis=2) == labels[:, None]

        def fitted(bins: int, rows: Array) -> FittedMap:
            maps = [
                _map(own, correct, bins, max(gaps.shape[2] - 1, 1))
                for own, correct in zip(entropies[rows].T, right[rows].T, strict=True)
            ]
            return FittedMap(bins=bins, scales=scales, maps=np.array(maps))

        def held_out_errors(bins: int) -> int:
            held = (parts == part for part in np.unique(parts))
            return sum(
                (fitted(bins, ~rows).weigh(entropies[rows], votes[rows]).argmax(axis=1) != labels[rows]).sum()
                for rows in held
                if not rows.all()
            )

        return fitted(self.bins or min(BINS, key=held_out_errors), np.arange(len(labels)))


@saved_as("harness_plugins.FittedMap", "bins", "scales", "maps")
class FittedMap(FusionRule):
    bins: int
    scales: np.ndarray
    maps: np.ndarray
    """`(streams, 2, bins)`: entropies, and the weights there."""

    def weigh(self, entropies: Array, votes: Array) -> Array:
        weights = np.array(
            [np.interp(found, *table) for found, table in zip(entropies.T, self.maps, strict=True)], np.float32
        )
        return (weights.T[:, None] @ votes)[:, 0]

    def score(self, evidence: Evidence) -> Array:
        return self.weigh(_entropies(evidence, self.scales), _votes(gaps_per_frame(evidence), self.scales))


def _votes(gaps: Array, scales: Array) -> Array:
    return -np.minimum(gaps / scales, FARTHEST)


def _entropies(evidence: Evidence, scales: Array) -> Array:
    """`(tokens, streams)` nats."""
    scaled = zip(map(with_frames, evidence.streams), TYPICAL_NATS / scales, strict=True)
    return np.column_stack(
        [s.decoder.token_means(entropy(log_posterior(s.frame_scores * factor))) for s, factor in scaled]
    )


def _map(entropies: Array, right: Array, bins: int, rivals: int) -> list[Array]:
    members = np.array_split(entropies.argsort(kind="stable"), min(bins, len(entropies)))
    odds = [rivals * (right[found].sum() + 1) / ((~right[found]).sum() + 1) for found in members]
    return [np.array([entropies[found].mean() for found in members]), np.maximum(np.log(odds), 1e-3)]
