"""Compares two rules, or two sets of results, condition by condition."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import pyarrow as pa

from harness.errors import UserError, suggest
from harness.interfaces.corruption import CLEAN
from harness.leaderboard.board import Board, only_board
from harness.leaderboard.notes import condition_notes, met_notes
from harness.leaderboard.schema import with_notes
from harness.leaderboard.scope import Asked
from harness.leaderboard.scorecard import Row, Scorecard, spread
from harness.leaderboard.systems import SystemResults

OVERALL = "overall"
VERDICTS = {-1: "A is better", 0: "no clear difference", 1: "A is worse"}
MISSING = "A has no rows", "B has no rows"

COMPARISON = pa.schema(
    [
        *((name, pa.string()) for name in ("a", "b", "condition")),
        *((f"{side}_{name}", pa.float64()) for side in "ab" for name in ("wer", "low", "high")),
        *((name, pa.float64()) for name in ("difference", "low", "high", "seed_spread", "p_value", "p_adjusted")),
        ("verdict", pa.string()),
        ("paired", pa.bool_()),
        ("synthetic", pa.bool_()),
        ("metric", pa.string()),  # what the intervals, the difference and the tests are of
        *((f"{side}_value", pa.float64()) for side in "ab"),
    ]
)


@dataclass(frozen=True)
class Side:
    """One of the two entries that are compared."""

    label: str
    system: SystemResults
    rule: str
    """The system may have no rows of this rule."""
    asked: Asked

    @cached_property
    def conditions(self) -> list[str]:
        card = self.system.card
        with_rows = [condition for condition in card.conditions if (self.rule, condition) in card.repeats]
        if self.asked.chooses_conditions:
            return [condition for condition in self.asked.conditions(self.system) if condition in with_rows]
        if self.rule in self.system.older_rules:
            return with_rows
        return [condition for condition in with_rows if condition not in self.system.older_conditions]


type Pair = tuple[Side, Side]


def compare_results(first: Board, second: Board, system: str | None, asked: Asked) -> pa.Table:
    """Compares two sets of results, whose rules are paired by name."""
    ones, others = first.choose(system), second.choose(system)
    single, pairs = len(ones) == len(others) == 1, []
    for one, other in product(ones, others):
        if not single and one.name != other.name:
            continue
        for rule in dict.fromkeys([*_current_rules(one), *_current_rules(other)]):
            label = rule if single else f"{one.name}/{rule}"
            pairs.append((Side(label, one, rule, asked), Side(label, other, rule, asked)))
    if not any(a.conditions and b.conditions for a, b in pairs):
        raise UserError("Those results have no system and rule in common. Choose a system with --system.")
    return _table(first, second, pairs)


def _current_rules(system: SystemResults) -> list[str]:
    return [rule for rule in (*system.entries, *system.failed) if rule not in system.older_rules]


def compare_rules(a: str, b: str, boards: Sequence[Board], system: str | None, asked: Asked) -> pa.Table:
    """Compares two rules on the one board that has both. Each is given as `rule` or `system/rule`."""
    matches, known, seen = [], set(), set()
    for board in boards:
        if len(boards) == 1:
            systems = board.choose(system)
        else:
            systems = [results for results in board.systems if results.is_called(system or results.name)]
        ones, others = (list(_sides(typed, board, systems, asked)) for typed in (a, b))
        known |= {name for s in board.systems for rule in s.entries for name in (rule, f"{s.name}/{rule}")}
        seen |= {typed for typed, sides in ((a, ones), (b, others)) if sides}
        pairs = list(product(ones, others))
        within_a_system = [(one, other) for one, other in pairs if one.system is other.system]
        if pairs:
            matches.append((board, within_a_system or pairs))
    for typed in {a, b} - seen:
        raise UserError(f"There is no rule, result file or board '{typed}'. {suggest(typed, known)}")
    if not matches:
        raise UserError(f"No board has both '{a}' and '{b}'. Run them on the same corpus, words and folds.")
    board = only_board([board for board, _ in matches], "with --board")
    return _table(board, board, matches[0][1])


def _sides(typed: str, board: Board, systems: Sequence[SystemResults], asked: Asked) -> Iterator[Side]:
    def entry(system: SystemResults, text: str) -> str | None:
        return system.find(text) or (text if text in system.failed else None)

    for system in systems:
        if rule := entry(system, typed):
            yield Side(typed if len(systems) == 1 else f"{system.name}/{typed}", system, rule, asked)
    for cut in (position for position, character in enumerate(typed) if character == "/"):
        for system in board.systems:
            if system.is_called(typed[:cut]) and (rule := entry(system, typed[cut + 1 :])):
                yield Side(typed, system, rule, asked)


@dataclass(frozen=True)
class _Match:
    """A pair on the conditions and seeds that both sides have."""

    a: Side
    b: Side

    @cached_property
    def conditions(self) -> list[str]:
        shared = [condition for condition in self.a.conditions if condition in self.b.conditions]
        if not shared:
            raise UserError(f"{self.a.label} and {self.b.label} have no condition in common.")
        return [condition for condition in shared if self._seeds([condition])] or shared

    def _seeds(self, conditions: Sequence[str]) -> set[int]:
        return self.a.system.card.seeds(self.a.rule, conditions) & self.b.system.card.seeds(self.b.rule, conditions)

    @cached_property
    def seeds(self) -> list[int]:
        return sorted(self._seeds(self.conditions))

    @cached_property
    def cards(self) -> list[Scorecard]:
        """Each side's scorecard on the shared seeds, or on all of its seeds if they share none."""
        cards = (side.system.card.by(side.asked.chosen_metric) for side in (self.a, self.b))
        return [card.on(self.seeds) if self.seeds else card for card in cards]

    def caveats(self) -> Iterator[str]:
        a, b = self.a, self.b
        yield f"Seeds: {', '.join(map(str, self.seeds))}." if self.seeds else "A and B share no seed: each has its own."
        if alone := len({*a.conditions, *b.conditions}) - len(self.conditions):
            yield f"{alone} condition(s) that only one side has are left out."
        if a.system.name != b.system.name:
            yield f"The systems differ: A is {a.system.name}, and B is {b.system.name}."
        yield from condition_notes([*a.system.provenance.values(), *b.system.provenance.values()], self.conditions)
        for condition in self.conditions:
            one, other = (card.rows[side.rule, condition] for card, side in zip(self.cards, (a, b), strict=True))
            if a.system.name == b.system.name and one["system_id"] != other["system_id"]:
                yield f"A and B used different versions or inputs of the system {a.system.name}."
            if condition != CLEAN and one["condition_id"] != other["condition_id"]:
                yield "A and B used different versions of a corruption."
            if a.rule == b.rule and one["fusion_id"] != other["fusion_id"]:
                yield f"A and B used different versions of {a.rule}."

    def row(self, name: str, conditions: Sequence[str]) -> Row:
        row: Row = {"a": self.a.label, "b": self.b.label, "condition": name}
        by_seed = []
        for key, side, card in zip("ab", (self.a, self.b), self.cards, strict=True):
            row[f"{key}_wer"] = card.wer(side.rule, conditions)
            row[f"{key}_value"] = card.value(side.rule, conditions)
            row[f"{key}_low"], row[f"{key}_high"] = card.interval(side.rule, conditions)
            by_seed.append(card.value_by_seed(side.rule, conditions))
        row["difference"] = row["a_value"] - row["b_value"]
        return row | {"seed_spread": spread(by_seed[0] - by_seed[1]) if self.seeds else None}


def _table(first: Board, second: Board, pairs: Sequence[Pair]) -> pa.Table:
    paired = first.founding_row["board"] == second.founding_row["board"]
    card = pairs[0][0].system.card.by(pairs[0][0].asked.chosen_metric)
    notes = [first.description, card.test_set.units_note] if paired else _differences(first, second)
    rows: list[Row] = []
    # The overall differences (True) are corrected as one family, and those of single conditions as another.
    families: dict[bool, list[tuple[Row, object, Sequence[str]]]] = {True: [], False: []}
    for a, b in pairs:
        if not (a.conditions and b.conditions):
            lacking, letter, verdict = (b, "B", MISSING[1]) if a.conditions else (a, "A", MISSING[0])
            failed = lacking.system.failed
            cause = f" It failed: {failed[lacking.rule]}" if lacking.rule in failed else ""
            notes.append(f"{letter} has no rows of {lacking.label}.{cause}")
            rows.append({"a": a.label, "b": b.label, "condition": OVERALL, "verdict": verdict})
            continue
        match = _Match(a, b)
        notes += match.caveats()
        for overall, conditions in [*((False, [c]) for c in match.conditions), (True, match.conditions)]:
            rows.append(match.row(OVERALL if overall else conditions[0], conditions))
            if paired:
                gap = match.cards[0].losses(a.rule, conditions) - match.cards[1].losses(b.rule, conditions)
                families[overall].append((rows[-1], gap, conditions))
    for family in filter(None, families.values()):
        members, gaps, scopes = zip(*family, strict=True)
        for row, difference in zip(members, card.test(gaps, scopes), strict=True):
            row.update(
                low=difference.low, high=difference.high, p_value=difference.p_value, p_adjusted=difference.p_adjusted
            )
            row["verdict"] = VERDICTS[-difference.sign if card.metric.higher_is_better else difference.sign]
    notes += met_notes(
        [(side.label, side.system.entries[side.rule]) for pair in pairs for side in pair if side.conditions]
    )
    common = {"paired": paired, "synthetic": first.founding_row["synthetic"] or second.founding_row["synthetic"]}
    table = pa.Table.from_pylist([row | common | {"metric": card.metric.spec} for row in rows], COMPARISON)
    return with_notes(table, list(dict.fromkeys(notes)), card.test_set.wording.captions(card.metric))


def _differences(first: Board, second: Board) -> list[str]:
    a, b = first.founding_row, second.founding_row
    differing = [
        f"{key} ({a[key]} against {b[key]})" for key in ("corpus", "words", "tokens", "split") if a[key] != b[key]
    ]
    what = "; ".join(differing) or "the content of the corpus, or the release that made the board"
    return [
        f"The protocols differ in {what}. The results are side by side, unpaired and untested.",
        f"A: {first.description}",
        f"B: {second.description}",
    ]
