"""Trains a system on some groups of a corpus. Only here do labels reach features, recognisers and the grammar."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from harness.arrays import Array, read_only
from harness.data.corpora import ReaderSettings
from harness.data.splits import Groups
from harness.digests import digest
from harness.errors import UserError, blamed_on
from harness.execution.cache import Cache, cache_key
from harness.interfaces.features import Transform
from harness.interfaces.recogniser import Labelled, Model, Recogniser, TrainingData
from harness.pipeline.features import Extractor
from harness.pipeline.plan import Plan
from harness.pipeline.stored_scores import stored_scorer
from harness.pipeline.systems import Team, teams_of
from harness.pipeline.trained_system import Scorer, TrainedStream, TrainedSystem, transformed
from harness.registry.conditions import Condition
from harness.segments import Segments
from harness.tasks import Task
from harness.tasks.batch import Vocabulary

TRANSFORM_VALUES = 25_000_000
"""A learned transform sees a sample of the training part with at most about this many values."""
PRETRAINED_KEPT = 8

_PRETRAINED: dict[str, Model] = {}
"""Each process loads a pretrained model once. It is not put in the cache, as it may be large."""


class TrainingPart(NamedTuple):
    """What one system is trained on."""

    groups: Groups
    states_from: Groups = ()
    """For a development system whose words must have the same states as a fold's own: that one's groups."""


@dataclass
class Trainer:
    task: Task
    plan: Plan
    extractor: Extractor
    conditions: Sequence[Condition]
    """The models learn from one copy of the data for each."""
    reader: ReaderSettings
    seed: int
    cache: Cache

    @cached_property
    def teams(self) -> list[Team]:
        return teams_of(self.extractor.streams)

    def recogniser(self, team: Team) -> Recogniser:
        return self.extractor.streams[team[0]].recogniser

    def system(self, part: TrainingPart) -> TrainedSystem:
        models = {stream: model for team in self.teams for model in [self.model(part, team)] for stream in team}
        streams = [
            TrainedStream(stream, layout, self._transforms(part.groups, number), models[number])
            for number, (stream, layout) in enumerate(zip(self.extractor.streams, self.extractor.layouts, strict=True))
        ]
        words, labelled = self.plan.modelled, (self.plan.labels[shard] for shard in self.plan.shards_of(part.groups))
        sentences = (labels.tolist() for own in labelled for labels in own.words.split(own.labels))
        counts = np.bincount(self.plan.labels_of(part.groups), minlength=len(words))
        vocabulary = Vocabulary(words, counts > 0, self.task.grammar_for(words, sentences), counts)
        return TrainedSystem(self.task, streams, vocabulary, self.extractor.signals.sample_rate, self.reader)

    def model_key(self, part: TrainingPart, team: Team) -> str:
        streams = [(self.extractor.streams[n].name, repr(self.extractor.layouts[n])) for n in team]
        recogniser = self.recogniser(team)
        data = (self._data_key(part.groups, team), part.states_from) if recogniser.learns else None
        return cache_key("models", recogniser.cache_key, self.task.name, self.plan.modelled, streams, data)

    def model(self, part: TrainingPart, team: Team) -> Model:
        key = self.model_key(part, team)
        if self.recogniser(team).learns:
            return self.cache.get(key, partial(self._fit, part, team))
        if key not in _PRETRAINED:
            if len(_PRETRAINED) >= PRETRAINED_KEPT:
                del _PRETRAINED[next(iter(_PRETRAINED))]
            _PRETRAINED[key] = self._fit(TrainingPart(()), team)
        return _PRETRAINED[key]

    def storing(self, part: TrainingPart, stream: int, owners: Array, scorer: Scorer) -> Scorer:
        """For `TrainedSystem.batches`. A pretrained model's scores are stored by recording, for all seeds."""
        team = next(team for team in self.teams if stream in team)
        recogniser = self.recogniser(team)
        if recogniser.cheap or not self.task.stores_scores(recogniser):
            return scorer
        transforms = self._data_key(part.groups, [stream]) if self._learns_transforms(stream) else None
        key = digest(self.model_key(part, team), transforms, stream)
        return stored_scorer(scorer, self.cache, key, np.zeros_like(owners) if recogniser.learns else owners)

    def _fit(self, part: TrainingPart, team: Team) -> Model:
        recogniser = self.recogniser(team)
        framings = {self.extractor.streams[n].name: self.extractor.layouts[n].framing for n in team}
        like = self.model(TrainingPart(part.states_from), team) if part.states_from else None
        data = TrainingData(self.task.name, self.plan.modelled, framings, partial(self._batches, part.groups), like)
        with blamed_on(f"The recogniser {recogniser.spec} failed to fit"):
            if not callable(getattr(model := recogniser.fit(data, self.seed), "score", None)):
                raise TypeError(f"fit must return a model with a score method, not {type(model).__name__}")
        return model

    @cached_property
    def _variants(self) -> list[list[str]]:
        """For each stream, under each training condition."""
        streams = range(len(self.extractor.streams))
        return [[self.extractor.variant(stream, condition) for condition in self.conditions] for stream in streams]

    def _data_key(self, groups: Groups, streams: Sequence[int]) -> str:
        return digest([self._variants[stream] for stream in streams], self.plan.shards_of(groups))

    def _batches(self, groups: Groups, names: Sequence[str]) -> Iterator[Labelled]:
        """Each shard under each condition that changes one of the named streams."""
        extractor = self.extractor
        streams = {stream.name: number for number, stream in enumerate(extractor.streams) if stream.name in names}
        transforms = {name: self._transforms(groups, stream) for name, stream in streams.items() if groups}
        distinct: dict[tuple[str, ...], Condition] = {}
        for place, condition in enumerate(self.conditions):
            distinct.setdefault(tuple(self._variants[stream][place] for stream in streams.values()), condition)
        for shard in self.plan.shards_of(groups):
            clean = {name: extractor.get(shard, stream, Condition()) for name, stream in streams.items()}
            # A token that lacks one of the streams would teach the model that silence is its word.
            if not (whole := ~np.any([features.missing for features in clean.values()], axis=0)).any():
                continue
            said = self.plan.labels[shard]
            words, kept = said.words.take(whole)
            taken = {name: extractor.segments(shard, stream).take(whole) for name, stream in streams.items()}
            segments = {name: own for name, (own, _) in taken.items()}
            labels, times, group = (
                read_only(said.labels[kept]),
                read_only(said.times[kept]),
                self.plan.shards[shard].group,
            )
            for condition in distinct.values():
                frames = {}
                for name, stream in streams.items():
                    features = (
                        extractor.get(shard, stream, condition, learning=True) if condition.steps else clean[name]
                    )
                    cut = features.frames if whole.all() else features.frames[taken[name][1]]
                    frames[name] = read_only(transformed(cut, transforms[name], extractor.layouts[stream], name))
                yield Labelled(frames, segments, labels, words, times, group, clean=not condition.steps)

    def _learns_transforms(self, stream: int) -> bool:
        return any(plugin.learns for plugin in self.extractor.streams[stream].features)

    def _transforms(self, groups: Groups, stream: int) -> list[Transform | None]:
        """One for each of the stream's feature plugins."""
        if not self._learns_transforms(stream):
            return [None] * len(self.extractor.streams[stream].features)
        key = cache_key("transform", self._data_key(groups, [stream]))
        return self.cache.get(key, partial(self._learn_transforms, groups, stream))

    def _learn_transforms(self, groups: Groups, stream: int) -> list[Transform | None]:
        frames, lengths, labels = self._sample_of_words(groups, stream)
        columns = np.split(frames, np.cumsum(self.extractor.layouts[stream].widths)[:-1], axis=1)
        learned: list[Transform | None] = []
        for plugin, own in zip(self.extractor.streams[stream].features, columns, strict=True):
            with blamed_on(f"The features {plugin.spec} failed to fit"):
                if plugin.learns and not len(labels):
                    raise UserError("it learns from words with times, and these sentences have none")
                learned.append(plugin.fit(own, lengths, labels) if plugin.learns else None)
        return learned

    def _sample_of_words(self, groups: Groups, stream: int) -> tuple[Array, ...]:
        """The frames of some words end to end, under every training condition, with their lengths and labels."""
        shards, rng, sample = self.plan.shards_of(groups), np.random.default_rng(0), []
        total_frames = sum(self.extractor.segments(shard, stream).total for shard in shards) * len(self.conditions)
        share = TRANSFORM_VALUES / (total_frames * sum(self.extractor.layouts[stream].widths))
        for shard in shards:
            starts, lengths, labels = self._words_within(shard, stream)
            for condition in self.conditions:
                kept = rng.random(len(labels)) < share
                frames, taken = (
                    self.extractor.get(shard, stream, condition, learning=True).frames,
                    Segments(lengths[kept]),
                )
                sample.append((frames[starts[kept][taken.owners] + taken.positions], lengths[kept], labels[kept]))
        return tuple(read_only(np.concatenate(arrays)) for arrays in zip(*sample, strict=True))

    def _words_within(self, shard: int, stream: int) -> tuple[Array, Array, Array]:
        """The first row, the number of frames and the label of each word whose place is known."""
        said, segments = self.plan.labels[shard], self.extractor.segments(shard, stream)
        framing, tokens = self.extractor.layouts[stream].framing, said.words.owners
        inner = segments.lengths[tokens, None] - 2 * framing.margin
        starts, stops = np.minimum(np.nan_to_num(np.rint(said.times * framing.rate)), inner).astype(np.int64).T
        known = (stops > starts) & ~self.extractor.get(shard, stream, Condition()).missing[tokens]
        return (segments.bounds[tokens] + framing.margin + starts)[known], (stops - starts)[known], said.labels[known]
