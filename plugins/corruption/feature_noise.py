"""Noise for streams that come as features."""

import numpy as np

from harness import Context, Corruption, Frames

from .additive import Snr


class FeatureNoise(Corruption):
    """Gaussian noise on precomputed features, `snr` dB below each dimension's variance over the scored words.

    Where a dimension does not vary there, as in a token of one frame, its mean square takes that place.
    """

    name = "feature-noise"
    acts_on = Frames
    levels = {"snr": (20, 10, 5, 0, -5, -10)}

    snr: Snr

    def apply(self, signal: Frames, context: Context) -> Frames:
        words = np.concatenate(
            [signal.values[start:stop] for start, stop in signal.indices(context.spans - signal.start)]
        )
        spread = np.where(np.ptp(words, axis=0) > 0, words.std(axis=0), np.abs(words[0]))
        noise = context.rng.standard_normal(signal.values.shape, dtype=np.float32)
        return signal.with_values(signal.values + noise * spread * 10 ** (-self.snr / 20))
