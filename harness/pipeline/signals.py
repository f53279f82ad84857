"""Gives the signals that features are made from: at the system's sample rate, and corrupted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple, TypeAlias

import numpy as np

from harness.arrays import Array, read_only
from harness.data.inventory import Inventory
from harness.digests import digest
from harness.errors import blamed_on
from harness.interfaces.corruption import Context, Corruption
from harness.interfaces.signals import Audio, Signal

Chain: TypeAlias = tuple[Corruption, ...]
"""The corruptions that act on one stream, in order."""

SPREAD_RECORDINGS, SPREAD_FRAMES = 256, 64
"""A stream's spread is measured on this many recordings, and at most this many frames of each."""


class Track(NamedTuple):
    """One stream of one recording, before any corruption."""

    recording: int
    """Its place in the inventory."""
    stream: str
    signal: Signal
    spoken: Array
    """`(spans, 2)` seconds that corruptions and features are told of."""


class CorruptedTrack(NamedTuple):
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
    column_orders: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """For streams of features whose columns a saved model knows in another order: that order."""
    _spreads: dict[str, Array] = field(default_factory=dict)

    @property
    def key(self) -> str:
        return digest(self.inventory.key, self.sample_rate, self.seed, self.column_orders)

    def track(self, recording: int, stream: str) -> Track:
        signal = self.inventory.signal(recording, stream)
        if isinstance(signal, Audio) and signal.rate != self.sample_rate:
            import soxr

            signal = Audio(soxr.resample(signal.values, signal.rate, self.sample_rate), self.sample_rate)
        if stream in self.column_orders:
            signal = signal.with_values(signal.values[:, self.column_orders[stream]])
        return Track(recording, stream, signal, read_only(self.inventory.recordings[recording].tokens.spoken, float))

    def corrupted(self, track: Track, chain: Chain, lenders: Sequence[int] | None = None) -> CorruptedTrack:
        """The signal after each step of `chain`. A step may draw on the `lenders`, by default on all that may lend."""
        name, signal = self.inventory.recordings[track.recording].recording.id, track.signal
        measured: dict[str, float] = {}
        borrowed = False

        def others(rng: np.random.Generator, count: int) -> Sequence[tuple[Signal, Array]]:
            nonlocal borrowed
            borrowed = True
            return self._others(track, self._lenders if lenders is None else lenders, rng, count)

        for position, step in enumerate(chain):
            if step.hits is not None and step.stream is None:
                suitable = [s for s, kind in self.inventory.streams.kinds.items() if issubclass(kind, step.acts_on)]
                if track.stream not in step.victims(suitable, self._rng(name, step.spec)):
                    continue
            rng = self._rng(name, track.stream, step.spec, position)
            context = Context(track.spoken, rng, partial(others, rng), measured, partial(self._spread, track.stream))
            with blamed_on(f"The corruption {step.spec} failed on {name}"):
                signal = step(signal, context)
        return CorruptedTrack(signal, measured, borrowed)

    def _rng(self, *identity: object) -> np.random.Generator:
        """Nothing else in the run enters the seed, so no row depends on its neighbours."""
        return np.random.Generator(np.random.SFC64(int(digest(self.seed, *identity), 16)))

    @cached_property
    def _lenders(self) -> list[int]:
        """Where the corpus has its own split, no test recording lends its signal to another."""
        return [n for n, usable in enumerate(self.inventory.recordings) if usable.recording.split != "test"]

    def _spread(self, stream: str) -> Array:
        """Each dimension's standard deviation. As the unit of a condition's level, it is the whole corpus's."""
        if stream not in self._spreads:
            recordings = self.inventory.recordings
            live = (number for number in self._lenders if stream not in recordings[number].blank)
            chosen = sorted(live, key=lambda number: digest(recordings[number].recording.id))[:SPREAD_RECORDINGS]
            signals = (self.track(number, stream).signal.values for number in chosen)
            rows = [values[:: len(values) // SPREAD_FRAMES + 1].copy() for values in signals]
            self._spreads[stream] = np.concatenate(rows).std(axis=0, dtype=np.float64).astype(np.float32)
        return self._spreads[stream]

    def _others(
        self, track: Track, lenders: Sequence[int], rng: np.random.Generator, count: int
    ) -> Sequence[tuple[Signal, Array]]:
        recordings = self.inventory.recordings
        draws = rng.choice(len(lenders), min(len(lenders), 2 * count + 8), replace=False).tolist()
        drawn, unit = (lenders[draw] for draw in draws), recordings[track.recording].unit
        chosen = [n for n in drawn if recordings[n].unit != unit and track.stream not in recordings[n].blank][:count]
        return [(other.signal, other.spoken) for other in (self.track(number, track.stream) for number in chosen)]
