"""Ranks a system's rules over one set of conditions, and only as finely as the data can separate them."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from harness.arrays import Array
from harness.interfaces.corruption import CLEAN
from harness.leaderboard.board import Board, SystemResults, choose_systems, find_boards, list_boards
from harness.leaderboard.schema import SUMMARY, with_notes
from harness.leaderboard.scorecard import Row
from harness.leaderboard.statistics import ALPHA

if TYPE_CHECKING:
    from harness.registry.specs import Choice

RANKING = pa.schema(
    [
        ("rank", pa.int64()),
        ("fusion", pa.string()),
        ("knowledge", pa.string()),
        ("status", pa.string()),  # ranked, bound or incomplete
        ("wer", pa.float64()),
        ("wer_low", pa.float64()),
        ("wer_high", pa.float64()),
        ("worst_wer", pa.float64()),
        ("worst_condition", pa.string()),
        ("oracle_gap", pa.float64()),
        ("ms_per_token", pa.float64()),
        ("beats_both", pa.string()),  # yes, no or tie
        ("keeps_up", pa.string()),  # yes or no
        ("attenuating", pa.int64()),
        ("conditions", pa.int64()),
        ("command", pa.string()),  # what completes an incomplete rule
        ("system", pa.string()),
        ("corpus", pa.string()),
        ("synthetic", pa.bool_()),
        ("board", pa.string()),
    ]
)


@dataclass
class Ranking:
    system: SystemResults
    asked: Sequence[str] | None = None
    """The conditions to rank on. Default: those that the rules share."""
    shorthand: Sequence[str] = ()
    """Arguments that spell them more briefly than a list does."""

    @cached_property
    def conditions(self) -> list[str]:
        if self.asked is not None:
            return list(self.asked)
        card, entries = self.system.card, self.system.entries
        done = [
            {condition for condition in self._everything if (rule, condition) in card.rows}
            for rule in card.rules
            if entries[rule]["knowledge"] != "oracle"
        ]
        # A rule that was only tried on clean data must not shrink everyone's ranking to that.
        shared = set.intersection(*([found for found in done if found != {CLEAN}] or done))
        return [condition for condition in self._everything if condition in shared] or self._everything

    @cached_property
    def _everything(self) -> list[str]:
        return self.system.card.conditions

    def missing(self, rule: str, conditions: Sequence[str]) -> list[str]:
        return [condition for condition in conditions if (rule, condition) not in self.system.card.rows]

    @cached_property
    def complete(self) -> list[str]:
        """The rules that have every condition, best first."""
        card = self.system.card
        rules = [rule for rule in card.rules if not self.missing(rule, self.conditions)]
        return sorted(rules, key=lambda rule: (sum(card.rows[rule, c]["errors"] for c in self.conditions), rule))

    @cached_property
    def ranked(self) -> list[str]:
        return [rule for rule in self.complete if self.system.entries[rule]["knowledge"] != "oracle"]

    @cached_property
    def bounds(self) -> list[str]:
        return [rule for rule in self.complete if self.system.entries[rule]["knowledge"] == "oracle"]

    @cached_property
    def streams(self) -> list[str]:
        return [rule for rule in self.ranked if self.system.entries[rule]["single_stream"]]

    @cached_property
    def p_values(self) -> Array:
        """`(ranked, ranked)`, corrected for all pairs."""
        card = self.system.card
        if not self.ranked:
            return np.empty((0, 0))
        errors = np.array([card.errors(rule, self.conditions) for rule in self.ranked])
        return card.test_set.clusters.pairwise_p_values(errors)

    @cached_property
    def heavy(self) -> Array:
        """`(conditions,)` whether some stream's error is at least halfway from its clean error to chance."""
        card = self.system.card
        chance = 100 * (1 - 1 / len(card.test_set.vocabulary))
        heavy = np.zeros(len(self.conditions), bool)
        for stream in self.streams:
            clean = card.wer(stream, CLEAN) if (stream, CLEAN) in card.rows else 0
            heavy |= [c != CLEAN and card.wer(stream, c) >= (clean + chance) / 2 for c in self.conditions]
        return heavy

    @cached_property
    def _better_stream(self) -> Array:
        """`(conditions, clusters)` errors of the stream that is better under each condition."""
        return np.array([self.system.card.fewest_errors(self.streams, condition) for condition in self.conditions])

    def _criteria(self, rule: str) -> dict[str, Any]:
        if not self.streams or rule in self.streams:
            return {}
        card = self.system.card
        excess = np.array([card.errors(rule, condition) for condition in self.conditions]) - self._better_stream

        def signs(differences: Array) -> Array:
            significant = card.test_set.clusters.adjusted_p_values(differences) <= ALPHA
            return np.sign(differences.sum(axis=1)) * significant

        found: dict[str, Any] = {"attenuating": int((excess.sum(axis=1) > 0).sum())}
        if not self.heavy.all():
            found["beats_both"] = {-1: "yes", 0: "tie", 1: "no"}[signs(excess[~self.heavy].sum(axis=0)[None])[0]]
        if self.heavy.any():
            found["keeps_up"] = "no" if (signs(excess[self.heavy]) > 0).any() else "yes"
        return found

    def _figures(self, rule: str) -> Row:
        card = self.system.card
        rows = [card.rows[rule, condition] for condition in self.conditions]
        worst, wer = max(rows, key=lambda row: row["wer"]), card.wer(rule, self.conditions)
        low, high = card.interval(rule, self.conditions)
        return {
            "wer": wer,
            "wer_low": low,
            "wer_high": high,
            "worst_wer": worst["wer"],
            "worst_condition": worst["condition"],
            "oracle_gap": wer - card.wer(self.bounds[0], self.conditions) if self.bounds else None,
            "ms_per_token": 1000 * sum(row["seconds"] for row in rows) / sum(row["tokens"] for row in rows),
            **self._criteria(rule),
        }

    @cached_property
    def rows(self) -> list[Row]:
        """The ranked rules, then the bounds, then the incomplete rules."""
        ranks = 1 + np.tril(self.p_values <= ALPHA).sum(axis=1)
        found = {rule: {"status": "ranked", "rank": int(rank)} for rule, rank in zip(self.ranked, ranks, strict=True)}
        found |= {rule: {"status": "bound"} for rule in self.bounds}
        found = {rule: {**row, **self._figures(rule)} for rule, row in found.items()}
        for rule in self.system.entries:
            if rule not in found:
                found[rule] = {"status": "incomplete", "command": self.command([rule], self.conditions)}
        return [
            {
                **dict.fromkeys(RANKING.names),
                **{
                    key: self.system.entries[rule][key]
                    for key in ("knowledge", "system", "corpus", "synthetic", "board")
                },
                "fusion": rule,
                "conditions": len(self.conditions) - len(self.missing(rule, self.conditions)),
                **row,
            }
            for rule, row in found.items()
        ]

    def command(self, rules: Sequence[str], conditions: Sequence[str]) -> str:
        """The command that runs these rules on the conditions that they lack."""
        runs, alike = self.system.provenance, defaultdict(list)
        for rule in rules:
            entry = self.system.entries[rule]
            provenance = runs.get(entry["run"]) or next(iter(runs.values()))
            fit_noise = ("--fit-noise", entry["fit_noise"]) if entry["fit_noise"] else ()
            alike[*provenance["command"], *fit_noise].append(rule)
        commands = []
        for options, members in alike.items():
            arguments = [
                "bench",
                *options,
                "--fusion",
                ",".join(self.system.entries[rule]["fusion"] for rule in members),
            ]
            lacking = dict.fromkeys(c for rule in members for c in self.missing(rule, conditions) if c != CLEAN)
            if options[0] == "run" and lacking:
                arguments += self.shorthand or ["--noise", _as_sweeps(lacking)]
            commands.append(shlex.join(arguments))
        return " && ".join(commands)

    @property
    def notes(self) -> list[str]:
        which = "that the rules share" if self.asked is None else "asked for"
        notes = [f"{self.system.name}: means are over the {len(self.conditions)} condition(s) {which}."]
        lacking = [rule for rule in self.ranked if self.missing(rule, self._everything) and rule not in self.streams]
        if self.asked is None and lacking:
            notes.append(f"To rank on all {len(self._everything)}: {self.command(lacking, self._everything)}")
        return notes


def _as_sweeps(conditions: Iterable[str]) -> str:
    """`a:x=1,a:x=2` as `a:x=1,2`."""
    runs = groupby(conditions, key=lambda label: re.sub(r"(?<==)-?[\d.]+$", "", label))
    return ",".join(stem + ",".join(label.removeprefix(stem) for label in labels) for stem, labels in runs)


def rank_board(
    board: Board,
    suite: "Choice | None" = None,
    noise: "Choice | None" = None,
    system: str | None = None,
    plugins: Sequence[str | Path] = (),
) -> list[Ranking]:
    systems = choose_systems(board, system)
    if not (suite or noise):
        return [Ranking(found) for found in systems]
    from harness.registry.conditions import choose_conditions
    from harness.registry.discovery import Registry

    # A label on the board stands for itself: that of a score table, or one with a path, is not in the grammar.
    labels = {condition for found in systems for condition in found.card.conditions}
    items = [noise] if isinstance(noise, str) else noise if isinstance(noise, list) else []
    typed = [
        part for item in items if isinstance(item, str) for part in ([item] if item in labels else item.split(","))
    ]
    if typed and not suite and labels.issuperset(typed):
        conditions = list(dict.fromkeys([CLEAN] * (CLEAN in labels) + typed))
    else:
        conditions = [condition.label for condition in choose_conditions(Registry(plugins), noise, suite)]
    names = [suite] if isinstance(suite, str) else suite if isinstance(suite, list) else []
    shorthand = ["--suite", ",".join(names)] if names and not noise and all(isinstance(n, str) for n in names) else []
    return [Ranking(found, conditions, shorthand) for found in systems]


def ranking_table(board: Board, rankings: Sequence[Ranking]) -> pa.Table:
    clusters = rankings[0].system.card.test_set.clusters
    notes = [board.description, clusters.description, *(note for ranking in rankings for note in ranking.notes)]
    return with_notes(pa.Table.from_pylist([row for ranking in rankings for row in ranking.rows], RANKING), notes)


def current_rows(rankings: Sequence[Ranking]) -> pa.Table:
    """The summary of every row that counts: one for each system, rule and condition."""
    rows = [
        row
        for r in rankings
        for row in r.system.card.rows.values()
        if row["condition"] in (r.asked or [row["condition"]])
    ]
    return pa.Table.from_pylist(rows, SUMMARY)


def show(
    board: str | Path | None = None,
    *,
    leaderboard: str | Path | None = None,
    suite: "Choice | None" = None,
    noise: "Choice | None" = None,
    system: str | None = None,
    plugins: Sequence[str | Path] = (),
) -> pa.Table:
    """The ranking of a board, given by path or by part of its name. If several boards match, their list."""
    found = find_boards(board, leaderboard)
    if len(found) > 1:
        return list_boards(found)
    return ranking_table(found[0], rank_board(found[0], suite, noise, system, plugins))
