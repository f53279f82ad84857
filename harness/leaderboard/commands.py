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
    """A result file holds no local path, so this machine's cache keeps the path behind each of its names."""
    if paths:
        cache.write(f"paths-{digest(run)}", dict(paths))


@dataclass(frozen=True)
class Commands:
    system: SystemResults
    board: str
    folder: Path | None
    """The board's."""

    def run(
        self, rules: Sequence[str], conditions: Sequence[str], seeds: Iterable[int], shorthand: Sequence[str] = ()
    ) -> str:
        """Runs these rules. `shorthand` is arguments that spell the conditions more briefly than a list does."""
        alike, cache, paths = defaultdict(list), Cache(), dict[str, str]()
        for entry in (self.system.entries[rule] for rule in rules):
            options = list(self.system.provenance[entry["run"]].get("command", ["run"]))
            if "--seed" in options:  # format 1 had one seed for each board
                del options[options.index("--seed") : options.index("--seed") + 2]
            options += ["--fit-noise", entry["fit_noise"]] if entry["fit_noise"] else []
            options += ["--metric", entry["tuned_for"]] if entry["tuned_for"] else []
            alike[*options].append(entry["fusion"])
            paths = (cache.read(f"paths-{digest(entry['run'])}") or {}) | paths
        commands = []
        for shared, members in alike.items():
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
        usual = self.folder is None or self.folder.parent.resolve() in (
            DEFAULT_LEADERBOARD.resolve(),
            PUBLISHED.resolve(),
        )
        return [] if usual or self.folder is None else ["--leaderboard", str(self.folder.parent)]


def _localised(argument: str, paths: Mapping[str, str]) -> str:
    def local(found: re.Match[str]) -> str:
        return paths.get(found[0], re.sub(r"@[0-9a-f]{8}$", "", found[0]))

    return paths.get(argument) or re.sub(r"(?<==)[^:,+=]+", local, argument)


def _as_sweeps(conditions: Iterable[str]) -> str:
    """`a:x=1,a:x=2` as `a:x=1,2`."""
    runs = groupby(conditions, key=lambda label: re.sub(r"(?<==)-?[\d.]+$", "", label))
    return ",".join(stem + ",".join(label.removeprefix(stem) for label in labels) for stem, labels in runs)
