"""Stream weights looked up from an estimate of reliability."""

import numpy as np
from pydantic import Field

from harness import Array, Evidence, Examples, FusionRule, log_posterior, saved_as

from .learning import entropy, gaps_per_frame, parts_of, typical, with_frames

BINS = (1, 2, 4, 8, 16)
TYPICAL_NATS = 5
"""For the entropy, each stream's typical gap is scaled to this many nats."""
FARTHEST = 2
"""A word's gap to the best is clipped at this many typical gaps."""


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
        gaps, labels = examples.collect(gaps_per_frame)
        parts, _ = examples.collect(parts_of)
        scales = typical(gaps)
        entropies, _ = examples.collect(lambda evidence: _entropies(evidence, scales))
        votes = _votes(gaps, scales)
        right = gaps.argmin(axis=2) == labels[:, None]
        rivals = max(gaps.shape[2] - 1, 1)

        def fitted(bins: int, rows: Array) -> FittedMap:
            maps = [
                _map(stream_entropies, stream_right, bins, rivals)
                for stream_entropies, stream_right in zip(entropies[rows].T, right[rows].T, strict=True)
            ]
            return FittedMap(bins=bins, scales=scales, maps=np.array(maps))

        def held_out_errors(bins: int) -> int:
            errors = 0
            for part in np.unique(parts):
                held = parts == part
                if not held.all():
                    scores = fitted(bins, ~held).weigh(entropies[held], votes[held])
                    errors += (scores.argmax(axis=1) != labels[held]).sum()
            return errors

        return fitted(self.bins or min(BINS, key=held_out_errors), np.arange(len(labels)))


@saved_as("harness_plugins.FittedMap", "bins", "scales", "maps")
class FittedMap(FusionRule):
    bins: int
    scales: np.ndarray
    maps: np.ndarray
    """`(streams, 2, bins)`: entropies, and the weights there."""

    def weigh(self, entropies: Array, votes: Array) -> Array:
        by_stream = zip(entropies.T, self.maps, strict=True)
        weights = np.array([np.interp(stream_entropies, *table) for stream_entropies, table in by_stream], np.float32)
        return (weights.T[:, None] @ votes)[:, 0]

    def score(self, evidence: Evidence) -> Array:
        return self.weigh(_entropies(evidence, self.scales), _votes(gaps_per_frame(evidence), self.scales))


def _votes(gaps: Array, scales: Array) -> Array:
    return -np.minimum(gaps / scales, FARTHEST)


def _entropies(evidence: Evidence, scales: Array) -> Array:
    """`(tokens, streams)` the mean entropy of each token's frames, in nats."""
    columns = []
    for stream, factor in zip(map(with_frames, evidence.streams), TYPICAL_NATS / scales, strict=True):
        columns.append(stream.decoder.token_means(entropy(log_posterior(stream.frame_scores * factor))))
    return np.column_stack(columns)


def _map(entropies: Array, right: Array, bins: int, rivals: int) -> list[Array]:
    """One stream's mean entropy in each bin, and its weight there."""
    members = np.array_split(entropies.argsort(kind="stable"), min(bins, len(entropies)))
    odds = [rivals * (right[rows].sum() + 1) / ((~right[rows]).sum() + 1) for rows in members]
    return [np.array([entropies[rows].mean() for rows in members]), np.maximum(np.log(odds), 1e-3)]
