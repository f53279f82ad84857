"""The commands that run experiments: `run`, `fuse`, `export` and `reproduce`."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

import harness
from harness.cli import options as o
from harness.cli.config import settings
from harness.cli.console import say, working
from harness.cli.options import Format, completer
from harness.errors import RulesFailed, UserError, suggest

app = typer.Typer()

Tune = Annotated[bool, typer.Option("--tune", help="Make each sweep one entry, chosen on development data.")]
OptionalFormat = Annotated[
    Format | None, typer.Option("--format", help="How to print the results.", show_default="table")
]


@app.command()
def run(
    fusion: o.Fusion = None,
    noise: o.Noise = None,
    suite: o.Suite = None,
    corpus: o.Corpus = None,
    task: o.Task = None,
    words: o.Words = None,
    features: o.Features = None,
    recogniser: o.Recogniser = None,
    train_noise: o.TrainNoise = None,
    fit_noise: o.FitNoise = None,
    tune: Tune = False,
    folds: o.Folds = None,
    split: o.Split = None,
    seed: o.Seeds = None,
    board: Annotated[str | None, typer.Option(help="Take the protocol from this board, and join it.")] = None,
    save_scores: Annotated[
        Path | None, typer.Option(metavar="FILE.parquet", help="Write each stream's scores.")
    ] = None,
    grammar: o.Grammar = None,
    nbest: o.Nbest = None,
    count: o.Count = None,
    normalise: o.Normalise = None,
    plugin: o.Plugin = None,
    leaderboard: o.Leaderboard = None,
    cache: o.Cache = None,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    config: o.Config = None,
    format: OptionalFormat = None,
    traceback: o.Traceback = False,
) -> None:
    """Benchmark rules on a corpus, and add the results to its leaderboard."""
    _benchmark(harness.run, settings(locals()))


@app.command()
def fuse(
    scores: Annotated[list[Path], typer.Argument(help="Tables of scores, transcripts, or CTC posteriors.")],
    fusion: o.Fusion = None,
    scale: o.Scale = None,
    classes: o.Classes = None,
    absent: o.Absent = None,
    probabilities: o.Probabilities = False,
    name: Annotated[str | None, typer.Option(help="What to call these scores.", show_default="the file's name")] = None,
    synthetic: Annotated[bool, typer.Option("--synthetic", help="Label the results as from generated data.")] = False,
    fit_noise: o.FitNoise = None,
    tune: Tune = False,
    folds: o.Folds = None,
    split: o.Split = None,
    seed: o.Seeds = None,
    reference: o.Reference = None,
    alphabet: o.Alphabet = None,
    blank: o.Blank = None,
    delimiter: o.Delimiter = None,
    nbest: o.Nbest = None,
    count: o.Count = None,
    normalise: o.Normalise = None,
    plugin: o.Plugin = None,
    leaderboard: o.Leaderboard = None,
    cache: o.Cache = None,
    jobs: o.Jobs = None,
    config: o.Config = None,
    format: OptionalFormat = None,
    traceback: o.Traceback = False,
) -> None:
    """Benchmark rules on the scores or transcripts of your own systems."""
    _benchmark(harness.fuse, settings(locals()))


def _benchmark(experiment: Callable[..., Any], keywords: dict[str, Any]) -> None:
    format, verbose = keywords.pop("format", Format.table), keywords.pop("traceback", False)
    if format not in list(Format):
        raise UserError(f"There is no format '{format}'. {suggest(format, Format)}")
    failure = None
    try:
        with working(verbose) as progress:
            results = experiment(**keywords, progress=progress)
    except RulesFailed as error:
        failure, results = error, error.results
    if results is not None:
        _print_results(results, Format(format))
        if "board" in keywords and format == Format.table:
            _print_board(results, keywords.get("leaderboard"))
    if failure:
        say("\n".join(failure.tracebacks.values()) if verbose else "Add --traceback to see where a rule failed.")
        say(str(failure), style="red")
        raise typer.Exit(1)


def _print_results(results: Any, format: Format) -> None:
    from harness.cli.output import emit
    from harness.leaderboard.board import describe_protocol
    from harness.leaderboard.schema import SUMMARY
    from harness.report.terminal import print_by_condition
    from harness.report.views import by_condition

    rows = results.select([name for name in SUMMARY.names if name != "created"]).to_pylist()
    measured = {row["condition"]: json.loads(row["measured"]) for row in rows if row["measured"]}
    found = [f"{label} gave {value:.3g} {name}" for label, m in measured.items() for name, value in m.items()]
    notes = [
        describe_protocol(rows[0]),
        f"System: {rows[0]['system']}",
        *[f"Measured: {'; '.join(found)}."] * bool(found),
    ]
    emit(results, format, print_by_condition, None if format is Format.latex else by_condition(rows, notes))


def _print_board(results: Any, leaderboard: Path | None) -> None:
    from harness.leaderboard.store import DEFAULT_FOLDER, board_folder
    from harness.report.terminal import print_ranking

    row = results.select(["corpus", "words", "board", "system"]).to_pylist()[0]
    typer.echo()
    print_ranking(harness.show(board_folder(row, Path(leaderboard or DEFAULT_FOLDER)), system=row["system"]))


@app.command()
def export(
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder.")],
    corpus: o.Corpus = None,
    noise: o.Noise = None,
    suite: o.Suite = None,
    task: o.Task = None,
    words: o.Words = None,
    features: o.SampleRate = None,
    folds: o.Folds = None,
    split: o.Split = None,
    seed: o.Seed = None,
    plugin: o.Plugin = None,
    cache: o.Cache = None,
    jobs: o.Jobs = None,
) -> None:
    """Write each recording under each condition, exactly as a run sees it, with a manifest."""
    keywords = settings(locals())
    with working() as progress:
        manifest = harness.export_corpus(**keywords, progress=progress)
    say(f"Wrote {out / 'manifest.csv'}, with {len(manifest):,} rows.")


@app.command()
def reproduce(
    paper: Annotated[str, typer.Argument(help="Which paper.", autocompletion=completer("reproduction"))],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the plots and tables.")],
    corpus: o.Corpus = None,
    words: o.Words = None,
    image: Annotated[str, typer.Option(help="png, svg or pdf.")] = "png",
    folds: o.Folds = None,
    split: o.Split = None,
    seed: o.Seed = None,
    plugin: o.Plugin = None,
    leaderboard: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Folder of boards.", show_default="results, under --out")
    ] = None,
    cache: o.Cache = None,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    format: o.FormatOption = Format.table,
) -> None:
    """Rerun a paper's experiments on a corpus, and test its claims."""
    keywords = settings({**locals(), "format": None})
    from harness.cli.output import emit
    from harness.report.terminal import print_table
    from harness.report.views import for_a_page

    with working() as progress:
        claims = harness.reproduce(**keywords, progress=progress)
    emit(claims, format, lambda table: print_table(for_a_page(table), lines=True))
