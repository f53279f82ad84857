"""Gives the signals that features are made from: at the system's sample rate, and corrupted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple, TypeAlias

import numpy as np

from harness.arrays import Array
from harness.data.inventory import Inventory
from harness.digests import digest
from harness.errors import blamed_on
from harness.interfaces.corruption import Context, Corruption
from harness.interfaces.signals import Audio, Signal

Chain: TypeAlias = tuple[Corruption, ...]
"""The corruptions that act on one stream, in order."""

SPREAD_RECORDINGS, SPREAD_FRAMES = 256, 64
"""A stream's spread is measured on this many recordings, and at most this many frames of each."""


class Take(NamedTuple):
    """One stream of one recording, before any corruption."""

    recording: int
    stream: str
    signal: Signal
    spans: Array


class CorruptedTake(NamedTuple):
    signal: Signal
    measured: Mapping[str, float]
    """What the corruptions reported."""
    borrowed: bool
    """Whether a corruption drew on other recordings."""


@dataclass
class Signals:
    inventory: Inventory
    sample_rate: int
    seed: int
    _spreads: dict[str, Array] = field(default_factory=dict)

    def take(self, index: int, stream: str) -> Take:
        signal = self.inventory.signal(index, stream)
        if isinstance(signal, Audio) and signal.rate != self.sample_rate:
            import soxr

            signal = Audio(soxr.resample(signal.values, signal.rate, self.sample_rate), self.sample_rate)
        return Take(index, stream, signal, self.inventory.spoken_spans(index))

    def corrupted(self, take: Take, chain: Chain, lenders: Sequence[int] | None = None) -> CorruptedTake:
        """The signal after each step of `chain`. A step may draw on the `lenders`, by default on the whole pool."""
        name, signal = self.inventory.recording(take.recording).id, take.signal
        measured: dict[str, float] = {}
        borrowed = False

        def others(rng: np.random.Generator, count: int) -> Sequence[tuple[Signal, Array]]:
            nonlocal borrowed
            borrowed = True
            return self._others(take, self._pool if lenders is None else lenders, rng, count)

        for position, step in enumerate(chain):
            if step.hits is not None:
                suitable = [s for s, kind in self.inventory.streams.kinds.items() if issubclass(kind, step.acts_on)]
                if step.stream is None and take.stream not in step.victims(suitable, self._rng(name, step.spec)):
                    continue
            rng = self._rng(name, take.stream, step.spec, position)
            spread = partial(self._spread, take.stream)
            with blamed_on(f"The corruption {step.spec} failed on {name}"):
                signal = step(signal, Context(take.spans, rng, partial(others, rng), measured, spread))
        return CorruptedTake(signal, measured, borrowed)

    def _rng(self, *identity: object) -> np.random.Generator:
        """Nothing else in the run enters the seed, so no row depends on its neighbours."""
        return np.random.Generator(np.random.SFC64(int(digest(self.seed, *identity), 16)))

    @cached_property
    def _pool(self) -> list[int]:
        """Where the corpus has its own split, no test recording lends its signal to another."""
        return [index for index in self.inventory.usable if self.inventory.recording(index).split != "test"]

    def _spread(self, stream: str) -> Array:
        if stream not in self._spreads:
            chosen = sorted(self._pool, key=lambda index: digest(self.inventory.recording(index).id))
            signals = (self.take(index, stream).signal.values for index in chosen[:SPREAD_RECORDINGS])
            rows = [values[:: len(values) // SPREAD_FRAMES + 1].copy() for values in signals]
            self._spreads[stream] = np.concatenate(rows).std(axis=0, dtype=np.float64).astype(np.float32)
        return self._spreads[stream]

    def _others(
        self, take: Take, lenders: Sequence[int], rng: np.random.Generator, count: int
    ) -> Sequence[tuple[Signal, Array]]:
        draws = rng.choice(len(lenders), min(len(lenders), 2 * count + 8), replace=False).tolist()
        unit, missing = self.inventory.unit(take.recording), self.inventory.missing
        drawn = (lenders[draw] for draw in draws)
        chosen = [i for i in drawn if self.inventory.unit(i) != unit and (i, take.stream) not in missing][:count]
        return [(other.signal, other.spans) for other in (self.take(index, take.stream) for index in chosen)]
