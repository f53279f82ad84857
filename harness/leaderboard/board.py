"""Boards: the result files of one protocol, and which of their rows are current."""

import logging
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from harness.errors import UserError, suggest
from harness.files import existing_path
from harness.leaderboard.schema import TestSet, provenance_of
from harness.leaderboard.scorecard import Row, Scorecard, rule_of
from harness.leaderboard.store import DEFAULT_FOLDER, board_name, read_file, result_files

_IDENTITY = ["system", "fusion", "fit_noise", "condition", "system_id", "fusion_id", "condition_id"]

log = logging.getLogger("harness")


@dataclass(frozen=True)
class SystemResults:
    """A system's current rows on a board."""

    name: str
    card: Scorecard
    entries: Mapping[str, Row]
    """The newest row of every rule ever run, even if a change of plugin has outdated all of its rows."""
    provenance: Mapping[str, Mapping[str, Any]]
    """By run, newest first."""


@dataclass
class Board:
    runs: list[tuple[Path, pa.Table]]
    """Each file with its summary, newest first."""

    @property
    def founding_row(self) -> Row:
        """A row of the oldest run, which named the board."""
        return self.runs[-1][1].slice(0, 1).to_pylist()[0]

    @property
    def name(self) -> str:
        return board_name(self.founding_row)

    @property
    def description(self) -> str:
        return describe_protocol(self.founding_row)

    def systems(self) -> list[SystemResults]:
        """Reads the predictions of current rows only. A file that then proves damaged is left out."""
        whole: dict[Path, Scorecard] = {}
        provenance: dict[Path, dict[str, Any]] = {}
        while True:
            current, entries = self._current()
            if not current:
                raise UserError("The board has no readable result file.")
            try:
                for path in dict.fromkeys(path for cells in current.values() for path in cells.values()):
                    if path not in whole:
                        table = read_file(path, whole=True)
                        card = Scorecard.of(table)
                        if whole and not _same_tokens(card.test_set, next(iter(whole.values())).test_set):
                            raise UserError(f"'{path}' has other test tokens than the rest of its board.")
                        whole[path], provenance[path] = card, provenance_of(table.schema)
                break
            except UserError as error:
                log.warning("%s It is left out.", error)
                self.runs = [run for run in self.runs if run[0] != path]
        found = []
        for system, cells in current.items():
            # The oldest run comes first, so conditions keep the order in which they were asked for.
            paths = list(dict.fromkeys(cells.values()))
            order = dict.fromkeys(cell for path in reversed(paths) for cell in whole[path].rows if cell in cells)
            card = Scorecard(whole[paths[0]].test_set, {cell: whole[cells[cell]].rows[cell] for cell in order})
            runs = {next(iter(whole[path].rows.values()))["run"]: provenance[path] for path in paths}
            found.append(SystemResults(system, card, entries[system], runs))
        return found

    def _current(self) -> tuple[dict[str, dict[tuple[str, str], Path]], dict[str, dict[str, Row]]]:
        """For each system, the file of each rule and condition: the newest made by the newest plugins."""
        current: dict[str, dict[tuple[str, str], Path]] = defaultdict(dict)
        entries: dict[str, dict[str, Row]] = defaultdict(dict)
        if not self.runs:
            return current, entries
        summary = pa.concat_tables([table for _, table in self.runs])
        run_of_row = np.repeat(np.arange(len(self.runs)), [len(table) for _, table in self.runs])
        numbered = summary.select(_IDENTITY).append_column("row", pa.array(np.arange(len(summary))))
        distinct = numbered.group_by(_IDENTITY, use_threads=False).aggregate([("row", "min")]).sort_by("row_min")
        newest: dict[tuple[str, ...], str] = {}
        for row in distinct.to_pylist():
            index = row["row_min"]
            system, rule, condition = row["system"], rule_of(row), row["condition"]
            if rule not in entries[system]:
                entries[system][rule] = summary.slice(index, 1).to_pylist()[0]
            versions = {
                (system,): row["system_id"],
                (system, "rule", rule): row["fusion_id"],
                (system, "condition", condition): row["condition_id"],
            }
            if [newest.setdefault(key, version) for key, version in versions.items()] == list(versions.values()):
                current[system][rule, condition] = self.runs[run_of_row[index]][0]
        return current, entries


def _same_tokens(a: TestSet, b: TestSet) -> bool:
    return list(a.vocabulary) == list(b.vocabulary) and bool(a.tokens.equals(b.tokens))


def describe_protocol(row: Mapping[str, Any]) -> str:
    corpus = f"{row['corpus']} (synthetic data)" if row["synthetic"] else row["corpus"]
    words = "all words" if row["words"] == "all" else f"words: {row['words']}"
    return f"{corpus}, {words}, {row['tokens']:,} test tokens, {row['split']}, seed {row['seed']}"


def read_boards(location: Path) -> list[Board]:
    """The boards at a location, newest first. Files belong to boards by their content, wherever they lie."""
    runs = []
    for path in result_files(location):
        try:
            table = read_file(path, whole=False)
            if any(table[name].null_count for name in ("board", "created", "corpus", "words", "tokens")):
                raise UserError(f"'{path}' has gaps in its summary.")
            runs.append((table["created"][0].value, table["board"][0].as_py(), path, table))
        except UserError as error:
            if path == location:
                raise
            log.warning("%s It is left out.", error)
    by_fingerprint = defaultdict(list)
    for _, fingerprint, path, table in sorted(runs, key=lambda run: run[:3], reverse=True):
        by_fingerprint[fingerprint].append((path, table))
    return [Board(found) for found in by_fingerprint.values()]


def find_boards(board: str | Path | None, leaderboard: str | Path | None) -> list[Board]:
    """The boards at the path `board`, or those in the leaderboard whose name holds it, or all of them."""
    if board is not None and os.path.exists(board) and (found := read_boards(Path(board))):
        return found
    folder = DEFAULT_FOLDER if leaderboard is None else existing_path(leaderboard, "leaderboard")
    found = read_boards(folder)
    if board is not None:
        if len(Path(board).parts) > 1:
            raise UserError(f"There are no results in '{existing_path(board, 'board')}'.")
        matching = [b for b in found if str(board) == b.name] or [b for b in found if str(board) in b.name]
        if found and not matching:
            raise UserError(
                f"There is no board '{board}' in '{folder}'. {suggest(str(board), (b.name for b in found))}"
            )
        found = matching
    if not found:
        deeper = next(folder.glob("*/*/*.arrow"), None)
        hint = f", or look at the boards in '{deeper.parents[1]}'" if deeper else ""
        raise UserError(f"There are no results in '{folder}'. Make some with `bench run`{hint}.")
    return found


def only_board(found: Sequence[Board], option: str) -> Board:
    if len(found) > 1:
        listing = "".join(f"\n  {board.name}: {board.description}" for board in found)
        raise UserError(f"There are {len(found)} boards. Choose one {option}:{listing}")
    return found[0]


def choose_systems(board: Board, system: str | None) -> list[SystemResults]:
    systems = board.systems()
    chosen = [found for found in systems if system in (None, found.name)]
    if not chosen:
        raise UserError(f"The board has no system '{system}'. {suggest(str(system), (s.name for s in systems))}")
    return chosen


def list_boards(found: Sequence[Board]) -> pa.Table:
    rows = []
    for board in found:
        summary, first = pa.concat_tables([table for _, table in board.runs]), board.founding_row
        rows.append(
            {
                "board": board.name,
                **{name: first[name] for name in ("corpus", "synthetic", "words", "tokens", "split", "seed")},
                "runs": len(board.runs),
                "rules": len(set(summary["fusion"].to_pylist())),
                "last_run": board.runs[0][1]["created"][0].as_py(),
            }
        )
    return pa.Table.from_pylist(rows)


def boards(leaderboard: str | Path | None = None) -> pa.Table:
    """One row for each board in the leaderboard folder, newest first."""
    return list_boards(find_boards(None, leaderboard))
