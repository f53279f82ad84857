"""`report` and `plot`: a board as a web page, and as a figure."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from harness.errors import UserError, suggest
from harness.files import atomic_write
from harness.leaderboard.board import BoardChoice, find_boards, only_board
from harness.leaderboard.ranking import Ranking, rank_board
from harness.leaderboard.scope import Asked
from harness.registry.specs import Choice, split_list
from harness.report.figures import check_image_path, save_figure
from harness.report.html import render_report
from harness.report.plot import draw_ranking

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RULES_PLOTTED, MAX_RULES_PLOTTED = 3, 24


def write_report(
    out: str | Path,
    board: BoardChoice = None,
    *,
    leaderboard: str | Path | None = None,
    suite: Choice | None = None,
    noise: Choice | None = None,
    system: str | None = None,
    plugins: Sequence[str | Path] = (),
) -> None:
    """Write one self-contained page. The other arguments are those of `show`."""
    if not isinstance(out, str | Path) or Path(out).suffix.lower() not in (".html", ".htm"):
        raise UserError("--out, the first argument, must be a path that ends in .html.")
    chosen = only_board(find_boards(board, leaderboard), "by giving its name")
    page = render_report(chosen, rank_board(chosen, Asked(suite, noise, plugins), system))
    with atomic_write(Path(out)) as file:
        file.write(page.encode())


def plot(
    board: BoardChoice = None,
    out: str | Path | None = None,
    *,
    fusion: str | Sequence[str] | None = None,
    leaderboard: str | Path | None = None,
    suite: Choice | None = None,
    noise: Choice | None = None,
    system: str | None = None,
    plugins: Sequence[str | Path] = (),
) -> "Figure":
    """Error curves with 95% bands, one column wide: of the rules in `fusion`, or of the best three and two streams.

    The other arguments are those of `show`. Of several systems, that with the most rules is drawn.
    """
    if out is not None:
        check_image_path(Path(out))
    chosen = only_board(find_boards(board, leaderboard), "by giving its name")
    ranking = max(rank_board(chosen, Asked(suite, noise, plugins), system), key=lambda found: len(found.fusions))
    typed = [name for text in ([fusion] if isinstance(fusion, str) else fusion or ()) for name in split_list(str(text))]
    rules = [rule for name in typed for rule in _entries(ranking, name)] or [
        *ranking.fusions[:RULES_PLOTTED],
        *ranking.streams[:2],
    ]
    if not 0 < len(rules) <= MAX_RULES_PLOTTED:
        raise UserError(
            f"A plot takes 1 to {MAX_RULES_PLOTTED} rules that have all of the conditions, not {len(rules)}."
        )
    figure = draw_ranking(ranking, list(dict.fromkeys(rules)))
    if out is not None:
        save_figure(figure, Path(out), dpi=300)
    return figure


def _entries(ranking: Ranking, typed: str) -> list[str]:
    if typed == "all":
        return ranking.complete
    if (rule := ranking.system.find(typed)) is None:
        raise UserError(
            f"The system {ranking.system.name} has no rule '{typed}'. {suggest(typed, ranking.system.entries)}"
        )
    if missing := ranking.missing(rule):
        raise UserError(f"{rule} is incomplete. Complete it with: {ranking.command([rule], missing, ranking.seeds)}")
    return [rule]
