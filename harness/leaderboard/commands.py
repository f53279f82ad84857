"""Commands that make a board's rows again, or the rows that it lacks."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from harness.digests import digest
from harness.execution.cache import Cache
from harness.files import DEFAULT_LEADERBOARD
from harness.interfaces.corruption import CLEAN
from harness.leaderboard.store import PUBLISHED
from harness.leaderboard.systems import SystemResults


def remember_paths(cache: Cache, run: str, paths: Mapping[str, str]) -> None:
    """Keeps in the cache the local path behind each name in a run's command, because a result file holds none."""
    if paths:
        cache.write(_paths_key(run), dict(paths))


def _paths_key(run: str) -> str:
    return f"paths-{digest(run)}"


@dataclass(frozen=True)
class Commands:
    system: SystemResults
    board: str
    folder: Path | None
    """The board's folder."""

    def run(
        self, rules: Sequence[str], conditions: Sequence[str], seeds: Iterable[int], shorthand: Sequence[str] = ()
    ) -> str:
        """The command line that runs these rules. `shorthand` is arguments that spell the conditions more briefly."""
        rules_by_options, cache, paths = defaultdict(list), Cache(), dict[str, str]()
        for entry in (self.system.entries[rule] for rule in rules):
            options = list(self.system.provenance[entry["run"]].get("command", ["run"]))
            if "--seed" in options:  # format 1 had one seed for each board
                del options[options.index("--seed") : options.index("--seed") + 2]
            if entry["fit_noise"]:
                options += ["--fit-noise", entry["fit_noise"]]
            if entry["tuned_for"]:
                options += ["--metric", entry["tuned_for"]]
            rules_by_options[*options].append(entry["fusion"])
            paths = (cache.read(_paths_key(entry["run"])) or {}) | paths
        commands = []
        for shared, members in rules_by_options.items():
            arguments = ["bench", *shared, "--fusion", ",".join(members), "--seed", ",".join(map(str, sorted(seeds)))]
            if shared[0] == "run" and (corrupted := [label for label in conditions if label != CLEAN]):
                arguments += shorthand or ["--noise", _as_sweeps(corrupted)]
            commands.append(shlex.join([*(_localised(argument, paths) for argument in arguments), *self._leaderboard]))
        return " && ".join(commands)

    def show(self, *options: str) -> str:
        place = str(self.folder) if self._leaderboard else self.board
        return shlex.join(["bench", "show", place, *options])

    @property
    def _leaderboard(self) -> list[str]:
        """The `--leaderboard` option, unless the board lies where the commands look anyway."""
        if self.folder is None or self.folder.parent.resolve() in (DEFAULT_LEADERBOARD.resolve(), PUBLISHED.resolve()):
            return []
        return ["--leaderboard", str(self.folder.parent)]


def _localised(argument: str, paths: Mapping[str, str]) -> str:
    """The argument with local paths in place of the names that a result file records."""

    def local(match: re.Match[str]) -> str:
        return paths.get(match[0], re.sub(r"@[0-9a-f]{8}$", "", match[0]))

    return paths.get(argument) or re.sub(r"(?<==)[^:,+=]+", local, argument)


def _as_sweeps(conditions: Iterable[str]) -> str:
    """`a:x=1,a:x=2` as `a:x=1,2`."""
    runs = groupby(conditions, key=lambda label: re.sub(r"(?<==)-?[\d.]+$", "", label))
    return ",".join(stem + ",".join(label.removeprefix(stem) for label in labels) for stem, labels in runs)
