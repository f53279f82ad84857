"""`run`: benchmarks rules on a corpus of recordings."""

import logging
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from harness.digests import digest
from harness.execution.cache import Cache
from harness.execution.workers import Progress, open_workers
from harness.experiment.corpora import argument_for, open_corpus, title_of
from harness.experiment.decoding import settings_of
from harness.experiment.evaluation import Evaluation
from harness.experiment.folds import Splitting, check_seed
from harness.experiment.inventory import Inventory, take_inventory
from harness.experiment.plan import Plan, make_plan
from harness.experiment.recognisers import Training
from harness.experiment.recording_source import RecordingSource
from harness.experiment.results import Protocol, evaluate_and_record, writable_leaderboard
from harness.experiment.rules import choose_rules
from harness.experiment.systems import choose_system
from harness.interfaces.presets import Suite
from harness.leaderboard.store import DEFAULT_FOLDER
from harness.registry.conditions import Condition, applicable, choose_conditions, label_choice
from harness.registry.discovery import Registry
from harness.registry.specs import Choice

log = logging.getLogger("harness")


def run(
    *,
    fusion: Choice = "all",
    noise: Choice | None = None,
    suite: Choice | None = None,
    corpus: Choice | Path | None = None,
    words: str | Sequence[str] = "all",
    features: Choice | None = None,
    train_noise: Choice | None = None,
    fit_noise: Choice | None = None,
    folds: int = 5,
    split: str | None = None,
    seed: int = 0,
    plugins: Sequence[str | Path] = (),
    leaderboard: str | Path | None = DEFAULT_FOLDER,
    cache: str | Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> pa.Table:
    """Run rules under conditions, add the rows to the leaderboard unless that is None, and return them.

    The arguments are those of `bench run`. Plugins may be given as text, as objects, or as lists of either.
    Raises `UserError` for a mistake, and `RulesFailed`, after saving the other rows, if a rule fails.
    """
    started = time.perf_counter()
    registry = Registry(plugins)
    rule_choice, system = choose_rules(registry, fusion), choose_system(registry, features)
    testing = choose_conditions(registry, noise, suite)
    training = choose_conditions(registry, system.settings.train_noise if train_noise is None else train_noise)
    usual_fitting = choose_conditions(registry, None, registry.default(Suite)) if rule_choice.fits else []
    fitting = choose_conditions(registry, fit_noise) if fit_noise else usual_fitting
    source_corpus = open_corpus(registry, corpus)
    splitting = Splitting(folds, split)
    check_seed(seed)
    rule_choice.check_states(shared=system.settings.streams == "joint")
    folder = writable_leaderboard(leaderboard)

    with open_workers(Cache(cache), registry, jobs, scheduler, progress) as workers:
        inventory = take_inventory(source_corpus, words, workers, strict=True)
        inventory.require_usable()
        streams = system.streams(inventory.streams)
        in_use = {stream.source: inventory.streams[stream.source] for stream in streams}
        testing, training = applicable(testing, in_use, "testing"), applicable(training, in_use, "training")
        plan = make_plan(inventory, system.settings, streams, splitting, seed)
        own_fitting = _labels(fitting) != _labels(usual_fitting)
        fitting = applicable(fitting, in_use, "fitting") if rule_choice.fits else []
        conditions = {condition.label: condition for condition in (*fitting, *training, *testing)}
        source = RecordingSource(
            plan, Training(plan.extraction, system.settings, training, plan.modelled, workers.cache), conditions
        )
        rules = rule_choice.for_setting(source.setting, all(fold.development for fold in plan.split.folds))
        _warn_of_untrained_words(source)

        words_label = words if isinstance(words, str) else ",".join(words)
        title = title_of(source_corpus)
        command = ["run", "--corpus", argument_for(source_corpus), "--words", words_label, "--features", system.label]
        command += [*splitting.arguments, "--seed", str(seed)]
        system_label = system.label
        if train_noise is not None:
            command += ["--train-noise", label_choice(registry, train_noise)]
            system_label += f" trained on {command[-1]}"
        protocol = Protocol(
            {
                "corpus": title,
                "synthetic": source_corpus.synthetic,
                "words": words_label,
                "split": plan.split.description,
                "seed": seed,
                "system": system_label,
                "board": _board_fingerprint(inventory, plan, seed),
                "system_id": _system_fingerprint(source),
            },
            plan.vocabulary,
            _test_tokens(source),
            {label: condition.fingerprint for label, condition in conditions.items()},
            label_choice(registry, fit_noise) if fit_noise and own_fitting else None,
            command,
            _details(source),
        )
        evaluation = Evaluation(source, rules, _labels(testing), _labels(fitting), seed, workers.cache)
        return evaluate_and_record(evaluation, protocol, workers, registry, folder, started)


def _labels(conditions: Sequence[Condition]) -> list[str]:
    return [condition.label for condition in conditions]


def _warn_of_untrained_words(source: RecordingSource) -> None:
    plan, untrained = source.plan, []
    for fold, parts in zip(plan.split.folds, source.test_parts(), strict=True):
        labels = np.concatenate([plan.extraction.shards[part.shard].labels for part in parts])
        untrained += labels[~np.isin(labels, np.flatnonzero(source.training.token_counts(fold.train)))].tolist()
    if untrained:
        names = ", ".join(f"'{plan.vocabulary[label]}'" for label in sorted(set(untrained)))
        log.warning("%d test token(s) count as errors, as their word has no training token: %s.", len(untrained), names)


def _board_fingerprint(inventory: Inventory, plan: Plan, seed: int) -> str:
    decoding = inventory.decoding
    content = [(decoding.content(index), decoding.listed[index].scored) for index in inventory.usable]
    return digest(
        content,
        settings_of(decoding.corpus),
        plan.split.groups,
        [(fold.train, fold.test) for fold in plan.split.folds],
        seed,
    )


def _system_fingerprint(source: RecordingSource) -> str:
    extraction, training = source.plan.extraction, source.training
    return digest(
        extraction.signals.inventory.decoding.reader,
        training.system.parameters,
        [(stream.name, stream.source, [part.fingerprint for part in stream.parts]) for stream in extraction.streams],
        [condition.fingerprint for condition in training.conditions],
    )


def _test_tokens(source: RecordingSource) -> dict[str, list[object]]:
    extraction = source.plan.extraction
    inventory = extraction.signals.inventory
    columns: dict[str, list[object]] = {"id": [], "label": [], "speaker": [], "recording": []}
    for shard in (extraction.shards[part.shard] for parts in source.test_parts() for part in parts):
        columns["label"] += shard.labels.tolist()
        for index in shard.recordings:
            ids = inventory.scored_ids(index)
            columns["id"] += ids
            columns["speaker"] += [inventory.recording(index).speaker] * len(ids)
            columns["recording"] += [inventory.unit(index)] * len(ids)
    return columns


def _details(source: RecordingSource) -> dict[str, object]:
    extraction = source.plan.extraction
    inventory = extraction.signals.inventory
    return {
        "recordings": len(inventory.usable),
        "recordings_left_out": inventory.left_out,
        "models": source.training.system.parameters,
        "streams": {
            stream.name: {
                "features": [{"name": part.name, **part.parameters} for part in stream.parts],
                "frame_rate": layout.rate,
                "states": layout.states,
            }
            for stream, layout in zip(extraction.streams, extraction.layouts, strict=True)
        },
        "train_conditions": _labels(source.training.conditions),
        "conditions": {
            label: [{"name": step.name, **step.parameters} for step in condition.steps]
            for label, condition in source.conditions.items()
        },
    }
