"""Evidence from recordings: corruption, features, stream models and their scores."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, zip_longest
from typing import NamedTuple

import numpy as np

from harness.arrays import Array
from harness.digests import digest
from harness.execution.versions import code_of
from harness.execution.workers import Workers
from harness.experiment.folds import Groups
from harness.experiment.plan import Plan
from harness.experiment.recognisers import Training
from harness.experiment.source import BATCH_VALUES, Batch
from harness.hmm.model import WordModels
from harness.interfaces.evidence import Evidence, StreamEvidence
from harness.interfaces.features import Transform
from harness.interfaces.fusion import Setting
from harness.interfaces.plugin import Plugin
from harness.registry.conditions import Condition

DEVELOPMENT_TOKENS = 4000
"""Rules fit on a sample of about this many tokens, each under every condition of the fit."""
CHAINS_PER_TASK = 8


class Part(NamedTuple):
    shard: int
    trained_on: Groups


class Recogniser(NamedTuple):
    models: Sequence[WordModels]
    """One for each team of streams."""
    transforms: Sequence[Transform]
    trained: Array


@dataclass
class RecordingSource:
    plan: Plan
    training: Training
    conditions: Mapping[str, Condition]
    """Every condition of the run, by label: those of testing, fitting and training."""
    _recognisers: dict[Groups, Recogniser] = field(default_factory=dict)

    @property
    def setting(self) -> Setting:
        return Setting(tuple(s.name for s in self.plan.extraction.streams), len(self.training.teams) == 1)

    @property
    def plugins(self) -> list[Plugin]:
        extraction = self.plan.extraction
        return [
            extraction.signals.inventory.decoding.corpus,
            *(step for condition in self.conditions.values() for step in condition.steps),
            *(part for stream in extraction.streams for part in stream.parts),
        ]

    def key(self, condition: str) -> str:
        extraction, folds = self.plan.extraction, self.plan.split.folds
        streams = range(len(extraction.streams))
        variants = [extraction.variant(s, extraction.chain(s, self.conditions[condition])) for s in streams]
        models = [(self.training.key("models", fold.train, streams), fold.test, fold.development) for fold in folds]
        return digest(code_of(), self.setting.streams, variants, models)

    def test_parts(self) -> list[list[Part]]:
        folds = self.plan.split.folds
        return [[Part(shard, fold.train) for shard in self.training.shards(fold.test)] for fold in folds]

    def development_parts(self, fold: int) -> list[Part]:
        held_out = self.plan.split.folds[fold].development
        by_group = [[Part(shard, train) for shard in self.training.shards((group,))] for group, train in held_out]
        parts = [part for turn in zip_longest(*by_group) for part in turn if part]
        tokens = np.cumsum([len(self.plan.extraction.shards[part.shard].labels) for part in parts])
        return parts[: np.searchsorted(tokens, DEVELOPMENT_TOKENS) + 1]

    def prepare(self, workers: Workers, needs: Mapping[Part, set[str]]) -> None:
        training, extraction, cache = self.training, self.plan.extraction, self.training.cache
        to_train = [
            (groups, team, words)
            for groups in sorted({part.trained_on for part in needs})
            for team in training.teams
            for words in training.word_sets(groups, team)
            if training.models_key(groups, team, words) not in cache
        ]
        wanted: dict[int, set[str]] = defaultdict(set)
        for part, conditions in needs.items():
            wanted[part.shard] |= conditions
        for groups in {groups for groups, _, _ in to_train}:
            for shard in training.shards(groups):
                wanted[shard] |= {condition.label for condition in training.conditions}

        to_extract = []
        for stream in range(len(extraction.streams)):
            chains = {label: extraction.chain(stream, condition) for label, condition in self.conditions.items()}
            variants = {label: extraction.variant(stream, chain) for label, chain in chains.items()}
            for shard, conditions in sorted(wanted.items()):
                distinct = {variants[label]: label for label in sorted(conditions)}.values()
                missing = [label for label in distinct if extraction.key(shard, stream, chains[label]) not in cache]
                for start in range(0, len(missing), CHAINS_PER_TASK):
                    to_extract.append((shard, stream, missing[start : start + CHAINS_PER_TASK]))
        to_learn = {(groups, s) for groups, team, _ in to_train for s in team if training.learns(s)}
        workers.map("Extracting features", self.extract, to_extract)
        workers.map("Learning transforms", self.learn, sorted(to_learn))
        workers.map("Training models", self.train, to_train)

    def extract(self, shard: int, stream: int, conditions: Sequence[str]) -> None:
        extraction = self.plan.extraction
        extraction.make(shard, stream, [extraction.chain(stream, self.conditions[label]) for label in conditions])

    def learn(self, groups: Groups, stream: int) -> None:
        self.training.transform(groups, stream)

    def train(self, groups: Groups, team: Sequence[int], words: range) -> None:
        self.training.word_models(groups, team, words)

    def _recogniser(self, groups: Groups) -> Recogniser:
        if groups not in self._recognisers:
            training = self.training
            models = [training.models(groups, team) for team in training.teams]
            for mixtures in (mixtures for team in models for mixtures in team.streams):
                mixtures.log_likelihoods(mixtures.means[0, :1])  # loads the kernels before anything is timed
            transforms = [training.transform(groups, stream) for team in training.teams for stream in team]
            self._recognisers[groups] = Recogniser(models, transforms, training.token_counts(groups) > 0)
        return self._recognisers[groups]

    def batches(self, part: Part, conditions: Sequence[str]) -> Iterator[Batch]:
        extraction, recogniser = self.plan.extraction, self._recogniser(part.trained_on)
        shard, streams = extraction.shards[part.shard], range(len(extraction.streams))
        chains = {label: [extraction.chain(s, self.conditions[label]) for s in streams] for label in conditions}
        lengths = [layout.lengths(shard.spans) for layout in extraction.layouts]
        bounds = [np.cumsum([0, *stream_lengths]) for stream_lengths in lengths]
        sizes = np.max([b * layout.states for b, layout in zip(bounds, extraction.layouts, strict=True)], axis=0)
        marks = np.searchsorted(sizes, np.arange(0, sizes[-1], max(BATCH_VALUES // self.plan.modelled, 1)))
        variants = {label: [(s, extraction.variant(s, chains[label][s])) for s in streams] for label in conditions}
        last_use = {variant: label for label in conditions for variant in variants[label]}
        extracted = {}

        for first, last in pairwise(np.unique([*marks, len(shard.labels)])):
            scorers = {}
            for team, models in zip(self.training.teams, recogniser.models, strict=True):
                decoder = models.decoder(lengths[team[0]][first:last], self.training.system.scoring == "forward")
                scorers.update({s: (mixtures, decoder) for s, mixtures in zip(team, models.streams, strict=True)})
            scored: dict[tuple[int, str], tuple[StreamEvidence, float]] = {}
            for label in conditions:
                for s, variant in enumerate(variants[label]):
                    if variant not in extracted:
                        extracted[variant] = extraction.get(part.shard, s, chains[label][s])
                    if variant not in scored:
                        (mixtures, decoder), started = scorers[s], time.perf_counter()
                        frames = recogniser.transforms[s](extracted[variant].frames[bounds[s][first] : bounds[s][last]])
                        scores = mixtures.log_likelihoods(frames)
                        evidence = StreamEvidence(extraction.streams[s].name, frames.copy(), scores, decoder)
                        scored[variant] = evidence, time.perf_counter() - started
                found, seconds = zip(*(scored[variant] for variant in variants[label]), strict=True)
                measured = {k: v for variant in variants[label] for k, v in extracted[variant].measured.items()}
                labels = shard.labels[first:last]
                yield Batch(label, Evidence(found), labels, recogniser.trained, sum(seconds), {} if first else measured)
                for variant in variants[label]:
                    if last_use[variant] == label:
                        del scored[variant], extracted[variant]
