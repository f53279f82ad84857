"""What a hand, a lens, a sensor or a lamp does to the picture."""

import numpy as np
from pydantic import Field

from harness import BOX_HEIGHT, BOX_WIDTH, Context, Corruption, Video


class Occlusion(Corruption):
    """A flat patch of a random grey hides part of the mouth box, in one random place for the whole recording."""

    name = "occlusion"
    revision = 1
    acts_on = Video
    levels = {"share": (0.1, 0.2, 0.3, 0.5, 0.8)}

    share: float = Field(ge=0, le=1, description="Of the box's area.")

    def apply(self, signal: Video, context: Context) -> Video:
        values = signal.values.copy()
        region = [slice(None)]
        for box, window in zip((BOX_HEIGHT, BOX_WIDTH), values.shape[1:], strict=True):
            size = round(box * self.share**0.5)
            start = (window - box) // 2 + context.rng.integers(box - size + 1)
            region.append(slice(start, start + size))
        values[tuple(region)] = context.rng.integers(40, 216)
        return signal.with_values(values)


class Blur(Corruption):
    """A lens out of focus: a Gaussian blur of each frame."""

    name = "blur"
    revision = 1
    acts_on = Video
    levels = {"sigma": (2, 4, 6, 8, 12)}

    sigma: float = Field(ge=0, le=64, description="Pixels of the 64x48 box.")

    def apply(self, signal: Video, context: Context) -> Video:
        if not self.sigma:
            return signal

        def smoothing(size: int) -> np.ndarray:
            weights = np.exp(-0.5 * np.minimum(np.abs(np.arange(size)[:, None] - np.arange(size)) / self.sigma, 8) ** 2)
            return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)

        _, height, width = signal.values.shape
        across = signal.values.reshape(-1, width).astype(np.float32) @ smoothing(width).T
        return signal.with_values(smoothing(height) @ across.reshape(signal.values.shape))


class PixelNoise(Corruption):
    """Independent Gaussian noise on every pixel, as from a sensor in dim light."""

    name = "pixel-noise"
    revision = 1
    acts_on = Video
    levels = {"sigma": (10, 20, 40, 60, 100)}

    sigma: float = Field(ge=0, le=1000, description="Grey levels, before clipping to 0 to 255.")

    def apply(self, signal: Video, context: Context) -> Video:
        from scipy.special import ndtri

        # Pixels have 8 bits, so a table of 4,096 quantiles is as good as fresh Gaussian draws, and far quicker.
        quantiles = np.rint(self.sigma * ndtri((np.arange(4096) + 0.5) / 4096)).astype(np.int16)
        noisy = quantiles.take(context.rng.integers(0, 4096, signal.values.shape, dtype=np.uint16))
        noisy += signal.values
        return signal.with_values(noisy.clip(0, 255, out=noisy).astype(np.uint8))


class Lighting(Corruption):
    """Light that swings from side to side: a gain of 1 + depth * x * sin(2 pi f t), x being ±1 at the box's sides.

    f is drawn from 0.5 to 2 Hz. A steady change of brightness would vanish in normalisation.
    """

    name = "lighting"
    revision = 1
    acts_on = Video
    levels = {"depth": (0.05, 0.1, 0.2, 0.4, 0.8)}

    depth: float = Field(ge=0, le=1, description="The largest change of gain within the box.")

    def apply(self, signal: Video, context: Context) -> Video:
        count, _, width = signal.values.shape
        hertz, phase = context.rng.uniform(0.5, 2), context.rng.random()
        swing = np.sin(2 * np.pi * (hertz * np.arange(count) / signal.rate + phase))
        gain = 1 + self.depth * np.outer(swing, (np.arange(width) - (width - 1) / 2) / (BOX_WIDTH / 2))
        return signal.with_values(signal.values * gain[:, None].astype(np.float32))
