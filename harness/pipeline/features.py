"""Makes each stream's features, cut into tokens, one shard of recordings at a time."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np

from harness.arrays import Array
from harness.digests import bytes_digest, digest
from harness.errors import UserError, blamed_on
from harness.execution.cache import Cache, cache_key
from harness.interfaces.features import Features
from harness.interfaces.plugin import Plugin
from harness.interfaces.signals import Frames, Signal
from harness.pipeline.layout import Layout
from harness.pipeline.shards import Shard
from harness.pipeline.signals import Chain, Signals
from harness.pipeline.systems import Stream
from harness.registry.conditions import Condition
from harness.segments import Segments


@dataclass
class ShardFeatures:
    """One stream's features for the tokens of a shard, under one chain of corruptions."""

    frames: Array
    """`(frames, dimensions)`: the tokens end to end."""
    missing: Array
    """`(tokens,)` where the stream carries no signal."""
    measured: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    """What the corruptions reported for each recording."""
    borrowed: bool = False
    """Whether a corruption drew on other recordings."""


def extract(plugin: Features, signal: Signal, spoken: Array, recording: str, cache: Cache) -> Frames:
    """Costly frames are stored by the signal's own values, so no other change in a run computes them again."""

    def compute() -> Frames:
        with blamed_on(f"The features {plugin.spec} failed on {recording}"):
            frames = plugin.checked_extract(signal, spoken)
            if not np.isfinite(frames.values).all():
                raise ValueError("the frames hold NaN or infinite values")
        return frames

    if plugin.cheap:
        return compute()
    content = bytes_digest(signal.values.data), signal.values.shape, signal.rate, getattr(signal, "start", 0)
    return cache.get(cache_key("frames", plugin.cache_key, content, spoken), compute)


@dataclass
class Extractor:
    """Gives the features of any shard and stream under any condition. Shards and streams go by their numbers."""

    signals: Signals
    streams: Sequence[Stream]
    layouts: Sequence[Layout]
    shards: Sequence[Shard]
    cache: Cache

    @property
    def plugins(self) -> list[Plugin]:
        return [self.signals.inventory.corpus, *(p for s in self.streams for p in (*s.features, s.recogniser))]

    def segments(self, shard: int, stream: int) -> Segments:
        """How many frames each of the shard's tokens has."""
        return self.layouts[stream].segments(self.shards[shard].spans)

    def variant(self, stream: int, condition: Condition) -> str:
        """Identifies a stream's features. Conditions that do the same to the stream share their variant."""
        return "/".join([self._stream_keys[stream], *(step.cache_key for step in self._chain(stream, condition))])

    def is_stored(self, shard: int, stream: int, condition: Condition) -> bool:
        return self._key(shard, stream, condition, False) in self.cache

    def get(self, shard: int, stream: int, condition: Condition, learning: bool = False) -> ShardFeatures:
        """With `learning`, the features are for training or fitting, and so hold nothing of a test recording."""

        def stored(learning: bool) -> ShardFeatures:
            key = self._key(shard, stream, condition, learning)
            return self.cache.read(key, mapped=True) or self.make(shard, stream, [condition], learning)[0]

        for_testing = stored(False)
        return stored(True) if learning and for_testing.borrowed else for_testing

    def store(self, shard: int, stream: int, conditions: Sequence[Condition]) -> None:
        self.make(shard, stream, conditions)

    def make(
        self, shard: int, stream: int, conditions: Sequence[Condition], learning: bool = False
    ) -> list[ShardFeatures]:
        """Extract and store several variants, reading each recording once.

        With `learning`, corruptions draw only on the shard's own group, which is never tested while it is learned from.
        """
        part, source, layout = self.shards[shard], self.streams[stream], self.layouts[stream]
        times, rows = layout.times(part.spans), layout.segments(part.spans).bounds
        chains = [self._chain(stream, condition) for condition in conditions]
        shape = len(times), sum(layout.widths)
        variants = [ShardFeatures(np.empty(shape, np.float32), np.zeros(len(part.spans), bool)) for _ in chains]
        group = [number for other in self.shards if other.group == part.group for number in other.recordings]
        for number, (first, stop) in zip(part.recordings, pairwise(part.tokens.bounds.tolist()), strict=True):
            usable, track = self.signals.inventory.recordings[number], self.signals.track(number, source.signal)
            own_rows = slice(rows[first], rows[stop])
            for chain, variant in zip(chains, variants, strict=True):
                signal, measured, borrowed = self.signals.corrupted(track, chain, group if learning else None)
                self._cut(stream, signal, track.spoken, usable.recording.id, times[own_rows], variant.frames[own_rows])
                if source.signal in usable.broken:
                    variant.missing[first:stop] = True
                elif not layout.zero_is_reading:
                    variant.missing[first:stop] = signal.blank(part.spans[first:stop])
                variant.borrowed |= borrowed
                for name, value in measured.items():
                    variant.measured[name].append(float(value))
        for condition, variant in zip(conditions, variants, strict=True):
            self.cache.write(self._key(shard, stream, condition, learning), variant)
        return variants

    def _cut(self, stream: int, signal: Signal, spoken: Array, recording: str, times: Array, out: Array) -> None:
        """Fill `out` with the frames of the stream's feature plugins, side by side, that are nearest to `times`."""
        left = 0
        for plugin, width in zip(self.streams[stream].features, self.layouts[stream].widths, strict=True):
            frames = extract(plugin, signal, spoken, recording, self.cache)
            if (found := frames.values.shape[1]) != width:
                raise UserError(f"The features {plugin.spec} have {found} dimensions for {recording}, not {width}.")
            nearest = ((times - frames.start) * frames.rate).astype(np.int64)
            out[:, left : left + width] = frames.values.take(nearest, axis=0, mode="clip")
            left += width

    def _chain(self, stream: int, condition: Condition) -> Chain:
        signal = self.streams[stream].signal
        return condition.chain(signal, self.signals.inventory.streams.kinds[signal])

    def _key(self, shard: int, stream: int, condition: Condition, learning: bool) -> str:
        return cache_key("features", self.variant(stream, condition), shard, learning)

    @cached_property
    def _stream_keys(self) -> list[str]:
        common = digest(self.signals.key, [(shard.group, shard.recordings) for shard in self.shards])
        return [
            digest(common, stream.signal, [plugin.cache_key for plugin in stream.features], repr(layout))
            for stream, layout in zip(self.streams, self.layouts, strict=True)
        ]
