"""A source-filter voice: glottal pulses through three formants, plus friction through a fourth resonance."""

import numpy as np
from numba import njit

from harness import Array

from .articulation import ACOUSTIC, STEPS_PER_SECOND, Movement, Speaker

BANDWIDTHS = np.array([90.0, 120.0, 170.0, 1800.0])
ROOM_NOISE = 0.012
"""The level of the room's noise, relative to a full vowel."""


def speak(movement: Movement, speaker: Speaker, rate: int, rng: np.random.Generator) -> Array:
    targets, step = movement.targets[:, ACOUSTIC], rate // STEPS_PER_SECOND
    hertz = np.minimum(targets[:, [0, 1, 2, 5]] * speaker.tract, 0.46 * rate)
    radius, angle = np.exp(-np.pi * BANDWIDTHS / rate), 2 * np.pi * hertz / rate
    first, second = 2 * radius * np.cos(angle), -(radius**2)
    pitch = speaker.pitch * (1 + 0.08 * np.sin(movement.times * rng.uniform(4, 9) + rng.uniform(0, 6)))
    noise = rng.standard_normal((2, len(targets) * step), dtype=np.float32)
    voiced, friction = np.empty((2, noise.shape[1]))
    _resonate(pitch / rate, first, second, noise[0], voiced, friction)

    def at_level(source: Array, level: Array) -> Array:
        power = np.convolve((source**2).reshape(-1, step).mean(axis=1), np.ones(5) / 5, mode="same")
        return source * np.interp(np.arange(len(source)) / step - 0.5, np.arange(len(level)), level / np.sqrt(power))

    return 0.1 * (at_level(voiced, targets[:, 3]) + at_level(friction, targets[:, 4]) + ROOM_NOISE * noise[1])


@njit(cache=True, nogil=True)
def _resonate(pitch: Array, first: Array, second: Array, noise: Array, voiced: Array, friction: Array) -> None:
    """Two-pole filters whose coefficients `first` change at each step."""
    step = len(noise) // len(pitch)
    phase = a1 = a2 = b1 = b2 = c1 = c2 = d1 = d2 = 0.0
    for n in range(len(noise)):
        k = n // step
        phase += pitch[k]
        pulse = 1.0 if phase >= 1 else 0.0
        phase -= pulse
        a1, a2 = pulse - pitch[k] + 0.01 * noise[n] + first[k, 0] * a1 + second[0] * a2, a1
        b1, b2 = a1 + first[k, 1] * b1 + second[1] * b2, b1
        c1, c2 = b1 + first[k, 2] * c1 + second[2] * c2, c1
        d1, d2 = noise[n] + first[k, 3] * d1 + second[3] * d2, d1
        voiced[n], friction[n] = c1 - 0.6 * c2, d1
