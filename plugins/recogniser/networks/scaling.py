"""Brings a stream's features to the size and the scale that a network learns from best."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from harness import Array, saved_as

WHITENING = 0.3
"""The power of its variance by which each principal component is divided."""


@saved_as("harness_plugins.Scaler", "centre", "axes")
@dataclass(frozen=True)
class Scaler:
    centre: Array
    axes: Array
    """`(dimensions,)` factors, or a `(dimensions, components)` projection."""

    @classmethod
    def standardising(cls, sample: Array, most: int | None = None) -> Self:
        """A scaler to unit variance. More than `most` dimensions are reduced to that many principal components."""
        centre, spread = sample.mean(axis=0), sample.std(axis=0)
        factors = 1 / np.where(spread > 1e-6 * (np.abs(centre) + 1e-6), spread, np.inf)
        if most is None or len(centre) <= most:
            return cls(centre, factors.astype(np.float32))
        variances, axes = (values[..., -most:] for values in np.linalg.eigh(np.cov((sample * factors).T)))
        gains = (np.maximum(variances, 0) + 1e-3) ** -WHITENING
        axes *= gains / np.sqrt(np.mean(variances * gains**2) + 1e-9)
        return cls(centre, (axes * factors[:, None]).astype(np.float32))

    @classmethod
    def to_unit_range(cls, sample: Array) -> Self:
        low, size = sample.min(axis=0), np.ptp(sample, axis=0)
        return cls(low, 1 / np.where(size > 0, size, np.float32(np.inf)))

    @property
    def width(self) -> int:
        return self.axes.shape[-1]

    def __call__(self, frames: Array) -> Array:
        return (frames - self.centre) * self.axes if self.axes.ndim == 1 else (frames - self.centre) @ self.axes
