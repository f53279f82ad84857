"""A ranking as a table for a paper: rules by conditions. It needs the package booktabs."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from harness.interfaces.corruption import CLEAN
from harness.leaderboard.board import Board
from harness.leaderboard.ranking import Ranking
from harness.leaderboard.statistics import ALPHA
from harness.report.curves import readable, sweeps_of
from harness.report.text import for_latex, latex_comment

LINE_CHARACTERS = 66
"""About what fits across a page at \\small. With more, the conditions become rows if the rules fit across,
or else continue in another table."""
PAGE_POINTS, LEAST_LABEL_POINTS = 345, 80
"""The width of the class `article`, and the least of it that conditions need as rows."""


class Group(NamedTuple):
    heading: str
    columns: dict[str, Sequence[str]]
    """The conditions behind each subheading."""

    @property
    def characters(self) -> int:
        return max(6 * len(self.columns), min(len(self.heading), 14))


def tabular(alignments: str, head: Sequence[str], *bodies: Sequence[str]) -> list[str]:
    rows = [line for body in bodies if body for line in (r"\midrule", *body)]
    return [rf"\begin{{tabular}}{{{alignments}}}", r"\toprule", *head, *rows, r"\bottomrule", r"\end{tabular}"]


def table_row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def paper_tables(board: Board, rankings: Sequence[Ranking]) -> str:
    test_set = rankings[0].card.test_set
    legend = test_set.wording.legend(rankings[0].card.metric)
    legend += ". Bold: the best, and those not significantly worse, testing each condition on its own."
    legend += " It needs \\usepackage{booktabs}."
    lines = list(map(latex_comment, [board.description, legend, test_set.units_note]))
    for ranking in rankings:
        lines += map(latex_comment, ranking.notes)
        if not ranking.complete:
            continue
        pages = list(_pages(ranking))
        if pages[1:] and _points_for_labels(ranking) >= LEAST_LABEL_POINTS:
            lines += [r"{\footnotesize\setlength{\tabcolsep}{3pt}", *_turned_table(ranking), r"\par}\medskip"]
            continue
        for groups in pages:
            lines += [r"{\small\setlength{\tabcolsep}{4pt}", *_table(ranking, groups), r"\par}\medskip"]
    return "\n".join(lines) + "\n"


def _pages(ranking: Ranking) -> Iterator[list[Group]]:
    sweeps, others = sweeps_of(ranking.card, ranking.complete, ranking.conditions)
    groups = [Group("Clean", {"": [CLEAN]})] if CLEAN in ranking.conditions else []
    for sweep in sweeps:
        columns = [(level, [condition]) for condition, level in sweep.levels.items()]
        groups += [
            Group(f"{sweep.heading}: {sweep.parameter}", dict(columns[at : at + 8])) for at in range(0, len(columns), 8)
        ]
    groups += [Group(readable(condition), {"": [condition]}) for condition in others]
    if len(ranking.conditions) > 1:
        groups.append(Group("Mean", {"": ranking.conditions}))
    page, room = list[Group](), LINE_CHARACTERS - max(map(len, ranking.complete))
    for group in groups:
        if page and sum(member.characters for member in (*page, group)) > room:
            yield page
            page = []
        page.append(group)
    yield page


def _table(ranking: Ranking, groups: Sequence[Group]) -> list[str]:
    headings, lines, start = [""], [], 2
    for group in groups:
        stacked = r"\\".join(map(for_latex, textwrap.wrap(group.heading, group.characters + 2, break_long_words=False)))
        headings.append(rf"\multicolumn{{{len(group.columns)}}}{{c}}{{\shortstack{{{stacked}}}}}")
        end = start + len(group.columns) - 1
        lines.append(rf"\cmidrule(lr){{{start}-{end}}}")
        start = end + 1
    columns = [column for group in groups for column in group.columns.items()]
    cells = [_cells(ranking, conditions) for _, conditions in columns]

    def rows(rules: Sequence[str]) -> list[str]:
        return [table_row([for_latex(_name(ranking, rule)), *(column[rule] for column in cells)]) for rule in rules]

    levels = [f"${level}$" if level else "" for level, _ in columns]
    headings[0] = _corner(ranking)
    head = [table_row(headings)]
    if any(levels):
        head += ["".join(lines), table_row(["Rule", *levels])]
    return tabular("l" + "r" * len(columns), head, *map(rows, (ranking.fusions, ranking.baselines, ranking.unranked)))


def _turned_table(ranking: Ranking) -> list[str]:
    """A row for each condition, and a column for each rule."""
    rules = [*ranking.fusions, *ranking.baselines, *ranking.unranked]

    def row(title: str, conditions: Sequence[str]) -> str:
        cells = _cells(ranking, conditions)
        return table_row([rf"\raggedright {for_latex(title)}", *(cells[rule] for rule in rules)])

    stacks = (r"\\".join(map(for_latex, _name_in_lines(ranking, rule))) for rule in rules)
    head = table_row([_corner(ranking), *(rf"\shortstack[r]{{{stack}}}" for stack in stacks)])
    body = [row(readable(condition), [condition]) for condition in ranking.conditions]
    label_points = min(_points_for_labels(ranking), 4 * max(map(len, ranking.conditions)) + 30)
    return tabular(f"p{{{label_points}pt}}" + "r" * len(rules), [head], body, [row("Mean", ranking.conditions)])


def _points_for_labels(ranking: Ranking) -> int:
    """The width that the rules' columns leave in a turned table. A character takes about 4 points, and a gap 6."""
    widths = (max(5, *map(len, _name_in_lines(ranking, rule))) for rule in ranking.complete)
    return PAGE_POINTS - 6 - sum(4 * width + 6 for width in widths)


def _name_in_lines(ranking: Ranking, rule: str) -> list[str]:
    return re.findall(r"[^-: ]+[-:]?", _name(ranking, rule)) or [rule]


def _name(ranking: Ranking, rule: str) -> str:
    knowledge = ranking.system.entries[rule]["knowledge"]
    return rule if knowledge in ("blind", rule) else f"{rule} ({knowledge})"


def _corner(ranking: Ranking) -> str:
    """What the numbers are."""
    measure = for_latex(ranking.card.test_set.wording.axis(ranking.card.metric))
    is_synthetic = ranking.system.entries[ranking.complete[0]]["synthetic"]
    return rf"\shortstack[l]{{Synthetic data\\{measure}}}" if is_synthetic else measure


def _cells(ranking: Ranking, conditions: Sequence[str]) -> dict[str, str]:
    """Each rule's mean over the conditions, in bold for the leaders."""
    card, leaders = ranking.card, _leaders(ranking, conditions)
    decimals = card.test_set.wording.captions(card.metric)["decimals"]
    figures = {rule: f"{card.value(rule, conditions):.{decimals}f}" for rule in ranking.complete}
    return figures | {rule: rf"\textbf{{{figures[rule]}}}" for rule in leaders}


def _leaders(ranking: Ranking, conditions: Sequence[str]) -> set[str]:
    if not ranking.ranked:
        return set()
    losses = np.array([ranking.card.losses(rule, conditions) for rule in ranking.ranked])
    p_values = ranking.card.clusters.adjusted_p_values(losses - losses[losses.sum(axis=1).argmin()])
    return {rule for rule, p in zip(ranking.ranked, p_values, strict=True) if p > ALPHA}
