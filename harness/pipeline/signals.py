"""Gives the signals that features are made from: at the system's sample rate, and corrupted."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from harness.arrays import Array, read_only
from harness.data.inventory import Inventory
from harness.digests import digest
from harness.errors import UserError, blamed_on
from harness.execution.cache import cache_key
from harness.interfaces.corruption import Context, Corruption
from harness.interfaces.signals import Audio, Signal, Stack

type Chain = tuple[Corruption, ...]
"""The corruptions that act on one stream, in order."""

SPREAD_RECORDINGS, SPREAD_FRAMES = 256, 64
"""A stream's spread is measured on this many recordings, and at most this many frames of each."""


class Tracks(NamedTuple):
    """One stream of some recordings that are alike in shape and in the times of their words."""

    recordings: Array
    """Their places in the inventory."""
    stream: str
    stack: Stack
    spoken: Array
    """`(spans, 2)` seconds that corruptions and features are told of."""
    identity: str
    """Seeds their noise."""


class CorruptedTracks(NamedTuple):
    changed: Array
    """`(recordings,)` mask of those that a corruption hit."""
    stack: Stack
    """The signals of those recordings alone."""
    measured: Mapping[str, float]
    """What the corruptions reported, as means over them."""
    borrowed: bool
    """Whether a corruption drew on other recordings."""
    random: bool
    """Whether anything was drawn at random, so that another seed would give other signals."""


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
        """Identifies the signals before any corruption."""
        return digest(self.inventory.key, self.sample_rate, self.column_orders)

    def alike(self, recordings: Iterable[int]) -> list[list[int]]:
        """These recordings in groups that are corrupted and featurised together. A clip is a group by itself."""
        groups: dict[object, list[int]] = {}
        for number in recordings:
            usable = self.inventory.recordings[number]
            likeness = (usable.form, *usable.tokens.spans, *usable.tokens.spoken) if usable.form else number
            groups.setdefault(likeness, []).append(number)
        return list(groups.values())

    def tracks(self, recordings: Sequence[int], stream: str) -> Tracks:
        """Load one stream of one of the groups that `alike` makes."""
        usable = [self.inventory.recordings[number] for number in recordings]
        stack = Stack.of([self.signal(number, stream) for number in recordings])
        identity = "\n".join(entry.recording.id for entry in usable)
        return Tracks(np.array(recordings), stream, stack, read_only(usable[0].tokens.spoken, float), identity)

    def corrupted(self, tracks: Tracks, chain: Chain, lenders: Sequence[int] | None = None) -> CorruptedTracks:
        """The signals after each step of `chain`. A step may draw on the `lenders`, by default on all that may lend."""
        hits = [self._hit(tracks, step) for step in chain]
        changed = np.any(hits, axis=0) if chain else np.ones(len(tracks.stack), bool)
        stack = tracks.stack.take(changed)
        measured: dict[str, float] = {}
        lending = _Lending(self, tracks.stream, self._lenders if lenders is None else lenders)
        random = any(step.hits is not None for step in chain)
        for position, (step, hit) in enumerate(zip(chain, hits, strict=True)):
            if not hit.any():
                continue
            rng = self._rng(tracks.identity, tracks.stream, step.spec, position)
            victims = tracks.recordings[hit]
            context = Context(
                tracks.spoken,
                rng,
                partial(lending.others, rng, victims, 0),
                measured,
                partial(self._spread, tracks.stream),
                partial(lending.others, rng, victims),
                partial(lending.partners, rng, victims),
            )
            state_before = _state_of(rng)
            name = self.inventory.recordings[victims[0]].recording.id + (" or one like it" if len(victims) > 1 else "")
            with blamed_on(f"The corruption {step.spec} failed on {name}"):
                stack = stack.with_some(hit[changed], step.corrupt(stack.take(hit[changed]), context))
            random |= _state_of(rng) != state_before
        return CorruptedTracks(changed, stack, measured, lending.was_used, random)

    def whole(self, tracks: Tracks, chain: Chain) -> list[Signal]:
        """Each recording's signal after `chain`, whether it was hit or not."""
        changed, stack, *_ = self.corrupted(tracks, chain)
        return list(tracks.stack.with_some(changed, stack))

    def signal(self, recording: int, stream: str) -> Signal:
        """One stream of a recording before any corruption, in the system's sample rate and order of columns."""
        signal = self.inventory.signal(recording, stream)
        if isinstance(signal, Audio) and signal.rate != self.sample_rate:
            loader, index = self.inventory.loader, self.inventory.recordings[recording].index
            key = cache_key("sound", loader.keys[index], stream, len(signal), self.sample_rate)
            signal = loader.cache.get(key, partial(_resampled, signal, self.sample_rate))
        if stream in self.column_orders:
            signal = signal.with_values(signal.values[:, self.column_orders[stream]])
        return signal

    def _hit(self, tracks: Tracks, step: Corruption) -> Array:
        """`(recordings,)` mask of those that the step corrupts. All of a recording's streams make the same draw."""
        if step.hits is None or step.stream is not None:
            return np.ones(len(tracks.stack), bool)
        suitable = [name for name, kind in self.inventory.streams.kinds.items() if issubclass(kind, step.acts_on)]
        victims = step.victims(len(tracks.stack), len(suitable), self._rng(tracks.identity, step.spec))
        return victims[:, suitable.index(tracks.stream)]

    def _rng(self, *identity: object) -> np.random.Generator:
        """A generator seeded only by the run's seed and `identity`, so that no row depends on its neighbours."""
        return np.random.Generator(np.random.SFC64(int(digest(self.seed, *identity), 16)))

    @cached_property
    def _lenders(self) -> list[int]:
        """The recordings that corruptions may draw on: all but those of the corpus's own test split."""
        return [n for n, usable in enumerate(self.inventory.recordings) if usable.recording.split != "test"]

    def _spread(self, stream: str) -> Array:
        """Each dimension's standard deviation. As the unit of a condition's level, it is the whole corpus's."""
        if stream not in self._spreads:
            recordings = self.inventory.recordings
            live = (number for number in self._sampling_order if stream not in recordings[number].blank)
            signals = (self.signal(number, stream).values for number in islice(live, SPREAD_RECORDINGS))
            rows = [values[:: len(values) // SPREAD_FRAMES + 1].copy() for values in signals]
            self._spreads[stream] = np.concatenate(rows).std(axis=0, dtype=np.float64).astype(np.float32)
        return self._spreads[stream]

    @cached_property
    def _sampling_order(self) -> list[int]:
        return sorted(self._lenders, key=lambda number: digest(self.inventory.recordings[number].recording.id))


def _resampled(sound: Audio, rate: int) -> Audio:
    import soxr

    return Audio(soxr.resample(sound.values, sound.rate, rate), rate)


def _state_of(rng: np.random.Generator) -> tuple[bytes, int]:
    """A value that changes with every draw, and with every generator that is spawned."""
    bits: Any = rng.bit_generator
    return bits.state["state"]["state"].tobytes(), bits.seed_seq.n_children_spawned


@dataclass
class _Lending:
    """Draws other recordings for a corruption. None is the victim's own, or a copy of it, or blank."""

    signals: Signals
    stream: str
    lenders: Sequence[int]
    was_used: bool = False

    def others(self, rng: np.random.Generator, victims: Array, member: int, count: int) -> list[tuple[Signal, Array]]:
        self.was_used = True
        draws = rng.choice(len(self.lenders), min(len(self.lenders), 2 * count + 8), replace=False).tolist()
        drawn = [n for n in map(self.lenders.__getitem__, draws) if self._may_lend(n, victims[member])][:count]
        spoken = [read_only(self.signals.inventory.recordings[n].tokens.spoken, float) for n in drawn]
        return [(self.signals.signal(n, self.stream), spans) for n, spans in zip(drawn, spoken, strict=True)]

    def partners(self, rng: np.random.Generator, victims: Array) -> list[Signal]:
        self.was_used = True
        partners = []
        for victim, draw in zip(victims.tolist(), rng.random(len(victims)).tolist(), strict=True):
            first = int(draw * len(self.lenders))
            nearest = (self.lenders[(first + step) % len(self.lenders)] for step in range(len(self.lenders)))
            if (partner := next((n for n in nearest if self._may_lend(n, victim)), None)) is None:
                raise UserError("it needs other recordings to draw on")
            partners.append(self.signals.signal(partner, self.stream))
        return partners

    def _may_lend(self, lender: int, victim: int) -> bool:
        recordings = self.signals.inventory.recordings
        return recordings[lender].unit != recordings[victim].unit and self.stream not in recordings[lender].blank
