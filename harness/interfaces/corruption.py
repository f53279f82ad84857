"""The contract for corruptions."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from harness.arrays import Array
from harness.interfaces.plugin import Plugin
from harness.interfaces.signals import Signal, Video

CLEAN = "clean"
"""The label of the condition in which nothing is corrupted."""


@dataclass(frozen=True)
class Context:
    """What a corruption may know about the recording in hand."""

    spans: Array
    """`(tokens, 2)` start and end, in seconds, of all spoken words, scored or not, in time order.

    For sentences, whose word boundaries are unknown, they are stretches of 0.4 s that tile the recording.
    """
    rng: np.random.Generator
    """The only source of randomness. It is seeded by the run's seed, the recording and the corruption."""
    others: Callable[[int], Sequence[tuple[Any, Array]]] = lambda count: ()
    """`others(n)` draws n other recordings, as (this stream's signal, the spans of all spoken words)."""
    measured: dict[str, float] = field(default_factory=dict)
    """Put figures here, such as a bit rate achieved. Results carry their means over recordings."""
    spread: Callable[[], Array | float] = lambda: 1.0
    """`spread()` is each dimension's standard deviation over the corpus, which tells nothing of this token."""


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

    def victims(self, streams: Sequence[str], rng: np.random.Generator) -> Sequence[str]:
        """Which of the streams that suit it one recording loses. `random` spares at least one."""
        if self.hits is None:
            return streams
        count = rng.integers(1, max(len(streams), 2)) if self.hits == "random" else self.hit_count(len(streams))
        return rng.permutation(streams)[:count].tolist()

    def hit_count(self, streams: int) -> int:
        """How many of this many streams are hit, where `hits` is a number or a share."""
        hits = float(self.hits or streams)
        return min(max(int(hits * streams if hits < 1 else hits), 1), streams)

    def __call__(self, signal: Signal, context: Context) -> Signal:
        corrupted = self.apply(signal, context)
        if type(corrupted) is not type(signal) or (len(corrupted), corrupted.rate) != (len(signal), signal.rate):
            raise ValueError(f"apply must return {type(signal).__name__} of the same rate and length")
        if self.burst == 1:
            return corrupted
        clean, noisy = signal.values, corrupted.values
        if isinstance(signal, Video) and isinstance(corrupted, Video) and clean.shape != noisy.shape:
            clean, noisy = signal.box, corrupted.box
        values = clean.copy()
        for start, stop in signal.during(context.spans):
            # Rounding at random keeps the mean share right for words of only a few frames.
            length = int((stop - start) * self.burst + context.rng.random())
            first = context.rng.integers(start, stop - length + 1)
            values[first : first + length] = noisy[first : first + length]
        return signal.with_values(values)
