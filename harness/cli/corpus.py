"""`bench corpus`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

import harness
from harness.cli import options as o
from harness.cli.config import settings
from harness.cli.console import say, working
from harness.cli.options import Format, completer

app = typer.Typer(help="Check, preview or download a corpus.", no_args_is_help=True)

CorpusArgument = Annotated[str, typer.Argument(metavar="PATH", help="Anything that `run --corpus` takes.")]


@app.command()
def check(
    corpus: CorpusArgument,
    task: o.Task = None,
    words: o.Words = None,
    features: o.Features = None,
    folds: o.Folds = None,
    split: o.Split = None,
    plugin: o.Plugin = None,
    cache: o.Cache = None,
    jobs: o.Jobs = None,
    format: o.FormatOption = Format.table,
) -> None:
    """Describe a corpus and list all of its problems. Exits with 2 if it has any."""
    keywords = settings({**locals(), "format": None})
    from harness.cli.output import emit
    from harness.report.terminal import print_problems

    with working() as progress:
        problems = harness.check_corpus(**keywords, progress=progress)
    emit(problems, format, print_problems)
    raise typer.Exit(2 if len(problems) else 0)


@app.command()
def preview(
    corpus: CorpusArgument,
    out: Annotated[Path, typer.Option(metavar="FILE.png", help="The picture to write.")],
    noise: o.Noise = None,
    words: o.Words = None,
    task: o.Task = None,
    features: o.SampleRate = None,
    count: Annotated[int, typer.Option(help="Rows to draw.")] = 24,
    seed: o.Seed = None,
    plugin: o.Plugin = None,
    cache: o.Cache = None,
    jobs: o.Jobs = None,
) -> None:
    """Draw the mouth crops and spectrograms that the models will get."""
    keywords = settings(locals())
    with working() as progress:
        harness.preview_corpus(**keywords, progress=progress)
    say(f"Wrote {out}")


@app.command()
def get(
    name: Annotated[str, typer.Argument(help="A public corpus.", autocompletion=completer("corpus"))],
    talkers: Annotated[str, typer.Option(help="For a corpus that comes in parts: such as 1,2, or all.")] = "1",
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Where to put it.", show_default="./NAME")] = None,
    plugin: o.Plugin = None,
) -> None:
    """Download a public corpus."""
    with working() as progress:
        folder = harness.get_corpus(name, talkers.split(","), out, plugins=plugin or (), progress=progress)
    say(f"Ready: bench run --corpus {shlex.quote(str(folder))}")
