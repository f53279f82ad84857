"""Compares two rules, or two sets of results, condition by condition."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from harness.errors import UserError, suggest
from harness.files import existing_path
from harness.interfaces.corruption import CLEAN
from harness.leaderboard.board import Board, SystemResults, choose_systems, find_boards, only_board, read_boards
from harness.leaderboard.schema import with_notes
from harness.leaderboard.scorecard import Row

OVERALL = "overall"
VERDICTS = {-1: "A is better", 0: "no clear difference", 1: "A is worse"}

COMPARISON = pa.schema(
    [
        *((name, pa.string()) for name in ("a", "b", "condition")),
        *((f"{side}_{name}", pa.float64()) for side in "ab" for name in ("wer", "low", "high")),
        *((name, pa.float64()) for name in ("difference", "low", "high", "p_value", "p_adjusted")),
        ("verdict", pa.string()),
        ("paired", pa.bool_()),
        ("synthetic", pa.bool_()),
    ]
)


@dataclass(frozen=True)
class Side:
    label: str
    system: SystemResults
    rule: str

    def row(self, condition: str) -> Row | None:
        return self.system.card.rows.get((self.rule, condition))

    @property
    def conditions(self) -> list[str]:
        return [condition for condition in self.system.card.conditions if self.row(condition)]

    def shared_with(self, other: "Side") -> list[str]:
        return [condition for condition in self.conditions if other.row(condition)]


def compare(
    a: str | Path,
    b: str | Path,
    *,
    board: str | Path | None = None,
    leaderboard: str | Path | None = None,
    system: str | None = None,
) -> pa.Table:
    """A minus B under each condition and overall.

    A and B are rules on one board, as `rule` or `system/rule`; or they are result files or board folders,
    whose rules are paired by name.
    """
    first, second = (_results_at(side) for side in (a, b))
    if first and second:
        notes = _differences(first, second)
        pairs = list(_same_named(choose_systems(first, system), choose_systems(second, system)))
        if not pairs:
            raise UserError(f"'{a}' and '{b}' have no rule in common.")
    elif first or second:
        existing_path(b if first else a, "result file or board")
        raise UserError(f"There are no results in '{b if first else a}'.")
    else:
        first, pairs = _rules_on_a_board(str(a), str(b), find_boards(board, leaderboard), system)
        second, notes = first, [first.description]
    paired = first.founding_row["board"] == second.founding_row["board"]
    if paired:
        notes.append(pairs[0][0].system.card.test_set.clusters.description)
    notes += dict.fromkeys(note for pair in pairs for note in _caveats(*pair))
    synthetic = first.founding_row["synthetic"] or second.founding_row["synthetic"]
    rows = [{**row, "paired": paired, "synthetic": synthetic} for row in _rows(pairs, paired)]
    return with_notes(pa.Table.from_pylist(rows, COMPARISON), notes)


def _results_at(side: str | Path) -> Board | None:
    if isinstance(side, Path) or side.endswith(".arrow"):
        existing_path(side, "result file or board")
    # A rule may share its name with a folder, such as that of its own package.
    found = read_boards(Path(side)) if os.path.exists(side) else []
    return only_board(found, f"of those in '{side}' by giving its folder") if found else None


def _differences(first: Board, second: Board) -> list[str]:
    a, b = first.founding_row, second.founding_row
    if a["board"] == b["board"]:
        return [first.description]
    columns = ("corpus", "words", "tokens", "split", "seed")
    found = [f"{name} ({a[name]} against {b[name]})" for name in columns if a[name] != b[name]]
    what = "; ".join(found) or "the content of the corpus"
    return [
        f"The protocols differ in {what}. The results are side by side, unpaired and untested.",
        f"A: {first.description}",
        f"B: {second.description}",
    ]


def _same_named(first: Sequence[SystemResults], second: Sequence[SystemResults]) -> Iterator[tuple[Side, Side]]:
    single = len(first) == len(second) == 1
    for one, other in ((one, other) for one in first for other in second if single or one.name == other.name):
        for rule in one.card.rules:
            if rule in other.card.rules:
                label = rule if single else f"{one.name}/{rule}"
                yield Side(label, one, rule), Side(label, other, rule)


def _rules_on_a_board(
    a: str, b: str, boards: Sequence[Board], system: str | None
) -> tuple[Board, list[tuple[Side, Side]]]:
    found, known = [], set()
    for board in boards:
        systems = choose_systems(board, system) if len(boards) == 1 else board.systems()
        sides = [
            Side(f"{s.name}/{rule}", s, rule) for s in systems if system in (None, s.name) for rule in s.card.rules
        ]
        known |= {name for side in sides for name in (side.label, side.rule)}
        ones, others = ([side for side in sides if name in (side.label, side.rule)] for name in (a, b))
        pairs = [(one, other) for one in ones for other in others]
        if pairs := [pair for pair in pairs if pair[0].system is pair[1].system] or pairs:
            short = [(Side(a, one.system, one.rule), Side(b, other.system, other.rule)) for one, other in pairs]
            found.append((board, short if len(systems) == 1 else pairs))
    for name in (a, b):
        if name not in known:
            raise UserError(f"There is no rule, result file or board '{name}'. {suggest(name, known)}")
    if not found:
        raise UserError(f"No board has both '{a}' and '{b}'. Run them on the same corpus, words, folds and seed.")
    only_board([board for board, _ in found], "with --board")
    return found[0]


def _caveats(a: Side, b: Side) -> Iterator[str]:
    shared = a.shared_with(b)
    if not shared:
        raise UserError(f"{a.label} and {b.label} have no condition in common.")
    if alone := len({*a.conditions, *b.conditions}) - len(shared):
        yield f"{alone} condition(s) that only one side has are left out."
    if a.system.name != b.system.name:
        yield f"The systems differ: A is {a.system.name}, and B is {b.system.name}."
    for condition in shared:
        one, other = a.row(condition) or {}, b.row(condition) or {}
        if a.system.name == b.system.name and one["system_id"] != other["system_id"]:
            yield f"A and B used different versions or inputs of the system {a.system.name}."
        if condition != CLEAN and one["condition_id"] != other["condition_id"]:
            yield "A and B used different versions of a corruption."
        if a.rule == b.rule and one["fusion_id"] != other["fusion_id"]:
            yield f"A and B used different versions of {a.rule}."
        for side, row in ((a, one), (b, other)):
            if row["knowledge"] == "oracle":
                yield f"{side.rule} is an oracle: it saw the test labels."


def _rows(pairs: Sequence[tuple[Side, Side]], paired: bool) -> list[Row]:
    rows: list[Row] = []
    families: dict[bool, list[tuple[Row, object]]] = {True: [], False: []}
    for a, b in pairs:
        shared = a.shared_with(b)
        for index, conditions in enumerate([*([condition] for condition in shared), shared]):
            overall = index == len(shared)
            row: Row = {"a": a.label, "b": b.label, "condition": OVERALL if overall else conditions[0]}
            for name, side in (("a", a), ("b", b)):
                row[f"{name}_wer"] = side.system.card.wer(side.rule, conditions)
                row[f"{name}_low"], row[f"{name}_high"] = side.system.card.interval(side.rule, conditions)
            row["difference"] = row["a_wer"] - row["b_wer"]
            rows.append(row)
            if paired:
                gap = a.system.card.errors(a.rule, conditions) - b.system.card.errors(b.rule, conditions)
                families[overall].append((row, gap))
    for family in filter(None, families.values()):
        members, gaps = zip(*family, strict=True)
        for row, found in zip(members, pairs[0][0].system.card.test(gaps), strict=True):
            row.update(low=found.low, high=found.high, p_value=found.p_value, p_adjusted=found.p_adjusted)
            row["verdict"] = VERDICTS[found.sign]
    return rows
