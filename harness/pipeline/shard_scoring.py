"""Scores one shard under many conditions. Nothing is corrupted, featurised or scored twice."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from harness.arrays import Array
from harness.interfaces.evidence import BATCH_VALUES, Evidence, StreamEvidence
from harness.interfaces.framing import StreamInputs
from harness.interfaces.proposer import ProposerModel
from harness.pipeline.features import Extractor, ShardFeatures
from harness.pipeline.stored_scores import ScoreStore
from harness.pipeline.trained_system import TrainedSystem
from harness.registry.conditions import Condition
from harness.segments import Segments
from harness.tasks.batch import Batch


class _Scored(NamedTuple):
    """One stream's scores for a block of tokens under one condition."""

    held: Array
    """`(tokens,)` mask of the tokens that it has scores for. The others are as under `clean`."""
    evidence: StreamEvidence | None
    measured: Mapping[str, Sequence[float]]
    seconds: float


@dataclass
class ShardScorer:
    system: TrainedSystem
    extractor: Extractor
    shard: int
    for_fitting: bool
    """As for `Extractor.changes`."""
    stores: Sequence[ScoreStore]
    """For each stream."""
    _features: dict[tuple[int, str], ShardFeatures] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._segments = [self.extractor.segments(self.shard, stream) for stream in range(len(self.stores))]
        self._trained, self.stores = list(self.system.trained_streams), list(self.stores)
        for stream, (trained, store) in enumerate(zip(self._trained, self.stores, strict=True)):
            # A proposer works only once it is asked, so it stores each answer itself, and its evidence is not stored.
            if isinstance(trained.model, ProposerModel) and store.model_key:
                self._trained[stream] = replace(trained, model=replace(trained.model, store=store))
                self.stores[stream] = ScoreStore(store.cache)

    def batches(self, conditions: Sequence[Condition]) -> Iterator[Batch]:
        """The shard's tokens, a few at a time, under each condition in turn."""
        streams, items, blocks = range(len(self.stores)), self.extractor.shards[self.shard].items, self._blocks
        variants = [[self._variant(stream, condition) for stream in streams] for condition in conditions]
        last_use = {variant: place for place, by_stream in enumerate(variants) for variant in by_stream}
        last_use |= {self._variant(stream, Condition()): len(conditions) for stream in streams}
        for tokens in blocks:
            scored: dict[tuple[int, str], _Scored] = {}
            decoders: list[object] = []
            for place, condition in enumerate(conditions):
                results = [self._whole(stream, condition, tokens, scored, decoders) for stream in streams]
                evidence = Evidence([result.evidence for result in results if result.evidence])
                measured: dict[str, Sequence[float]] = {}
                # The corruptions measured whole recordings, so only the shard's first batch reports that.
                if tokens.start == 0:
                    measured = {name: values for result in results for name, values in result.measured.items()}
                seconds = sum(result.seconds for result in results)
                yield Batch(condition.label, items[tokens], evidence, self.system.vocabulary, seconds, measured)
                for variant in (variant for variant in variants[place] if last_use[variant] == place):
                    del scored[variant]
                    if tokens is blocks[-1]:
                        self._features.pop(variant, None)
        self._features.clear()

    def _whole(
        self,
        stream: int,
        condition: Condition,
        tokens: slice,
        scored: dict[tuple[int, str], _Scored],
        decoders: list[object],
    ) -> _Scored:
        """One stream's scores for a block: changed tokens are scored, and the rest are copied from the clean ones."""
        if (variant := self._variant(stream, condition)) not in scored:
            changed = self._stored(stream, condition, tokens)
            evidence = changed.evidence
            if not changed.held.all():
                clean = self._whole(stream, Condition(), tokens, scored, decoders).evidence
                assert clean is not None
                evidence = clean if evidence is None else clean.patched(changed.held, evidence)
            assert evidence is not None
            if changed.held.any():
                inputs = partial(self._inputs, stream, condition, tokens)
                evidence = evidence.but(decoder=_known_decoder(evidence, decoders), inputs=inputs)
            scored[variant] = changed._replace(evidence=evidence)
        return scored[variant]

    def _stored(self, stream: int, condition: Condition, tokens: slice) -> _Scored:
        """`_score`, through the cache if the stream's scores are kept there. Cheap features are left out of it."""
        store, score = self.stores[stream], partial(self._score, stream, condition, tokens)
        if not store.keeps_blocks:
            return score()
        key = store.block_key(self._variant(stream, condition)[1], self.shard, self.for_fitting, tokens)
        if (scored := store.cache.read(key)) is None:
            scored = score()
            is_bare = scored.evidence is not None and not self.extractor.stores(stream)
            store.cache.write(key, _with_features(scored, None) if is_bare else scored)
            return scored
        if scored.evidence is None or self.extractor.stores(stream):
            return scored
        return _with_features(scored, lambda: score().evidence.features)  # type: ignore[union-attr]

    def _score(self, stream: int, condition: Condition, tokens: slice) -> _Scored:
        features, segments = self._features_of(stream, condition), self._segments[stream]
        held, started = features.held[tokens], time.perf_counter()
        if not held.any():
            return _Scored(held, None, features.measured, 0)
        bounds = Segments(segments.lengths[features.held]).bounds
        first = int(features.held[: tokens.start].sum())
        among_held = slice(first, first + int(held.sum()))
        scorer = partial(self._trained[stream].score, self.system.task, len(self.system.vocabulary.words))
        evidence = self.stores[stream].by_recording(
            scorer,
            features.frames[bounds[among_held.start] : bounds[among_held.stop]],
            Segments(segments.lengths[tokens][held]),
            self.extractor.shards[self.shard].tokens.owners[tokens][held],
        )
        evidence = evidence.flattened(features.missing[among_held])
        return _Scored(held, evidence, features.measured, time.perf_counter() - started)

    def _features_of(self, stream: int, condition: Condition) -> ShardFeatures:
        """The features of the changed tokens; or for sentences of all, as their scores can't be patched together."""
        if (variant := self._variant(stream, condition)) not in self._features:
            get = self.extractor.changes if self.system.task.fixed_classes else self.extractor.get
            features = get(self.shard, stream, condition, self.for_fitting)
            if len(self._blocks) == 1:
                return features
            self._features[variant] = features
        return self._features[variant]

    def _inputs(self, stream: int, condition: Condition, tokens: slice) -> StreamInputs:
        features = self.extractor.get(self.shard, stream, condition, self.for_fitting)
        segments, trained = self._segments[stream], self.system.trained_streams[stream]
        frames = trained.transformed(features.frames[segments.bounds[tokens.start] : segments.bounds[tokens.stop]])
        return StreamInputs(
            frames, Segments(segments.lengths[tokens]), trained.layout.framing, features.missing[tokens]
        )

    def _variant(self, stream: int, condition: Condition) -> tuple[int, str]:
        return stream, self.extractor.variant(stream, condition)

    @cached_property
    def _blocks(self) -> list[slice]:
        """Runs of tokens whose scores make a batch of the usual size."""
        sizes = []
        for trained, segments in zip(self.system.trained_streams, self._segments, strict=True):
            framing = trained.layout.framing
            inner = segments.lengths - 2 * framing.margin
            sizes.append(self.system.task.scores_per_word(inner, framing, trained.stream.recogniser))
        return Segments(np.max(sizes, axis=0)).blocks(BATCH_VALUES // len(self.system.vocabulary.words))


def _with_features(scored: _Scored, features: Callable[[], Array] | None) -> _Scored:
    assert scored.evidence is not None
    return scored._replace(evidence=scored.evidence.but(features=np.empty((0, 0)) if features is None else features))


def _known_decoder(stream: StreamEvidence, known: list[object]) -> object:
    """Equal decoders become one object, which is how evidence shows that streams share their states."""
    for decoder in known:
        if stream.decoder is decoder or stream.decoder.same_as(decoder):
            return decoder
    known.append(stream.decoder)
    return stream.decoder
