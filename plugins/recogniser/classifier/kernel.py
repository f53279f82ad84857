"""Ridge regression onto the classes, with a Gaussian kernel around at most some of the examples (Nystrom's method)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from harness import Array, saved_as

LANDMARKS = 1024
WIDTH = 1.0
"""The kernel is exp(-WIDTH * the mean squared difference of the standardised inputs)."""
RIDGES = (0.01, 0.1, 1.0)
BLOCK = 256
"""Rows of the kernel that are made at a time, so that they stay in the processor's cache."""
PARTS = 4
"""Many groups are pooled into this many parts, each of which is held out in turn."""


def _lifted(landmarks: Array) -> Array:
    """`(dimensions + 2, landmarks)`: one product with this gives the log of the kernel."""
    squares = np.einsum("nd,nd->n", landmarks, landmarks)
    return np.vstack([2 * landmarks.T, -squares, -np.ones_like(squares)]) * np.float32(WIDTH / landmarks.shape[1])


def _kernel(inputs: Array, lifted: Array) -> Array:
    squares = np.einsum("nd,nd->n", inputs, inputs)
    closeness = np.column_stack([inputs, np.ones_like(squares), squares]) @ lifted
    return np.exp(np.clip(closeness, -30, 0, out=closeness), out=closeness)


@saved_as("harness_plugins.KernelRidge", "landmarks", "weights")
@dataclass(frozen=True)
class KernelRidge:
    landmarks: Array
    weights: Array
    """`(landmarks, classes)`. Far from all landmarks, every class scores 0."""

    @cached_property
    def _lifted(self) -> Array:
        return _lifted(self.landmarks)

    def __call__(self, inputs: Array) -> Array:
        blocks = (inputs[start : start + BLOCK] for start in range(0, len(inputs), BLOCK))
        return np.vstack([_kernel(block, self._lifted) @ self.weights for block in blocks])

    @classmethod
    def fit(
        cls, inputs: Array, labels: Array, groups: Array, shares: Array, seed: int
    ) -> tuple[KernelRidge, dict[int, KernelRidge], Array]:
        """The model of all examples; for each group, a model that has not learned its labels; and those ones' scores.

        Classes are weighted by one over their `shares`, so that the scores hold no prior.
        """
        from scipy.linalg import blas, lapack

        classes, names = len(shares), np.unique(groups)
        landmarks = inputs[np.random.default_rng(seed).permutation(len(inputs))[:LANDMARKS]]
        lifted, diagonal = _lifted(landmarks), np.diag_indices(len(landmarks))
        among_landmarks = _kernel(landmarks, lifted).T
        among_landmarks[diagonal] += 1e-2
        # In whitened features the ridge is the kernel's own norm, and float32 is precise enough.
        whiten = lapack.strtri(lapack.spotrf(among_landmarks, lower=1, overwrite_a=1)[0], lower=1, overwrite_c=1)[0]
        targets = (labels[:, None] == np.arange(classes)) - np.float32(1 / classes)
        emphasis = np.sqrt(1 / (classes * shares), dtype=np.float32)[labels, None]
        is_pooled = len(names) > PARTS + 1
        part_of = {name: number % PARTS if is_pooled else number for number, name in enumerate(names.tolist())}
        parts = np.array(list(part_of.values()))[np.searchsorted(names, groups)]
        members = [np.flatnonzero(parts == part) for part in range(parts.max() + 1)]
        grams = [np.zeros(whiten.shape, np.float32, order="F") for _ in members]
        sums = np.zeros((len(members), len(landmarks), classes), np.float32)
        for part, part_rows in enumerate(members):
            for rows in np.split(part_rows, range(4 * BLOCK, len(part_rows), 4 * BLOCK)):
                weighted = _kernel(inputs[rows], lifted) * emphasis[rows]
                features = blas.strmm(1, whiten, weighted.T, lower=1, overwrite_b=1)
                blas.ssyrk(1, features, 1, grams[part], lower=1, overwrite_c=1)
                sums[part] += features @ (targets[rows] * emphasis[rows])
        gram, total = sum(grams[1:], grams[0]), sums.sum(axis=0)

        def solved(without: int | None, ridge: float) -> KernelRidge:
            system = gram.copy("F") if without is None else gram - grams[without]
            system[diagonal] += ridge + 1e-6 * system.trace()
            right_side = total if without is None else total - sums[without]
            return cls(landmarks, whiten.T @ lapack.sposv(system, right_side, lower=1, overwrite_a=1)[1])

        tried = {ridge: solved(0, ridge) for ridge in RIDGES}
        side_by_side = cls(landmarks, np.hstack([model.weights for model in tried.values()]))(inputs[members[0]])
        misses = side_by_side.reshape(len(members[0]), len(RIDGES), -1) - targets[members[0], None]
        ridge = RIDGES[int(((misses * emphasis[members[0], None]) ** 2).sum(axis=(0, 2)).argmin())]
        without_part = [tried[ridge], *(solved(part, ridge) for part in range(1, len(members)))]
        held_out = np.empty_like(targets)
        for part_rows, model in zip(members, without_part, strict=True):
            held_out[part_rows] = cls(landmarks, model.weights)(inputs[part_rows])
        return solved(None, ridge), {name: without_part[part] for name, part in part_of.items()}, held_out

    def __getstate__(self) -> dict[str, Array]:
        return {"landmarks": self.landmarks, "weights": self.weights}
