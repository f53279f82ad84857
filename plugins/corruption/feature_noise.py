"""Noise for streams that come as features."""

import numpy as np

from harness import Context, Corruption, Frames

from .additive import Snr


class FeatureNoise(Corruption):
    """Gaussian noise on precomputed features, `snr` dB below each dimension's variance over the corpus."""

    name = "feature-noise"
    revision = 1
    acts_on = Frames
    levels = {"snr": (20, 10, 5, 0, -5, -10)}

    snr: Snr

    def apply(self, signal: Frames, context: Context) -> Frames:
        noise = context.rng.standard_normal(signal.values.shape, dtype=np.float32)
        return signal.with_values(signal.values + noise * context.spread() * 10 ** (-self.snr / 20))
