"""Draws the mouth window: skin, lips, the opening and the teeth."""

import numpy as np
from numba import njit

from harness import BOX_HEIGHT, BOX_WIDTH, MARGIN, Array

from .articulation import VISIBLE, Movement, Speaker

LIPS_LEAD = 0.02
"""Seconds by which the lips move before the sound."""
SENSOR_NOISE = 5
"""Grey levels."""


def film(movement: Movement, speaker: Speaker, rate: int, rng: np.random.Generator) -> Array:
    times = (np.arange(int(movement.times[-1] * rate)) + 0.5) / rate
    opening, spread, teeth = np.clip(movement.at(times + LIPS_LEAD, VISIBLE), 0, 1.2).T
    tone, contrast, size, lip, shadow, *_ = speaker.looks
    skin, scale = 120 + 70 * tone, 0.85 + 0.3 * size
    height, width = BOX_HEIGHT + 2 * MARGIN, BOX_WIDTH + 2 * MARGIN

    def sway() -> Array:
        return (
            rng.normal(0, 1)
            + 0.6 * np.sin(times * rng.uniform(1, 5) + rng.uniform(0, 6))
            + rng.normal(0, 0.15, len(times))
        )

    y, x = np.ogrid[-height / 2 : height / 2, -width / 2 : width / 2]
    nose = 45 * np.exp(-(((np.abs(x) - 7) / 4) ** 2) - ((y + 25) / 3) ** 2)
    chin = 25 * np.exp(-(((y - 34) / 5) ** 2))
    backdrop = skin + (shadow - 0.5) * 0.6 * x - 0.008 * x**2 - (nose + chin)
    pose = np.column_stack(
        [
            width / 2 + sway(),
            height / 2 + sway() + 2.5 * opening,
            scale * (11 + 13 * spread),
            scale * (0.4 + 10 * opening),
            np.full(len(times), scale * (3.5 + 2.5 * lip)),
            np.minimum(teeth, 1),
        ]
    )
    frames = rng.integers(0, 2 * SENSOR_NOISE + 1, (len(times), height, width), dtype=np.uint8)
    _draw(frames, backdrop.astype(np.float32), pose.astype(np.float32), np.float32(skin * (0.78 - 0.18 * contrast)))
    return frames


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _draw(frames: Array, backdrop: Array, pose: Array, lip_grey: float) -> None:
    """Adds the picture to frames of noise. Ellipses get soft edges, so that small movements show."""
    zero, one, dark, bright = np.float32(0), np.float32(1), np.float32(30), np.float32(170)
    for t in range(len(frames)):
        cx, cy, across, down, lip, teeth = (pose[t, 0], pose[t, 1], pose[t, 2], pose[t, 3], pose[t, 4], pose[t, 5])
        for row in range(frames.shape[1]):
            dy = np.float32(row) - cy
            inside = dark + bright * teeth * min(max(-dy / down + teeth - np.float32(0.3), zero), one)
            for column in range(frames.shape[2]):
                dx = np.float32(column) - cx
                outer = np.sqrt((dx / (across + lip)) ** 2 + (dy / (down + lip)) ** 2)
                inner = np.sqrt((dx / across) ** 2 + (dy / down) ** 2)
                grey = backdrop[row, column]
                grey += (lip_grey - grey) * min(max((one - outer) * (down + lip), zero), one)
                grey += (inside - grey) * min(max((one - inner) * down, zero), one)
                frames[t, row, column] += np.uint8(np.int32(grey))
