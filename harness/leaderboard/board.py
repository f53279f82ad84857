"""Boards: the result files of one corpus, task, vocabulary and way of splitting."""

import logging
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.errors import UserError, suggest
from harness.files import DEFAULT_LEADERBOARD, existing_path
from harness.leaderboard.schema import COMMON, provenance_of
from harness.leaderboard.scorecard import Row, rows_of
from harness.leaderboard.store import PUBLISHED, board_name, read_file, result_files
from harness.leaderboard.systems import SystemResults, sort_into_systems
from harness.leaderboard.tokens import TestSet
from harness.leaderboard.wording import Wording

type BoardChoice = str | Path | pa.Table | None
"""A board's folder or file, part of its name, or a table from `run` or `fuse`."""

_IDENTITY = ["system", "fusion", "fit_noise", "condition", "seed", "system_id", "fusion_id", "condition_id"]

log = logging.getLogger("harness")


@dataclass(frozen=True)
class Run:
    """One run's summary columns, with the file or table that holds the rest."""

    summary: pa.Table
    origin: Path | pa.Table

    def whole(self) -> pa.Table:
        return read_file(self.origin, whole=True) if isinstance(self.origin, Path) else self.origin


@dataclass
class Board:
    runs: list[Run]
    """Newest first."""

    @property
    def founding_row(self) -> Row:
        """A row of the oldest run, which named the board."""
        return self.runs[-1].summary.slice(0, 1).to_pylist()[0]

    @property
    def name(self) -> str:
        return board_name(self.founding_row)

    @property
    def tokens(self) -> int:
        """The size of all its test sets together. Older files record only that of each row's condition."""
        return int(provenance_of(self.runs[-1].summary.schema).get("tokens") or self.founding_row["tokens"])

    @property
    def description(self) -> str:
        wording = Wording.of(provenance_of(self.runs[-1].summary.schema))
        return wording.protocol(self.founding_row | {"tokens": self.tokens})

    @property
    def folder(self) -> Path | None:
        origin = self.runs[0].origin
        return origin.parent if isinstance(origin, Path) else None

    @cached_property
    def systems(self) -> list[SystemResults]:
        """Each system's results. Runs that later ones repeat are not read, and a damaged file is left out."""
        read: dict[int, tuple[list[Row], dict[str, Any]]] = {}
        first_test_set: TestSet | None = None
        needed = self._needed()
        while run := next((run for run in needed if id(run) not in read), None):
            try:
                table = run.whole()
                rows = rows_of(table)
                if first_test_set is None:
                    first_test_set = rows[0]["test_set"]
                elif not rows[0]["test_set"].same_as(first_test_set):
                    raise UserError(f"The run {rows[0]['run']} has other test tokens than the rest of its board.")
                read[id(run)] = rows, provenance_of(table.schema)
            except UserError as error:
                log.warning("%s It is left out.", error)
                self.runs = [other for other in self.runs if other is not run]
                needed = self._needed()
        if not needed:
            raise UserError("The board has no readable result file.")
        contents = [read[id(run)] for run in needed]
        provenance = {row["run"]: details for rows, details in contents for row in rows}
        return sort_into_systems([row for rows, _ in contents for row in rows], provenance)

    def _needed(self) -> list[Run]:
        """The runs that hold the newest copy of some row."""
        if not self.runs:
            return []
        summary = pa.concat_tables([run.summary.select(_IDENTITY) for run in self.runs])
        owners = pa.array(np.repeat(np.arange(len(self.runs)), [len(run.summary) for run in self.runs]))
        newest = summary.append_column("run", owners).group_by(_IDENTITY, use_threads=False).aggregate([("run", "min")])
        return [self.runs[index] for index in np.unique(newest["run_min"].to_numpy())]

    def choose(self, system: str | None) -> list[SystemResults]:
        """The system of this name, or without a name all that are current."""
        if system:
            matches = [results for results in self.systems if results.is_called(system)]
        else:
            matches = [results for results in self.systems if not results.superseded]
        if not matches:
            hint = suggest(str(system), (results.name for results in self.systems))
            raise UserError(f"The board has no system '{system}'. {hint}")
        return matches


def read_boards(*locations: Path) -> list[Board]:
    """The boards at these locations, newest first. Files belong to boards by their content, wherever they lie."""
    runs = []
    for path in (path for location in locations for path in result_files(location)):
        try:
            table = read_file(path, whole=False)
            if any(table[name].null_count for name in ("board", "created", "corpus", "words", "tokens")):
                raise UserError(f"'{path}' has gaps in its summary.")
            runs.append(Run(table, path))
        except UserError as error:
            if path in locations:
                raise
            log.warning("%s It is left out.", error)
    return _grouped(runs)


def _grouped(runs: Sequence[Run]) -> list[Board]:
    by_fingerprint = defaultdict(list)
    for run in sorted(runs, key=lambda run: run.summary["created"][0].value, reverse=True):
        by_fingerprint[run.summary["board"][0].as_py()].append(run)
    return [Board(board_runs) for board_runs in by_fingerprint.values()]


def _boards_in(table: pa.Table) -> list[Board]:
    """The boards in a table, which may join several runs."""
    TestSet.of(table)  # refuses anything but a table of results
    runs = [table.filter(pc.equal(table["run"], name)) for name in table["run"].unique()]
    return _grouped([Run(run.select(COMMON.names), run) for run in runs])


def find_boards(board: BoardChoice, leaderboard: str | Path | None) -> list[Board]:
    """The boards of a table or at a path; or those in the leaderboard, or published, whose name holds `board`."""
    if not isinstance(board, str | Path | None):
        return _boards_in(board)
    if board is not None and os.path.exists(os.path.expanduser(board)):
        at_path = read_boards(Path(board).expanduser())
        if at_path:
            return at_path
    folder = DEFAULT_LEADERBOARD if leaderboard is None else existing_path(leaderboard, "leaderboard")
    boards = read_boards(folder)
    if board is not None:
        if len(Path(board).parts) > 1:
            raise UserError(f"There are no results in '{existing_path(board, 'board')}'.")
        matches = named(boards, str(board))
        if not matches and leaderboard is None:
            matches = named(read_boards(PUBLISHED), str(board))
        if boards and not matches:
            suggestion = suggest(str(board), (other.name for other in boards))
            raise UserError(f"There is no board '{board}' in '{folder}'. {suggestion}")
        boards = matches
    if not boards:
        deeper = next(folder.glob("*/*/*.arrow"), None)
        hint = f", or look at the boards in '{deeper.parents[1]}'" if deeper else ""
        raise UserError(f"There are no results in '{folder}'. Make some with `bench run`{hint}.")
    return boards


def find_board(board: BoardChoice, leaderboard: str | Path | None) -> Board:
    """Like `find_boards`, but refuses several matches."""
    return only_board(find_boards(board, leaderboard), "by giving its name")


def board_of_table(table: pa.Table) -> Board:
    return only_board(find_boards(table, None), "by giving one run's table")


def named(boards: Sequence[Board], text: str) -> list[Board]:
    """The boards with this name or id, or else those whose name holds the text."""
    exact = [board for board in boards if text in (board.name, board.founding_row["board"])]
    return exact or [board for board in boards if text in board.name]


def only_board(boards: Sequence[Board], how_to_choose: str) -> Board:
    if len(boards) > 1:
        listing = "".join(f"\n  {board.name}: {board.description}" for board in boards)
        raise UserError(f"There are {len(boards)} boards. Choose one {how_to_choose}:{listing}")
    return boards[0]


def list_boards(boards: Sequence[Board]) -> pa.Table:
    rows = []
    for board in boards:
        summary, first = pa.concat_tables([run.summary for run in board.runs]), board.founding_row
        rows.append(
            {
                "board": board.name,
                **{name: first[name] for name in ("corpus", "synthetic", "words")},
                "tokens": board.tokens,
                **{name: first[name] for name in ("split", "seed")},
                "description": board.description,
                "seeds": ",".join(map(str, sorted(summary["seed"].unique().to_pylist()))),
                "runs": len(board.runs),
                "rules": len(summary["fusion"].unique()),
                "last_run": board.runs[0].summary["created"][0].as_py(),
            }
        )
    return pa.Table.from_pylist(rows)
