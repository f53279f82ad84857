"""`bench corpus`."""

from pathlib import Path
from typing import Annotated

import typer

import harness
from harness.cli import options
from harness.cli.config import settings
from harness.cli.console import progress_bars, say
from harness.cli.options import Format, completer

app = typer.Typer(help="Check, preview or download a corpus.", no_args_is_help=True)

CorpusArgument = Annotated[str, typer.Argument(metavar="PATH", help="Anything that `run --corpus` takes.")]


@app.command()
def check(
    corpus: CorpusArgument,
    words: options.WordsOption = None,
    folds: options.FoldsOption = None,
    split: options.SplitOption = None,
    plugin: options.PluginOption = None,
    cache: options.CacheOption = None,
    jobs: options.JobsOption = None,
    format: options.FormatOption = Format.table,
) -> None:
    """Describe a corpus and list all of its problems. Exits with 2 if it has any."""
    keywords = settings({**locals(), "format": None})
    from harness.cli.output import emit
    from harness.report.terminal import print_problems

    with progress_bars() as progress:
        problems = harness.check_corpus(**keywords, progress=progress)
    emit(problems, format, print_problems)
    raise typer.Exit(2 if len(problems) else 0)


@app.command()
def preview(
    corpus: CorpusArgument,
    out: Annotated[Path, typer.Option(metavar="FILE.png", help="The picture to write.")],
    noise: options.NoiseOption = None,
    words: options.WordsOption = None,
    features: Annotated[str | None, typer.Option(help="The system whose sample rate to use.")] = None,
    count: Annotated[int, typer.Option(help="Rows to draw.")] = 24,
    seed: options.SeedOption = None,
    plugin: options.PluginOption = None,
    cache: options.CacheOption = None,
    jobs: options.JobsOption = None,
) -> None:
    """Draw the mouth crops and spectrograms that the models will get."""
    keywords = settings(locals())
    with progress_bars() as progress:
        harness.preview_corpus(**keywords, progress=progress)
    say(f"Wrote {out}")


@app.command()
def get(
    name: Annotated[str, typer.Argument(help="A public corpus.", autocompletion=completer("corpus"))],
    talkers: Annotated[str, typer.Option(help="Such as 1,2, or all.")] = "1",
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Where to put it.", show_default="./NAME")] = None,
    plugin: options.PluginOption = None,
) -> None:
    """Download a public corpus."""
    with progress_bars() as progress:
        folder = harness.get_corpus(name, talkers.split(","), out, plugins=plugin or (), progress=progress)
    say(f"Ready: bench run --corpus {folder}")
