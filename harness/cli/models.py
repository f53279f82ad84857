"""The commands that put a result to use: `fit` and `apply`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import harness
from harness.api.options import APPLY_RULE, FIT_RULE, FIT_SYSTEM
from harness.cli.console import say, working
from harness.cli.options import Format, completer, with_options

app = typer.Typer()


@app.command()
@with_options(FIT_SYSTEM, FIT_RULE, config=True)
def fit(
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to save the model.")],
    fusion: Annotated[str, typer.Option(help="One rule. A sweep picks its best.", autocompletion=completer("fusion"))],
    scores: Annotated[list[Path] | None, typer.Argument(help="Labelled scores or transcripts, as for fuse.")] = None,
    **keywords: Any,
) -> None:
    """Fit a rule on scores, or with --corpus a whole system, and save it for `apply`."""
    with working() as progress:
        about = harness.fit(scores or None, fusion=fusion, out=out, progress=progress, **keywords).about
    corpus = about["corpus"] + (" (synthetic)" if about["synthetic"] else "")
    conditions = "one condition"
    if len(about["conditions"]) > 1:
        conditions = f"{len(about['conditions'])} conditions"
    say(
        f"Wrote {out}: {about['rule']} on {', '.join(about['streams'])}, from {corpus} under {conditions}.\n"
        f"Of {about['held_out_decisions']:,} decisions on held-out items under {conditions}, "
        f"{about['held_out_wrong_percent']:.1f}% were wrong. "
        + ("" if about["metric"] == "error" else f"Their {about['metric']} was {about['held_out_value']:.3g}. ")
        + f"The confidence was off by {about['calibration_error_percent']:.1f} points on average.\n"
        f"The rule takes {about['rule_ms_per_item']:.2g} ms for a single item, and less for each of a batch."
    )


@app.command()
@with_options(APPLY_RULE, config=True)
def apply(
    model: Annotated[Path, typer.Argument(help="A file from `bench fit`.")],
    data: Annotated[
        list[Path], typer.Argument(help="Scores or transcripts; or for a whole system, clips or a corpus.")
    ],
    format: Annotated[Format | None, typer.Option(help="How to print them.", show_default="csv")] = None,
    **keywords: Any,
) -> None:
    """Print each item's id, prediction and confidence. It needs no labels."""
    from harness.cli.output import emit
    from harness.report.terminal import print_table

    with working() as progress:
        decisions = harness.apply(model, data, progress=progress, **keywords)
    emit(decisions, format or Format.csv, lambda table: print_table(table, decimals=3))
