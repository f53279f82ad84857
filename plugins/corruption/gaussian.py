"""Gaussian noise, which is the largest cost of an experiment on sound."""

import numpy as np

from harness import Array


def gaussian(rng: np.random.Generator, size: int) -> Array:
    """Standard normal float32 values by the Box-Muller transform, which unlike numpy's ziggurat vectorises."""
    half = (size + 1) // 2
    out = rng.integers(0, 2**64, half, np.uint64).view(np.int32).astype(np.float32)  # 32 random bits each
    radius, angle = out[:half], out[half:]
    np.abs(radius, out=radius)
    radius += 0.5
    radius *= 2.0**-31
    np.log(radius, out=radius)
    radius *= -2
    np.sqrt(radius, out=radius)
    angle *= np.pi * 2.0**-31
    cosine = np.cos(angle)
    np.sin(angle, out=angle)
    angle *= radius
    radius *= cosine
    return out[:size]
