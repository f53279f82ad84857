"""A small network that scores the candidates of a contest from their votes.

vote      v = relu(x A + a)
candidate u = [its features, the sum of v over its votes]
score       = relu(u B + (the mean of u over the contest, by share) C + b) w + PLAIN_WEIGHT * its share

Sums over votes let it take any number of voters, in any order. Untrained, it is a weighted vote.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from harness import Array, Segments, saved_as

VOTE_UNITS, CANDIDATE_UNITS = 24, 64
PLAIN_WEIGHT = 3.0
EPOCHS, STEPS_IN_AN_EPOCH = 5, 32
SMALLEST_BATCH, LARGEST_BATCH = 32, 256
"""Batch sizes, in contests. Very few contests give few steps, which keep the ranker near the weighted vote."""
RATE = 0.006
DECAY_CONTESTS, MOST_DECAY = 25_000, 12.0
"""The weight decay is 1 for this many contests, and more for fewer, as a prior's pull is."""
LARGEST_DEVIATION = 6.0


@dataclass(frozen=True, eq=False)
class Features:
    of_votes: Array
    """`(votes, n)`"""
    of_candidates: Array
    """`(candidates, m)`"""
    shares: Array
    """`(candidates,)` each one's share of the votes, weighted by their authors' records."""
    votes: Segments
    """The votes of each candidate."""
    candidates: Segments
    """The candidates of each contest."""

    def take(self, contests: Array) -> tuple[Features, Array]:
        """These contests, and the places of their candidates."""
        candidates, rows = self.candidates.take(contests)
        votes, vote_rows = self.votes.take(rows)
        return Features(self.of_votes[vote_rows], self.of_candidates[rows], self.shares[rows], votes, candidates), rows

    @cached_property
    def summing(self) -> tuple[Any, Any, Any]:
        """Sparse matrices that sum over a candidate's votes, and over a contest's candidates: plainly, and by share."""
        from scipy.sparse import csr_array

        def matrix(segments: Segments, weights: Array) -> Any:
            entries = np.full(segments.total, weights, np.float32), np.arange(segments.total), segments.bounds
            return csr_array(entries, shape=(len(segments), segments.total))

        return matrix(self.votes, np.ones(1)), matrix(self.candidates, np.ones(1)), matrix(self.candidates, self.shares)


@saved_as("harness_plugins.VoteRanker", "means", "spreads", "weights")
@dataclass(frozen=True)
class Ranker:
    means: Sequence[Array]
    spreads: Sequence[Array]
    """Both are for the votes' features, then the candidates'. A constant feature has an infinite spread, and no say."""
    weights: Sequence[Array]
    """A, a, B, C, b and w."""

    @classmethod
    def fit(cls, features: Features, right: Array, seed: int) -> Self:
        """Raises the probability of each `right` candidate within its contest, by AdamW."""
        rng, tables = np.random.default_rng(seed), (features.of_votes, features.of_candidates)
        means = [table.mean(axis=0) for table in tables]
        spreads = [np.where(np.ptp(table, axis=0) > 1e-6, table.std(axis=0), np.inf) for table in tables]
        ranker = cls(means, spreads, _initial_weights(len(spreads[0]), len(spreads[1]), rng))
        features = ranker._standardised(features)
        winnable = rng.permutation(features.candidates.owners[right])
        batch_size = int(np.clip(len(winnable) / STEPS_IN_AN_EPOCH, SMALLEST_BATCH, LARGEST_BATCH))
        count = max(len(winnable) // batch_size, 1)
        batches = [features.take(contests) for contests in np.array_split(winnable, count)]
        order = np.concatenate([rng.permutation(count) for _ in range(EPOCHS)])
        decay = min(DECAY_CONTESTS / len(winnable), MOST_DECAY)
        speeds = [np.zeros_like(weights) for weights in ranker.weights]
        squares = [np.zeros_like(weights) for weights in ranker.weights]
        for step, number in enumerate(order.tolist(), 1):
            batch, rows = batches[number]
            scores, backward = _forward(ranker.weights, batch)
            gradients = backward((_softmax(scores, batch.candidates) - right[rows]) / len(batch.candidates))
            rate = RATE * (1 - step / (len(order) + 1))
            for weights, gradient, speed, square in zip(ranker.weights, gradients, speeds, squares, strict=True):
                speed += 0.1 * (gradient - speed)
                square += 0.01 * (gradient**2 - square)
                weights -= rate * (speed / (np.sqrt(square / (1 - 0.99**step)) + 1e-8) + decay * weights)
        return ranker

    def score(self, features: Features) -> Array:
        """`(candidates,)`"""
        return _forward(self.weights, self._standardised(features))[0]

    def _standardised(self, features: Features) -> Features:
        tables = features.of_votes, features.of_candidates
        of_votes, of_candidates = (
            np.clip((table - mean) / spread, -LARGEST_DEVIATION, LARGEST_DEVIATION, order="C")
            for table, mean, spread in zip(tables, self.means, self.spreads, strict=True)
        )
        return replace(features, of_votes=of_votes, of_candidates=of_candidates)


def _initial_weights(per_vote: int, per_candidate: int, rng: np.random.Generator) -> list[Array]:
    def matrix(inputs: int, outputs: int) -> Array:
        return rng.normal(0, 0.5 / np.sqrt(inputs), (inputs, outputs))

    to_candidate = matrix(per_candidate + VOTE_UNITS, CANDIDATE_UNITS)
    to_contest = matrix(per_candidate + VOTE_UNITS, CANDIDATE_UNITS)
    to_vote = matrix(per_vote, VOTE_UNITS)
    bias, to_score = np.zeros((2, CANDIDATE_UNITS))
    weights = [to_vote, np.zeros(VOTE_UNITS), to_candidate, to_contest, bias, to_score]
    return [values.astype(np.float32) for values in weights]


def _forward(weights: Sequence[Array], features: Features) -> tuple[Array, Callable[[Array], list[Array]]]:
    """The scores, and a function from a gradient by the scores to those by the weights."""
    to_vote, vote_bias, to_candidate, to_contest, bias, to_score = weights
    over_votes, over_candidates, by_share = features.summing
    contest_of = features.candidates.owners
    votes = np.maximum(features.of_votes @ to_vote + vote_bias, 0)
    inputs = np.hstack([over_votes @ votes, features.of_candidates])
    contests = by_share @ inputs
    hidden = np.maximum(inputs @ to_candidate + (contests @ to_contest + bias)[contest_of], 0)

    def backward(by_score: Array) -> list[Array]:
        by_hidden = np.outer(by_score, to_score) * np.sign(hidden)
        by_contest = over_candidates @ by_hidden
        through_contest = features.shares[:, None] * (by_contest @ to_contest[:VOTE_UNITS].T)[contest_of]
        by_vote = (by_hidden @ to_candidate[:VOTE_UNITS].T + through_contest)[features.votes.owners] * np.sign(votes)
        first_layer = [features.of_votes.T @ by_vote, by_vote.sum(axis=0)]
        return [*first_layer, inputs.T @ by_hidden, contests.T @ by_contest, by_contest.sum(axis=0), by_score @ hidden]

    return hidden @ to_score + PLAIN_WEIGHT * features.shares, backward


def _softmax(scores: Array, contests: Segments) -> Array:
    chances = np.exp(scores - np.maximum.reduceat(scores, contests.bounds[:-1])[contests.owners])
    return chances / np.add.reduceat(chances, contests.bounds[:-1])[contests.owners]
