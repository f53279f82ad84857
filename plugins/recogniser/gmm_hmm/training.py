"""Trains one word's HMM on one or more streams that share their frames. Nothing here is random."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from harness import Array, Decoder, Segments, log_sum

from ..hmms import staying
from .mixtures import Basis, Mixtures, WordModel

PASSES_PER_SIZE = 4
"""Viterbi passes after each split of the mixtures."""
MAX_BAUM_WELCH_PASSES = 25
BAUM_WELCH_TOLERANCE = 1e-3
"""Training ends when the log-likelihood changes by less than this share."""
SPLIT_OFFSET = 0.2
"""Standard deviations by which the halves of a split Gaussian move apart."""
MIN_OCCUPANCY = 1.0
"""A Gaussian with fewer frames than this is empty."""
MIN_WEIGHT = 1e-10
BLOCK_FRAMES = 1024
NEGLIGIBLE = -40
"""A floor on log probabilities that keeps slow denormal numbers out of the matrix products."""


@dataclass(frozen=True)
class _Counts:
    """Sums over a word's frames, weighted by occupancy."""

    moments: list[Array]
    """For each stream, `(gaussians, states, 2 * dimensions + 1)` sums of the expanded frames."""
    log_likelihood: float


class WordTrainer:
    """Trains a word's HMM on its tokens: `(frames, dimensions)` for each stream, and the `(tokens,)` lengths.

    Variances are floored at `variance_floor` times the word's own variance.
    """

    def __init__(self, streams: Sequence[Array], lengths: Array, states: int, variance_floor: float) -> None:
        self.streams, self.lengths, self.states = streams, lengths, states
        self.bases, self.floors = [], []
        for frames in streams:
            centre = frames.mean(axis=0, dtype=np.float64)
            # A constant dimension would give infinite densities.
            variance = np.maximum(frames.var(axis=0, dtype=np.float64), np.maximum((1e-4 * centre) ** 2, 1e-20))
            self.bases.append(Basis.around(centre, variance))
            self.floors.append(variance_floor * variance)
        tokens = Segments(lengths)
        self.blocks = [
            (slice(tokens.bounds[block.start], tokens.bounds[block.stop]), lengths[block])
            for block in tokens.blocks(BLOCK_FRAMES)
        ]

    def train(self, gaussians: int, baum_welch: bool) -> WordModel:
        """Segment uniformly, then grow the mixtures by splitting, with Viterbi passes in between.

        With `baum_welch` these passes are segmental k-means, and Baum-Welch passes follow.
        """
        model, size = self._uniform(), 1
        while True:
            for _ in range(PASSES_PER_SIZE):
                counts = self._count(model, all_paths=False, nearest_only=baum_welch)
                model = self._revived(self._update(model, counts), counts)
            if size == gaussians:
                break
            size = min(2 * size, gaussians)
            model = replace(model, streams=[_grown(mixtures, size) for mixtures in model.streams])
        if not baum_welch:
            return model
        previous = -np.inf
        for _ in range(MAX_BAUM_WELCH_PASSES):
            model, likelihood = self.baum_welch_pass(model)
            if abs(likelihood - previous) < BAUM_WELCH_TOLERANCE * abs(likelihood):
                break
            previous = likelihood
        return model

    def baum_welch_pass(self, model: WordModel) -> tuple[WordModel, float]:
        """A model at least as likely, and the log-likelihood of the given one."""
        counts = self._count(model, all_paths=True, nearest_only=False)
        return self._update(model, counts), counts.log_likelihood

    def _uniform(self) -> WordModel:
        moments = [np.zeros((1, self.states, 2 * frames.shape[1] + 1)) for frames in self.streams]
        for rows, lengths in self.blocks:
            occupancy = np.eye(self.states, dtype=np.float32)[Segments(lengths).parts(self.states)]
            for total, basis, frames in zip(moments, self.bases, self.streams, strict=True):
                total += occupancy.T @ basis.expand(frames[rows])
        blank = [Mixtures(np.ones((1, self.states)), np.zeros(1), np.ones(1)) for _ in self.streams]
        return self._update(WordModel(np.zeros(self.states), blank), _Counts(moments, np.nan))

    def _count(self, model: WordModel, all_paths: bool, nearest_only: bool) -> _Counts:
        # With all of a word's Gaussians as the rows of one matrix, each product is one efficient BLAS call.
        coefficients = [
            mixtures.coefficients(basis).transpose(0, 2, 1).reshape(mixtures.weights.size, -1)
            for mixtures, basis in zip(model.streams, self.bases, strict=True)
        ]
        moments = [np.zeros(terms.shape) for terms in coefficients]
        moves = np.log(model.stay)[None], np.log1p(-model.stay)[None]
        log_likelihood = 0.0
        for rows, lengths in self.blocks:
            expanded = [basis.expand(frames[rows]) for basis, frames in zip(self.bases, self.streams, strict=True)]
            shape = -1, self.states, rows.stop - rows.start
            components = [
                (terms @ frames.T).reshape(shape) for frames, terms in zip(expanded, coefficients, strict=True)
            ]
            mixed = list(map(log_sum, components))
            joint, decoder = sum(mixed[1:], mixed[0]).T, Decoder(lengths, *moves)
            if all_paths:
                posteriors, likelihood = decoder.forward_backward(joint)
                occupancy = np.exp(np.maximum(posteriors, NEGLIGIBLE)).T.copy()
                log_likelihood += likelihood
            else:
                path = decoder.best_path(joint, np.zeros(len(lengths)))
                occupancy = (path == np.arange(self.states)[:, None]).astype(np.float32)
            for total, frames, shares, state_scores in zip(moments, expanded, components, mixed, strict=True):
                if nearest_only:
                    nearest = shares == shares.max(axis=0)
                    shares = nearest * (occupancy / nearest.sum(axis=0, dtype=np.float32))
                else:
                    shares -= state_scores
                    np.exp(np.maximum(shares, NEGLIGIBLE, out=shares), out=shares)
                    shares *= occupancy
                total += shares.reshape(len(total), -1) @ frames
        return _Counts([total.reshape(-1, self.states, total.shape[1]) for total in moments], log_likelihood)

    def _update(self, model: WordModel, counts: _Counts) -> WordModel:
        """The most likely parameters within the floors. An empty Gaussian keeps its mean and variance."""
        streams = []
        for old, moments, basis, floor in zip(model.streams, counts.moments, self.bases, self.floors, strict=True):
            occupancy = moments[..., -1:]
            mean, square = np.split(moments[..., :-1] / np.maximum(occupancy, MIN_WEIGHT), 2, axis=-1)
            filled = occupancy > MIN_OCCUPANCY / 2
            streams.append(
                Mixtures(
                    np.maximum(occupancy / occupancy.sum(axis=0), MIN_WEIGHT)[..., 0],
                    np.where(filled, mean / basis.scale + basis.centre, old.means),
                    np.where(filled, np.maximum((square - mean**2) / basis.scale**2, floor), old.variances),
                )
            )
        # Every token leaves every state exactly once.
        return WordModel(staying(len(self.lengths), counts.moments[0][..., -1].sum(axis=0)), streams)

    def _revived(self, model: WordModel, counts: _Counts) -> WordModel:
        empty = (moments[..., -1] < MIN_OCCUPANCY for moments in counts.moments)
        return replace(model, streams=[_refilled(*pair) for pair in zip(model.streams, empty, strict=True)])


def _grown(mixtures: Mixtures, size: int) -> Mixtures:
    count = len(mixtures.weights)
    padded = (array[np.arange(size) % count] for array in (mixtures.weights, mixtures.means, mixtures.variances))
    empty = np.repeat(np.arange(size)[:, None] >= count, mixtures.weights.shape[1], axis=1)
    return _refilled(Mixtures(*padded), empty)


def _refilled(mixtures: Mixtures, empty: Array) -> Mixtures:
    """Replace each `(gaussians, states)` slot marked empty by half of its state's heaviest Gaussian."""
    if not empty.any():
        return mixtures
    empty = empty & (np.arange(len(empty))[:, None] != mixtures.weights.argmax(axis=0))
    weights, means, variances = (np.where(empty, 0, mixtures.weights), mixtures.means.copy(), mixtures.variances.copy())
    for slot, is_empty in enumerate(empty):
        states = np.flatnonzero(is_empty)
        donor = weights[:, states].argmax(axis=0), states
        offset = SPLIT_OFFSET * np.sqrt(variances[donor])
        weights[donor] /= 2
        weights[slot, states], variances[slot, states] = weights[donor], variances[donor]
        means[slot, states] = means[donor] + offset
        means[donor] -= offset
    return Mixtures(weights / weights.sum(axis=0), means, variances)
