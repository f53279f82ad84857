"""`report` and `plot`: a board as a web page, and as a figure."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from harness.errors import UserError, suggest
from harness.files import atomic_write
from harness.interfaces.metric import Metric
from harness.leaderboard.board import BoardChoice, find_board
from harness.leaderboard.ranking import Ranking, rank_board
from harness.leaderboard.scope import Asked
from harness.registry.specs import Choice, usual_plugins
from harness.report.figures import check_image_path, save_figure
from harness.report.html import render_report
from harness.report.plot import draw_against, draw_diagram, draw_ranking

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
    metric: Choice | None = None,
    fusion: str | Sequence[str] | None = None,
) -> None:
    """Write one self-contained page. The other arguments are those of `show`, and set what the page opens with."""
    if not isinstance(out, str | Path) or Path(out).suffix.lower() not in (".html", ".htm"):
        raise UserError("--out, the first argument, must be a path that ends in .html.")
    chosen_board = find_board(board, leaderboard)
    page = render_report(chosen_board, rank_board(chosen_board, Asked(suite, noise, plugins, metric, fusion), system))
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
    metric: Choice | None = None,
    diagram: str | None = None,
    against: str | None = None,
) -> Figure:
    """A metric under each condition with 95% bands: of the rules in `fusion`, or of the best three and two baselines.

    `diagram` draws a metric's own figure instead: `reliability`, `risk-coverage` or `det`. `against` draws the mean
    against a parameter of the rules, such as the `items` of adaptive ones. The other arguments are those of `show`. Of
    several systems, that with the most rules is drawn.
    """
    if diagram and against:
        raise UserError("Give --diagram or --against, not both.")
    if out is not None:
        check_image_path(Path(out))
    chosen_board = find_board(board, leaderboard)
    asked = Asked(suite, noise, plugins, metric, fusion)
    asked = _with_diagram(asked, diagram) if diagram else asked
    ranking = max(rank_board(chosen_board, asked, system), key=lambda candidate: len(candidate.fusions))
    default_rules = [*ranking.fusions[:RULES_PLOTTED], *ranking.baselines[:2]]
    if against:
        entries = ranking.system.entries
        with_parameter = [rule for rule in ranking.fusions if against in json.loads(entries[rule]["parameters"])]
        default_rules = with_parameter or default_rules
    rules = _chosen_rules(ranking) or default_rules
    if not 0 < len(rules) <= MAX_RULES_PLOTTED:
        raise UserError(
            f"A plot takes 1 to {MAX_RULES_PLOTTED} rules that have all of the conditions, not {len(rules)}."
        )
    if against:
        figure = draw_against(ranking, rules, against)
    elif diagram:
        figure = draw_diagram(ranking, rules)
    else:
        figure = draw_ranking(ranking, rules)
    if out is not None:
        save_figure(figure, Path(out), dpi=300)
    return figure


def _with_diagram(asked: Asked, diagram: str) -> Asked:
    """The same choices with the metric that has this diagram. The user's metric wins, as it may have parameters."""
    metrics = [*usual_plugins(asked.registry, Metric), asked.chosen_metric]
    known = {metric.diagram.name: metric for metric in metrics if metric.diagram}
    if diagram not in known:
        raise UserError(f"There is no diagram '{diagram}'. {suggest(diagram, known)}")
    return replace(asked, metric=known[diagram])


def _chosen_rules(ranking: Ranking) -> list[str]:
    if "all" in ranking.asked.typed_rules:
        return ranking.complete
    ranking.asked.systems([ranking.system])  # refuses a rule that this system lacks
    rules = ranking.asked.named_entries(ranking.system)
    for rule in rules:
        if missing := ranking.missing(rule):
            command = ranking.command([rule], missing, ranking.seeds)
            raise UserError(f"{rule} is incomplete. Complete it with: {command}")
    return rules
