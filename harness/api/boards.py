"""`show`, `compare` and `boards`: reading leaderboards."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from harness.errors import UserError
from harness.files import DEFAULT_LEADERBOARD, existing_path
from harness.leaderboard import breakdowns
from harness.leaderboard.board import (
    Board,
    BoardChoice,
    board_of_table,
    find_board,
    find_boards,
    list_boards,
    only_board,
    read_boards,
)
from harness.leaderboard.comparison import compare_results, compare_rules
from harness.leaderboard.overall import rank_overall
from harness.leaderboard.ranking import rank_board, ranking_table
from harness.leaderboard.scope import Asked
from harness.leaderboard.store import PUBLISHED

if TYPE_CHECKING:
    from harness.registry.specs import Choice


def boards(leaderboard: str | Path | None = None) -> pa.Table:
    """One row for each board in the leaderboard folder, newest first."""
    return list_boards(find_boards(None, leaderboard))


def show(
    board: BoardChoice = None,
    *,
    leaderboard: str | Path | None = None,
    suite: Choice | None = None,
    noise: Choice | None = None,
    system: str | None = None,
    by_condition: bool = False,
    by_speaker: bool = False,
    overall: bool = False,
    reference: str | None = None,
    plugins: Sequence[str | Path] = (),
    metric: Choice | None = None,
    fusion: str | Sequence[str] | None = None,
) -> pa.Table:
    """The ranking of a board: a table from `run`, a path, an id, or part of a name. If several match, their list.

    `fusion` keeps only these rules, beside the baselines.
    With `overall`, rules are ranked across the boards, by their errors over those of the rule `reference`.
    """
    asked = Asked(suite, noise, plugins, metric, fusion)
    if [by_condition, by_speaker, overall].count(True) > 1:
        raise UserError("Choose one of --by-condition, --by-speaker and --overall.")
    if overall:
        from harness.interfaces.fusion import FusionRule

        if board is None and leaderboard is None:
            matches = read_boards(DEFAULT_LEADERBOARD, PUBLISHED)
        else:
            matches = find_boards(board, leaderboard)
        return rank_overall(matches, asked, system, reference or asked.registry.default(FusionRule))
    matches = find_boards(board, leaderboard)
    if len(matches) > 1:
        return list_boards(matches)
    rankings = rank_board(matches[0], asked, system)
    if by_condition:
        return breakdowns.current_rows(matches[0], rankings)
    if by_speaker:
        return breakdowns.by_speaker(matches[0], rankings)
    return ranking_table(matches[0], rankings, with_older_systems=not system)


def paper_table(
    board: BoardChoice,
    leaderboard: str | Path | None = None,
    suite: Choice | None = None,
    noise: Choice | None = None,
    system: str | None = None,
    plugins: Sequence[str | Path] = (),
    metric: Choice | None = None,
    fusion: str | Sequence[str] | None = None,
) -> str:
    """What `show --format latex` prints."""
    from harness.report.latex import paper_tables

    chosen_board = find_board(board, leaderboard)
    return paper_tables(chosen_board, rank_board(chosen_board, Asked(suite, noise, plugins, metric, fusion), system))


def compare(
    a: str | Path | pa.Table,
    b: str | Path | pa.Table,
    *,
    board: BoardChoice = None,
    leaderboard: str | Path | None = None,
    system: str | None = None,
    metric: Choice | None = None,
    suite: Choice | None = None,
    noise: Choice | None = None,
    plugins: Sequence[str | Path] = (),
) -> pa.Table:
    """A minus B under each condition and overall.

    A and B are rules on one board, as `rule` or `system/rule`; or they are tables from `run`, result files or
    board folders, whose rules are paired by name.
    """
    asked = Asked(suite, noise, plugins, metric)
    first, second = (_results_at(side) for side in (a, b))
    if first and second:
        return compare_results(first, second, system, asked)
    if first or second:
        raise UserError(f"There are no results in '{existing_path(b if first else a, 'result file or board')}'.")
    return compare_rules(str(a), str(b), find_boards(board, leaderboard), system, asked)


def _results_at(side: str | Path | pa.Table) -> Board | None:
    """The board that one side of a comparison stands for, or None if it holds no results and may name a rule."""
    if not isinstance(side, str | Path):
        return board_of_table(side)
    if isinstance(side, Path) or side.endswith(".arrow"):
        existing_path(side, "result file or board")
    # A rule may share its name with a folder, such as that of its own package.
    matches = read_boards(Path(side)) if os.path.exists(side) else []
    return only_board(matches, f"of those in '{side}' by giving its folder") if matches else None
