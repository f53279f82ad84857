"""Builds a benchmark on recordings from the options of `run`, `fit`, `export` or `corpus check`."""

import logging
from dataclasses import dataclass
from typing import Any, Self

from harness.api.options import Options
from harness.data.corpora import ReaderSettings, open_corpus
from harness.data.inventory import Inventory
from harness.data.splits import Split, Splitting
from harness.data.stocktaking import take_inventory
from harness.evaluation.benchmark import Benchmark
from harness.evaluation.recording_source import RecordingSource
from harness.evaluation.results import FitNoise
from harness.evaluation.rules import RuleChoice, has_uneven_classes, learns_from_labels
from harness.execution.cache import Cache
from harness.execution.workers import Workers
from harness.interfaces.corpus import Corpus
from harness.interfaces.metric import Metric
from harness.interfaces.presets import Suite
from harness.pipeline.plan import make_extractor, make_plan
from harness.pipeline.signals import Signals
from harness.pipeline.systems import SystemChoice, choose_system, setting_of
from harness.pipeline.training import Trainer
from harness.registry.conditions import Condition, StreamKinds, applicable, choose_conditions, label_choice
from harness.registry.discovery import Registry
from harness.registry.specs import Choice, choose_metric
from harness.tasks import TASKS, Task

log = logging.getLogger("harness")


@dataclass(frozen=True)
class Experiment:
    options: Options
    registry: Registry
    corpus: Corpus
    task: Task
    system: SystemChoice
    metric: Metric

    @classmethod
    def of(cls, options: Options, registry: Registry) -> Self:
        """Checks all that can be checked without reading the corpus."""
        task = TASKS[options.task].of(options.given)
        for conditions in ((options.noise, options.suite), (options.train_noise,), (options.fit_noise,)):
            choose_conditions(registry, *conditions)
        corpus = open_corpus(registry, options.corpus)
        system = choose_system(registry, options.features, options.recogniser, corpus.system)
        return cls(options, registry, corpus, task, system, choose_metric(registry, options.metric))

    def inventory(self, workers: Workers, sample: int | None = None) -> Inventory:
        inventory = take_inventory(self.corpus, self.task, workers, "experiment", sample or self.options.limit)
        inventory.require_usable()
        return inventory

    def split(self, inventory: Inventory, seed: int) -> Split:
        return inventory.split(Splitting(self.options.folds, self.options.split_by), seed)

    def signals(self, inventory: Inventory, seed: int) -> Signals:
        return Signals(inventory, self.system.settings.sample_rate, seed)

    def test_conditions(self, streams: StreamKinds) -> list[Condition]:
        conditions = choose_conditions(self.registry, self.options.noise, self.options.suite, streams.domain)
        return applicable(conditions, streams, "testing")

    @property
    def fit_noise(self) -> FitNoise:
        default, asked = self.registry.default(Suite), self.options.fit_noise

        def labels(choice: Choice) -> list[str]:
            return [condition.label for condition in choose_conditions(self.registry, choice)]

        if labels(default) == labels(asked or default):
            return FitNoise(default, True)
        return FitNoise(label_choice(self.registry, asked), False)

    def benchmark(
        self,
        inventory: Inventory,
        split: Split,
        seed: int,
        choice: RuleChoice,
        cache: Cache,
        for_saved_model: bool = False,
    ) -> Benchmark:
        """The benchmark of one seed.

        `for_saved_model` is for `fit`, which calibrates even a blind rule under the conditions of `--fit-noise`.
        """
        streams = self.system.streams(inventory.streams.kinds, self.task.name)
        in_use = StreamKinds({s.signal: inventory.streams.kinds[s.signal] for s in streams}, inventory.streams.domain)
        plan = make_plan(inventory, split, seed)
        extractor = make_extractor(plan, self.signals(inventory, seed), streams, cache)
        can_fit = all(fold.development for fold in split.folds)
        rules = choice.for_setting(
            setting_of(self.task, streams, plan.modelled), can_fit, has_uneven_classes(self.task, split)
        )
        self.task.check_vocabulary(plan.modelled)

        def conditions_of(text: Choice | None, purpose: str) -> list[Condition]:
            return applicable(choose_conditions(self.registry, text, domain=in_use.domain), in_use, purpose)

        testing = self.test_conditions(in_use)
        training = conditions_of(self._train_noise, "training")
        fitted = [rule.spec for rule in rules if learns_from_labels(rule)]
        fitting = []
        if fitted or (for_saved_model and self.options.fit_noise):
            fitting = conditions_of(self.options.fit_noise or self.fit_noise.name, "fitting")
        if not self.options.fit_noise and {c.label for c in fitting} - {c.label for c in testing}:
            message = "%s will be fitted on the %d conditions of the suite '%s'. --fit-noise chooses others."
            log.info(message, ", ".join(fitted), len(fitting), self.fit_noise.name)
        source = RecordingSource(
            inventory,
            Trainer(self.task, plan, extractor, training, ReaderSettings.of(self.corpus), seed, cache),
            {condition.label: condition for condition in (*fitting, *training, *testing)},
            self.recorded_options,
            label_choice(self.registry, self._train_noise),
        )
        return Benchmark(source, rules, [c.label for c in testing], [c.label for c in fitting], self.metric)

    @property
    def recorded_options(self) -> dict[str, Any]:
        """What sets the board and the system, as keywords of `run`."""
        recorded = {**self.task.board_options, **self.system.options, "folds": self.options.folds}
        if self.options.limit:
            recorded["limit"] = self.options.limit
        if self.options.split_by:
            recorded["split"] = self.options.split_by
        if self.options.train_noise is not None:
            recorded["train_noise"] = label_choice(self.registry, self.options.train_noise)
        return recorded | self.task.system_options

    @property
    def _train_noise(self) -> Choice:
        if self.options.train_noise is not None:
            return self.options.train_noise
        return self.registry.as_meant_by(self.system.settings, self.system.settings.train_noise)
