"""Faults of sensors and views, whose streams come as features."""

from typing import Any

import numpy as np
from pydantic import Field

from harness import Context, Corruption, Frames, Signal, UserError

from .additive import Snr


def _another(context: Context) -> Any:
    if not (others := context.others(1)):
        raise UserError("it needs other recordings to draw on")
    return others[0][0]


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


class Conflict(Corruption):
    """The stream of another recording, of any class, takes this one's place. It is looped or cut to length."""

    name = "conflict"
    revision = 1
    each_stream = True

    def apply(self, signal: Signal, context: Context) -> Signal:
        return signal.with_values(_another(context).values.take(np.arange(len(signal)), axis=0, mode="wrap"))


class Stuck(Corruption):
    """Some channels keep one reading. It is from another recording, so it tells nothing of this one."""

    name = "stuck"
    revision = 1
    acts_on = Frames
    each_stream = True

    share: float = Field(default=1, ge=0, le=1, description="The chance that a channel is stuck.")

    def apply(self, signal: Frames, context: Context) -> Frames:
        reading = context.rng.choice(_another(context).values)
        return signal.with_values(np.where(context.rng.random(len(reading)) < self.share, reading, signal.values))


class Drift(Corruption):
    """Each channel's zero moves in a straight line, between two Gaussian offsets."""

    name = "drift"
    revision = 1
    acts_on = Frames
    levels = {"size": (0.25, 0.5, 1, 2, 4)}

    size: float = Field(ge=0, le=1e6, description="The offsets' deviation, as a multiple of the channel's.")

    def apply(self, signal: Frames, context: Context) -> Frames:
        ends = context.rng.standard_normal((2, signal.values.shape[1])) * self.size * context.spread()
        return signal.with_values(signal.values + np.linspace(ends[0], ends[1], len(signal)))


class Turned(Corruption):
    """The sensor is turned about a random axis. Each three channels in turn are x, y and z; any rest stays.

    A stream of one or two channels is taken for a sensor that lacks the other axes.
    """

    name = "turned"
    revision = 1
    acts_on = Frames
    levels = {"degrees": (15, 30, 45, 90, 180)}

    degrees: float = Field(ge=0, le=180, description="The angle.")

    def apply(self, signal: Frames, context: Context) -> Frames:
        channels = signal.values.shape[1]
        values = np.pad(signal.values, ((0, 0), (0, 3 - channels))) if channels < 3 else signal.values
        turned = values.shape[1] // 3 * 3
        axis, angle = context.rng.standard_normal(3), np.radians(self.degrees)
        x, y, z = axis / np.linalg.norm(axis)
        cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
        rotation = np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * cross @ cross
        vectors = values[:, :turned].reshape(-1, 3) @ rotation.T
        return signal.with_values(np.hstack([vectors.reshape(len(signal), -1), values[:, turned:]])[:, :channels])


class Gain(Corruption):
    """A sensor out of calibration: each channel is multiplied by a random factor, even on a log scale."""

    name = "gain"
    revision = 1
    acts_on = Frames
    levels = {"factor": (1.5, 2, 4, 8)}

    factor: float = Field(ge=1, le=1e6, description="The largest, and 1 over the smallest.")

    def apply(self, signal: Frames, context: Context) -> Frames:
        return signal.with_values(signal.values * self.factor ** context.rng.uniform(-1, 1, signal.values.shape[1]))


class Spikes(Corruption):
    """Single readings jump up or down, far outside their usual range."""

    name = "spikes"
    revision = 1
    acts_on = Frames
    levels = {"share": (0.01, 0.02, 0.05, 0.1)}

    share: float = Field(ge=0, le=1, description="The chance that a reading jumps.")
    size: float = Field(default=10, ge=0, le=1e6, description="As a multiple of the channel's deviation.")

    def apply(self, signal: Frames, context: Context) -> Frames:
        draws = context.rng.uniform(-1, 1, signal.values.shape)
        return signal.with_values(
            signal.values + np.sign(draws) * (abs(draws) < self.share) * self.size * context.spread()
        )
