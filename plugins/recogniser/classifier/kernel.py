"""Ridge regression onto the classes, with a Gaussian kernel around at most some of the examples (Nystrom's method)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from harness import Array, saved_as

LANDMARKS = 1024
WIDTH = 1.0
"""The kernel is exp(-WIDTH * the mean squared difference of the standardised inputs)."""
RIDGES = (0.01, 0.1, 1.0)
BLOCK = 4096


def _kernel(inputs: Array, landmarks: Array) -> Array:
    closeness = 2 * inputs @ landmarks.T
    closeness -= np.einsum("nd,nd->n", inputs, inputs)[:, None] + np.einsum("nd,nd->n", landmarks, landmarks)
    closeness *= WIDTH / inputs.shape[1]
    return np.exp(np.clip(closeness, -30, 0, out=closeness), out=closeness)


@saved_as("harness_plugins.KernelRidge", "landmarks", "weights")
@dataclass(frozen=True)
class KernelRidge:
    landmarks: Array
    weights: Array
    """`(landmarks, classes)`. Far from all landmarks, every class scores 0."""

    def __call__(self, inputs: Array) -> Array:
        return np.vstack(
            [_kernel(inputs[at : at + BLOCK], self.landmarks) @ self.weights for at in range(0, len(inputs), BLOCK)]
        )

    @classmethod
    def fit(cls, inputs: Array, labels: Array, groups: Array, shares: Array, seed: int) -> tuple[Self, Array]:
        """Classes are weighted by one over their `shares`, so that the scores hold no prior.

        It also gives each group's scores from the others, by which it chose the ridge.
        """
        from scipy.linalg import cho_factor, cho_solve, cholesky, solve_triangular

        classes = len(shares)
        landmarks = inputs[np.random.default_rng(seed).permutation(len(inputs))[:LANDMARKS]]
        identity = np.eye(len(landmarks), dtype=np.float32)
        whiten = solve_triangular(cholesky(_kernel(landmarks, landmarks) + 1e-2 * identity), identity)
        targets = (labels[:, None] == np.arange(classes)) - np.float32(1 / classes)
        emphasis = np.sqrt(1 / (classes * shares), dtype=np.float32)[labels, None]
        members = (
            [np.flatnonzero(groups % 4 == part) for part in np.unique(groups % 4)]
            if len(np.unique(groups)) > 5
            else [np.flatnonzero(groups == g) for g in np.unique(groups)]
        )
        grams, sums = (
            np.zeros((len(members), *identity.shape), np.float32),
            np.zeros((len(members), len(landmarks), classes), np.float32),
        )
        for part, own in enumerate(members):
            for rows in np.split(own, range(BLOCK, len(own), BLOCK)):
                features = _kernel(inputs[rows], landmarks) @ whiten
                features *= emphasis[rows]
                grams[part] += features.T @ features
                sums[part] += features.T @ (targets[rows] * emphasis[rows])
        gram, total = grams.sum(axis=0), sums.sum(axis=0)

        def solved(gram: Array, total: Array, ridge: float) -> Array:
            return whiten @ cho_solve(
                cho_factor(gram + (ridge + 1e-6 * gram.trace()) * identity, check_finite=False), total
            )

        held_out = np.empty((len(RIDGES), *targets.shape), np.float32)
        for part, own in enumerate(members):
            others = np.hstack([solved(gram - grams[part], total - sums[part], ridge) for ridge in RIDGES])
            held_out[:, own] = cls(landmarks, others)(inputs[own]).reshape(len(own), len(RIDGES), -1).swapaxes(0, 1)
        best = int((((held_out - targets) * emphasis) ** 2).sum(axis=(1, 2)).argmin())
        return cls(landmarks, solved(gram, total, RIDGES[best])), held_out[best]
