"""Faults of sensors and views, whose streams come as features."""

import numpy as np
from pydantic import Field

from harness import Array, Context, Frames, Stack, StackCorruption

from .additive import Snr
from .gaussian import gaussian


class FeatureNoise(StackCorruption):
    """Gaussian noise on precomputed features, `snr` dB below each dimension's variance over the corpus."""

    name = "feature-noise"
    revision = 2
    acts_on = Frames
    levels = {"snr": (20, 10, 5, 0, -5, -10)}

    snr: Snr

    def apply_to_stack(self, stack: Stack, context: Context) -> Stack:
        noise = gaussian(context.rng, stack.values.size).reshape(len(stack), -1)
        noise *= _along_rows(context.spread() * 10 ** (-self.snr / 20), stack)
        return stack.with_values(stack.values + noise.reshape(stack.values.shape))


class Conflict(StackCorruption):
    """The stream of another recording, of any class, takes this one's place. It is looped or cut to length."""

    name = "conflict"
    revision = 2
    each_stream = True

    def apply_to_stack(self, stack: Stack, context: Context) -> Stack:
        length = len(stack.like)
        others = [partner.values for partner in context.partners()]
        fitted = [other if len(other) == length else other.take(range(length), axis=0, mode="wrap") for other in others]
        return stack.with_values(np.stack(fitted))


class Stuck(StackCorruption):
    """Some channels keep one reading. It is from another recording, so it tells nothing of this one."""

    name = "stuck"
    revision = 2
    acts_on = Frames
    each_stream = True

    share: float = Field(default=1, ge=0, le=1, description="The chance that a channel is stuck.")

    def apply_to_stack(self, stack: Stack, context: Context) -> Stack:
        moments = zip(context.partners(), context.rng.random(len(stack)).tolist(), strict=True)
        readings = np.stack([partner.values[int(moment * len(partner))] for partner, moment in moments])[:, None]
        return stack.with_values(np.where(context.rng.random(readings.shape) < self.share, readings, stack.values))


class Drift(StackCorruption):
    """Each channel's zero moves in a straight line, between two Gaussian offsets."""

    name = "drift"
    revision = 2
    acts_on = Frames
    levels = {"size": (0.25, 0.5, 1, 2, 4)}

    size: float = Field(ge=0, le=1e6, description="The offsets' deviation, as a multiple of the channel's.")

    def apply_to_stack(self, stack: Stack, context: Context) -> Stack:
        count, length, channels = stack.values.shape
        ends = (context.rng.standard_normal((count, 2, channels)) * self.size * context.spread()).astype(np.float32)
        progress = np.linspace(0, 1, length, dtype=np.float32)
        return stack.with_values(stack.values + np.column_stack([1 - progress, progress]) @ ends)


class Turned(StackCorruption):
    """The sensor is turned about a random axis. Each three channels in turn are x, y and z; any rest stays.

    A stream of one or two channels is taken for a sensor that lacks the other axes.
    """

    name = "turned"
    revision = 2
    acts_on = Frames
    levels = {"degrees": (15, 30, 45, 90, 180)}

    degrees: float = Field(ge=0, le=180, description="The angle.")

    def apply_to_stack(self, stack: Stack, context: Context) -> Stack:
        count, _, channels = stack.values.shape
        axes, angle = context.rng.standard_normal((count, 3)), np.radians(self.degrees)
        cross = np.cross(np.eye(3), (axes / np.linalg.norm(axes, axis=1, keepdims=True))[:, None])
        rotations = (np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * cross @ cross).astype(np.float32)
        size, values = min(channels, 3), stack.values.copy()
        for first in range(0, channels - size + 1, size):
            values[..., first : first + size] = stack.values[..., first : first + size] @ rotations[:, :size, :size]
        return stack.with_values(values)


class Gain(StackCorruption):
    """A sensor out of calibration: each channel is multiplied by a random factor, even on a log scale."""

    name = "gain"
    revision = 2
    acts_on = Frames
    levels = {"factor": (1.5, 2, 4, 8)}

    factor: float = Field(ge=1, le=1e6, description="The largest, and 1 over the smallest.")

    def apply_to_stack(self, stack: Stack, context: Context) -> Stack:
        powers = context.rng.uniform(-1, 1, (len(stack), 1, stack.values.shape[2]))
        return stack.with_values(stack.values * (self.factor**powers).astype(np.float32))


class Spikes(StackCorruption):
    """Single readings jump up or down, far outside their usual range."""

    name = "spikes"
    revision = 2
    acts_on = Frames
    levels = {"share": (0.01, 0.02, 0.05, 0.1)}

    share: float = Field(ge=0, le=1, description="The chance that a reading jumps.")
    size: float = Field(default=10, ge=0, le=1e6, description="As a multiple of the channel's deviation.")

    def apply_to_stack(self, stack: Stack, context: Context) -> Stack:
        jumping = np.flatnonzero(context.rng.random(stack.values.size, np.float32) < self.share)
        sizes = np.broadcast_to(self.size * context.spread(), stack.values.shape[2])[jumping % stack.values.shape[2]]
        values = stack.values.copy()
        values.ravel()[jumping] += context.rng.choice([-1, 1], len(jumping)) * sizes
        return stack.with_values(values)


def _along_rows(by_channel: Array | float, stack: Stack) -> Array:
    """Repeats each channel's value to match a flattened signal. numpy is slow to broadcast along so few channels."""
    return np.broadcast_to(np.float32(1) * by_channel, stack.values.shape[1:]).astype(np.float32).ravel()
