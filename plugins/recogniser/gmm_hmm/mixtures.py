"""Diagonal Gaussian mixtures, and the word models made of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from harness import Array, log_sum, saved_as

BLOCK_VALUES = 1 << 17
"""Component scores are made in blocks of about this many, which stay in the processor's cache."""
MIN_BLOCK_FRAMES = 256


@dataclass(frozen=True, eq=False)
class Basis:
    """Lifts frames to (z, z squared, 1), in which a diagonal Gaussian's log density is linear.

    z is the standardised frame: float32 would lose the density to cancellation if it were far from 0.
    """

    centre: Array
    scale: Array

    @classmethod
    def around(cls, centre: Array, variance: Array) -> Self:
        return cls(centre.astype(np.float32), (variance**-0.5).astype(np.float32))

    def expand(self, frames: Array) -> Array:
        """From `(frames, dimensions)` to `(frames, 2 * dimensions + 1)`."""
        from .kernels import expand

        if frames.shape[1] != len(self.centre):
            raise ValueError(f"the models have {len(self.centre)} dimensions, and the frames {frames.shape[1]}")
        out = np.empty((len(frames), 2 * len(self.centre) + 1), np.float32)
        views = [np.ascontiguousarray(values, np.float32).view() for values in (frames, self.centre, self.scale)]
        for view in views:
            view.setflags(write=False)  # or numba would compile once for each mix of writable arrays
        expand(*views, out)
        return out


@saved_as("harness_plugins.Mixtures", "weights", "means", "variances")
@dataclass(frozen=True, eq=False)
class Mixtures:
    """One stream's mixture for each state."""

    weights: Array
    """`(gaussians, states)`"""
    means: Array
    """`(gaussians, states, dimensions)`"""
    variances: Array
    """`(gaussians, states, dimensions)`"""

    @classmethod
    def joined(cls, parts: Sequence[Mixtures]) -> Self:
        """The parts' states side by side."""
        fields = zip(*((part.weights, part.means, part.variances) for part in parts), strict=True)
        return cls(*(np.concatenate(arrays, axis=1) for arrays in fields))

    def coefficients(self, basis: Basis) -> Array:
        """`(gaussians, 2 * dimensions + 1, states)`: times expanded frames, these give weighted log densities."""
        scale = basis.scale.astype(np.float64)
        means, precisions = (self.means - basis.centre) * scale, 1 / (self.variances * scale**2)
        constant = np.log(self.weights) - 0.5 * (np.log(2 * np.pi * self.variances) + means**2 * precisions).sum(-1)
        terms = np.concatenate([means * precisions, -0.5 * precisions, constant[..., None]], axis=-1)
        return np.ascontiguousarray(terms.transpose(0, 2, 1), dtype=np.float32)

    @cached_property
    def _linear_form(self) -> tuple[Basis, Array]:
        weights = np.broadcast_to(self.weights[..., None], self.means.shape)
        centre = np.average(self.means, axis=(0, 1), weights=weights)
        variance = np.average(self.variances + (self.means - centre) ** 2, axis=(0, 1), weights=weights)
        basis = Basis.around(centre, variance)
        return basis, self.coefficients(basis)

    def log_likelihoods(self, frames: Array) -> Array:
        """From `(frames, dimensions)` to `(frames, states)` natural-log likelihoods."""
        basis, coefficients = self._linear_form
        out = np.empty((len(frames), self.weights.shape[1]), np.float32)
        block = max(BLOCK_VALUES // self.weights.size, MIN_BLOCK_FRAMES)
        for start in range(0, len(frames), block):
            rows = slice(start, start + block)
            log_sum(basis.expand(frames[rows]) @ coefficients, out[rows])
        return out


@dataclass(frozen=True, eq=False)
class WordModel:
    """One word's HMM, with mixtures for each stream that shares its states."""

    stay: Array
    """`(states,)` probability of staying in each."""
    streams: Sequence[Mixtures]
