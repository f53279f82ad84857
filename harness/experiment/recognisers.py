"""Trains the stream models on a set of groups, a few words at a time so that memory stays bounded."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from harness.arrays import Array, read_only
from harness.digests import digest
from harness.errors import blamed_on
from harness.execution.cache import Cache
from harness.execution.versions import code_of
from harness.experiment.extraction import Extraction, Shard
from harness.experiment.folds import Groups
from harness.hmm.model import WordModels
from harness.interfaces.features import Transform
from harness.interfaces.presets import System
from harness.registry.conditions import Condition

FRAMES_PER_TASK = 250_000
TRANSFORM_VALUES = 25_000_000
"""A learned transform sees a sample of the training part with at most about this many values."""


@dataclass
class Training:
    extraction: Extraction
    system: System
    conditions: Sequence[Condition]
    """The models learn from one copy of the data for each."""
    words: int
    cache: Cache

    @cached_property
    def teams(self) -> list[tuple[int, ...]]:
        """The streams that share each set of models."""
        streams = tuple(range(len(self.extraction.streams)))
        return [streams] if self.system.streams == "joint" else [(stream,) for stream in streams]

    def shards(self, groups: Groups) -> list[int]:
        return [index for index, shard in enumerate(self.extraction.shards) if shard.group in groups]

    def token_counts(self, groups: Groups) -> Array:
        """`(words,)` training tokens of each word."""
        labels = np.concatenate([self.extraction.shards[shard].labels for shard in self.shards(groups)])
        return np.bincount(labels, minlength=self.words)

    def key(self, stage: str, groups: Groups, streams: Sequence[int], *more: object) -> str:
        variants = [self._variants[stream] for stream in streams]
        shards = self.shards(groups)
        return f"{stage}-" + digest(code_of(), variants, shards, self.words, self.system.parameters, *more)

    @cached_property
    def _variants(self) -> list[list[str]]:
        extraction, streams = self.extraction, range(len(self.extraction.streams))
        return [[extraction.variant(s, extraction.chain(s, c)) for c in self.conditions] for s in streams]

    def word_sets(self, groups: Groups, team: Sequence[int]) -> list[range]:
        """The words of each training task."""
        layout, shards = self.extraction.layouts[team[0]], self.extraction.shards
        frames = sum(layout.lengths(shards[shard].spans).sum() for shard in self.shards(groups))
        size = max(int(self.words * FRAMES_PER_TASK / (frames * len(self.conditions))), 1)
        return [range(start, min(start + size, self.words)) for start in range(0, self.words, size)]

    def models_key(self, groups: Groups, team: Sequence[int], words: range) -> str:
        return self.key("models", groups, team, words.start, words.stop)

    def models(self, groups: Groups, team: Sequence[int]) -> WordModels:
        return WordModels.joined([self.word_models(groups, team, words) for words in self.word_sets(groups, team)])

    def word_models(self, groups: Groups, team: Sequence[int], words: range) -> WordModels:
        return self.cache.get(self.models_key(groups, team, words), lambda: self._train(groups, team, words))

    def learns(self, stream: int) -> bool:
        return any(part.learns for part in self.extraction.streams[stream].parts)

    def transform(self, groups: Groups, stream: int) -> Transform:
        """Maps the stream's frames to what its models see."""
        if not self.learns(stream):
            return lambda frames: frames
        parts = self.cache.get(self.key("transform", groups, [stream]), lambda: self._learn(groups, stream))
        edges = np.cumsum(self.extraction.layouts[stream].widths)[:-1]

        def apply(frames: Array) -> Array:
            with blamed_on(f"The learned transform of {self.extraction.streams[stream].name} failed"):
                columns = zip(parts, np.split(frames, edges, axis=1), strict=True)
                return np.hstack([part(values) if part else values for part, values in columns], dtype=np.float32)

        return apply

    def _copies(self, groups: Groups) -> Iterator[tuple[int, Shard, Condition]]:
        for index in self.shards(groups):
            for condition in self.conditions:
                yield index, self.extraction.shards[index], condition

    def _frames(self, shard: int, stream: int, condition: Condition, tokens: Array) -> Array:
        """The frames of the tokens marked in a `(tokens,)` mask."""
        lengths = self.extraction.layouts[stream].lengths(self.extraction.shards[shard].spans)
        frames = self.extraction.get(shard, stream, self.extraction.chain(stream, condition)).frames
        return frames.compress(np.repeat(tokens, lengths), axis=0)

    def _learn(self, groups: Groups, stream: int) -> list[Transform | None]:
        layout, copies = self.extraction.layouts[stream], list(self._copies(groups))
        values = sum(layout.lengths(shard.spans).sum() for _, shard, _ in copies) * sum(layout.widths)
        rng = np.random.default_rng(0)
        sample = []
        for index, shard, condition in copies:
            kept = rng.random(len(shard.labels)) < TRANSFORM_VALUES / values
            frames = self._frames(index, stream, condition, kept)
            sample.append((frames, layout.lengths(shard.spans)[kept], shard.labels[kept]))
        frames, lengths, labels = (read_only(np.concatenate(arrays)) for arrays in zip(*sample, strict=True))
        learned: list[Transform | None] = []
        columns = np.split(frames, np.cumsum(layout.widths)[:-1], axis=1)
        for part, own in zip(self.extraction.streams[stream].parts, columns, strict=True):
            with blamed_on(f"The features {part.spec} failed to fit"):
                learned.append(part.fit(own, lengths, labels) if part.learns else None)
        return learned

    def _train(self, groups: Groups, team: Sequence[int], words: range) -> WordModels:
        from harness.hmm.training import WordTrainer

        layout, counts = self.extraction.layouts[team[0]], self.token_counts(groups)
        transforms = [self.transform(groups, stream) for stream in team]
        pieces: dict[int, list[list[Array]]] = {word: [] for word in words}
        for index, shard, condition in self._copies(groups):
            # A word without tokens gets a model of any speech. It is never chosen, but keeps scores finite.
            fillers = [word for word in words if not counts[word] and not pieces[word]]
            wanted = np.isin(shard.labels, words) | bool(fillers)
            if not wanted.any():
                continue
            streams = [t(self._frames(index, s, condition, wanted)) for s, t in zip(team, transforms, strict=True)]
            labels, lengths = shard.labels[wanted], layout.lengths(shard.spans)[wanted]
            frame_labels = np.repeat(labels, lengths)
            for word in np.intersect1d(labels, words):
                rows = np.flatnonzero(frame_labels == word)
                pieces[word].append([lengths[labels == word], *(frames.take(rows, axis=0) for frames in streams)])
            for word in fillers:
                pieces[word].append([lengths, *streams])
        models = []
        for word in words:
            lengths, *streams = (np.concatenate(arrays) for arrays in zip(*pieces.pop(word), strict=True))
            trainer = WordTrainer(streams, lengths, layout.states, self.system.variance_floor)
            models.append(trainer.train(self.system.gaussians, self.system.training == "baum-welch"))
        return WordModels.joined(models)
