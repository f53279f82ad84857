"""How tokens are cut out of a stream's features, and the frames that result."""

from dataclasses import dataclass
from typing import NamedTuple

from harness.arrays import Array
from harness.saving import saved_as
from harness.segments import Segments


@saved_as("harness.Framing", "rate", "shortest", "margin")
@dataclass(frozen=True)
class Framing:
    """How a recogniser wants its tokens cut out of a stream's features."""

    rate: float
    """Frames per second. Each is the nearest of the features' own."""
    shortest: int = 1
    """A token with fewer frames is stretched by repeating some."""
    margin: int = 0
    """Frames of the recording that come with each token, before it and after it."""


class StreamInputs(NamedTuple):
    """Some tokens of one stream, as its recogniser gets them."""

    frames: Array
    """`(frames, dimensions)`: the tokens end to end."""
    segments: Segments
    framing: Framing
    missing: Array
    """`(tokens,)` where the signal is lost. Flat scores don't show that: a stream may only help beside the others."""
