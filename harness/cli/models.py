"""The commands that put a result to use: `fit` and `apply`."""

from pathlib import Path
from typing import Annotated

import typer

import harness
from harness.cli import options as o
from harness.cli.config import settings
from harness.cli.console import say, working
from harness.cli.options import Format

app = typer.Typer()


@app.command()
def fit(
    fusion: Annotated[
        str, typer.Option(help="One rule. A sweep picks its best.", autocompletion=o.completer("fusion"))
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to save the model.")],
    scores: Annotated[list[Path] | None, typer.Argument(help="Labelled scores or transcripts, as for fuse.")] = None,
    corpus: Annotated[str | None, typer.Option(help="Fit a whole system on these recordings instead.")] = None,
    task: o.Task = None,
    words: o.Words = None,
    features: o.Features = None,
    recogniser: o.Recogniser = None,
    train_noise: o.TrainNoise = None,
    fit_noise: o.FitNoise = None,
    scale: o.Scale = None,
    classes: o.Classes = None,
    absent: o.Absent = None,
    split: o.Split = None,
    seed: o.Seed = None,
    grammar: o.Grammar = None,
    reference: o.Reference = None,
    alphabet: o.Alphabet = None,
    nbest: o.Nbest = None,
    normalise: o.Normalise = None,
    plugin: o.Plugin = None,
    cache: o.Cache = None,
    jobs: o.Jobs = None,
) -> None:
    """Fit a rule or a whole system, and save it for `apply`."""
    keywords = settings({**locals(), "scores": scores or None})
    with working() as progress:
        about = harness.fit(**keywords, progress=progress).about
    say(
        f"Wrote {out}: {about['rule']} on {', '.join(about['streams'])}, from {about['corpus']}"
        f"{' (synthetic)' * about['synthetic']} under {len(about['conditions'])} condition(s).\n"
        f"Of {about['held_out_decisions']:,} held-out decisions, {about['held_out_wrong_percent']:.1f}% were wrong. "
        f"The confidence was off by {about['calibration_error_percent']:.1f} points on average.\n"
        f"The rule decides one item in {about['rule_ms_per_item']:.2g} ms."
    )


@app.command()
def apply(
    model: Annotated[Path, typer.Argument(help="A file from `bench fit`.")],
    data: Annotated[
        list[Path], typer.Argument(help="Scores or transcripts; or for a whole system, clips or a corpus.")
    ],
    scale: o.Scale = None,
    absent: o.Absent = None,
    alphabet: o.Alphabet = None,
    plugin: o.Plugin = None,
    cache: o.Cache = None,
    jobs: o.Jobs = None,
    format: o.FormatOption = Format.csv,
) -> None:
    """Print each item's id, prediction and confidence. It needs no labels."""
    keywords = settings({**locals(), "format": None})
    from harness.cli.output import emit
    from harness.report.terminal import print_table

    with working() as progress:
        decisions = harness.apply(**keywords, progress=progress)
    emit(decisions, format, lambda table: print_table(table, decimals=3))
