"""Makes each stream's features, cut into tokens, one shard of recordings at a time."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from harness.arrays import Array, read_only
from harness.digests import digest
from harness.errors import blamed_on
from harness.execution.versions import code_of
from harness.experiment.corrupting import Corrupting
from harness.experiment.systems import FeatureStream
from harness.interfaces.corruption import Corruption
from harness.interfaces.features import Features
from harness.interfaces.signals import Frames, Signal
from harness.registry.conditions import Condition

Chain: TypeAlias = tuple[Corruption, ...]


@dataclass(frozen=True)
class Shard:
    """A few recordings of one group. Its tokens lie in the order of `recordings`."""

    group: int
    recordings: Sequence[int]
    labels: Array
    """`(tokens,)` indices into the vocabulary."""
    spans: Array
    """`(tokens, 2)` seconds."""
    counts: Array
    """`(recordings,)` tokens in each."""


@dataclass(frozen=True)
class Layout:
    """How a stream's tokens are cut."""

    rate: float
    states: int
    widths: tuple[int, ...]
    """The dimensions of each of its feature plugins."""

    def natural_lengths(self, spans: Array) -> Array:
        return np.maximum(np.rint((spans[:, 1] - spans[:, 0]) * self.rate), 1).astype(np.int64)

    def lengths(self, spans: Array) -> Array:
        """`(tokens,)` frames. A token too short to visit every state is stretched."""
        return np.maximum(self.natural_lengths(spans), self.states)

    def times(self, spans: Array) -> Array:
        """`(frames,)` seconds at which the tokens' frames are centred. Stretched tokens repeat some."""
        natural, lengths = self.natural_lengths(spans), self.lengths(spans)
        token = np.repeat(np.arange(len(spans)), lengths)
        position = np.arange(len(token)) - (np.cumsum(lengths) - lengths)[token]
        return spans[token, 0] + (position * natural[token] // lengths[token] + 0.5) / self.rate


@dataclass(frozen=True)
class Extracted:
    frames: Array
    """`(frames, dimensions)`: a shard's tokens end to end."""
    measured: Mapping[str, Sequence[float]]
    """What the corruptions reported for each recording."""


def extract(plugin: Features, signal: Signal, spans: Array, recording: str) -> Frames:
    with blamed_on(f"The features {plugin.spec} failed on {recording}"):
        frames = plugin.checked_extract(signal, read_only(spans))
        if not np.isfinite(frames.values).all():
            raise ValueError("the frames hold NaN or infinite values")
    return frames


@dataclass
class Extraction:
    signals: Corrupting
    streams: Sequence[FeatureStream]
    layouts: Sequence[Layout]
    shards: Sequence[Shard]

    def chain(self, stream: int, condition: Condition) -> Chain:
        source = self.streams[stream].source
        return condition.chain(source, self.signals.inventory.streams[source])

    @cached_property
    def _common_key(self) -> str:
        signals, shards = self.signals, [shard.recordings for shard in self.shards]
        return digest(code_of(), signals.inventory.key, signals.sample_rate, signals.seed, shards)

    def variant(self, stream: int, chain: Chain) -> str:
        """Identifies one stream's features under one chain of corruptions."""
        layout, features = self.layouts[stream], self.streams[stream]
        plugins = [plugin.cache_key for plugin in (*chain, *features.parts)]
        return digest(self._common_key, features.source, plugins, layout.rate, layout.states)

    def key(self, shard: int, stream: int, chain: Chain) -> str:
        return "features-" + digest(self.variant(stream, chain), shard)

    def get(self, shard: int, stream: int, chain: Chain) -> Extracted:
        cache = self.signals.inventory.decoding.cache
        return cache.read(self.key(shard, stream, chain), mapped=True) or self.make(shard, stream, [chain])[0]

    def make(self, shard: int, stream: int, chains: Sequence[Chain]) -> list[Extracted]:
        """Extract and store several variants, reading each recording once."""
        inventory, part = self.signals.inventory, self.shards[shard]
        features, layout = self.streams[stream], self.layouts[stream]
        times = layout.times(part.spans)
        stops = np.cumsum(layout.lengths(part.spans))[np.cumsum(part.counts) - 1]
        edges = np.cumsum([0, *layout.widths])
        out = [Extracted(np.empty((len(times), edges[-1]), np.float32), defaultdict(list)) for _ in chains]
        for index, start, stop in zip(part.recordings, [0, *stops], stops, strict=False):
            clean, spoken = self.signals.clean(index, features.source), inventory.spoken_spans(index)
            name = inventory.recording(index).id
            for chain, result in zip(chains, out, strict=True):
                signal, measured = self.signals.corrupted(index, features.source, clean, chain)
                for key, value in measured.items():
                    result.measured[key].append(float(value))  # type: ignore[attr-defined]
                for plugin, left, right in zip(features.parts, edges, edges[1:], strict=False):
                    frames = extract(plugin, signal, spoken, name)
                    nearest = ((times[start:stop] - frames.start) * frames.rate).astype(np.int64)
                    with blamed_on(f"The features {plugin.spec} changed their dimensions on {name}"):
                        result.frames[start:stop, left:right] = frames.values.take(nearest, axis=0, mode="clip")
        for chain, result in zip(chains, out, strict=True):
            inventory.decoding.cache.write(self.key(shard, stream, chain), result)
        return out
