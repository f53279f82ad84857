"""`fit`: makes a rule, or a whole system, ready for new data."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from harness.api.experiment import Experiment, check_nbest
from harness.api.model import FittedModel
from harness.api.outside import Outside, fit_conditions, read_outside, require_labels
from harness.data.splits import Splitting, one_seed
from harness.storage.fitting import fit_for_use
from harness.storage.front_end import FrontEnd
from harness.errors import UserError, with_options
from harness.tasks.candidates import NBEST
from harness.evaluation.evaluation import Evaluation
from harness.evaluation.recordings import Recordings
from harness.evaluation.rules import RuleChoice, choose_rules, members_of
from harness.evaluation.tables import Table, check_streams
from harness.execution.cache import Cache
from harness.execution.workers import Progress, open_workers
from harness.files import require_writable
from harness.registry.discovery import Registry
from harness.registry.specs import Choice


def fit(
    scores: Outside | None = None,
    labels: ArrayLike | None = None,
    *,
    fusion: Choice,
    corpus: Choice | Path | None = None,
    out: str | Path | None = None,
    seed: int = 0,
    plugins: Sequence[str | Path] = (),
    cache: str | Path | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> FittedModel:
    """Fit one rule on scores, with `fuse`'s options; or a whole system on a `corpus`, with `run`'s.

    A sweep picks its best member. Items of a `test` split are left out. With `out`, the model is also saved.
    """
    registry = Registry(plugins)
    choice, seed = choose_rules(registry, fusion, tune=True), one_seed(seed, "A fit")
    if len(choice.asked) != 1 or choice.optional:
        raise UserError("A fit takes one rule, as in --fusion NAME.")
    if (scores is None) == (corpus is None):
        raise UserError("Give either scores, or recordings with --corpus.")
    if out is not None:
        require_writable(Path(out).parent, "folder", "--out")
    with open_workers(Cache(cache), registry, jobs, progress=progress) as workers:
        if scores is None:
            experiment = with_options(Experiment.of, registry, corpus, **options)
            inventory = experiment.inventory(workers)
            split = inventory.split(experiment.splitting, seed).final()
            evaluation, reading = experiment.evaluation(inventory, split, seed, choice, workers.cache), dict[str, Any]()
        else:
            evaluation, reading = _on_scores(scores, labels, choice, seed, workers.cache, **options)
        deciders, calibration, measured = fit_for_use(evaluation, workers)
        provider, front_end = evaluation.provider, None
        if isinstance(provider, Recordings):
            front_end = FrontEnd(provider.final(workers), experiment.system.settings.sample_rate, experiment.scoring)
    setting, origin, rule = provider.setting, provider.origin, evaluation.rules[-1]
    about = {
        "rule": deciders[-1].choice or rule.spec,
        "streams": list(setting.streams),
        "classes": list(setting.vocabulary),
        **{key: origin.columns[key] for key in ("corpus", "synthetic", "task", "board")},
        "system": origin.columns["system"] if front_end else None,
        "seed": seed,
        **measured,
        "streamfuse": version("streamfuse"),
    }
    classes = _as_given(setting.vocabulary, scores, options.get("classes"))
    model = FittedModel(
        setting.streams,
        classes,
        members_of(rule),
        deciders,
        calibration,
        evaluation.nbest,
        reading,
        front_end,
        about,
        plugins,
    )
    if out is not None:
        model.save(out)
    return model


def _on_scores(
    scores: Outside,
    labels: ArrayLike | None,
    choice: RuleChoice,
    seed: int,
    cache: Cache,
    split: Any = None,
    fit_noise: str | Sequence[str] | None = None,
    nbest: int = NBEST,
    **options: Any,
) -> tuple[Evaluation, dict[str, Any]]:
    """Also gives what new scores must be read with."""
    check_nbest(nbest)
    splitting = Splitting(by=split if isinstance(split, str) else None)
    data, naming = with_options(read_outside, scores, labels, parts=None if splitting.by else split, **options)
    require_labels(data)
    check_streams(data)
    table = Table.final(data, naming, splitting, seed)
    rules, (conditions, _) = choice.for_setting(data.setting, True), fit_conditions(fit_noise, data.conditions)
    reading = {"usual_scales": naming.details["scales"], "normalise": options.get("normalise", "standard")}
    return Evaluation(table, rules, conditions, conditions, cache, nbest), reading


def _as_given(names: Sequence[str], scores: Outside | None, classes: Any) -> list[Any]:
    """Arrays' classes keep their type, so that predictions compare equal to the labels."""
    if not isinstance(scores, Mapping) or isinstance(classes, str):
        return list(names)
    given = list(range(len(names))) if classes is None else np.ravel(classes).tolist()
    return given if list(map(str, given)) == list(names) else list(names)
