"""Trains a system on some groups of a corpus. Only here do labels reach features, recognisers and the grammar."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from harness.arrays import Array, read_only
from harness.data.corpora import ReaderSettings
from harness.data.splits import Groups
from harness.digests import digest
from harness.errors import UserError, blamed_on
from harness.execution.cache import Cache, cache_key
from harness.interfaces.features import Transform
from harness.interfaces.framing import StreamInputs
from harness.interfaces.joint import JointModel, JointScorer
from harness.interfaces.recogniser import Labelled, Model, Recogniser, TrainingData
from harness.pipeline.features import Extractor
from harness.pipeline.plan import Plan
from harness.pipeline.stored_scores import ScoreStore
from harness.pipeline.systems import Team, teams_of
from harness.pipeline.trained_system import TrainedStream, TrainedSystem, transformed
from harness.registry.conditions import Condition
from harness.segments import Segments
from harness.tasks import Task
from harness.tasks.batch import Vocabulary
from harness.tasks.joint import TrainedJoint, fastest, in_step

TRANSFORM_VALUES = 25_000_000
"""A learned transform sees a sample of the training part with at most about this many values."""
PRETRAINED_KEPT = 8

_PRETRAINED: dict[str, Model] = {}
"""Each process loads a pretrained model once. It is not put in the cache, as it may be large."""


class TrainingPart(NamedTuple):
    """What one system is trained on."""

    groups: Groups
    outer: Groups = ()
    """For an inner fold's system, the training groups of the enclosing fold. Otherwise empty."""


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
        models: dict[int, Model] = {}
        for team in self.teams:
            models |= dict.fromkeys(team, self.model(part, team))
        streams = [
            TrainedStream(stream, layout, self._transforms(part.groups, number), models[number])
            for number, (stream, layout) in enumerate(zip(self.extractor.streams, self.extractor.layouts, strict=True))
        ]
        words = self.plan.modelled
        labelled = (self.plan.labels[shard] for shard in self.plan.shards_of(part.groups))
        sentences = (labels.tolist() for said in labelled for labels in said.words.split(said.labels))
        counts = np.bincount(self.plan.labels_of(part.groups), minlength=len(words))
        vocabulary = Vocabulary(words, counts > 0, self.task.grammar_for(words, sentences), counts)
        return TrainedSystem(self.task, streams, vocabulary, self.extractor.signals.sample_rate, self.reader)

    def model_key(self, part: TrainingPart, team: Team) -> str:
        streams = [(self.extractor.streams[n].name, repr(self.extractor.layouts[n])) for n in team]
        recogniser = self.recogniser(team)
        outer = part.outer if self.needs_outer(part, team) else ()
        data = (self._data_key(part.groups, team), outer) if recogniser.learns else None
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

    def score_store(self, part: TrainingPart, stream: int) -> ScoreStore:
        team = next(team for team in self.teams if stream in team)
        recogniser = self.recogniser(team)
        if recogniser.cheap or not self.task.stores_scores(recogniser):
            return ScoreStore(self.cache)
        transforms = self._data_key(part.groups, [stream]) if self._learns_transforms(stream) else None
        return ScoreStore(self.cache, digest(self.model_key(part, team), transforms, stream), not recogniser.learns)

    def joint_model(self, rule: JointModel, part: TrainingPart, conditions: Sequence[Condition]) -> TrainedJoint:
        """The rule, trained on all streams under these conditions. The streams' learned transforms are the system's."""
        streams, layouts = self.extractor.streams, self.extractor.layouts
        lead = fastest([layout.framing.rate for layout in layouts])

        def batches(names: Sequence[str]) -> Iterator[Labelled]:
            all_names = [stream.name for stream in streams]
            for batch in self._batches(part.groups, conditions, all_names):
                none_missing = np.zeros(len(batch.segments[all_names[0]]), bool)
                inputs = {
                    name: StreamInputs(batch.frames[name], batch.segments[name], layout.framing, none_missing)
                    for name, layout in zip(all_names, layouts, strict=True)
                }
                frames, segments = in_step(inputs)
                yield replace(
                    batch, frames={name: frames[name] for name in names}, segments=dict.fromkeys(names, segments)
                )

        def train() -> JointScorer:
            like = self.joint_model(rule, TrainingPart(part.outer), conditions).scorer if part.outer else None
            framings = dict.fromkeys((stream.name for stream in streams), layouts[lead].framing)
            data = TrainingData(self.task.name, self.plan.modelled, framings, batches, like, streams[lead].recogniser)
            return _with_score_method(rule.train(data, self.seed), "train")

        variants = [[self.extractor.variant(n, condition) for condition in conditions] for n in range(len(streams))]
        system = [self.model_key(part, team) for team in self.teams]
        scorer = self.cache.get(cache_key("models", rule.cache_key, system, variants, part), train)
        return TrainedJoint(stream=rule.name, scorer=scorer)

    def _fit(self, part: TrainingPart, team: Team) -> Model:
        recogniser = self.recogniser(team)
        framings = {self.extractor.streams[n].name: self.extractor.layouts[n].framing for n in team}
        outer = self.model(TrainingPart(part.outer), team) if self.needs_outer(part, team) else None
        with blamed_on(f"The recogniser {recogniser.spec} failed to fit"):
            if outer and self._derives_held_out(team):
                (held_out,) = set(part.outer) - set(part.groups)
                if (derived := recogniser.without_group(outer, held_out)) is not None:
                    return derived
            batches = partial(self._batches, part.groups, self.conditions)
            like = outer if self.task.states_follow_data else None
            data = TrainingData(self.task.name, self.plan.modelled, framings, batches, like)
            return _with_score_method(recogniser.fit(data, self.seed), "fit")

    def needs_outer(self, part: TrainingPart, team: Team) -> bool:
        """Whether a development model depends on the fold's own. If not, folds can share it."""
        return bool(part.outer) and (self.task.states_follow_data or self._derives_held_out(team))

    def _derives_held_out(self, team: Team) -> bool:
        """Whether a development model can be derived from the fold's. A learned transform would differ between them."""
        return self.recogniser(team).derives_held_out and not any(map(self._learns_transforms, team))

    @cached_property
    def _variants(self) -> list[list[str]]:
        """What identifies each stream's features under each training condition."""
        streams = range(len(self.extractor.streams))
        return [[self.extractor.variant(stream, condition) for condition in self.conditions] for stream in streams]

    def _data_key(self, groups: Groups, streams: Sequence[int]) -> str:
        return digest([self._variants[stream] for stream in streams], self.plan.shards_of(groups))

    def _batches(self, groups: Groups, conditions: Sequence[Condition], names: Sequence[str]) -> Iterator[Labelled]:
        """Each shard under each condition that changes one of the named streams."""
        extractor = self.extractor
        streams = {stream.name: number for number, stream in enumerate(extractor.streams) if stream.name in names}
        transforms = {name: self._transforms(groups, stream) for name, stream in streams.items() if groups}
        distinct: dict[tuple[str, ...], Condition] = {}
        for condition in conditions:
            distinct.setdefault(tuple(extractor.variant(stream, condition) for stream in streams.values()), condition)
        for shard in self.plan.shards_of(groups):
            clean = {name: extractor.get(shard, stream, Condition()) for name, stream in streams.items()}
            # A token that lacks one of the streams would teach the model that silence is its word.
            whole = ~np.any([features.missing for features in clean.values()], axis=0)
            if not whole.any():
                continue
            said = self.plan.labels[shard]
            words, kept = said.words.take(whole)
            all_segments = {name: extractor.segments(shard, stream) for name, stream in streams.items()}
            segments = {name: Segments(all_segments[name].lengths[whole]) for name in streams}
            labels, times = read_only(said.labels[kept]), read_only(said.times[kept])
            group = self.plan.shards[shard].group
            for condition in distinct.values():
                frames = {}
                for name, stream in streams.items():
                    if condition.steps:
                        features = extractor.get(shard, stream, condition, for_fitting=True)
                    else:
                        features = clean[name]
                    cut = features.frames if whole.all() else features.frames[whole[all_segments[name].owners]]
                    frames[name] = read_only(transformed(cut, transforms[name], extractor.layouts[stream], name))
                yield Labelled(frames, segments, labels, words, times, group, clean=not condition.steps)

    def _learns_transforms(self, stream: int) -> bool:
        return any(plugin.learns for plugin in self.extractor.streams[stream].features)

    def _transforms(self, groups: Groups, stream: int) -> list[Transform | None]:
        """What each of the stream's feature plugins learns from these groups. None for one that learns nothing."""
        if not self._learns_transforms(stream):
            return [None] * len(self.extractor.streams[stream].features)
        key = cache_key("transform", self._data_key(groups, [stream]))
        return self.cache.get(key, partial(self._learn_transforms, groups, stream))

    def _learn_transforms(self, groups: Groups, stream: int) -> list[Transform | None]:
        frames, lengths, labels = self._sample_of_words(groups, stream)
        columns = self.extractor.layouts[stream].by_plugin(frames)
        learned: list[Transform | None] = []
        for plugin, plugin_frames in zip(self.extractor.streams[stream].features, columns, strict=True):
            with blamed_on(f"The features {plugin.spec} failed to fit"):
                if plugin.learns and not len(labels):
                    raise UserError("it learns from words with times, and these sentences have none")
                learned.append(plugin.fit(plugin_frames, lengths, labels) if plugin.learns else None)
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
                frames = self.extractor.get(shard, stream, condition, for_fitting=True).frames
                taken = Segments(lengths[kept])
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


def _with_score_method(model: Any, method: str) -> Any:
    if not callable(getattr(model, "score", None)):
        raise TypeError(f"{method} must return a model with a score method, not {type(model).__name__}")
    return model
