"""Evidence from recordings: they are corrupted and featurised, and scored by models that are trained for each fold."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product, zip_longest
from typing import Any, NamedTuple

import numpy as np

from harness.arrays import Array
from harness.data.inventory import Inventory
from harness.digests import digest
from harness.evaluation.provenance import Provenance
from harness.evaluation.recording_provenance import describe_recordings
from harness.evaluation.source import EvidenceSource
from harness.execution.workers import Workers
from harness.interfaces.fusion import FusionRule, Setting
from harness.interfaces.joint import JointModel
from harness.interfaces.plugin import Plugin
from harness.pipeline.shard_scoring import ShardScorer
from harness.pipeline.systems import Team, setting_of
from harness.pipeline.trained_system import TrainedSystem
from harness.pipeline.training import Trainer, TrainingPart
from harness.registry.conditions import Condition
from harness.tasks.batch import Batch

CONDITIONS_PER_TASK = 8
SYSTEMS_KEPT = 12


class ShardPart(NamedTuple):
    """A shard, as one system scores it."""

    shard: int
    trained_on: TrainingPart
    for_fitting: bool = False
    """Whether rules are fitted on it."""


@dataclass
class RecordingSource(EvidenceSource):
    inventory: Inventory
    trainer: Trainer
    conditions: Mapping[str, Condition]
    """Every condition of the run, by label: those of testing, fitting and training."""
    options: Mapping[str, Any]
    """The keywords of `run` that set the board and the system."""
    train_noise: str
    """The training conditions, as the user or the system spelled them."""
    _systems: dict[TrainingPart, TrainedSystem] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.plan, self.extractor = self.trainer.plan, self.trainer.extractor
        self.task, self.split, self.seed = self.trainer.task, self.plan.split, self.trainer.seed

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_systems": {}}

    @cached_property
    def setting(self) -> Setting:
        return setting_of(self.task, self.extractor.streams, self.plan.modelled)

    @property
    def words(self) -> Sequence[str]:
        return self.plan.vocabulary

    @cached_property
    def provenance(self) -> Provenance:
        ids = self.split.items.take(self.tested).ids
        return describe_recordings(
            self.inventory, self.trainer, self.conditions, self.options, self.train_noise, ids, self.plugins
        )

    @property
    def plugins(self) -> list[Plugin]:
        return [*self.extractor.plugins, *(step for condition in self.conditions.values() for step in condition.steps)]

    def key(self, condition: str) -> str:
        return digest(self._models_key, self._variants[condition])

    def test_parts(self, fold: int) -> list[ShardPart]:
        groups = self.split.folds[fold]
        return [ShardPart(shard, TrainingPart(groups.train)) for shard in self.plan.shards_of(groups.test)]

    def development_parts(self, fold: int) -> list[ShardPart]:
        """Shards of the fold's training part or `dev` part, each scored by a system that was not trained on it."""
        outer, by_group = self.split.folds[fold], []
        for group, train in outer.development:
            trained_on = TrainingPart(train, () if train == outer.train else outer.train)
            by_group.append([ShardPart(shard, trained_on, for_fitting=True) for shard in self.plan.shards_of((group,))])
        # Inner models that copy a fold's states can't serve another fold. To train fewer, one group is used up first.
        turns = by_group if self.task.states_follow_data else zip_longest(*by_group)
        parts = [part for turn in turns for part in turn if part]
        words = np.cumsum([len(self.plan.labels[part.shard].labels) for part in parts])
        return parts[: np.searchsorted(words, self.task.development_words) + 1]

    def items_of(self, part: ShardPart) -> Array:
        return self.plan.shards[part.shard].items

    def front_end(self, fold: int, workers: Workers | None = None) -> TrainedSystem:
        trained_on = TrainingPart(self.split.folds[fold].train)
        if workers:
            self.prepare(workers, {ShardPart(0, trained_on): set()})
        return self._system(trained_on)

    def batches(self, part: ShardPart, conditions: Sequence[str]) -> Iterator[Batch]:
        stores = [self.trainer.score_store(part.trained_on, stream) for stream in range(len(self.extractor.streams))]
        scorer = ShardScorer(self._system(part.trained_on), self.extractor, part.shard, part.for_fitting, stores)
        return scorer.batches([self.conditions[label] for label in conditions])

    def training_parts(self, fold: int) -> list[ShardPart]:
        train = self.split.folds[fold].train
        return [ShardPart(shard, TrainingPart(train)) for shard in self.plan.shards_of(train)]

    def joint_model(self, rule: JointModel, fold: int, conditions: Sequence[str]) -> FusionRule:
        fit_conditions = [self.conditions[label] for label in conditions]
        return self.trainer.joint_model(rule, TrainingPart(self.split.folds[fold].train), fit_conditions)

    def joint_stand_in(self, rule: JointModel, fold: int, conditions: Sequence[str]) -> tuple[FusionRule, Array]:
        parts = self.development_parts(fold)
        items = np.concatenate([self.items_of(part) for part in parts if part.trained_on == parts[0].trained_on])
        fit_conditions = [self.conditions[label] for label in conditions]
        return self.trainer.joint_model(rule, parts[0].trained_on, fit_conditions), items

    def prepare(self, workers: Workers, needs: Mapping[ShardPart, set[str]]) -> None:
        trainer, streams = self.trainer, self.extractor.streams
        parts = {part.trained_on for part in needs}
        parts |= {TrainingPart(inner.outer) for inner in parts if inner.outer}
        by_key = {
            trainer.model_key(trained_on, team): (trained_on, team)
            for trained_on in sorted(parts, key=_largest_first)
            for team in trainer.teams
            if trainer.recogniser(team).learns
        }
        untrained = [task for key, task in by_key.items() if key not in trainer.cache]
        wanted: dict[tuple[int, int], set[str]] = defaultdict(set)
        for (part, conditions), stream in product(needs.items(), range(len(streams))):
            wanted[stream, part.shard] |= conditions
        for trained_on, team in untrained:
            for stream, shard in product(team, self.plan.shards_of(trained_on.groups)):
                wanted[stream, shard] |= {condition.label for condition in trainer.conditions}
        has_networks = any(stream.recogniser.front_end() for stream in streams)
        workers.map("Extracting features", self.extract, list(self._missing_features(wanted)), apart=has_networks)
        risky = any(stream.recogniser.isolated or workers.registry.is_foreign(stream.recogniser) for stream in streams)
        dependent = [task for task in untrained if trainer.needs_outer(*task)]
        workers.map("Training models", self.train, [task for task in untrained if task not in dependent], risky)
        workers.map("Training development models", self.train, dependent, risky)

    def extract(self, shard: int, stream: int, conditions: Sequence[str]) -> None:
        self.extractor.store(shard, stream, [self.conditions[label] for label in conditions])

    def train(self, trained_on: TrainingPart, team: Team) -> None:
        self.trainer.model(trained_on, team)

    def _missing_features(self, wanted: Mapping[tuple[int, int], set[str]]) -> Iterator[tuple[int, int, list[str]]]:
        """The tasks for `extract`. `wanted` has the conditions of each stream and shard."""
        for (stream, shard), labels in sorted(wanted.items()):
            distinct = {self._variants[label][stream]: label for label in sorted(labels)}.values()
            missing = [
                label for label in distinct if not self.extractor.is_ready(shard, stream, self.conditions[label])
            ]
            for start in range(0, len(missing), CONDITIONS_PER_TASK):
                yield shard, stream, missing[start : start + CONDITIONS_PER_TASK]

    def _system(self, trained_on: TrainingPart) -> TrainedSystem:
        if trained_on not in self._systems:
            if len(self._systems) >= SYSTEMS_KEPT:
                del self._systems[next(iter(self._systems))]
            self._systems[trained_on] = self.trainer.system(trained_on)
        return self._systems[trained_on]

    @cached_property
    def _variants(self) -> dict[str, list[str]]:
        """By condition, what identifies each stream's features."""
        streams = range(len(self.extractor.streams))
        return {
            label: [self.extractor.variant(stream, condition) for stream in streams]
            for label, condition in self.conditions.items()
        }

    @cached_property
    def _models_key(self) -> str:
        trainer = self.trainer
        models = [
            trainer.model_key(TrainingPart(fold.train), team) for fold in self.split.folds for team in trainer.teams
        ]
        return digest(models, [condition.fingerprint for condition in trainer.conditions])


def _largest_first(part: TrainingPart) -> tuple[int, TrainingPart]:
    return -len(part.groups), part
