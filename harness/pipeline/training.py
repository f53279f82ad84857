"""Trains a system on a set of groups. Only here do labels reach features, recognisers and the grammar."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from harness.arrays import Array, read_only
from harness.data.splits import Groups
from harness.digests import digest
from harness.errors import UserError, blamed_on
from harness.execution.cache import Cache
from harness.execution.versions import code_of
from harness.interfaces.features import Transform
from harness.interfaces.recogniser import Labelled, Model, TrainingData
from harness.tasks.grammars import GrammarChoice
from harness.pipeline.plan import Plan
from harness.pipeline.recognition import Recognition, transformed
from harness.pipeline.systems import teams_of
from harness.registry.conditions import Condition
from harness.segments import Segments

TRANSFORM_VALUES = 25_000_000
"""A learned transform sees a sample of the training part with at most about this many values."""

Team = tuple[int, ...]


@dataclass
class Training:
    plan: Plan
    conditions: Sequence[Condition]
    """The models learn from one copy of the data for each."""
    name: str
    """Those conditions, as the user or the system spelled them."""
    grammar: GrammarChoice | None
    cache: Cache

    @cached_property
    def teams(self) -> list[Team]:
        return teams_of(self.plan.extraction.streams)

    @cached_property
    def _variants(self) -> list[list[str]]:
        extraction, streams = self.plan.extraction, range(len(self.plan.extraction.streams))
        return [[extraction.variant(s, extraction.chain(s, c)) for c in self.conditions] for s in streams]

    def data_key(self, groups: Groups, streams: Sequence[int]) -> str:
        code = code_of("pipeline", "search")
        return digest(code, [self._variants[stream] for stream in streams], self.plan.shards_of(groups))

    def learns(self, team: Team) -> bool:
        return self.plan.extraction.streams[team[0]].recogniser.learns

    def model_key(self, groups: Groups, team: Team, like: Groups = ()) -> str:
        extraction, vocabulary = self.plan.extraction, self.plan.vocabulary[: self.plan.modelled]
        streams = [(extraction.streams[s].name, repr(extraction.layouts[s])) for s in team]
        data = (self.data_key(groups, team), like) if self.learns(team) else code_of("pipeline", "search")
        recogniser, task = extraction.streams[team[0]].recogniser, extraction.signals.inventory.scoring.task
        return "models-" + digest(recogniser.cache_key, task, vocabulary, streams, data)

    def recognition(self, groups: Groups, like: Groups = ()) -> Recognition:
        """`like` is the groups of the models whose states these must have."""
        plan, extraction = self.plan, self.plan.extraction
        models = {stream: model for team in self.teams for model in [self.model(groups, team, like)] for stream in team}
        streams, vocabulary = range(len(extraction.streams)), plan.vocabulary[: plan.modelled]
        trained = np.bincount(plan.labels_of(groups), minlength=plan.modelled) > 0
        truths = (plan.truths[shard] for shard in plan.shards_of(groups))
        sentences = (labels.tolist() for truth in truths for labels in truth.words.split(truth.labels))
        grammar = self.grammar.make(vocabulary, sentences) if self.grammar else None
        transforms = [self.transforms(groups, stream) for stream in streams]
        return Recognition(
            extraction.streams, extraction.layouts, transforms, [models[s] for s in streams], trained, grammar
        )

    def model(self, groups: Groups, team: Team, like: Groups = ()) -> Model:
        """A pretrained one is not stored: it may be large, and `fit` only loads it."""
        extraction = self.plan.extraction
        recogniser, task = extraction.streams[team[0]].recogniser, extraction.signals.inventory.scoring.task

        def fit() -> Model:
            framings = {extraction.streams[stream].name: extraction.layouts[stream].framing for stream in team}
            batches = partial(self._batches, groups if recogniser.learns else ())
            pattern = self.model(like, team) if like and recogniser.learns else None
            data = TrainingData(task, self.plan.vocabulary[: self.plan.modelled], framings, batches, pattern)  # type: ignore[arg-type]
            with blamed_on(f"The recogniser {recogniser.spec} failed to fit"):
                if not callable(getattr(model := recogniser.fit(data, extraction.signals.seed), "score", None)):
                    raise TypeError(f"fit must return a model with a score method, not {type(model).__name__}")
            return model

        key = self.model_key(groups, team, like)
        if recogniser.learns:
            return self.cache.get(key, fit)
        return _PRETRAINED[key] if key in _PRETRAINED else _remember(key, fit())

    def _batches(self, groups: Groups, names: Sequence[str]) -> Iterator[Labelled]:
        extraction = self.plan.extraction
        streams = {stream.name: index for index, stream in enumerate(extraction.streams) if stream.name in names}
        transforms = {name: self.transforms(groups, stream) for name, stream in streams.items() if groups}
        variants = zip(*(self._variants[stream] for stream in streams.values()), strict=True)
        distinct = dict(reversed(list(zip(variants, self.conditions, strict=True))))
        for shard in self.plan.shards_of(groups):
            # A token that lacks one of the streams would teach the model that silence is its word.
            missing = np.any([extraction.get(shard, stream, ()).missing for stream in streams.values()], axis=0)
            if not len(tokens := np.flatnonzero(~missing)):
                continue
            truth = self.plan.truths[shard]
            words, said = truth.words.take(tokens)
            taken = {name: extraction.segments(shard, stream).take(tokens) for name, stream in streams.items()}
            segments = {name: own for name, (own, _) in taken.items()}
            labels, times = read_only(truth.labels[said]), read_only(truth.times[said])
            for condition in (condition for condition in self.conditions if condition in distinct.values()):
                frames = {}
                for name, stream in streams.items():
                    cut = extraction.get(shard, stream, extraction.chain(stream, condition), learning=True).frames
                    cut = cut[taken[name][1]] if missing.any() else cut
                    frames[name] = read_only(transformed(cut, transforms[name], extraction.layouts[stream], name))
                yield Labelled(
                    frames, segments, labels, words, times, extraction.shards[shard].group, not condition.steps
                )

    def transforms(self, groups: Groups, stream: int) -> list[Transform | None]:
        """One for each of the stream's feature plugins."""
        parts = self.plan.extraction.streams[stream].parts
        if not any(part.learns for part in parts):
            return [None] * len(parts)
        return self.cache.get(f"transform-{self.data_key(groups, [stream])}", lambda: self._learn(groups, stream))

    def _learn(self, groups: Groups, stream: int) -> list[Transform | None]:
        extraction, shards = self.plan.extraction, self.plan.shards_of(groups)
        widths, rng, sample = extraction.layouts[stream].widths, np.random.default_rng(0), []
        values = sum(extraction.segments(shard, stream).total for shard in shards) * sum(widths) * len(self.conditions)
        for shard in shards:
            starts, lengths, labels = self._words_within(shard, stream)
            for condition in self.conditions:
                kept = rng.random(len(labels)) < TRANSFORM_VALUES / values
                frames = extraction.get(shard, stream, extraction.chain(stream, condition), learning=True).frames
                taken = Segments(lengths[kept])
                sample.append((frames[starts[kept][taken.owners] + taken.positions], lengths[kept], labels[kept]))
        frames, lengths, labels = (read_only(np.concatenate(arrays)) for arrays in zip(*sample, strict=True))
        learned: list[Transform | None] = []
        for part, own in zip(
            extraction.streams[stream].parts, np.split(frames, np.cumsum(widths)[:-1], axis=1), strict=True
        ):
            with blamed_on(f"The features {part.spec} failed to fit"):
                if part.learns and not len(labels):
                    raise UserError("it learns from words with times, and these sentences have none")
                learned.append(part.fit(own, lengths, labels) if part.learns else None)
        return learned

    def _words_within(self, shard: int, stream: int) -> tuple[Array, Array, Array]:
        """The first row, the frames and the label of each word whose place is known."""
        truth, segments = self.plan.truths[shard], self.plan.extraction.segments(shard, stream)
        framing, first = self.plan.extraction.layouts[stream].framing, segments.bounds[truth.words.owners]
        inner = segments.lengths[truth.words.owners, None] - 2 * framing.margin
        edges = np.rint(truth.times * framing.rate) if self.grammar else inner * [0, 1]
        starts, stops = np.minimum(np.nan_to_num(edges), inner).astype(np.int64).T
        known = (stops > starts) & ~self.plan.extraction.get(shard, stream, ()).missing[truth.words.owners]
        return (first + framing.margin + starts)[known], (stops - starts)[known], truth.labels[known]


_PRETRAINED: dict[str, Model] = {}
"""Each process loads such a model once."""


def _remember(key: str, model: Model) -> Model:
    while len(_PRETRAINED) >= 8:
        del _PRETRAINED[next(iter(_PRETRAINED))]
    return _PRETRAINED.setdefault(key, model)
