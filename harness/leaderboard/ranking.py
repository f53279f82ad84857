"""Ranks a system's rules over one set of conditions, and only as finely as the data can separate them."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from harness.arrays import Array
from harness.interfaces.corruption import CLEAN
from harness.leaderboard.board import Board
from harness.leaderboard.commands import Commands
from harness.leaderboard.schema import with_notes
from harness.leaderboard.scope import Asked, contenders, shared_seeds, usual_conditions
from harness.leaderboard.scorecard import Row, Scorecard, spread
from harness.leaderboard.statistics import ALPHA
from harness.leaderboard.systems import SystemResults

RANKING = pa.schema(
    [
        ("rank", pa.int64()),
        ("fusion", pa.string()),
        ("knowledge", pa.string()),
        ("status", pa.string()),  # ranked, oracle, prefitted, incomplete or older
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
        ("reason", pa.string()),  # why an older row no longer counts
        ("command", pa.string()),  # what completes an incomplete rule, or shows an older system
        ("system", pa.string()),
        ("corpus", pa.string()),
        ("synthetic", pa.bool_()),
        ("board", pa.string()),
    ]
)


@dataclass
class Ranking:
    system: SystemResults
    asked: Asked
    commands: Commands

    @cached_property
    def conditions(self) -> list[str]:
        return self.asked.conditions(self.system) if self.asked else usual_conditions(self.system)

    @cached_property
    def seeds(self) -> list[int]:
        return shared_seeds(self.system, self.conditions)

    @cached_property
    def card(self) -> Scorecard:
        return self.system.card.on(self.seeds)

    def missing(self, rule: str) -> list[str]:
        return [condition for condition in self.conditions if (rule, condition) not in self.card.repeats]

    @cached_property
    def complete(self) -> list[str]:
        """The current rules that have every condition, best first."""
        rules = [rule for rule in self.card.rules if rule not in self.system.older_rules and not self.missing(rule)]
        return sorted(rules, key=lambda rule: (round(self.card.wer(rule, self.conditions), 9), rule))

    @cached_property
    def ranked(self) -> list[str]:
        return [rule for rule in self.complete if self.system.entries[rule]["knowledge"] in ("blind", "fitted")]

    @cached_property
    def unranked(self) -> list[str]:
        """Those that saw the test labels, or may have."""
        return [rule for rule in self.complete if rule not in self.ranked]

    @cached_property
    def oracles(self) -> list[str]:
        return [rule for rule in self.complete if self.system.entries[rule]["knowledge"] == "oracle"]

    @cached_property
    def streams(self) -> list[str]:
        return [rule for rule in self.ranked if self.system.entries[rule]["single_stream"]]

    @cached_property
    def fusions(self) -> list[str]:
        return [rule for rule in self.ranked if rule not in self.streams]

    @cached_property
    def p_values(self) -> Array:
        """`(ranked, ranked)`, corrected for all pairs."""
        if not self.ranked:
            return np.empty((0, 0))
        errors = np.array([self.card.errors(rule, self.conditions) for rule in self.ranked])
        return self.card.test_set.clusters.pairwise_p_values(errors)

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
    def heavy(self) -> Array:
        """`(conditions,)` whether some stream's error is at least halfway from its clean error to chance."""
        chance = 100 * (1 - 1 / len(set(self.card.test_set.references)))
        heavy = np.zeros(len(self.conditions), bool)
        for stream in self.streams:
            clean = self.card.wer(stream, CLEAN) if (stream, CLEAN) in self.card.repeats else 0
            heavy |= [c != CLEAN and self.card.wer(stream, c) >= (clean + chance) / 2 for c in self.conditions]
        return heavy

    @cached_property
    def better_stream(self) -> Array:
        """`(conditions, clusters)` errors of the stream that is better under each condition."""
        return np.array([self.card.fewest_errors(self.streams, condition) for condition in self.conditions])

    def _criteria(self, rule: str) -> dict[str, Any]:
        if not self.streams or self.system.entries[rule]["single_stream"]:
            return {}
        excess = np.array([self.card.errors(rule, condition) for condition in self.conditions]) - self.better_stream

        def signs(differences: Array) -> Array:
            significant = self.card.test_set.clusters.adjusted_p_values(differences) <= ALPHA
            return np.sign(differences.sum(axis=1)) * significant

        found: dict[str, Any] = {"attenuating": int((excess.sum(axis=1) > 1e-9).sum())}
        if not self.heavy.all():
            found["beats_both"] = {-1: "yes", 0: "tie", 1: "no"}[signs(excess[~self.heavy].sum(axis=0)[None])[0]]
        if self.heavy.any():
            found["keeps_up"] = "no" if (signs(excess[self.heavy]) > 0).any() else "yes"
        return found

    def _figures(self, rule: str) -> Row:
        card, both = self.card, self.met and self.unmet
        rows = {condition: card.rows[rule, condition] for condition in self.conditions}
        worst, wer = max(rows, key=lambda condition: rows[condition]["wer"]), card.wer(rule, self.conditions)
        low, high = card.interval(rule, self.conditions)
        return {
            "wer": wer,
            "wer_low": low,
            "wer_high": high,
            "seed_spread": spread(card.wer_by_seed(rule, self.conditions)),
            "wer_met": card.wer(rule, self.met) if both else None,
            "wer_unmet": card.wer(rule, self.unmet) if both else None,
            "worst_wer": rows[worst]["wer"],
            "worst_condition": worst,
            "oracle_gap": wer - card.wer(self.oracles[0], self.conditions) if self.oracles else None,
            "ms_per_token": 1000 * sum(r["seconds"] for r in rows.values()) / sum(r["tokens"] for r in rows.values()),
            **self._criteria(rule),
        }

    @cached_property
    def rows(self) -> list[Row]:
        """The ranked rules, the oracles, the incomplete rules, and those of older revisions."""
        ranks = np.maximum.accumulate(1 + np.tril(self.p_values <= ALPHA).sum(axis=1)).tolist()
        found: dict[str, Row] = {
            rule: {"status": "ranked", "rank": n} for rule, n in zip(self.ranked, ranks, strict=True)
        }
        found |= {rule: {"status": self.system.entries[rule]["knowledge"]} for rule in self.unranked}
        older = {rule: {"status": "older", "reason": reason} for rule, reason in self.system.older_rules.items()}
        for rule in self.system.entries:
            if rule not in found and rule not in older:
                found[rule] = {"status": "incomplete", "command": self.command([rule], self.missing(rule), self.seeds)}
        return [
            {
                **entry_columns(self.system, rule),
                "conditions": len(self.conditions) - len(self.missing(rule)),
                "seeds": ",".join(map(str, self.seeds)),
                **row,
                **({} if self.missing(rule) else self._figures(rule)),
            }
            for rule, row in (found | older).items()
        ]

    def command(self, rules: Sequence[str], conditions: Sequence[str], seeds: Sequence[int]) -> str:
        return self.commands.run(rules, conditions, seeds, ["--suite", self.asked.suites] if self.asked.suites else [])

    @property
    def notes(self) -> list[str]:
        seeds = f"seed{'s' * (len(self.seeds) > 1)} {', '.join(map(str, self.seeds))}"
        which = " asked for" if self.asked else ""
        return [
            f"{self.system.name}: means are over {len(self.conditions)} condition(s){which}, and {seeds}.",
            *self._asides(),
        ]

    def _asides(self) -> Iterator[str]:
        system = self.system
        if system.superseded:
            yield f"This is an older system: {system.superseded}."
        yield from met_notes([(rule, system.entries[rule]) for rule in self.complete])
        if self.met and self.unmet:
            yield f"{len(self.met)} of the conditions were met in fitting or training, and {len(self.unmet)} were not."
        every_seed = sorted({seed for rule in self.fusions for seed in system.card.seeds(rule, self.conditions)})
        if lacking := [
            rule for rule in self.fusions if len(system.card.seeds(rule, self.conditions)) < len(every_seed)
        ]:
            yield f"To pool all {len(every_seed)} seeds: {self.command(lacking, self.conditions, every_seed)}"
        others = [c for c in system.card.conditions if c not in (*self.conditions, *system.older_conditions)]
        lacking = [r for r in contenders(system) if any((r, c) not in system.card.repeats for c in others)]
        if lacking and not self.asked:
            yield f"To rank on {len(others)} more condition(s): {self.command(lacking, others, self.seeds)}"
        for condition in system.older_conditions:
            command = self.commands.show("--system", system.name, "--noise", condition)
            yield f"{condition} is an older revision of a condition. To see it: {command}"
        yield from (f"{rule} failed in its latest run: {cause}" for rule, cause in system.failed.items())


def met_notes(entries: Sequence[tuple[str, Row]]) -> Iterator[str]:
    """What the named entries were fitted or trained on, and what their rules ask every ranking to say."""
    alike: dict[str, dict[str, Row]] = {}
    for name, row in entries:
        alike.setdefault(row["met"], {})[name] = row
    for met, rows in alike.items():
        labels = json.loads(next(iter(rows.values()))["met_conditions"])
        if met:
            listing = f" ({', '.join(labels)})" if met.endswith(" conditions") else ""
            yield f"{', '.join(rows)}: {met}{listing}."
    yield from rule_notes(entries)


def rule_notes(entries: Sequence[tuple[str, Row]]) -> Iterator[str]:
    for note in dict.fromkeys(row["note"] for _, row in entries if row["note"]):
        yield f"{', '.join(dict.fromkeys(name for name, row in entries if row['note'] == note))}: {note}."


def entry_columns(system: SystemResults, rule: str) -> Row:
    known = {key: system.entries[rule][key] for key in ("knowledge", "met", "corpus", "synthetic", "board")}
    return {**dict.fromkeys(RANKING.names), **known, "fusion": rule, "system": system.name}


def rank_board(board: Board, asked: Asked, system: str | None = None) -> list[Ranking]:
    return [Ranking(found, asked, Commands(found, board.name, board.folder)) for found in board.choose(system)]


def ranking_table(board: Board, rankings: Sequence[Ranking], with_older_systems: bool = True) -> pa.Table:
    rows = [row for ranking in rankings for row in ranking.rows]
    for system in (system for system in board.systems if system.superseded and with_older_systems):
        command = rankings[0].commands.show("--system", system.name)
        older = {"status": "older", "reason": system.superseded, "command": command}
        rows += [entry_columns(system, rule) | older for rule in system.entries]
    clusters = rankings[0].card.test_set.clusters
    notes = [board.description, clusters.description, *(note for ranking in rankings for note in ranking.notes)]
    return with_notes(pa.Table.from_pylist(rows, RANKING), notes)
