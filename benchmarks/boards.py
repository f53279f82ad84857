"""Reading each published board by each metric."""

from functools import partial
from pathlib import Path

import harness
from benchmarks.timing import bench, best_of, heading, row
from harness import UserError
from harness.leaderboard.store import PUBLISHED


def slowest(scratch: Path, board: str, arguments: list[str], call: partial[object]) -> list[str]:
    """Seconds through the API and the command, by the metric that takes longest."""
    seconds = {}
    for metric in harness.list_plugins("metric")["name"].to_pylist():
        try:
            seconds[metric] = best_of(1, partial(call, leaderboard=PUBLISHED, metric=metric))
        except UserError:  # it does not apply to this board
            continue
    metric = max(seconds, key=seconds.__getitem__)
    command = bench(scratch, *arguments, "--leaderboard", PUBLISHED, "--metric", metric)
    return [f"{seconds[metric]:.2f}, `{metric}`", f"{command:.2f}"]


def main(scratch: Path, data: Path | None) -> None:
    columns = "`show`: API", "Command", "`compare`: API", "Command"
    heading("Published boards by their slowest metric, in seconds", "Board", *columns)
    for board in sorted(harness.boards(PUBLISHED)["board"].to_pylist()):
        best = harness.show(board, leaderboard=PUBLISHED).to_pylist()[:2]
        pair, system = [entry["fusion"] for entry in best], best[0]["system"]
        shown = slowest(scratch, board, ["show", board], partial(harness.show, board))
        arguments = ["compare", *pair, "--board", board, "--system", system]
        compared = slowest(scratch, board, arguments, partial(harness.compare, *pair, board=board, system=system))
        row(board, *shown, *compared)
