"""A ranking's errors by condition or by speaker, and rules across boards."""

from collections.abc import Sequence
from statistics import geometric_mean

import numpy as np
import pyarrow as pa

from harness.errors import UserError
from harness.leaderboard.board import Board
from harness.leaderboard.ranking import Ranking, rank_board, rule_notes
from harness.leaderboard.schema import SUMMARY, with_notes
from harness.leaderboard.scope import Asked

LEAST_WER = 0.05
"""Per cent. Lower rates count as this in a ratio, so that no errors at all is not infinitely good."""


def current_rows(board: Board, rankings: Sequence[Ranking]) -> pa.Table:
    """The summary of every row that counts: one for each system, rule, condition and seed."""
    rows = [
        {**row, "system": ranking.system.name, "fusion": rule, "condition": condition}
        for ranking in rankings
        for (rule, condition), by_seed in ranking.system.card.repeats.items()
        if rule not in ranking.system.older_rules
        if (condition in ranking.conditions if ranking.asked else condition not in ranking.system.older_conditions)
        for seed, row in by_seed.items()
        if seed in ranking.seeds or not by_seed.keys() & ranking.seeds
    ]
    return with_notes(pa.Table.from_pylist(rows, SUMMARY), [board.description, *(n for r in rankings for n in r.notes)])


def by_speaker(board: Board, rankings: Sequence[Ranking]) -> pa.Table:
    """A row for each system, rule and speaker, with means over the ranking's conditions and seeds."""
    rows = []
    for ranking in rankings:
        test_set = ranking.card.test_set
        names, of_token = np.unique(test_set.tokens.field("speaker").to_pylist(), return_inverse=True)
        sizes = np.bincount(of_token, test_set.lengths).astype(int).tolist()
        for rule in ranking.complete:
            errors = np.mean([ranking.card.token_errors(rule, c) for c in ranking.conditions], axis=0)
            common = {"system": ranking.system.name, "fusion": rule, "seeds": ranking.seeds}
            common |= {
                key: ranking.system.entries[rule][key]
                for key in ("knowledge", "note", "met", "met_conditions", "counts", "synthetic")
            }
            rows += [
                {
                    **common,
                    "speaker": name,
                    "tokens": size,
                    "errors": wrong,
                    "wer": 100 * wrong / size if size else None,
                }
                for name, size, wrong in zip(names.tolist(), sizes, np.bincount(of_token, errors).tolist(), strict=True)
            ]
    notes = [board.description, *(note for ranking in rankings for note in ranking.notes)]
    return with_notes(pa.Table.from_pylist(rows), notes)


def overall(boards: Sequence[Board], asked: Asked, system: str | None, reference: str) -> pa.Table:
    """Rules by the geometric mean of their error over the reference's, on each board's system with most rules."""
    ratios: dict[str, dict[str, float]] = {}
    entries, used = {}, []
    for board in sorted((b for b in boards if not b.founding_row["synthetic"]), key=lambda board: board.name):
        rankings = [r for r in rank_board(board, asked) if reference in r.ranked and system in (None, r.system.name)]
        if ranking := max(rankings, key=lambda found: len(found.fusions), default=None):
            wers = {rule: max(ranking.card.wer(rule, ranking.conditions), LEAST_WER) for rule in ranking.ranked}
            for rule in ranking.fusions:
                ratios.setdefault(rule, {})[board.name] = wers[rule] / wers[reference]
                entries[rule] = ranking.system.entries[rule]
            used.append(f"{board.name} ({ranking.system.name}, {len(ranking.conditions)} conditions)")
    if not used:
        raise UserError(f"No board of real data ranks '{reference}' on those conditions. Choose with --reference.")
    means = {rule: geometric_mean(own.values()) for rule, own in ratios.items()}
    order = sorted(ratios, key=lambda rule: (len(ratios[rule]) < len(used), round(means[rule], 9), rule))
    rows = [
        {
            "rank": place if len(ratios[rule]) == len(used) else None,
            "fusion": rule,
            "knowledge": entries[rule]["knowledge"],
            "relative_error": means[rule],
            "best": min(ratios[rule].values()),
            "worst": max(ratios[rule].values()),
            "boards": len(ratios[rule]),
        }
        for place, rule in enumerate(order, 1)
    ]
    notes = [
        f"Each rule's errors over those of {reference}: the geometric mean over boards, and its best and worst board.",
        "Only rules that are on every board have a rank, which is not a test. Synthetic boards are left out.",
        f"Boards: {'; '.join(used)}.",
        *rule_notes([(rule, entries[rule]) for rule in order]),
    ]
    return with_notes(pa.Table.from_pylist(rows), notes)
