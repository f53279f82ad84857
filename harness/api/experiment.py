"""From the options of `run`, which `fit`, `export` and `corpus check` share, to evidence for each seed."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from harness.data.corpora import open_corpus
from harness.data.splits import Split, Splitting
from harness.data.inventory import Inventory, take_inventory
from harness.data.listing import Scoring
from harness.errors import UserError
from harness.tasks.candidates import MAX_NBEST, NBEST
from harness.evaluation.evaluation import Evaluation
from harness.evaluation.recordings import Recordings, setting_of
from harness.evaluation.rows import Fitting
from harness.evaluation.rules import RuleChoice
from harness.execution.cache import Cache
from harness.execution.workers import Workers
from harness.interfaces.corpus import Corpus
from harness.interfaces.presets import Suite
from harness.tasks.grammars import DEFAULT as DEFAULT_GRAMMAR
from harness.tasks.grammars import GrammarChoice
from harness.pipeline.plan import make_plan
from harness.pipeline.signals import Signals
from harness.pipeline.systems import SystemChoice, choose_system
from harness.pipeline.training import Training
from harness.registry.conditions import Condition, Streams, applicable, choose_conditions, label_choice
from harness.registry.discovery import Registry
from harness.registry.specs import Choice

log = logging.getLogger("harness")


@dataclass(frozen=True)
class Experiment:
    """Making one checks all that can be checked without reading the corpus."""

    registry: Registry
    corpus: Corpus
    scoring: Scoring
    splitting: Splitting
    system: SystemChoice
    grammar: GrammarChoice | None
    nbest: int
    noise: Choice | None
    suite: Choice | None
    train_noise: Choice | None
    fit_noise: Choice | None

    @classmethod
    def of(
        cls,
        registry: Registry,
        corpus: Choice | Path | None,
        *,
        task: str = "words",
        words: str | Sequence[str] = "all",
        count: str = "words",
        normalise: str = "standard",
        folds: int = 5,
        split: str | None = None,
        features: Choice | None = None,
        recogniser: Choice | None = None,
        grammar: str | Path | None = None,
        nbest: int = NBEST,
        noise: Choice | None = None,
        suite: Choice | None = None,
        train_noise: Choice | None = None,
        fit_noise: Choice | None = None,
    ) -> Self:
        scoring, splitting = Scoring(task, words, count, normalise), Splitting(folds, split)
        for conditions in ((noise, suite), (train_noise,), (fit_noise,)):
            choose_conditions(registry, *conditions)
        if grammar is not None and not scoring.sentences:
            raise UserError("--grammar is for sentences. Add --task sentences.")
        check_nbest(nbest)
        opened = open_corpus(registry, corpus)
        system = choose_system(registry, features, recogniser, opened.system)
        chosen = GrammarChoice.of(grammar, scoring.normaliser) if scoring.sentences else None
        return cls(registry, opened, scoring, splitting, system, chosen, nbest, noise, suite, train_noise, fit_noise)

    def inventory(self, workers: Workers, sample: int | None = None) -> Inventory:
        inventory = take_inventory(self.corpus, self.scoring, workers, sample, strict=True)
        inventory.require_usable()
        return inventory

    def conditions(self, streams: Streams) -> list[Condition]:
        """Those of the test."""
        return applicable(choose_conditions(self.registry, self.noise, self.suite, streams.domain), streams, "testing")

    @property
    def fitting(self) -> Fitting:
        usual = self.registry.default(Suite)
        labels = [
            [c.label for c in choose_conditions(self.registry, text)] for text in (usual, self.fit_noise or usual)
        ]
        return Fitting(
            usual if labels[0] == labels[1] else label_choice(self.registry, self.fit_noise or []),
            labels[0] == labels[1],
        )

    def evaluation(self, inventory: Inventory, split: Split, seed: int, choice: RuleChoice, cache: Cache) -> Evaluation:
        streams = self.system.streams(inventory.streams.kinds, self.scoring.task)
        in_use = Streams({s.signal: inventory.streams.kinds[s.signal] for s in streams}, inventory.streams.domain)
        plan = make_plan(Signals(inventory, self.system.settings.sample_rate, seed), streams, split, cache)
        setting = setting_of(streams, self.scoring.sentences, plan.vocabulary[: plan.modelled])
        rules = choice.for_setting(setting, all(fold.development for fold in split.folds))
        if self.grammar:
            self.grammar.check(plan.vocabulary[: plan.modelled])

        def chosen(text: Choice | None, purpose: str) -> list[Condition]:
            return applicable(choose_conditions(self.registry, text, domain=in_use.domain), in_use, purpose)

        train_noise = self.system.settings.train_noise if self.train_noise is None else self.train_noise
        testing, training, fitting = self.conditions(in_use), chosen(train_noise, "training"), []
        if fitted := [rule.spec for rule in rules if rule.knows() == "fitted"]:
            fitting = chosen(self.fit_noise or self.fitting.name, "fitting")
            if not self.fit_noise and {c.label for c in fitting} - {c.label for c in testing}:
                message = "%s will be fitted on the %d conditions of the suite '%s'. --fit-noise chooses others."
                log.info(message, ", ".join(fitted), len(fitting), self.fitting.name)
        provider = Recordings(
            Training(plan, training, label_choice(self.registry, train_noise), self.grammar, cache),
            {condition.label: condition for condition in (*fitting, *training, *testing)},
            self.options,
        )
        return Evaluation(provider, rules, [c.label for c in testing], [c.label for c in fitting], cache, self.nbest)

    @property
    def options(self) -> dict[str, Any]:
        """What sets the board and the system, as keywords of `run`."""
        more = {
            "split": self.splitting.by,
            "train_noise": None if self.train_noise is None else label_choice(self.registry, self.train_noise),
            "grammar": self.grammar.label if self.grammar and self.grammar != GrammarChoice(DEFAULT_GRAMMAR) else None,
            "nbest": None if self.nbest == NBEST else self.nbest,
        }
        given = {key: value for key, value in more.items() if value is not None}
        return {**self.scoring.options, **self.system.options, "folds": int(self.splitting.folds), **given}


def check_nbest(nbest: int) -> None:
    if not isinstance(nbest, int) or not 1 <= nbest <= MAX_NBEST:
        raise UserError(f"--nbest must be from 1 to {MAX_NBEST}, not {nbest}.")
