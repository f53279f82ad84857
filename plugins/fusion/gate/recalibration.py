"""Corrects a stream's state scores for the confusions that corruption causes.

Under noise, a clean-trained state takes frames from others in ways that repeat. A linear discriminant reads
the true state from the pattern of all states' scores, over a few frames around each frame.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from harness import Array, Decoder

from ..learning import with_constant

COMPONENTS = 48
CONTEXT = (-1 / 4, -1 / 8, 0, 1 / 8, 1 / 4)
"""Offsets of the frames that are read together, as shares of the mean token's length."""
KNEE = 4
"""Nats below the best state, past which a log posterior is compressed."""
RIDGE = 0.02
PRIOR_FRAMES = 20
"""Draws the means of rarely seen states towards the overall mean."""
PARTS = 4


def compressed(log_posteriors: Array) -> Array:
    """Bounds the pull of very low scores, which say little and vary much."""
    return np.log(1 - np.minimum(log_posteriors, 0) / KNEE)


def parts_of(labels: Array, decoder: Decoder) -> Array:
    """`(tokens,)` cross-fitting parts. A token has the same place in its batch under every condition."""
    mixed = (np.arange(len(labels)) * 7919 + labels * 104729 + decoder.lengths).astype(np.uint64)
    return ((mixed * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(40)).astype(np.int64) % PARTS


@dataclass(frozen=True)
class Reader:
    """Turns compressed scores into the discriminant's inputs: a few principal components, with context."""

    centre: Array
    axes: Array
    lags: Array

    @classmethod
    def of(cls, sample: Array, mean_length: float) -> Self:
        """From `(frames, states)`. The axes come from subspace iteration, whose cost is linear in the states."""
        centre = sample.mean(axis=0)
        sample = sample - centre
        basis = np.random.default_rng(0).standard_normal((sample.shape[1], COMPONENTS + 16), dtype=np.float32)
        for _ in range(3):
            basis = np.linalg.qr(sample.T @ (sample @ basis))[0]
        projected = (sample @ basis).astype(np.float64)
        variances, rotation = np.linalg.eigh(projected.T @ projected / len(sample))
        axes = basis @ rotation / np.sqrt(np.maximum(variances, 1e-4))
        lags = np.unique(np.rint(np.multiply(CONTEXT, mean_length))).astype(int)
        return cls(centre, axes[:, -COMPONENTS:].astype(np.float32), lags)

    def __call__(self, values: Array, decoder: Decoder) -> Array:
        components = values @ self.axes - self.centre @ self.axes
        first, stop = (np.repeat(edge, decoder.lengths)[:, None] for edge in (decoder.bounds[:-1], decoder.bounds[1:]))
        around = np.clip(np.arange(len(values))[:, None] + self.lags, first, stop - 1)
        return with_constant(components.take(around, axis=0).reshape(len(values), -1))


class Tally:
    """The sums that the discriminant needs, kept apart for each cross-fitting part."""

    def __init__(self, reader: Reader) -> None:
        size = reader.axes.shape[1] * len(reader.lags) + 1
        self.products = np.zeros((PARTS, size, size))
        self.by_state = np.zeros((PARTS, len(reader.centre), size))

    def add(self, inputs: Array, decoder: Decoder, labels: Array, weight: float) -> None:
        """A token's frames are shared evenly among its word's states: a corrupted stream can't align itself."""
        from scipy.sparse import coo_array

        token = np.repeat(np.arange(len(labels)), decoder.lengths)
        state = (np.arange(len(token)) - decoder.bounds[token]) * decoder.states // decoder.lengths[token]
        part = parts_of(labels, decoder)[token]
        rows = (part * decoder.words + labels[token]) * decoder.states + state
        visited, row_of_frame = np.unique(rows, return_inverse=True)
        membership = coo_array((np.full(len(token), weight, np.float32), (row_of_frame, np.arange(len(token)))))
        self.by_state.reshape(-1, inputs.shape[1])[visited] += membership.tocsr() @ inputs
        for index in np.unique(part):
            own = inputs[part == index]
            self.products[index] += weight * (own.T @ own)

    def discriminant(self, without: int | None = None) -> Array:
        """`(inputs, states)`: the log-likelihoods of Gaussians with one shared covariance, up to a constant."""
        kept = np.arange(PARTS) != without
        products, by_state = self.products[kept].sum(axis=0), self.by_state[kept].sum(axis=0)
        sums, counts = by_state[:, :-1], by_state[:, -1:]
        means = sums / (counts + PRIOR_FRAMES)
        covariance = (products[:-1, :-1] - means.T @ sums) / max(counts.sum(), 1)
        slopes = np.linalg.solve(covariance + RIDGE * np.eye(len(covariance)), means.T)
        return np.vstack([slopes, -0.5 * (means.T * slopes).sum(axis=0)]).astype(np.float32)
