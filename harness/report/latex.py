"""A ranking as a table for a paper: rules by conditions. It needs the package booktabs."""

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
"""About what fits across a page at \\small. More columns continue in another table."""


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
    legend += ". Bold: the best, and those not significantly worse. It needs \\usepackage{booktabs}."
    lines = list(map(latex_comment, [board.description, legend, test_set.units_note]))
    for ranking in rankings:
        lines += map(latex_comment, ranking.notes)
        if not ranking.complete:
            continue
        for groups in _pages(ranking):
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
    import textwrap

    card, headings, lines, start = ranking.card, [""], [], 2
    for group in groups:
        stacked = r"\\".join(map(for_latex, textwrap.wrap(group.heading, group.characters + 2, break_long_words=False)))
        headings.append(rf"\multicolumn{{{len(group.columns)}}}{{c}}{{\shortstack{{{stacked}}}}}")
        end = start + len(group.columns) - 1
        lines.append(rf"\cmidrule(lr){{{start}-{end}}}")
        start = end + 1
    columns = [column for group in groups for column in group.columns.items()]
    decimals = card.test_set.wording.captions(card.metric)["decimals"]
    bold = [_leaders(ranking, conditions) for _, conditions in columns]

    def rows(rules: Sequence[str]) -> list[str]:
        body = []
        for rule in rules:
            figures = (f"{card.value(rule, conditions):.{decimals}f}" for _, conditions in columns)
            cells = [
                rf"\textbf{{{figure}}}" if rule in best else figure for figure, best in zip(figures, bold, strict=True)
            ]
            knowledge = ranking.system.entries[rule]["knowledge"]
            name = rule if knowledge in ("blind", rule) else f"{rule} ({knowledge})"
            body.append(table_row([for_latex(name), *cells]))
        return body

    levels = [f"${level}$" if level else "" for level, _ in columns]
    headings[0] = "Synthetic data" if ranking.system.entries[ranking.complete[0]]["synthetic"] else ""
    if any(levels):
        head = [table_row(headings), "".join(lines), table_row(["Rule", *levels])]
    else:
        head = [table_row([headings[0] or "Rule", *headings[1:]])]
    return tabular("l" + "r" * len(columns), head, *map(rows, (ranking.fusions, ranking.baselines, ranking.unranked)))


def _leaders(ranking: Ranking, conditions: Sequence[str]) -> set[str]:
    if not ranking.ranked:
        return set()
    losses = np.array([ranking.card.losses(rule, conditions) for rule in ranking.ranked])
    p_values = ranking.card.clusters.adjusted_p_values(losses - losses[losses.sum(axis=1).argmin()])
    return {rule for rule, p in zip(ranking.ranked, p_values, strict=True) if p > ALPHA}
