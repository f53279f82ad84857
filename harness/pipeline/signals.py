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


@dataclass
class Signals:
    inventory: Inventory
    sample_rate: int
    seed: int
    _spreads: dict[str, Array] = field(default_factory=dict)

    def take(self, index: int, stream: str) -> Take:
        signal = self.inventory.loader.signals(index)[stream]
        if isinstance(signal, Audio) and signal.rate != self.sample_rate:
            import soxr

            signal = Audio(soxr.resample(signal.values, signal.rate, self.sample_rate), self.sample_rate)
        return Take(index, stream, signal, self.inventory.spoken_spans(index))

    def corrupted(self, take: Take, chain: Chain) -> tuple[Signal, Mapping[str, float]]:
        """The signal after each step of `chain`, and what the steps measured."""
        name, signal = self.inventory.recording(take.recording).id, take.signal
        measured: dict[str, float] = {}
        for position, step in enumerate(chain):
            if step.hits is not None:
                suitable = [s for s, kind in self.inventory.streams.kinds.items() if issubclass(kind, step.acts_on)]
                if step.stream is None and take.stream not in step.victims(suitable, self._rng(name, step.spec)):
                    continue
            rng = self._rng(name, take.stream, step.spec, position)
            others, spread = partial(self._others, take, rng), partial(self._spread, take.stream)
            with blamed_on(f"The corruption {step.spec} failed on {name}"):
                signal = step(signal, Context(take.spans, rng, others, measured, spread))
        return signal, measured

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

    def _others(self, take: Take, rng: np.random.Generator, count: int) -> Sequence[tuple[Signal, Array]]:
        draws = rng.choice(len(self._pool), min(len(self._pool), 2 * count + 8), replace=False).tolist()
        unit = self.inventory.unit(take.recording)
        chosen = [self._pool[draw] for draw in draws if self.inventory.unit(self._pool[draw]) != unit][:count]
        return [(other.signal, other.spans) for other in (self.take(index, take.stream) for index in chosen)]
