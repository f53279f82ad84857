"""The commands that read leaderboards: `show`, `compare` and `report`."""

from pathlib import Path
from typing import Annotated

import typer

import harness
from harness.cli import options
from harness.cli.console import say
from harness.cli.options import Format
from harness.errors import UserError

app = typer.Typer()

BoardArgument = Annotated[str | None, typer.Argument(help="A board's folder or file, or part of its name.")]
SystemOption = Annotated[str | None, typer.Option("--system", help="Only this system's results.")]


@app.command()
def show(
    board: BoardArgument = None,
    suite: options.SuiteOption = None,
    noise: options.NoiseOption = None,
    system: SystemOption = None,
    by_condition: Annotated[bool, typer.Option("--by-condition", help="Each condition's errors instead.")] = False,
    leaderboard: options.LeaderboardOption = None,
    plugin: options.PluginOption = None,
    format: options.FormatOption = Format.table,
) -> None:
    """Rank a board's rules, or list the boards if there are several."""
    from harness.cli.output import emit
    from harness.leaderboard import ranking
    from harness.leaderboard.board import find_boards, list_boards
    from harness.report import terminal, views

    found = find_boards(board, leaderboard)
    if len(found) > 1:
        emit(list_boards(found), format, terminal.print_boards)
        say("Name one, or part of its name, to see its ranking: bench show BOARD")
        return
    rankings = ranking.rank_board(found[0], suite, noise, system, plugin or ())
    if not by_condition:
        emit(ranking.ranking_table(found[0], rankings), format, terminal.print_ranking)
    elif format in (Format.json, Format.csv):
        emit(ranking.current_rows(rankings), format, terminal.print_table)
    else:
        for one in rankings:
            notes = [found[0].description, f"System: {one.system.name}"]
            emit(
                views.by_condition(ranking.current_rows([one]).to_pylist(), notes), format, terminal.print_by_condition
            )


@app.command()
def compare(
    a: Annotated[str, typer.Argument(help="A rule, as RULE or SYSTEM/RULE; or a result file or board folder.")],
    b: Annotated[str, typer.Argument(help="What to compare it with.")],
    board: Annotated[str | None, typer.Option(help="The board that holds the two rules.")] = None,
    system: SystemOption = None,
    fail_if_worse: Annotated[
        bool, typer.Option("--fail-if-worse", help="Exit with 1 if A is significantly worse, overall or anywhere.")
    ] = False,
    leaderboard: options.LeaderboardOption = None,
    format: options.FormatOption = Format.table,
) -> None:
    """Test whether A makes fewer errors than B, and where."""
    from harness.cli.output import emit
    from harness.leaderboard.comparison import VERDICTS
    from harness.report.terminal import print_comparison

    table = harness.compare(a, b, board=board, leaderboard=leaderboard, system=system)
    emit(table, format, print_comparison)
    if fail_if_worse and not table["paired"][0].as_py():
        raise UserError("--fail-if-worse needs paired results. Run both on the same corpus, words, folds and seed.")
    if fail_if_worse and (worse := table["verdict"].to_pylist().count(VERDICTS[1])):
        say(f"A is significantly worse than B in {worse} row(s).", style="red")
        raise typer.Exit(1)


@app.command()
def report(
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="The page to write.")],
    board: BoardArgument = None,
    suite: options.SuiteOption = None,
    noise: options.NoiseOption = None,
    system: SystemOption = None,
    leaderboard: options.LeaderboardOption = None,
    plugin: options.PluginOption = None,
) -> None:
    """Write a board as one self-contained web page."""
    harness.write_report(
        out, board, leaderboard=leaderboard, suite=suite, noise=noise, system=system, plugins=plugin or ()
    )
    say(f"Wrote {out}")
