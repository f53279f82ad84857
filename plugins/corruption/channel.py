"""What a room, a microphone or a network does to sound."""

import numpy as np
from pydantic import Field

from harness import Audio, Context, Corruption


class Reverb(Corruption):
    """Reverberation: the direct sound, then a tail of Gaussian noise that decays by 60 dB in `rt60` seconds.

    The tail's energy is that of the direct sound for every 0.3 s of `rt60`, and the total energy is 1.
    """

    name = "reverb"
    revision = 1
    acts_on = Audio
    levels = {"rt60": (0.2, 0.4, 0.6, 1, 1.5)}

    rt60: float = Field(ge=0, le=10, description="Seconds.")

    def apply(self, signal: Audio, context: Context) -> Audio:
        from scipy import fft

        length = int(self.rt60 * signal.rate)
        if not length:
            return signal
        tail = context.rng.standard_normal(length, dtype=np.float32) * np.logspace(0, -3, length, dtype=np.float32)
        response = np.concatenate([np.ones(1, np.float32), tail * np.float32(np.sqrt(self.rt60 / 0.3 / (tail @ tail)))])
        size = fft.next_fast_len(len(signal) + length, real=True)
        spectrum = fft.rfft(signal.values, size) * fft.rfft(response / np.linalg.norm(response), size)
        return signal.with_values(fft.irfft(spectrum, size)[: len(signal)])


class Clipping(Corruption):
    """An overdriven input: the waveform is cut off at the level that `share` of the words' samples exceed."""

    name = "clipping"
    revision = 1
    acts_on = Audio
    levels = {"share": (0.1, 0.3, 0.5, 0.7, 0.9)}

    share: float = Field(ge=0, lt=1, description="Of the spoken words' samples.")

    def apply(self, signal: Audio, context: Context) -> Audio:
        if not self.share:
            return signal
        words = np.abs(np.concatenate([signal.values[start:stop] for start, stop in signal.indices(context.spans)]))
        rank = min(int((1 - self.share) * len(words)), len(words) - 1)
        limit = np.partition(words, rank)[rank]
        return signal.with_values(np.clip(signal.values, -limit, limit))


class PacketLoss(Corruption):
    """Packets of sound are lost independently, and replaced by silence."""

    name = "packet-loss"
    revision = 1
    acts_on = Audio
    levels = {"share": (0.1, 0.2, 0.3, 0.5, 0.7)}

    share: float = Field(ge=0, le=1, description="The chance that a packet is lost.")
    ms: float = Field(default=20, ge=1, le=1000, description="Milliseconds in a packet.")

    def apply(self, signal: Audio, context: Context) -> Audio:
        size = round(self.ms * signal.rate / 1000)
        kept = context.rng.random(len(signal) // size + 1) >= self.share
        return signal.with_values(signal.values * np.repeat(kept, size)[: len(signal)])
