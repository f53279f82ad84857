"""Streams that stall, slip or vanish."""

import numpy as np
from pydantic import Field

from harness import Context, Corruption, Frames, Signal, Stack, StackCorruption, Video


class Stall(StackCorruption):
    """Blocks of frames are lost independently, and the last frame that arrived stands in for them.

    The first to arrive also stands in for those before it. If none does, the stream is blank.
    """

    levels = {"share": (0.1, 0.3, 0.5, 0.7, 0.9)}

    share: float = Field(ge=0, le=1, description="The chance that a block is lost.")
    ms: float = Field(default=0, ge=0, le=10_000, description="Milliseconds in a block; at least one frame.")

    def apply_to_stack(self, stack: Stack, context: Context) -> Stack:
        size, frames = max(round(self.ms * stack.rate / 1000), 1), np.arange(len(stack.like))
        arrived = context.rng.random((len(stack), len(frames) // size + 1))[:, frames // size] >= self.share
        latest = np.maximum.accumulate(np.where(arrived, frames, 0), axis=1)
        shown = np.maximum(latest, arrived.argmax(axis=1, keepdims=True))
        values = stack.values[np.arange(len(stack))[:, None], shown]
        values[~arrived.any(axis=1)] = 0
        return stack.with_values(values)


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


class Lost(StackCorruption):
    """One stream is lost: its sound is silent, its picture black, or its features zero."""

    name = "lost"
    revision = 1
    each_stream = True

    chance: float = Field(default=1, ge=0, le=1, description="That a recording loses the stream.")

    def apply_to_stack(self, stack: Stack, context: Context) -> Stack:
        values, kept = np.zeros_like(stack.values), context.rng.random(len(stack)) >= self.chance
        values[kept] = stack.values[kept]
        return stack.with_values(values)


class Offset(Corruption):
    """One stream arrives late, against the others and the word boundaries, by the nearest whole frame."""

    name = "offset"
    revision = 1
    levels = {"stream": ("video",), "ms": (40, 80, 120, 200)}

    ms: float = Field(ge=-10_000, le=10_000, description="The delay. A negative one makes the stream early.")

    def apply(self, signal: Signal, context: Context) -> Signal:
        delay = round(self.ms * signal.rate / 1000)
        return signal.with_values(signal.values.take(np.arange(len(signal)) - delay, axis=0, mode="clip"))
