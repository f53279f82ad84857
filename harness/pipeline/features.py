"""Makes each stream's features, cut into tokens, one shard of recordings at a time."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from harness.arrays import Array
from harness.digests import bytes_digest, digest
from harness.errors import UserError, blamed_on
from harness.execution.cache import Cache
from harness.execution.versions import code_of
from harness.interfaces.evidence import BATCH_VALUES
from harness.interfaces.features import Features
from harness.interfaces.recogniser import Framing
from harness.interfaces.signals import Frames, Signal
from harness.pipeline.signals import Chain, Signals
from harness.pipeline.systems import Stream
from harness.registry.conditions import Condition
from harness.segments import Segments

STATES_PER_WORD = 8
"""A guess for sentences, which sets the size of their batches."""


@dataclass(frozen=True)
class Shard:
    """A few recordings of one group. It holds no label."""

    group: int
    recordings: Sequence[int]
    tokens: Segments
    """How many each recording has."""
    spans: Array
    """`(tokens, 2)` seconds."""


@dataclass(frozen=True)
class Layout:
    """How a stream's tokens are cut."""

    framing: Framing
    widths: tuple[int, ...]
    """The dimensions of each of its feature plugins."""
    zero_is_reading: bool = False
    """Whether all zeros is an ordinary value of its signal, and no sign that the signal was lost."""

    def _natural_lengths(self, spans: Array) -> Array:
        return np.maximum(np.rint((spans[:, 1] - spans[:, 0]) * self.framing.rate), 1).astype(np.int64)

    def segments(self, spans: Array) -> Segments:
        """The tokens' frames, with their margins."""
        return Segments(np.maximum(self._natural_lengths(spans), self.framing.shortest) + 2 * self.framing.margin)

    def times(self, spans: Array) -> Array:
        """`(frames,)` seconds at which the tokens' frames are centred. Stretched tokens repeat some."""
        segments, margin = self.segments(spans), self.framing.margin
        natural, inner = self._natural_lengths(spans)[segments.owners], segments.lengths[segments.owners] - 2 * margin
        position = segments.positions - margin
        within = np.clip(position, 0, inner)
        return spans[segments.owners, 0] + (within * natural // inner + position - within + 0.5) / self.framing.rate


@dataclass
class Extracted:
    frames: Array
    """`(frames, dimensions)`: a shard's tokens end to end."""
    measured: Mapping[str, Sequence[float]]
    """What the corruptions reported for each recording."""
    missing: Array
    """`(tokens,)` where the stream carries no signal."""
    borrowed: bool = False
    """Whether a corruption drew on other recordings."""


def extract(plugin: Features, signal: Signal, spans: Array, recording: str, cache: Cache) -> Frames:
    """Costly frames are stored by the signal's own values, so no other change in a run computes them again."""

    def compute() -> Frames:
        with blamed_on(f"The features {plugin.spec} failed on {recording}"):
            frames = plugin.checked_extract(signal, spans)
            if not np.isfinite(frames.values).all():
                raise ValueError("the frames hold NaN or infinite values")
        return frames

    if plugin.cheap:
        return compute()
    content = bytes_digest(signal.values.data), signal.values.shape, signal.rate, getattr(signal, "start", 0)
    return cache.get(f"frames-{digest(code_of('interfaces'), plugin.cache_key, content, spans)}", compute)


@dataclass
class Extraction:
    signals: Signals
    streams: Sequence[Stream]
    layouts: Sequence[Layout]
    shards: Sequence[Shard]
    cache: Cache

    def chain(self, stream: int, condition: Condition) -> Chain:
        signal = self.streams[stream].signal
        return condition.chain(signal, self.signals.inventory.streams.kinds[signal])

    def segments(self, shard: int, stream: int) -> Segments:
        return self.layouts[stream].segments(self.shards[shard].spans)

    def blocks(self, shard: int, words: int) -> list[slice]:
        """The shard's tokens in batches, for a vocabulary of this size."""
        sizes, sentences = [], self.signals.inventory.scoring.sentences
        for number, (stream, layout) in enumerate(zip(self.streams, self.layouts, strict=True)):
            frames = self.segments(shard, number).lengths - 2 * layout.framing.margin
            states = STATES_PER_WORD if sentences else layout.framing.shortest
            sizes.append(frames * states if sentences or stream.recogniser.offers == "frames" else np.ones(len(frames)))
        return Segments(np.max(sizes, axis=0)).blocks(BATCH_VALUES // words)

    @cached_property
    def _stream_keys(self) -> list[str]:
        signals, shards = self.signals, [shard.recordings for shard in self.shards]
        code = code_of("interfaces", "segments.py", "pipeline/signals.py", "pipeline/features.py")
        common = digest(code, signals.inventory.key, signals.sample_rate, signals.seed, shards)
        return [
            digest(common, stream.signal, [part.cache_key for part in stream.parts], repr(layout.framing))
            for stream, layout in zip(self.streams, self.layouts, strict=True)
        ]

    def variant(self, stream: int, chain: Chain) -> str:
        """Identifies one stream's features under one chain of corruptions."""
        return "/".join([self._stream_keys[stream], *(step.cache_key for step in chain)])

    def key(self, shard: int, stream: int, chain: Chain, learning: bool = False) -> str:
        return "features-" + digest(self.variant(stream, chain), shard, learning)

    def get(self, shard: int, stream: int, chain: Chain, learning: bool = False) -> Extracted:
        """With `learning`, the features are for training or fitting, and so must hold nothing of a test recording."""

        def stored(learning: bool) -> Extracted:
            key = self.key(shard, stream, chain, learning)
            return self.cache.read(key, mapped=True) or self.make(shard, stream, [chain], learning)[0]

        tested = stored(False)
        return stored(True) if learning and tested.borrowed else tested

    def store_clean(self, shard: int, stream: int) -> None:
        self.get(shard, stream, ())

    def make(self, shard: int, stream: int, chains: Sequence[Chain], learning: bool = False) -> list[Extracted]:
        """Extract and store several variants, reading each recording once.

        With `learning`, corruptions draw only on the shard's own group, which is never tested while it is learned from.
        """
        part, own, layout = self.shards[shard], self.streams[stream], self.layouts[stream]
        times, stops = layout.times(part.spans), layout.segments(part.spans).bounds[part.tokens.bounds].tolist()
        edges = Segments(layout.widths).bounds.tolist()
        out = [
            Extracted(np.empty((len(times), edges[-1]), np.float32), defaultdict(list), np.zeros(len(part.spans), bool))
            for _ in chains
        ]
        group = [index for other in self.shards if other.group == part.group for index in other.recordings]
        bounds = part.tokens.bounds.tolist()
        for place, (index, start, stop) in enumerate(zip(part.recordings, stops, stops[1:], strict=False)):
            tokens = slice(bounds[place], bounds[place + 1])
            take, name = self.signals.take(index, own.signal), self.signals.inventory.recording(index).id
            for chain, result in zip(chains, out, strict=True):
                signal, measured, borrowed = self.signals.corrupted(take, chain, group if learning else None)
                result.borrowed |= borrowed
                if not layout.zero_is_reading:
                    result.missing[tokens] = signal.blank(part.spans[tokens])
                if (index, own.signal) in self.signals.inventory.broken:
                    result.missing[tokens] = True
                for key, value in measured.items():
                    result.measured[key].append(float(value))  # type: ignore[attr-defined]
                for plugin, left, right in zip(own.parts, edges, edges[1:], strict=False):
                    frames = extract(plugin, signal, take.spans, name, self.cache)
                    if frames.values.shape[1] != right - left:
                        raise UserError(f"The features {plugin.spec} changed their dimensions on {name}.")
                    nearest = ((times[start:stop] - frames.start) * frames.rate).astype(np.int64)
                    result.frames[start:stop, left:right] = frames.values.take(nearest, axis=0, mode="clip")
        for chain, result in zip(chains, out, strict=True):
            self.cache.write(self.key(shard, stream, chain, learning), result)
        return out
