"""The contract for feature streams."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

from pydantic import Field

from harness.arrays import Array
from harness.interfaces.plugin import Plugin
from harness.interfaces.signals import Frames, Signal, Stack

type Transform = Callable[[Array], Array]
"""Maps `(frames, dimensions)` to `(frames, new dimensions)`, each frame on its own."""


class Features(Plugin):
    """Turns one signal into frames for a stream's models."""

    kind = "features"

    acts_on: ClassVar[type[Signal]] = Signal
    """`Audio`, `Video` or `Frames`."""
    cheap: ClassVar[bool] = False
    """Whether extracting again is quicker than storing each recording's frames."""

    stream: str | None = Field(default=None, description="The stream to read. Default: each of its type.")
    output: str | None = Field(default=None, description="The name of the result. Default: that of the stream.")

    @abstractmethod
    def extract(self, signal: Any, spans: Array) -> Frames:
        """Frames that cover `spans`, the `(tokens, 2)` start and end in seconds of every spoken word.

        For sentences, whose word boundaries are unknown, the spans tile the whole recording.
        """

    def fit(self, frames: Array, lengths: Array, labels: Array) -> Transform:
        """Override to learn a transform, such as LDA, from each fold's training part.

        `frames` is `(frames, dimensions)`: tokens end to end. `lengths` and `labels` are `(tokens,)`.
        """
        raise NotImplementedError

    def extract_stack(self, stack: Stack, spans: Array) -> Stack:
        """`extract` for each of some signals with the same spans. Override it if that can be done at once."""
        return Stack.of([self.checked_extract(signal, spans) for signal in stack])

    def checked_extract(self, signal: Signal, spans: Array) -> Frames:
        """`extract`, which raises `TypeError` for an answer that is empty or of the wrong type."""
        frames = self.extract(signal, spans)
        if not isinstance(frames, Frames) or not frames.values.size:
            raise TypeError("extract must return Frames with at least one frame and one dimension")
        return frames

    @property
    def learns(self) -> bool:
        return type(self).fit is not Features.fit
