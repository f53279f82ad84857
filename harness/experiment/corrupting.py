"""Gives the signals that features are made from: at the system's sample rate, and corrupted."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from harness.arrays import Array, read_only
from harness.digests import digest
from harness.errors import blamed_on
from harness.experiment.inventory import Inventory
from harness.interfaces.corruption import Context, Corruption
from harness.interfaces.signals import Audio, Signal

SPREAD_RECORDINGS, SPREAD_FRAMES = 256, 64
"""A stream's spread is measured on this many recordings, and at most this many frames of each."""


@dataclass
class Corrupting:
    inventory: Inventory
    sample_rate: int
    seed: int
    _spreads: dict[str, Array] = field(default_factory=dict)

    def clean(self, index: int, stream: str) -> Signal:
        signal = self.inventory.decoding.signals(index)[stream]
        if isinstance(signal, Audio) and signal.rate != self.sample_rate:
            import soxr

            return Audio(soxr.resample(signal.values, signal.rate, self.sample_rate), self.sample_rate)
        return signal

    def corrupted(
        self, index: int, stream: str, signal: Signal, chain: Sequence[Corruption]
    ) -> tuple[Signal, dict[str, float]]:
        """The signal after each step of `chain`, and what the steps measured."""
        recording = self.inventory.recording(index)
        spans = read_only(np.sort(self.inventory.spoken_spans(index), axis=0))
        measured: dict[str, float] = {}
        for position, step in enumerate(chain):
            # Nothing else in the run enters the seed, so no row depends on its neighbours.
            entropy = int(digest(self.seed, recording.id, stream, step.spec, position), 16)
            rng = np.random.Generator(np.random.SFC64(entropy))
            with blamed_on(f"The corruption {step.spec} failed on {recording.id}"):
                others, spread = partial(self._others, index, stream, rng), partial(self._spread, stream)
                signal = step(signal, Context(spans, rng, others, measured, spread))
        return signal, measured

    @cached_property
    def _pool(self) -> list[int]:
        """Where the corpus has its own split, no test recording lends its sound to another."""
        return [index for index in self.inventory.usable if self.inventory.recording(index).split != "test"]

    def _spread(self, stream: str) -> Array:
        if stream not in self._spreads:
            chosen = sorted(self._pool, key=lambda index: digest(self.inventory.recording(index).id))[
                :SPREAD_RECORDINGS
            ]
            signals = (self.clean(index, stream).values for index in chosen)
            rows = [values[:: len(values) // SPREAD_FRAMES + 1] for values in signals]
            self._spreads[stream] = np.concatenate(rows).std(axis=0, dtype=np.float64).astype(np.float32)
        return self._spreads[stream]

    def _others(self, index: int, stream: str, rng: np.random.Generator, count: int) -> list[tuple[Signal, Array]]:
        unit = self.inventory.unit(index)
        chosen: list[tuple[Signal, Array]] = []
        draws = rng.choice(len(self._pool), min(len(self._pool), 2 * count + 8), replace=False)
        for other in (self._pool[draw] for draw in draws):
            if len(chosen) < count and self.inventory.unit(other) != unit:
                chosen.append((self.clean(other, stream), self.inventory.spoken_spans(other)))
        return chosen
