"""How tokens are cut out of a stream's features."""

from dataclasses import dataclass

import numpy as np

from harness.arrays import Array
from harness.interfaces.framing import Framing
from harness.saving import saved_as
from harness.segments import Segments


@saved_as("harness.Layout", "framing", "widths", "zero_is_reading")
@dataclass(frozen=True)
class Layout:
    """How a stream's tokens are cut."""

    framing: Framing
    widths: tuple[int, ...]
    """The dimensions of each of its feature plugins."""
    zero_is_reading: bool = False
    """Whether all zeros is an ordinary value of its signal, and no sign that the signal was lost."""

    def by_plugin(self, frames: Array) -> list[Array]:
        """`(frames, dimensions)` split into the columns of each feature plugin."""
        return np.split(frames, np.cumsum(self.widths)[:-1], axis=1)

    def _natural_lengths(self, spans: Array) -> Array:
        return np.maximum(np.rint((spans[:, 1] - spans[:, 0]) * self.framing.rate), 1).astype(np.int64)

    def segments(self, spans: Array) -> Segments:
        """The tokens' frames, with their margins."""
        return Segments(np.maximum(self._natural_lengths(spans), self.framing.shortest) + 2 * self.framing.margin)

    def times(self, spans: Array) -> Array:
        """`(frames,)` seconds at which the tokens' frames are centred. Stretched tokens repeat some."""
        segments, margin = self.segments(spans), self.framing.margin
        natural = self._natural_lengths(spans)[segments.owners]
        inner = segments.lengths[segments.owners] - 2 * margin
        position = segments.positions - margin
        within = np.clip(position, 0, inner)
        return spans[segments.owners, 0] + (within * natural // inner + position - within + 0.5) / self.framing.rate
