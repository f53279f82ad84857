"""Streams that stall, slip or vanish."""

import numpy as np
from pydantic import Field

from harness import Context, Corruption, Frames, Signal, Video


class Stall(Corruption):
    """Blocks of frames are lost independently, and the last frame that arrived stands in for them.

    The first to arrive also stands in for those before it. If none does, the stream is blank.
    """

    levels = {"share": (0.1, 0.3, 0.5, 0.7, 0.9)}

    share: float = Field(ge=0, le=1, description="The chance that a block is lost.")
    ms: float = Field(default=0, ge=0, le=10_000, description="Milliseconds in a block; at least one frame.")

    def apply(self, signal: Signal, context: Context) -> Signal:
        size, frames = max(round(self.ms * signal.rate / 1000), 1), np.arange(len(signal))
        arrived = context.rng.random(len(signal) // size + 1)[frames // size] >= self.share
        shown = np.maximum(np.maximum.accumulate(frames * arrived), arrived.argmax())
        return signal.with_values(signal.values[shown] if arrived.any() else np.zeros_like(signal.values))


class Freeze(Stall):
    """The video freezes on its last frame, for blocks of 120 ms that are lost independently."""

    name = "freeze"
    revision = 1
    acts_on = Video

    ms: float = Field(default=120, ge=0, le=10_000, description="Milliseconds in a block; at least one frame.")


class FrameDrop(Stall):
    """Frames of precomputed features are lost independently, and the last one that arrived is repeated."""

    name = "frame-drop"
    revision = 1
    acts_on = Frames


class Lost(Corruption):
    """One stream is lost: its sound is silent, its picture black, or its features zero."""

    name = "lost"
    revision = 1
    each_stream = True

    chance: float = Field(default=1, ge=0, le=1, description="That a recording loses the stream.")

    def apply(self, signal: Signal, context: Context) -> Signal:
        return signal.with_values(np.zeros_like(signal.values)) if context.rng.random() < self.chance else signal


class Offset(Corruption):
    """One stream arrives late, against the others and the word boundaries, by the nearest whole frame."""

    name = "offset"
    revision = 1
    levels = {"stream": ("video",), "ms": (40, 80, 120, 200)}

    ms: float = Field(ge=-10_000, le=10_000, description="The delay. A negative one makes the stream early.")

    def apply(self, signal: Signal, context: Context) -> Signal:
        delay = round(self.ms * signal.rate / 1000)
        return signal.with_values(signal.values.take(np.arange(len(signal)) - delay, axis=0, mode="clip"))
