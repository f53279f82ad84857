"""The commands that run experiments: `run`, `fuse` and `reproduce`."""

import json
import sys
import traceback as tracebacks
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

import harness
from harness.cli import options
from harness.cli.config import settings
from harness.cli.console import progress_bars, say
from harness.cli.options import Format, completer
from harness.errors import RulesFailed, UserError, suggest

app = typer.Typer()

Fusion = Annotated[
    list[str] | None,
    typer.Option(help="Rules, such as mwsp:weights=3,6,pum.", show_default="all", autocompletion=completer("fusion")),
]
Corpus = Annotated[
    str | None, typer.Option(help="A GRID folder, a folder of words, a manifest, or a plugin.", show_default="built in")
]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")]
Config = Annotated[Path | None, typer.Option(metavar="FILE.toml", help="Options in a file. Flags override it.")]
Traceback = Annotated[bool, typer.Option("--traceback", help="Show where a plugin failed.")]
OptionalFormat = Annotated[
    Format | None, typer.Option("--format", help="How to print the results.", show_default="table")
]


@app.command()
def run(
    fusion: Fusion = None,
    noise: options.NoiseOption = None,
    suite: options.SuiteOption = None,
    corpus: Corpus = None,
    words: options.WordsOption = None,
    features: Annotated[
        list[str] | None,
        typer.Option(help="A system, or feature plugins.", autocompletion=completer("system", "features")),
    ] = None,
    train_noise: Annotated[
        list[str] | None, typer.Option(help="Also train the models on copies under these conditions or this suite.")
    ] = None,
    fit_noise: Annotated[
        list[str] | None, typer.Option(help="The conditions or suite on which rules are fitted.")
    ] = None,
    folds: options.FoldsOption = None,
    split: options.SplitOption = None,
    seed: options.SeedOption = None,
    plugin: options.PluginOption = None,
    leaderboard: options.LeaderboardOption = None,
    cache: options.CacheOption = None,
    jobs: options.JobsOption = None,
    scheduler: Scheduler = None,
    config: Config = None,
    format: OptionalFormat = None,
    traceback: Traceback = False,
) -> None:
    """Benchmark rules on a corpus, and add the results to its leaderboard."""
    _benchmark(harness.run, settings(locals()))


@app.command()
def fuse(
    scores: Annotated[list[Path], typer.Argument(help="Tables of id, label, stream, and a column for each class.")],
    fusion: Fusion = None,
    scale: Annotated[
        list[str] | None,
        typer.Option(help="log, probability, sigmoid, cost and others, for all streams or as STREAM=SCALE."),
    ] = None,
    classes: Annotated[str | None, typer.Option(help="The columns that are classes, if that is unclear.")] = None,
    absent: Annotated[
        str | None, typer.Option(help="clean or missing: what a stream is under a condition that doesn't list it.")
    ] = None,
    probabilities: Annotated[bool, typer.Option("--probabilities", help="The values are probabilities.")] = False,
    name: Annotated[str | None, typer.Option(help="What to call these scores.", show_default="the file's name")] = None,
    synthetic: Annotated[bool, typer.Option("--synthetic", help="Label the results as from generated data.")] = False,
    folds: options.FoldsOption = None,
    split: options.SplitOption = None,
    seed: options.SeedOption = None,
    plugin: options.PluginOption = None,
    leaderboard: options.LeaderboardOption = None,
    cache: options.CacheOption = None,
    jobs: options.JobsOption = None,
    config: Config = None,
    format: OptionalFormat = None,
    traceback: Traceback = False,
) -> None:
    """Benchmark rules on the scores of your own models."""
    _benchmark(harness.fuse, settings(locals()))


def _benchmark(experiment: Callable[..., Any], keywords: dict[str, Any]) -> None:
    from harness.cli.output import emit
    from harness.leaderboard.board import describe_protocol
    from harness.leaderboard.schema import SUMMARY
    from harness.report.terminal import print_by_condition
    from harness.report.views import by_condition

    format, verbose = keywords.pop("format", Format.table), keywords.pop("traceback", False)
    if format not in list(Format):
        raise UserError(f"There is no format '{format}'. {suggest(format, Format)}")
    failure = None
    try:
        with progress_bars() as progress, redirect_stdout(sys.stderr):  # a plugin's print() is not a result
            results = experiment(**keywords, progress=progress)
    except RulesFailed as error:
        failure, results = error, error.results
    except UserError:
        if verbose:
            say(tracebacks.format_exc())
        raise
    if results is not None:
        rows = results.select([name for name in SUMMARY.names if name != "created"]).to_pylist()
        view = by_condition(rows, [describe_protocol(rows[0]), f"System: {rows[0]['system']}", *_measured(rows)])
        emit(results, Format(format), print_by_condition, view)
    if failure:
        say("\n".join(failure.tracebacks.values()) if verbose else "Add --traceback to see where a rule failed.")
        say(str(failure), style="red")
        raise typer.Exit(1)


def _measured(rows: list[dict[str, Any]]) -> list[str]:
    by_condition = {row["condition"]: json.loads(row["measured"]) for row in rows if row["measured"]}
    found = [f"{label} gave {value:.3g} {name}" for label, m in by_condition.items() for name, value in m.items()]
    return [f"Measured: {'; '.join(found)}."] if found else []


@app.command()
def reproduce(
    paper: Annotated[str, typer.Argument(help="Which paper.", autocompletion=completer("reproduction"))],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the plots and tables.")],
    corpus: Corpus = None,
    words: options.WordsOption = None,
    image: Annotated[str, typer.Option(help="png, svg or pdf.")] = "png",
    folds: options.FoldsOption = None,
    split: options.SplitOption = None,
    seed: options.SeedOption = None,
    plugin: options.PluginOption = None,
    leaderboard: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Folder of boards.", show_default="results, under --out")
    ] = None,
    cache: options.CacheOption = None,
    jobs: options.JobsOption = None,
    scheduler: Scheduler = None,
    format: options.FormatOption = Format.table,
) -> None:
    """Rerun a paper's experiments on a corpus, and test its claims."""
    keywords = settings({**locals(), "format": None})
    from harness.cli.output import emit
    from harness.report.terminal import print_table
    from harness.report.views import for_a_page

    with progress_bars() as progress:
        claims = harness.reproduce(**keywords, progress=progress)
    emit(claims, format, lambda table: print_table(for_a_page(table), lines=True))
