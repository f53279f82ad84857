"""Steps that several feature plugins share."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from harness import Array, Frames

Normalisation = Annotated[
    Literal["none", "mean", "variance"],
    Field(description="Remove nothing, the mean, or the mean and the variance, over the spoken part."),
]


def normalised(frames: Frames, spans: Array, mode: Normalisation) -> Frames:
    """Each dimension standardised by its statistics over the frames of the spoken words."""
    if mode == "none":
        return frames
    spoken = np.zeros(len(frames), np.float32)
    for start, stop in frames.during(spans).tolist():
        spoken[start:stop] = 1
    spoken /= spoken.sum()
    # Measured from one of its own frames, a constant dimension is exactly 0, not rounding error to amplify.
    values = frames.values - frames.values[spoken.argmax()]
    values -= spoken @ values
    if mode == "variance":
        values /= np.sqrt(spoken @ (values * values)) + np.float32(1e-3)
    return frames.with_values(values)


def spoken_range(spans: Array, rate: float, count: int, context: int) -> slice:
    """The frames from the first word to the last, and `context` more on each side. The rest needs no work."""
    first = min(max(int(spans.min() * rate) - context, 0), count - 1)
    return slice(first, max(min(int(spans.max() * rate) + context + 1, count), first + 1))


def shifted(values: Array, lag: int) -> Array:
    """Row t holds row t + lag. The first and last rows stand in for those beyond them."""
    return values.take(np.arange(lag, len(values) + lag), axis=0, mode="clip")
