"""`run`: benchmarks rules on a corpus of recordings, or of transcripts."""

import time
from typing import Any

import pyarrow as pa

from harness.api.experiment import Experiment
from harness.api.fuse import run_on_table
from harness.api.joining import Joining
from harness.api.options import RUN, Options, takes
from harness.api.outside import OutsideInput
from harness.api.session import refuse_overwriting, workers_for, writable_leaderboard
from harness.data.corpora import open_corpus
from harness.evaluation.results import BenchmarkRunner
from harness.evaluation.rules import choose_rules
from harness.evaluation.saved_scores import ScoreWriter, check_destination
from harness.evaluation.work import Work
from harness.interfaces.corpus import TranscriptCorpus
from harness.registry.discovery import Registry


@takes(RUN)
def run(**keywords: Any) -> pa.Table:
    """Run rules under conditions, add the rows to the leaderboard unless that is None, and return them.

    The keywords are the options of `bench run`. Plugins may be given as text, as objects, or as lists of either.
    Raises `UserError` for a mistake, and `RulesFailed`, after saving the other rows, if a rule fails.
    """
    started, options = time.perf_counter(), Options.of(RUN, keywords)
    registry = Registry(options.plugins)
    joining = Joining.of(options, registry) if options.board is not None else None
    options = joining.options if joining else options
    rules = choose_rules(registry, options.fusion, options.tune)
    corpus = open_corpus(registry, options.corpus)
    if isinstance(corpus, TranscriptCorpus):
        return run_on_table(OutsideInput.of(corpus, None, options, registry), rules, registry, started, joining)
    experiment = Experiment.of(options.model_copy(update={"corpus": corpus}), registry)
    leaderboard = writable_leaderboard(options)
    if options.save_scores:
        check_destination(options.save_scores, len(options.seed))
        refuse_overwriting(options.save_scores, options, experiment.corpus)

    with workers_for(options, registry) as workers:
        inventory = experiment.inventory(workers)
        benchmarks = [
            experiment.benchmark(inventory, experiment.split(inventory, seed), seed, rules, workers.cache)
            for seed in options.seed
        ]
        if joining:
            joining.join(benchmarks[0].source, leaderboard, inventory)
        results = BenchmarkRunner(workers, leaderboard, experiment.fit_noise, started).run(benchmarks)
        if options.save_scores:
            ScoreWriter(Work(benchmarks[0], workers.cache)).write(options.save_scores, workers)
        return results
