"""A ranking's figures by condition, or by speaker."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from harness.errors import UserError
from harness.leaderboard.board import Board
from harness.leaderboard.measurements import unit_values
from harness.leaderboard.ranking import Ranking
from harness.leaderboard.schema import SUMMARY, with_notes
from harness.leaderboard.scorecard import Row, row_figures
from harness.leaderboard.statistics import Clusters


def current_rows(board: Board, rankings: Sequence[Ranking]) -> pa.Table:
    """The summary of every row that counts: one for each system, rule, condition and seed."""
    rows = []
    for ranking in rankings:
        system, metric = ranking.system, ranking.card.metric
        current = [condition for condition in system.card.conditions if condition not in system.older_conditions]
        conditions = ranking.conditions if ranking.asked.chooses_conditions else current
        for (rule, condition), by_seed in system.card.repeats.items():
            if rule in ranking.entries and rule not in system.older_rules and condition in conditions:
                names = {"system": system.name, "fusion": rule, "condition": condition}
                shown = [row for seed, row in by_seed.items() if seed in ranking.seeds] or by_seed.values()
                rows += [row | names | row_figures(row, metric) for row in shown]
    return _with_notes(pa.Table.from_pylist(rows, SUMMARY), board, rankings)


def by_speaker(board: Board, rankings: Sequence[Ranking]) -> pa.Table:
    """A row for each system, rule and speaker, with means over the ranking's conditions and seeds."""
    rows = []
    for ranking in rankings:
        test_set, metric = ranking.card.test_set, ranking.card.metric
        if metric.needs:
            raise UserError(f"Result files keep {metric.spec} for whole test sets, so --by-speaker can't show it.")
        names, of_token = np.unique(test_set.tokens.field("speaker").to_pylist(), return_inverse=True)
        speakers = Clusters(of_token, True, len(names), test_set.lengths)
        for rule in ranking.complete:
            repeats = [row for c in ranking.conditions for row in ranking.card.repeats[rule, c].values()]
            graded = [row["measures"].graded(speakers, {}) for row in repeats]
            tested = np.array([answers.sums()[:, 0] > 0 for answers in graded])
            sizes = [answers.sums(answers.lengths)[:, 0] for answers in graded]
            errors = [answers.sums(answers.errors)[:, 0] for answers in graded]
            values = [unit_values(metric, answers) for answers in graded]
            by_repeat = np.array([sizes, errors, values])
            common: Row = {"system": ranking.system.name, "fusion": rule, "seeds": ranking.seeds}
            keys = ("knowledge", "note", "met", "met_conditions", "counts", "synthetic", "joint", "fit_seconds")
            common |= {key: ranking.system.entries[rule][key] for key in keys}
            for place, name in enumerate(names.tolist()):
                where = tested[:, place]
                if where.any():
                    size, wrong, value = by_repeat[:, where, place].mean(axis=1).tolist()
                    figures = {"tokens": round(size), "errors": wrong, "wer": 100 * wrong / size if size else None}
                    figures |= {"metric": metric.spec, "value": value if np.isfinite(value) else None}
                    rows.append({**common, "speaker": name, **figures})
    return _with_notes(pa.Table.from_pylist(rows), board, rankings)


def _with_notes(table: pa.Table, board: Board, rankings: Sequence[Ranking]) -> pa.Table:
    notes, card = [board.description, *(note for ranking in rankings for note in ranking.notes)], rankings[0].card
    return with_notes(table, notes, card.test_set.wording.captions(card.metric))
