"""The contract for corruptions."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import partial
from statistics import fmean
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from harness.arrays import Array
from harness.errors import UserError
from harness.interfaces.plugin import Plugin
from harness.interfaces.signals import Signal, Stack, Video, mouth_boxes

CLEAN = "clean"
"""The label of the condition in which nothing is corrupted."""


@dataclass(frozen=True)
class Context:
    """What a corruption may know about the recording in hand, or about a stack of recordings that are alike."""

    spans: Array
    """`(tokens, 2)` start and end, in seconds, of all spoken words, scored or not, in time order.

    For sentences, whose word boundaries are unknown, they are stretches of 0.4 s that tile the recording.
    """
    rng: np.random.Generator
    """The only source of randomness. It is seeded by the run's seed, the recordings in hand and the corruption."""
    others: Callable[[int], Sequence[tuple[Any, Array]]] = lambda count: ()
    """`others(n)` draws n other recordings, as (this stream's signal, the spans of all spoken words)."""
    measured: dict[str, float] = field(default_factory=dict)
    """Put figures here, such as a bit rate achieved. Results carry their means over recordings."""
    spread: Callable[[], Array | float] = lambda: 1.0
    """`spread()` is each dimension's standard deviation over the corpus, which tells nothing of this token."""
    others_of: Callable[[int, int], Sequence[tuple[Any, Array]]] | None = None
    """For a stack: `others_of(member, n)` is `others(n)` for one of its recordings."""
    partner_source: Callable[[], Sequence[Signal]] | None = None

    def partners(self) -> Sequence[Signal]:
        """This stream's signal from one other recording, for each recording in hand."""
        partners = self.partner_source() if self.partner_source else [signal for signal, _ in self.others(1)]
        if not partners:
            raise UserError("it needs other recordings to draw on")
        return partners


class Corruption(Plugin):
    """Degrades one stream's signal. Subclasses implement `apply`; calling the plugin also honours `burst`."""

    kind = "corruption"

    acts_on: ClassVar[type[Signal]] = Signal
    """`Audio`, `Video`, `Frames`, or `Signal` for any of them."""
    levels: ClassVar[Mapping[str, Sequence[Any]]] = {}
    """The values to sweep for each parameter that the user leaves out, mildest first."""
    each_stream: ClassVar[bool] = False
    """Whether leaving `stream` out sweeps over the streams, instead of corrupting them all at once."""

    stream: str | None = Field(default=None, description="The stream to corrupt. Default: all of its type.")
    burst: float = Field(default=1, ge=0, le=1, description="The share of each word during which it is on.")
    hits: Annotated[float, Field(gt=0)] | Literal["random"] | None = Field(
        default=None, description="Streams hit in each recording, drawn at random: a number, a share, or `random`."
    )

    @abstractmethod
    def apply(self, signal: Any, context: Context) -> Signal:
        """A corrupted signal of the same type, rate and length."""

    def apply_to_stack(self, stack: Stack, context: Context) -> Stack:
        """Call `apply` on each recording of a stack. A `StackCorruption` handles them all at once instead."""
        corrupted, reports = [], []
        for member, signal in enumerate(stack):
            others = partial(context.others_of, member) if context.others_of else context.others
            member_context = replace(context, others=others, measured={}, partner_source=None)
            result = self.apply(signal, member_context)
            if type(result) is not type(signal) or (len(result), result.rate) != (len(signal), signal.rate):
                raise ValueError(f"apply must return {type(signal).__name__} of the same rate and length")
            corrupted.append(result)
            reports.append(member_context.measured)
        for name in {name for report in reports for name in report}:
            context.measured[name] = fmean(report[name] for report in reports if name in report)
        return Stack.of(corrupted)

    def caveat(self, speakers: Set[str]) -> str | None:
        """A sentence that must go with this corruption's results on a corpus of these speakers, if any must."""
        return None

    def victims(self, recordings: int, streams: int, rng: np.random.Generator) -> Array:
        """`(recordings, streams)` mask of the streams that each recording loses. `random` spares at least one."""
        is_random = self.hits == "random"
        counts = rng.integers(1, max(streams, 2), (recordings, 1)) if is_random else self.hit_count(streams)
        return rng.random((recordings, streams)).argsort(axis=1) < counts

    def hit_count(self, streams: int) -> int:
        """How many of this many streams are hit, where `hits` is a number or a share."""
        hits = float(self.hits or streams)
        return min(max(int(hits * streams if hits < 1 else hits), 1), streams)

    def corrupt(self, stack: Stack, context: Context) -> Stack:
        """`apply_to_stack`, within a random burst in each word if `burst` is below 1."""
        corrupted = self.apply_to_stack(stack, context)
        if corrupted.values.shape[:2] != stack.values.shape[:2]:
            raise ValueError("it must return as many signals as it gets, each of the same length")
        if self.burst == 1:
            return corrupted
        if stack.values.shape != corrupted.values.shape and isinstance(stack.like, Video):
            stack = stack.with_values(mouth_boxes(stack.values))
            corrupted = corrupted.with_values(mouth_boxes(corrupted.values))
        values = stack.values.copy()
        for start, stop in stack.like.during(context.spans).tolist():
            # Rounding at random keeps the mean share right for words of only a few frames.
            lengths = ((stop - start) * self.burst + context.rng.random(len(stack))).astype(np.int64)
            firsts = context.rng.integers(start, stop - lengths + 1)
            for signal, noisy, first, last in zip(values, corrupted.values, firsts, firsts + lengths, strict=True):
                signal[first:last] = noisy[first:last]
        return stack.with_values(values)

    def __call__(self, signal: Signal, context: Context) -> Signal:
        (corrupted,) = self.corrupt(Stack.of([signal]), context)
        return corrupted


class StackCorruption(Corruption):
    """A corruption that is written for many short recordings at once, such as the items of a corpus of views.

    class Halved(StackCorruption):
        name = "halved"

        def apply_to_stack(self, stack, context):
            return stack.with_values(stack.values / 2)  # (recordings, frames, dimensions)
    """

    @abstractmethod
    def apply_to_stack(self, stack: Stack, context: Context) -> Stack: ...

    def apply(self, signal: Any, context: Context) -> Signal:
        (corrupted,) = self.apply_to_stack(Stack.of([signal]), context)
        return corrupted
