"""Ranks a system's rules over one set of conditions by one metric, and only as finely as the data can separate them."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from harness.arrays import Array
from harness.errors import UserError
from harness.interfaces.metric import Metric
from harness.leaderboard.board import Board
from harness.leaderboard.commands import Commands
from harness.leaderboard.criteria import PaperCriteria
from harness.leaderboard.notes import condition_notes, met_notes, uneven_note
from harness.leaderboard.schema import RANKED, with_notes
from harness.leaderboard.scope import Asked, contenders, shared_seeds, usual_conditions
from harness.leaderboard.scorecard import ERROR_RATE, Row, Scorecard, spread, why_unavailable
from harness.leaderboard.statistics import ALPHA
from harness.leaderboard.systems import SystemResults

RANKING = pa.schema(
    [
        ("rank", pa.int64()),
        ("fusion", pa.string()),
        ("knowledge", pa.string()),
        ("status", pa.string()),  # ranked, oracle, prefitted, incomplete, unmeasured or older
        ("wer", pa.float64()),
        ("wer_low", pa.float64()),
        ("wer_high", pa.float64()),
        ("seed_spread", pa.float64()),
        ("met", pa.string()),
        ("wer_met", pa.float64()),
        ("wer_unmet", pa.float64()),
        ("worst_wer", pa.float64()),
        ("worst_condition", pa.string()),
        ("oracle_gap", pa.float64()),
        ("ms_per_token", pa.float64()),
        ("beats_both", pa.string()),  # yes, no or tie
        ("keeps_up", pa.string()),  # yes or no
        ("attenuating", pa.int64()),
        ("conditions", pa.int64()),
        ("seeds", pa.string()),
        ("reason", pa.string()),  # why an older or unmeasured row doesn't count
        ("command", pa.string()),  # what completes an incomplete rule, or shows an older system
        ("system", pa.string()),
        ("corpus", pa.string()),
        ("synthetic", pa.bool_()),
        ("board", pa.string()),
        ("metric", pa.string()),  # what ranks, with its value and 95% interval
        ("value", pa.float64()),
        ("low", pa.float64()),
        ("high", pa.float64()),
        ("value_met", pa.float64()),
        ("value_unmet", pa.float64()),
        ("worst_value", pa.float64()),
        ("beside_metric", pa.string()),  # what is shown beside the error rate where classes are uneven
        ("beside_value", pa.float64()),
        ("joint", pa.bool_()),
        ("fit_seconds", pa.float64()),  # to fit or train it, over all folds of one seed
    ]
)


@dataclass
class Ranking:
    system: SystemResults
    asked: Asked
    commands: Commands

    @cached_property
    def conditions(self) -> list[str]:
        return self.asked.conditions(self.system) if self.asked.chooses_conditions else usual_conditions(self.system)

    @cached_property
    def seeds(self) -> list[int]:
        return shared_seeds(self.system, self.conditions, self.entries)

    @cached_property
    def card(self) -> Scorecard:
        return self.system.card.on(self.seeds).by(self.asked.chosen_metric)

    @cached_property
    def entries(self) -> list[str]:
        """The rules that the user chose, with the baselines; or all rules, if the user chose none."""
        return self.asked.entries(self.system)

    def missing(self, rule: str) -> list[str]:
        return [condition for condition in self.conditions if (rule, condition) not in self.card.repeats]

    @cached_property
    def complete(self) -> list[str]:
        """The current rules that have every condition, and that the metric can measure, best first."""
        rules = [rule for rule in self.entries if rule not in self.system.older_rules and not self.missing(rule)]
        measured = [rule for rule in rules if self.card.can_measure(rule, self.conditions)]
        return sorted(measured, key=lambda rule: (round(self.card.loss(rule, self.conditions), 7), rule))

    @cached_property
    def unmeasured(self) -> list[str]:
        """The rules whose stored rows lack what the metric needs."""
        current = (rule for rule in self.entries if rule not in self.system.older_rules)
        return [rule for rule in current if not self.missing(rule) and rule not in self.complete]

    @cached_property
    def ranked(self) -> list[str]:
        return [rule for rule in self.complete if self.system.entries[rule]["knowledge"] in RANKED]

    @cached_property
    def unranked(self) -> list[str]:
        """The rules that saw the test labels, or may have."""
        return [rule for rule in self.complete if rule not in self.ranked]

    @cached_property
    def oracles(self) -> list[str]:
        return [rule for rule in self.complete if self.system.entries[rule]["knowledge"] == "oracle"]

    @cached_property
    def baselines(self) -> list[str]:
        """The single streams, and `majority` where there is one."""
        return [rule for rule in self.ranked if self.system.entries[rule]["baseline"]]

    @cached_property
    def fusions(self) -> list[str]:
        return [rule for rule in self.ranked if rule not in self.baselines]

    @cached_property
    def p_values(self) -> Array:
        """`(ranked, ranked)` p-values of the differences between rules, corrected for all pairs."""
        if not self.ranked:
            return np.empty((0, 0))
        losses = np.array([self.card.losses(rule, self.conditions) for rule in self.ranked])
        return self.card.clusters.pairwise_p_values(losses)

    @cached_property
    def met(self) -> list[str]:
        """The conditions that some ranked rule, or its models, met before the test."""
        entries = [self.system.entries[rule] for rule in self.ranked if self.system.entries[rule]["met"]]
        labels = {label for entry in entries for label in json.loads(entry["met_conditions"])}
        return [condition for condition in self.conditions if condition in labels]

    @cached_property
    def unmet(self) -> list[str]:
        return [condition for condition in self.conditions if condition not in self.met]

    @cached_property
    def beside(self) -> Metric | None:
        """The metric that is shown beside the error rate, where classes are uneven."""
        return self.asked.metric_beside(self.card.test_set)

    @cached_property
    def figures(self) -> dict[str, Row]:
        """For each complete rule, its rank and its figures by the metric."""
        ranks = np.maximum.accumulate(1 + np.tril(self.p_values <= ALPHA).sum(axis=1)).tolist()
        rank_of = dict(zip(self.ranked, ranks, strict=True))
        card, by_rule = self.card, {}
        intervals = card.intervals(self.complete, self.conditions).tolist() if self.complete else []
        beside = card.by(self.beside) if self.beside else None
        both = self.met and self.unmet
        for rule, (low, high) in zip(self.complete, intervals, strict=True):
            value = card.value(rule, self.conditions)
            worst = max(self.conditions, key=lambda condition: card.loss(rule, condition))
            rows = [row for condition in self.conditions for row in card.repeats[rule, condition].values()]
            by_rule[rule] = {
                **entry_columns(self.system, rule),
                "rank": rank_of.get(rule),
                "status": "ranked" if rule in rank_of else self.system.entries[rule]["knowledge"],
                **{"metric": card.metric.spec, "value": value, "low": low, "high": high},
                "seed_spread": spread(card.value_by_seed(rule, self.conditions)),
                "value_met": card.value(rule, self.met) if both else None,
                "value_unmet": card.value(rule, self.unmet) if both else None,
                "worst_value": card.value(rule, worst),
                "worst_condition": worst,
                "oracle_gap": value - card.value(self.oracles[0], self.conditions) if self.oracles else None,
                "ms_per_token": 1000 * sum(row["seconds"] for row in rows) / sum(row["tokens"] for row in rows),
                "beside_metric": beside and beside.metric.spec,
                "beside_value": beside and beside.value(rule, self.conditions),
            }
        return by_rule

    @cached_property
    def rows(self) -> list[Row]:
        """The ranked rules, the oracles, the incomplete and unmeasured rules, and those of older revisions."""
        criteria, errors = PaperCriteria(self.card, self.conditions, self.baselines), self.card.by(ERROR_RATE)
        by_rule = {
            rule: self.figures[rule] | criteria.of(rule) | self._error_rates(errors, rule)
            for rule in (*self.ranked, *self.unranked)
        }
        for rule in self.entries:
            if rule in self.unmeasured:
                by_rule[rule] = {"status": "unmeasured", "reason": why_unavailable(rule, self.card.metric)}
            elif rule not in by_rule and rule not in self.system.older_rules:
                by_rule[rule] = {
                    "status": "incomplete",
                    "command": self.command([rule], self.missing(rule), self.seeds),
                }
        for rule in (rule for rule in self.entries if rule in self.system.older_rules):
            by_rule[rule] = {"status": "older", "reason": self.system.older_rules[rule]}
            if not self.missing(rule) and self.card.can_measure(rule, self.conditions):
                value = self.card.value(rule, self.conditions)
                low, high = self.card.interval(rule, self.conditions)
                by_rule[rule] |= {"metric": self.card.metric.spec, "value": value, "low": low, "high": high}
                by_rule[rule] |= self._error_rates(errors, rule)
        seeds = ",".join(map(str, self.seeds))
        return [
            entry_columns(self.system, rule)
            | row
            | {"conditions": len(self.conditions) - len(self.missing(rule)), "seeds": seeds}
            for rule, row in by_rule.items()
        ]

    def _error_rates(self, errors: Scorecard, rule: str) -> Row:
        both = self.met and self.unmet
        low, high = errors.interval(rule, self.conditions)
        return {
            **{"wer": errors.value(rule, self.conditions), "wer_low": low, "wer_high": high},
            "wer_met": errors.value(rule, self.met) if both else None,
            "wer_unmet": errors.value(rule, self.unmet) if both else None,
            "worst_wer": max(errors.value(rule, condition) for condition in self.conditions),
        }

    def command(self, rules: Sequence[str], conditions: Sequence[str], seeds: Sequence[int]) -> str:
        return self.commands.run(rules, conditions, seeds, ["--suite", self.asked.suites] if self.asked.suites else [])

    @property
    def notes(self) -> list[str]:
        return [*self.reading_notes, *self._next_steps()]

    @property
    def reading_notes(self) -> Iterator[str]:
        """What a reader needs in order to understand the figures."""
        system, seeds = self.system, ", ".join(map(str, self.seeds))
        noun = "seeds" if len(self.seeds) > 1 else "seed"
        conditions = f"{len(self.conditions)} conditions" if self.conditions[1:] else "one condition"
        yield f"The system {system.name}, as a mean over {conditions} and {noun} {seeds}."
        if system.superseded:
            yield f"This is an older system: {system.superseded}."
        if self.beside:
            yield uneven_note(self.card.test_set, self.beside)
        yield from met_notes([(rule, system.entries[rule]) for rule in self.complete])
        yield from condition_notes(system.provenance.values(), self.conditions)
        if self.met and self.unmet:
            yield f"Fitting or training used {len(self.met)} of these conditions, and not the other {len(self.unmet)}."
        yield from (f"{rule} failed in its latest run: {cause}" for rule, cause in system.failed.items())

    def _next_steps(self) -> Iterator[str]:
        system = self.system
        every_seed = sorted({seed for rule in self.fusions for seed in system.card.seeds(rule, self.conditions)})
        if lacking := [r for r in self.fusions if len(system.card.seeds(r, self.conditions)) < len(every_seed)]:
            yield f"To pool all {len(every_seed)} seeds: {self.command(lacking, self.conditions, every_seed)}"
        others = [c for c in system.card.conditions if c not in (*self.conditions, *system.older_conditions)]
        lacking = [r for r in contenders(system) if any((r, c) not in system.card.repeats for c in others)]
        if lacking and not self.asked.chooses_conditions:
            yield f"To rank on {len(others)} more condition(s): {self.command(lacking, others, self.seeds)}"
        for condition in system.older_conditions:
            command = self.commands.show("--system", system.name, "--noise", condition)
            yield f"{condition} is an older revision of a condition. To see it: {command}"


def entry_columns(system: SystemResults, rule: str) -> Row:
    keys = ("knowledge", "met", "corpus", "synthetic", "board", "joint", "fit_seconds")
    known = {key: system.entries[rule][key] for key in keys}
    return {**dict.fromkeys(RANKING.names), **known, "fusion": rule, "system": system.name}


def rank_board(board: Board, asked: Asked, system: str | None = None) -> list[Ranking]:
    """A ranking for each current system that has any of the rules that were asked for."""
    systems = asked.systems(board.choose(system))
    rankings = [Ranking(results, asked, Commands(results, board.name, board.folder)) for results in systems]
    if not any(ranking.complete for ranking in rankings):
        for ranking in rankings:
            if ranking.unmeasured:
                raise UserError(why_unavailable(ranking.unmeasured[-1], asked.chosen_metric))
    return rankings


def ranking_table(board: Board, rankings: Sequence[Ranking], with_older_systems: bool = True) -> pa.Table:
    rows = [row for ranking in rankings for row in ranking.rows]
    for system in board.systems:
        if not (with_older_systems and system.superseded):
            continue
        command = rankings[0].commands.show("--system", system.name)
        older = {"status": "older", "reason": system.superseded, "command": command}
        rows += [entry_columns(system, rule) | older for rule in system.entries]
    card = rankings[0].card
    notes = [board.description, card.test_set.units_note, *(note for ranking in rankings for note in ranking.notes)]
    return with_notes(pa.Table.from_pylist(rows, RANKING), notes, card.test_set.wording.captions(card.metric))
