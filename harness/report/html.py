"""Writes a board as one web page that needs nothing else."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from harness.errors import UserError
from harness.files import atomic_write
from harness.leaderboard.board import find_boards, only_board
from harness.leaderboard.ranking import Ranking, rank_board
from harness.leaderboard.statistics import ALPHA
from harness.report import curves

if TYPE_CHECKING:
    from harness.registry.specs import Choice

MAX_RULES = 40
"""Only the best rules, with the streams and the best bound, get curves and matrices."""
RULES_SHOWN = 3
MAX_MATRIX_WORDS = 60
"""A larger vocabulary gets a list of its commonest confusions instead of a matrix."""
CONFUSIONS_LISTED = 30


def write_report(
    out: str | Path,
    board: str | Path | None = None,
    *,
    leaderboard: str | Path | None = None,
    suite: "Choice | None" = None,
    noise: "Choice | None" = None,
    system: str | None = None,
    plugins: Sequence[str | Path] = (),
) -> None:
    """The other arguments are those of `show`."""
    if Path(out).suffix.lower() not in (".html", ".htm"):
        raise UserError(f"--out must end in .html, unlike '{out}'.")
    chosen = only_board(find_boards(board, leaderboard), "by giving its name")
    rankings = rank_board(chosen, suite, noise, system, plugins)
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("report.html").render(
        board=chosen,
        test_set=rankings[0].system.card.test_set,
        sections=[_section(ranking) for ranking in rankings],
        geometry=curves,
        alpha=ALPHA,
    )
    with atomic_write(Path(out)) as file:
        file.write(page.encode())


def _section(ranking: Ranking) -> dict[str, Any]:
    card, conditions = ranking.system.card, ranking.conditions
    fusions = [rule for rule in ranking.ranked if rule not in ranking.streams]
    detailed = [rule for rule in ranking.ranked if rule in (*fusions[:MAX_RULES], *ranking.streams)]
    drawn = [*fusions[:MAX_RULES], *ranking.bounds[:1], *ranking.streams]
    positions = [ranking.ranked.index(rule) for rule in detailed]
    return {
        "ranking": ranking,
        "card": card,
        "drawn": drawn,
        "shown": [*fusions[:RULES_SHOWN], *ranking.streams],
        "charts": curves.charts(card, drawn, conditions) if drawn else [],
        "detailed": detailed,
        "p_values": ranking.p_values[np.ix_(positions, positions)].tolist(),
        "confusions": {rule: _confusions(ranking, rule) for rule in detailed},
    }


def _confusions(ranking: Ranking, rule: str) -> dict[str, Any]:
    card = ranking.system.card
    size, labels = len(card.test_set.vocabulary), card.test_set.labels
    pairs = np.concatenate([labels * size + card.rows[rule, c]["predictions"] for c in ranking.conditions])
    counts = np.bincount(pairs, minlength=size * size).reshape(size, size)
    if size <= MAX_MATRIX_WORDS:
        return {"matrix": counts.tolist(), "commonest": None}
    np.fill_diagonal(counts, 0)
    cells = np.flatnonzero(counts)
    cells = cells[np.argsort(-counts.flat[cells], kind="stable")[:CONFUSIONS_LISTED]].tolist()
    return {"matrix": None, "commonest": [(*divmod(cell, size), int(counts.flat[cell])) for cell in cells]}
