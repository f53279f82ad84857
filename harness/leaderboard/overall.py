"""Ranks rules across boards, and says what each kind of user should try first."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np
import pyarrow as pa

from harness.errors import UserError
from harness.leaderboard.board import Board
from harness.leaderboard.commands import Commands
from harness.leaderboard.notes import rule_notes
from harness.leaderboard.ranking import Ranking
from harness.leaderboard.schema import with_notes
from harness.leaderboard.scope import Asked, contenders
from harness.leaderboard.scorecard import Row
from harness.leaderboard.statistics import ALPHA

LEAST_LOSS = 0.05
"""The floor of a loss, in per cent of the metric's scale. It keeps a ratio finite where a rule makes no errors."""

USERS: dict[str, Callable[[Row], bool]] = {
    "With no labelled data": lambda entry: entry["knowledge"] == "blind",
    "With some labelled data": lambda entry: entry["knowledge"] != "adaptive" and not entry["joint"],
    "With a batch of unlabelled data and no labels": lambda entry: (
        entry["knowledge"] == "blind" or (entry["knowledge"] == "adaptive" and "fitted on" not in entry["met"])
    ),
    "With a batch of unlabelled data and some labels": lambda entry: not entry["joint"],
    "If you can retrain": lambda entry: entry["knowledge"] != "adaptive",
}
"""Each kind of user, with the entries that are open to them."""


@dataclass(frozen=True)
class _Boards:
    """One ranking from each board."""

    rankings: Sequence[Ranking]

    def having(self, rule: str) -> list[Ranking]:
        return [ranking for ranking in self.rankings if rule in ranking.ranked]

    def ratios(self, rule: str, other: str) -> list[float]:
        return [_loss(ranking, rule) / _loss(ranking, other) for ranking in self.having(rule)]

    def ratio(self, rule: str, other: str) -> tuple[float, float, float]:
        """The geometric mean of the rule's losses over the other's, and its 95% interval on these boards.

        Corpora are independent. Boards of one corpus share recordings, so their uncertainties add in full.
        """
        from scipy.special import stdtrit

        widths: defaultdict[str, float] = defaultdict(float)
        for ranking in self.having(rule):
            card, conditions = ranking.card, ranking.conditions
            tokens, count = card.clusters.sizes.sum(), len(card.clusters.sizes)
            shares = [100 * card.losses(entry, conditions) / tokens / _loss(ranking, entry) for entry in (rule, other)]
            moves = shares[0] - shares[1]
            moves -= moves.sum() * card.clusters.sizes / tokens
            deviation = np.sqrt((moves**2).sum() * count / max(count - 1, 1))
            widths[ranking.system.entries[rule]["corpus"]] += stdtrit(max(count - 1, 1), 1 - ALPHA / 2) * deviation
        logs = np.log(self.ratios(rule, other))
        half = np.linalg.norm(list(widths.values())) / len(logs)
        mean, low, high = np.exp(logs.mean() + np.array([0, -half, half])).tolist()
        return mean, low, high


def _loss(ranking: Ranking, rule: str) -> float:
    return max(100 * ranking.card.loss(rule, ranking.conditions) / ranking.card.metric.scale, LEAST_LOSS)


def rank_overall(boards: Sequence[Board], asked: Asked, system: str | None, reference: str) -> pa.Table:
    """Rules by the geometric mean of their error, or other loss, over the reference's."""
    real = sorted((board for board in boards if not board.founding_row["synthetic"]), key=lambda board: board.name)
    fullest = (_fullest(board, asked, system, reference) for board in real)
    whole = _without_samples([ranking for ranking in fullest if ranking])
    if not whole:
        raise UserError(f"No board of real data ranks '{reference}' in that way. Choose a rule with --reference.")
    leading, everything = _Boards(list(map(_on_held_out_suite, whole))), _Boards(whole)
    rules = (rule for r in leading.rankings for rule in r.fusions if rule in asked.entries(r.system))
    entries = {rule: leading.having(rule)[0].system.entries[rule] for rule in rules}
    ratios = {rule: leading.ratio(rule, reference) for rule in entries}
    everywhere = {rule for rule in entries if len(leading.having(rule)) == len(whole)}
    order = sorted(entries, key=lambda rule: (rule not in everywhere, round(ratios[rule][0], 9), rule))
    rows = [
        {
            "rank": place if rule in everywhere else None,
            "fusion": rule,
            "knowledge": entries[rule]["knowledge"],
            **dict(zip(("relative_error", "low", "high"), ratios[rule], strict=True)),
            "best": min(leading.ratios(rule, reference)),
            "worst": max(leading.ratios(rule, reference)),
            "all_conditions": float(np.exp(fmean(np.log(everything.ratios(rule, reference) or [np.nan])))),
            "boards": len(leading.having(rule)),
        }
        for place, rule in enumerate(order, 1)
    ]
    metric = asked.chosen_metric
    what = "errors" if metric.spec == "error" else f"distance from a perfect {metric.title}"
    notes = [
        *_advice(leading, {rule: entries[rule] for rule in order}, everywhere, reference),
        f"Each rule's {what} over those of {reference}: the geometric mean over boards, with its 95% interval on these "
        "boards, and its best and worst board. all_conditions is that mean over every condition of each board.",
        "Only rules that are on every board have a rank. Synthetic boards are left out, and so are those that "
        "test only a part of another's data.",
        "Boards: " + "; ".join(map(_described, leading.rankings)) + ".",
        *rule_notes([(rule, entries[rule]) for rule in order]),
    ]
    return with_notes(pa.Table.from_pylist(rows), notes)


def _without_samples(rankings: Sequence[Ranking]) -> list[Ranking]:
    """Drops each board whose tokens all belong to a larger one, because they would count twice."""
    token_sets = []
    for ranking in rankings:
        test_set = ranking.card.test_set
        token_sets.append(set(zip(test_set.tokens.field("id").to_pylist(), test_set.references, strict=True)))
    return [
        ranking
        for ranking, tokens in zip(rankings, token_sets, strict=True)
        if not any(tokens < other for other in token_sets)
    ]


def _fullest(board: Board, asked: Asked, system: str | None, reference: str) -> Ranking | None:
    """The ranking of the board's system with the most rules, among those that have the reference."""
    systems = [results for results in board.choose(None) if system in (None, results.name)]
    if not systems or asked.chosen_metric.objection(len(systems[0].card.test_set.class_counts)):
        return None
    for results in sorted(systems, key=lambda results: -len(contenders(results))):
        ranking = Ranking(results, asked.narrowed(fusion=None), Commands(results, board.name, board.folder))
        if reference in ranking.ranked:
            return ranking
    return None


def _on_held_out_suite(ranking: Ranking) -> Ranking:
    """The ranking on the suite that nothing was fitted on, unless the user chose conditions or the board lacks it."""
    suites = [] if ranking.asked.chooses_conditions else ranking.asked.suites_in(ranking.system, held_out=True)
    narrowed = replace(ranking, asked=ranking.asked.narrowed(suite=suites[0])) if suites else ranking
    return narrowed if set(ranking.ranked) <= set(narrowed.ranked) else ranking


def _described(ranking: Ranking) -> str:
    conditions = ranking.asked.suites or f"{len(ranking.conditions)} conditions"
    return f"{ranking.commands.board} ({ranking.system.name}, {conditions})"


def _advice(boards: _Boards, entries: dict[str, Row], everywhere: Set[str], reference: str) -> Iterator[str]:
    """What each kind of user should try first.

    `entries` come best first. Only those that are `everywhere`, on every board, can be recommended.
    """
    for user, is_open in USERS.items():
        open_to = [rule for rule, entry in entries.items() if is_open(entry)]
        if everywhere.isdisjoint(open_to):
            continue
        best, *others = (rule for rule in open_to if rule in everywhere)
        sentences = [f"{user}, try {best} first: {boards.ratio(best, reference)[0]:.2f} of {reference}."]
        if ties := [rule for rule in others if boards.ratio(rule, best)[1] <= 1]:
            sentences.append(f"Within the noise of it: {', '.join(ties)}.")
        elif others:
            sentences.append("Its lead is beyond the noise.")
        # Joint models are too costly for some boards, and are all that retraining adds.
        if costly := [rule for rule in open_to if entries[rule]["joint"] and rule not in everywhere]:
            rival = max(costly, key=lambda rule: (len(boards.having(rule)), -boards.ratio(rule, best)[0]))
            mean, low, high = boards.ratio(rival, best)
            where = f"On the {len(boards.having(rival))} board(s) that have it"
            sentences.append(f"{where}, {rival} makes {mean:.2f} of {best}, {low:.2f} to {high:.2f}.")
        yield " ".join(sentences)
