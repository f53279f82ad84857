"""`fit`: makes a rule, or a whole system, ready for new data."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from harness.api.experiment import Experiment
from harness.api.model import FittedModel
from harness.api.options import FIT_RULE, FIT_SYSTEM, Options, takes
from harness.api.outside import Outside, OutsideInput
from harness.api.session import refuse_overwriting, workers_for
from harness.data.corpora import open_corpus
from harness.errors import UserError
from harness.evaluation.benchmark import Benchmark
from harness.evaluation.final_fit import fit_for_use
from harness.evaluation.rules import RuleChoice, choose_rules, members_of
from harness.evaluation.work import Work
from harness.execution.workers import Workers
from harness.files import require_writable
from harness.interfaces.corpus import Corpus, TranscriptCorpus
from harness.registry.discovery import Registry
from harness.registry.specs import Choice


@takes(FIT_RULE, FIT_SYSTEM)
def fit(
    scores: Outside | None = None,
    labels: ArrayLike | None = None,
    *,
    fusion: Choice,
    out: str | Path | None = None,
    **keywords: Any,
) -> FittedModel:
    """Fit one rule on scores, with `fuse`'s options; or a whole system on a `corpus`, with `run`'s.

    A sweep picks its best member. Items of a `test` split are left out. With `out`, the model is also saved.
    """
    if (scores is None) == (keywords.get("corpus") is None):
        raise UserError("Give either scores, or recordings with --corpus.")
    options = Options.of(FIT_SYSTEM if scores is None else FIT_RULE, keywords | {"fusion": fusion})
    registry, seed = Registry(options.plugins), options.one_seed("A fit")
    rules = choose_rules(registry, fusion, tune=True)
    if len(rules.asked) != 1 or rules.optional:
        raise UserError("A fit takes one rule, as in --fusion NAME.")
    if out is not None:
        require_writable(Path(out).parent, "folder", "--out")

    data = open_corpus(registry, options.corpus) if scores is None else scores
    with workers_for(options, registry) as workers:
        if isinstance(data, Corpus) and not isinstance(data, TranscriptCorpus):
            experiment = Experiment.of(options.model_copy(update={"corpus": data}), registry)
            benchmark, inputs = _on_recordings(experiment, seed, rules, workers)
        else:
            benchmark, inputs = _on_table(OutsideInput.of(data, labels, options, registry), seed, rules)
        if out is not None:
            refuse_overwriting(Path(out), options, inputs)
        number = [rule.spec for rule in benchmark.rules].index(rules.asked[0].spec)
        fitted, measured = fit_for_use(Work(benchmark, workers.cache), workers, number)

    provenance, rule = benchmark.source.provenance, benchmark.rules[number]
    about = {
        "rule": fitted.fitted_rule.choice or rule.spec,
        "streams": list(fitted.front_end.streams),
        "classes": list(map(str, fitted.front_end.classes)),
        "corpus": provenance.corpus,
        "synthetic": provenance.synthetic,
        "task": benchmark.source.task.name,
        "board": provenance.board_id,
        "system": provenance.system if scores is None else None,
        "seed": seed,
        **measured,
        "streamfuse": version("streamfuse"),
    }
    model = FittedModel(fitted, members_of(rule), about, options.plugins)
    if out is not None:
        model.save(out)
    return model


def _on_recordings(
    experiment: Experiment, seed: int, rules: RuleChoice, workers: Workers
) -> tuple[Benchmark, list[Any]]:
    """A benchmark that tests nothing, and the plugins and files that it reads."""
    inventory = experiment.inventory(workers)
    split = experiment.split(inventory, seed).final()
    benchmark = experiment.benchmark(inventory, split, seed, rules, workers.cache, for_saved_model=True)
    files = [file for usable in inventory.recordings for file in usable.recording.files]
    return benchmark, [*benchmark.plugins, *files]


def _on_table(outside: OutsideInput, seed: int, rules: RuleChoice) -> tuple[Benchmark, list[Any]]:
    """A benchmark on outside systems' output that tests nothing, and the files and corpus that it reads."""
    if not outside.options.split_by and not {"", "dev"} & set(outside.table.items.splits):
        raise UserError("No item is in the 'dev' split. To fit on the 'test' items too, add --split recording.")
    benchmark = outside.benchmark(outside.split(seed).final(), seed, rules)
    return benchmark, [*outside.given.paths, outside.given.corpus]
