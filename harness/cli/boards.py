"""The commands that read leaderboards: `show`, `compare`, `report` and `plot`."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import harness
from harness.cli.console import say
from harness.cli.options import Format, FormatOption, with_options
from harness.errors import UserError

app = typer.Typer()

CHOOSING = ("suite", "noise", "metric", "leaderboard", "plugins")
Board = Annotated[str | None, typer.Argument(help="A board's folder, file or id, or part of its name.")]
System = Annotated[str | None, typer.Option("--system", help="Only this system's results.")]
Rules = Annotated[list[str] | None, typer.Option("--fusion", help="Only these rules.", show_default="all")]


@app.command()
@with_options(CHOOSING)
def show(
    board: Board = None,
    fusion: Rules = None,
    system: System = None,
    by_condition: Annotated[bool, typer.Option("--by-condition", help="Each condition's figures instead.")] = False,
    by_speaker: Annotated[bool, typer.Option("--by-speaker", help="Each speaker's figures instead.")] = False,
    overall: Annotated[bool, typer.Option("--overall", help="Rank the rules across all boards of real data.")] = False,
    reference: Annotated[str | None, typer.Option(help="The rule that --overall measures against.")] = None,
    format: FormatOption = Format.table,
    **keywords: Any,
) -> None:
    """Rank a board's rules, or list the boards if there are several."""
    from harness.api.boards import paper_table
    from harness.cli.output import emit
    from harness.report import terminal, views

    table = harness.show(
        board,
        system=system,
        by_condition=by_condition,
        by_speaker=by_speaker,
        overall=overall,
        reference=reference,
        fusion=fusion,
        **keywords,
    )
    if "runs" in table.column_names:
        emit(table, format, terminal.print_boards)
        say("Name one, or part of its name, to see its ranking: bench show BOARD")
    elif overall:
        emit(table, format, partial(terminal.print_table, decimals=2))
    elif format is Format.latex and not by_speaker:
        sys.stdout.write(paper_table(board, system=system, fusion=fusion, **keywords))
    elif (by_condition or by_speaker) and format not in (Format.json, Format.csv):
        for view in views.by_system(table, "speaker" if by_speaker else "condition"):
            emit(view, format, terminal.print_by_condition)
    else:
        emit(table, format, terminal.print_ranking)


@app.command()
@with_options(CHOOSING)
def compare(
    a: Annotated[str, typer.Argument(help="A rule, as RULE or SYSTEM/RULE; or a result file or board folder.")],
    b: Annotated[str, typer.Argument(help="What to compare it with.")],
    board: Annotated[str | None, typer.Option(help="The board that holds the two rules.")] = None,
    system: System = None,
    fail_if_worse: Annotated[
        bool,
        typer.Option("--fail-if-worse", help="Exit with 1 if A is significantly worse anywhere, or a rule is missing."),
    ] = False,
    format: FormatOption = Format.table,
    **keywords: Any,
) -> None:
    """Test whether A is better than B, and where."""
    from harness.cli.output import emit
    from harness.leaderboard.comparison import MISSING, VERDICTS
    from harness.report.terminal import print_comparison

    table = harness.compare(a, b, board=board, system=system, **keywords)
    emit(table, format, print_comparison)
    rows = table.to_pylist() if fail_if_worse else []
    if rows and not rows[0]["paired"]:
        raise UserError("--fail-if-worse needs paired results. Run both on the same corpus, words and folds.")
    faults = []
    for row in rows:
        if row["verdict"] in MISSING:
            lacking = row["a"] if row["verdict"] == MISSING[0] else row["b"]
            faults.append(f"{row['verdict']} of {lacking}.")
    if worse := [row["verdict"] for row in rows].count(VERDICTS[1]):
        faults.append(f"A is significantly worse than B in {worse} row(s).")
    if faults:
        say(" ".join(faults), style="red")
        raise typer.Exit(1)


@app.command()
@with_options(CHOOSING)
def report(
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="The page to write.")],
    board: Board = None,
    fusion: Rules = None,
    system: System = None,
    **keywords: Any,
) -> None:
    """Write a board as one self-contained web page."""
    harness.write_report(out, board, fusion=fusion, system=system, **keywords)
    say(f"Wrote {out}")


@app.command()
@with_options(CHOOSING)
def plot(
    out: Annotated[Path, typer.Option(metavar="FILE.pdf|svg|png", help="The figure to write.")],
    board: Board = None,
    fusion: Annotated[list[str] | None, typer.Option(help="The rules to draw.", show_default="the best three")] = None,
    diagram: Annotated[str | None, typer.Option(help="reliability, risk-coverage or det, instead of curves.")] = None,
    against: Annotated[str | None, typer.Option(help="A parameter of the rules for the x axis, such as items.")] = None,
    system: System = None,
    **keywords: Any,
) -> None:
    """Draw rules' curves with their 95% bands for a paper. --noise NAME keeps one kind of corruption."""
    harness.plot(board, out, fusion=fusion, diagram=diagram, against=against, system=system, **keywords)
    say(f"Wrote {out}")
