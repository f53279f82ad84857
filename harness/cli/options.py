"""Options that several commands share."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Format(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"
    markdown = "markdown"
    latex = "latex"


def completer(*kinds: str) -> Callable[[str], list[str]]:
    """Shell completion for the last plugin name in a list."""

    def complete(incomplete: str) -> list[str]:
        from harness.registry.discovery import Registry

        cut = max(incomplete.rfind(","), incomplete.rfind("+")) + 1
        names = sorted({entry.plugin.name for entry in Registry().entries if entry.plugin.kind in kinds})
        return [incomplete[:cut] + name for name in names if name.startswith(incomplete[cut:])]

    return complete


FormatOption = Annotated[Format, typer.Option("--format", help="How to print the results.")]
LeaderboardOption = Annotated[
    Path | None, typer.Option("--leaderboard", metavar="DIR", help="Folder of boards.", show_default="./leaderboards")
]
PluginOption = Annotated[
    list[Path] | None, typer.Option("--plugin", metavar="FILE.py", help="Load plugins from a file. Repeatable.")
]
CacheOption = Annotated[
    Path | None, typer.Option("--cache", metavar="DIR", help="Cache folder.", show_default="the user's cache folder")
]
JobsOption = Annotated[int | None, typer.Option("--jobs", help="Cores to use, BLAS included.", show_default="all")]
SeedOption = Annotated[int | None, typer.Option("--seed", help="Seeds the folds and the noise.", show_default="0")]
FoldsOption = Annotated[
    int | None, typer.Option("--folds", help="Folds, for data without a split of its own.", show_default="5")
]
SplitOption = Annotated[
    str | None,
    typer.Option("--split", help="Make folds by speaker or by recording.", show_default="the data's own, or speaker"),
]
WordsOption = Annotated[
    str | None, typer.Option("--words", help="digits, letters, all, or a list such as yes,no.", show_default="all")
]
NoiseOption = Annotated[
    list[str] | None,
    typer.Option(
        "--noise",
        help="Corruptions: name:key=value, with commas for lists and sweeps, and + for together.",
        autocompletion=completer("corruption"),
    ),
]
SuiteOption = Annotated[
    list[str] | None, typer.Option("--suite", help="A named set of conditions.", autocompletion=completer("suite"))
]
