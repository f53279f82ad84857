"""The commands that run experiments: `run`, `fuse`, `export` and `reproduce`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import harness
from harness.api.options import FUSE, RUN, SETUP
from harness.cli.console import say, working
from harness.cli.options import Format, FormatOption, Traceback, completer, with_options
from harness.errors import RulesFailed
from harness.files import DEFAULT_LEADERBOARD

app = typer.Typer()

OptionalFormat = Annotated[
    Format | None, typer.Option("--format", help="How to print the results.", show_default="table")
]


@app.command()
@with_options(RUN, config=True)
def run(format: OptionalFormat = None, traceback: Traceback = False, **keywords: Any) -> None:
    """Benchmark rules on a corpus, and add the results to its leaderboard."""
    _benchmark(harness.run, keywords, format or Format.table, traceback)


@app.command()
@with_options(FUSE, config=True)
def fuse(
    scores: Annotated[list[Path], typer.Argument(help="Tables of scores, transcripts, or CTC posteriors.")],
    format: OptionalFormat = None,
    traceback: Traceback = False,
    **keywords: Any,
) -> None:
    """Benchmark rules on the scores or transcripts of your own systems."""
    _benchmark(partial(harness.fuse, scores), keywords, format or Format.table, traceback)


def _benchmark(experiment: Callable[..., Any], keywords: dict[str, Any], format: Format, verbose: bool) -> None:
    failure = None
    try:
        with working(verbose) as progress:
            results = experiment(**keywords, progress=progress)
    except RulesFailed as error:
        failure, results = error, error.results
    if results is not None:
        _print_results(results, format, keywords)
        if "board" in keywords and format == Format.table:
            _print_board(results, keywords)
    if failure:
        say("\n".join(failure.tracebacks.values()) if verbose else "Add --traceback to see where a rule failed.")
        say(str(failure), style="red")
        raise typer.Exit(1)


def _print_results(results: Any, format: Format, keywords: dict[str, Any]) -> None:
    from harness.cli.output import emit
    from harness.leaderboard.scope import Asked
    from harness.report.terminal import print_by_condition
    from harness.report.views import of_run

    if format in (Format.table, Format.markdown):
        for view in of_run(results, Asked(plugins=keywords.get("plugins", ()), metric=keywords.get("metric"))):
            emit(view, format, print_by_condition)
    elif format is Format.latex:
        from harness.api.boards import paper_table

        typer.echo(paper_table(results, plugins=keywords.get("plugins", ()), metric=keywords.get("metric")), nl=False)
    else:
        emit(results, format, print_by_condition)


def _print_board(results: Any, keywords: dict[str, Any]) -> None:
    from harness.leaderboard.store import board_folder
    from harness.report.terminal import print_ranking

    row = results.select(["corpus", "words", "board", "system"]).to_pylist()[0]
    typer.echo()
    folder = board_folder(row, Path(keywords.get("leaderboard") or DEFAULT_LEADERBOARD))
    show_options = {key: keywords[key] for key in ("metric", "plugins") if key in keywords}
    print_ranking(harness.show(folder, system=row["system"], **show_options))


@app.command()
@with_options(("corpus", "noise", "suite", "task", "words", "features", "folds", "split", "seed"), SETUP, config=True)
def export(out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder.")], **keywords: Any) -> None:
    """Write each recording under each condition, exactly as a run sees it, with a manifest."""
    with working() as progress:
        manifest = harness.export_corpus(out=out, progress=progress, **keywords)
    say(f"Wrote {out / 'manifest.csv'}, with {len(manifest):,} rows.")


@app.command()
@with_options(("corpus", "words", "folds", "split", "seed", "scheduler"), SETUP)
def reproduce(
    paper: Annotated[str, typer.Argument(help="Which paper.", autocompletion=completer("reproduction"))],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the plots and tables.")],
    image: Annotated[str, typer.Option(help="png, svg or pdf.")] = "png",
    leaderboard: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Folder of boards.", show_default="results, under --out")
    ] = None,
    format: FormatOption = Format.table,
    **keywords: Any,
) -> None:
    """Rerun a paper's experiments on a corpus, and test its claims."""
    from harness.cli.output import emit
    from harness.report.terminal import print_table
    from harness.report.views import for_a_page

    if leaderboard:
        keywords["leaderboard"] = leaderboard
    with working() as progress:
        claims = harness.reproduce(paper, out, image=image, progress=progress, **keywords)
    emit(claims, format, lambda table: print_table(for_a_page(table), lines=True))
