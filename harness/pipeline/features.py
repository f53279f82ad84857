"""Makes each stream's features, cut into tokens, one shard of recordings at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from harness.arrays import Array
from harness.digests import bytes_digest, digest
from harness.errors import UserError, blamed_on
from harness.execution.cache import Cache, cache_key
from harness.interfaces.features import Features
from harness.interfaces.plugin import Plugin
from harness.interfaces.signals import Frames, Stack
from harness.pipeline.layout import Layout
from harness.pipeline.shards import Shard
from harness.pipeline.signals import Chain, Signals, Tracks
from harness.pipeline.systems import Stream
from harness.registry.conditions import Condition
from harness.segments import Segments


@dataclass
class ShardFeatures:
    """One stream's features for the tokens of a shard that a chain of corruptions has changed, or for all of them."""

    held: Array
    """`(tokens,)` mask of the shard's tokens that it has."""
    frames: Array
    """`(frames, dimensions)`: those tokens end to end."""
    missing: Array
    """For each of those, whether the stream carries no signal."""
    measured: dict[str, list[float]] = field(default_factory=dict)
    """What the corruptions reported for each recording."""
    borrowed: bool = False
    """Whether a corruption drew on other recordings."""


def extract(plugin: Features, stack: Stack, spoken: Array, recording: str, cache: Cache) -> Stack:
    """A stack's features. Costly ones are cached by the signals' values, so no other change computes them again."""

    def compute() -> Stack:
        with blamed_on(f"The features {plugin.spec} failed on {recording}"):
            frames = plugin.extract_stack(stack, spoken)
            if not np.isfinite(frames.values).all():
                raise ValueError("the frames hold NaN or infinite values")
        return frames

    if plugin.cheap:
        return compute()
    values = np.ascontiguousarray(stack.values)
    content = bytes_digest(values.data), values.shape, stack.rate, getattr(stack.like, "start", 0)
    return cache.get(cache_key("frames", plugin.cache_key, content, spoken), compute)


@dataclass
class Extractor:
    """Gives the features of any shard and stream under any condition. Shards and streams go by their numbers."""

    signals: Signals
    streams: Sequence[Stream]
    layouts: Sequence[Layout]
    shards: Sequence[Shard]
    cache: Cache
    _recent_tracks: dict[str, tuple[int, list[tuple[Array, Tracks]]]] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_recent_tracks": {}}

    @property
    def plugins(self) -> list[Plugin]:
        return [self.signals.inventory.corpus, *(p for s in self.streams for p in (*s.features, s.recogniser))]

    def segments(self, shard: int, stream: int) -> Segments:
        """How many frames each of the shard's tokens has."""
        return self.layouts[stream].segments(self.shards[shard].spans)

    def variant(self, stream: int, condition: Condition) -> str:
        """Identifies a stream's features. Conditions that do the same to the stream share their variant."""
        steps = (step.cache_key for step in self._chain(stream, condition))
        return "/".join([self._seed_key, self._stream_keys[stream], *steps])

    def stores(self, stream: int) -> bool:
        """Whether the stream's features are cached. Those that come as features are quicker to corrupt again."""
        source = self.streams[stream]
        is_frames = self.signals.inventory.streams.kinds[source.signal] is Frames
        return not (is_frames and all(plugin.cheap for plugin in source.features))

    def is_ready(self, shard: int, stream: int, condition: Condition) -> bool:
        """Whether there is nothing to gain from calling `store` ahead of time."""
        return not self.stores(stream) or self._key(shard, stream, condition, False) in self.cache

    def store(self, shard: int, stream: int, conditions: Sequence[Condition]) -> None:
        self._make(shard, stream, conditions)

    def changes(self, shard: int, stream: int, condition: Condition, for_fitting: bool = False) -> ShardFeatures:
        """The features of the tokens that the condition changes; or of all, if it leaves the stream alone.

        With `for_fitting`, the features are for training or fitting, and so hold nothing of a test recording.
        """

        def stored(for_fitting: bool) -> ShardFeatures:
            key = self._key(shard, stream, condition, for_fitting)
            return self.cache.read(key, mapped=True) or self._make(shard, stream, [condition], for_fitting)[0]

        if not self.stores(stream):
            return self._make(shard, stream, [condition], for_fitting)[0]
        for_testing = stored(False)
        return stored(True) if for_fitting and for_testing.borrowed else for_testing

    def get(self, shard: int, stream: int, condition: Condition, for_fitting: bool = False) -> ShardFeatures:
        """The features of all the shard's tokens: `changes`, and the clean features of the other tokens."""
        changes = self.changes(shard, stream, condition, for_fitting)
        if changes.held.all():
            return changes
        clean = self.changes(shard, stream, Condition())
        frames, missing = clean.frames.copy(), clean.missing.copy()
        frames[changes.held[self.segments(shard, stream).owners]] = changes.frames
        missing[changes.held] = changes.missing
        return replace(changes, held=clean.held, frames=frames, missing=missing)

    def _make(
        self, shard: int, stream: int, conditions: Sequence[Condition], for_fitting: bool = False
    ) -> list[ShardFeatures]:
        """Extract several variants, reading each recording once.

        With `for_fitting`, corruptions draw only on the shard's own group, which is not tested while it is learned.
        """
        part, layout = self.shards[shard], self.layouts[stream]
        lenders = None
        if for_fitting:
            lenders = [number for other in self.shards if other.group == part.group for number in other.recordings]
        variants = [_Gathering() for _ in conditions]
        chains = [self._chain(stream, condition) for condition in conditions]
        for tokens, tracks in self._tracks(shard, stream):
            spans = part.spans[tokens[0]]
            make = partial(self._piece, stream, tracks, spans, layout.times(spans), lenders)
            for chain, variant in zip(chains, variants, strict=True):
                if variant.random or not self.stores(stream):
                    piece = make(chain)
                else:
                    piece = self._shared_by_seeds(stream, tracks, chain, make)
                variant.add(tokens, piece)
        made = [variant.finished(self.segments(shard, stream), sum(layout.widths)) for variant in variants]
        if self.stores(stream):
            for condition, features in zip(conditions, made, strict=True):
                self.cache.write(self._key(shard, stream, condition, for_fitting), features)
        return made

    def _piece(
        self, stream: int, tracks: Tracks, spans: Array, times: Array, lenders: Sequence[int] | None, chain: Chain
    ) -> _Piece:
        """Corrupt and featurise some tracks. `spans` and `times` are those of their tokens, and of the frames."""
        changed, stack, measured, borrowed, random = self.signals.corrupted(tracks, chain, lenders)
        if not changed.any():
            return _Piece(changed, np.empty(0), np.empty(0), measured, borrowed, random)
        recordings = self.signals.inventory.recordings
        broken = np.array([tracks.stream in recordings[number].broken for number in tracks.recordings[changed]])
        blank = np.zeros((len(stack), len(spans)), bool) if self.layouts[stream].zero_is_reading else stack.blank(spans)
        frames = self._cut(stream, tracks, stack, times)
        return _Piece(changed, frames, blank | broken[:, None], measured, borrowed, random)

    def _shared_by_seeds(self, stream: int, tracks: Tracks, chain: Chain, make: Callable[[Chain], _Piece]) -> _Piece:
        """Each seed has its own shards, so what drew nothing at random is also stored by its recordings."""
        key = cache_key("seedless", self._stream_keys[stream], [step.cache_key for step in chain], tracks.recordings)
        piece = self.cache.read(key)
        if piece is None:
            piece = make(chain)
            if not piece.random:
                self.cache.write(key, piece)
        return piece

    def _tracks(self, shard: int, stream: int) -> Iterable[tuple[Array, Tracks]]:
        """Each group of the shard's alike recordings, with the `(recordings, tokens of each)` places of its tokens."""
        part, signal = self.shards[shard], self.streams[stream].signal
        if (recent := self._recent_tracks.get(signal)) and recent[0] == shard:
            return recent[1]
        place_of = {number: place for place, number in enumerate(part.recordings)}

        def read(recordings: Sequence[int]) -> tuple[Array, Tracks]:
            _, tokens = part.tokens.take([place_of[number] for number in recordings])
            return tokens.reshape(len(recordings), -1), self.signals.tracks(recordings, signal)

        groups = (read(recordings) for recordings in self.signals.alike(part.recordings))
        if self.stores(stream):  # clips are large, and are read one at a time
            return groups
        self._recent_tracks[signal] = shard, list(groups)
        return self._recent_tracks[signal][1]

    def _cut(self, stream: int, tracks: Tracks, stack: Stack, times: Array) -> Array:
        """`(recordings, times, dimensions)`: the frames nearest to `times` of each feature plugin, side by side."""
        name = self.signals.inventory.recordings[tracks.recordings[0]].recording.id
        columns = []
        for plugin, width in zip(self.streams[stream].features, self.layouts[stream].widths, strict=True):
            frames = extract(plugin, stack, tracks.spoken, name, self.cache)
            if (dimensions := frames.values.shape[2]) != width:
                raise UserError(f"The features {plugin.spec} have {dimensions} dimensions for {name}, not {width}.")
            nearest = ((times - getattr(frames.like, "start", 0)) * frames.rate).astype(np.int64)
            is_whole = np.array_equal(nearest, np.arange(frames.values.shape[1]))
            columns.append(frames.values if is_whole else frames.values.take(nearest, axis=1, mode="clip"))
        return np.concatenate(columns, axis=2) if len(columns) > 1 else columns[0]

    def _chain(self, stream: int, condition: Condition) -> Chain:
        signal = self.streams[stream].signal
        return condition.chain(signal, self.signals.inventory.streams.kinds[signal])

    def _key(self, shard: int, stream: int, condition: Condition, for_fitting: bool) -> str:
        return cache_key("features", self.variant(stream, condition), shard, for_fitting)

    @cached_property
    def _seed_key(self) -> str:
        """Identifies the noise, and which recordings each shard holds."""
        return digest(self.signals.seed, [(shard.group, shard.recordings) for shard in self.shards])

    @cached_property
    def _stream_keys(self) -> list[str]:
        return [
            digest(self.signals.key, stream.signal, [plugin.cache_key for plugin in stream.features], repr(layout))
            for stream, layout in zip(self.streams, self.layouts, strict=True)
        ]


class _Piece(NamedTuple):
    """The features of one group of alike recordings. The other fields are those of `CorruptedTracks`."""

    changed: Array
    frames: Array
    """`(changed recordings, frames, dimensions)`"""
    missing: Array
    """`(changed recordings, tokens)`"""
    measured: Mapping[str, float]
    borrowed: bool
    random: bool


class _Gathering:
    """Collects one variant's features from the groups of a shard, in any order."""

    def __init__(self) -> None:
        self.pieces: list[tuple[Array, Array, Array]] = []
        self.measured: defaultdict[str, list[float]] = defaultdict(list)
        self.borrowed = self.random = False

    def add(self, tokens: Array, piece: _Piece) -> None:
        """Add one group's piece. `tokens` has its `(recordings, tokens of each)` places in the shard."""
        self.random |= piece.random
        if not piece.changed.any():
            return
        tokens = tokens[piece.changed]
        self.pieces.append((tokens.ravel(), piece.frames.reshape(-1, piece.frames.shape[2]), piece.missing.ravel()))
        self.borrowed |= piece.borrowed
        for name, value in piece.measured.items():
            self.measured[name] += [float(value)] * len(tokens)

    def finished(self, segments: Segments, width: int) -> ShardFeatures:
        """The pieces joined in the order of their tokens. `segments` are those of all the shard's tokens."""
        pieces = self.pieces or [(np.empty(0, int), np.empty((0, width), np.float32), np.empty(0, bool))]
        tokens, frames, missing = map(np.concatenate, zip(*pieces, strict=True)) if len(pieces) > 1 else pieces[0]
        if (np.diff(tokens) < 0).any():
            order = tokens.argsort()
            frames, missing = frames[Segments(segments.lengths[tokens]).take(order)[1]], missing[order]
        held = np.zeros(len(segments), bool)
        held[tokens] = True
        return ShardFeatures(held, frames, missing, dict(self.measured), self.borrowed)
