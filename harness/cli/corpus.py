"""`bench corpus`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

import harness
from harness.api.options import SETUP
from harness.cli.console import say, working
from harness.cli.options import Format, FormatOption, completer, with_options

app = typer.Typer(help="Check, preview or download a corpus.", no_args_is_help=True)

CorpusArgument = Annotated[str, typer.Argument(metavar="PATH", help="Anything that `run --corpus` takes.")]


@app.command()
@with_options(("task", "words", "features", "folds", "split"), SETUP)
def check(corpus: CorpusArgument, format: FormatOption = Format.table, **keywords: Any) -> None:
    """Describe a corpus and list all of its problems. Exits with 2 if it has any."""
    from harness.cli.output import emit
    from harness.report.terminal import print_problems

    with working() as progress:
        problems = harness.check_corpus(corpus, **keywords, progress=progress)
    emit(problems, format, print_problems)
    raise typer.Exit(2 if len(problems) else 0)


@app.command()
@with_options(("noise", "words", "task", "features", "seed"), SETUP)
def preview(
    corpus: CorpusArgument,
    out: Annotated[Path, typer.Option(metavar="FILE.png", help="The picture to write.")],
    count: Annotated[int, typer.Option(help="Rows to draw.")] = 24,
    **keywords: Any,
) -> None:
    """Draw the mouth crops and spectrograms that the models will get."""
    with working() as progress:
        harness.preview_corpus(corpus, out, count=count, **keywords, progress=progress)
    say(f"Wrote {out}")


@app.command()
@with_options(("plugins",))
def get(
    name: Annotated[str, typer.Argument(help="A public corpus.", autocompletion=completer("corpus"))],
    talkers: Annotated[str, typer.Option(help="For a corpus that comes in parts: such as 1,2, or all.")] = "1",
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Where to put it.", show_default="./NAME")] = None,
    **keywords: Any,
) -> None:
    """Download a public corpus."""
    with working() as progress:
        folder = harness.get_corpus(name, talkers.split(","), out, progress=progress, **keywords)
    say(f"Ready: bench run --corpus {shlex.quote(str(folder))}")
