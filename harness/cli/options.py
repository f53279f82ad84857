"""Options that several commands share."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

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


def _option(help: str, default: str | bool = False, panel: str | None = None, **more: Any) -> Any:
    """An option that is None unless it is given, so that the API's default holds."""
    return typer.Option(help=help, show_default=default, rich_help_panel=panel, **more)


FormatOption = Annotated[Format, typer.Option("--format", help="How to print the results.")]
Fusion = Annotated[
    list[str] | None, _option("Rules, such as mwsp:weights=3,6,pum.", "all", autocompletion=completer("fusion"))
]
Noise = Annotated[
    list[str] | None,
    _option(
        "Corruptions: name:key=value, with commas for lists and sweeps, and + for together.",
        autocompletion=completer("corruption"),
    ),
]
Suite = Annotated[list[str] | None, _option("A named set of conditions.", autocompletion=completer("suite"))]
Corpus = Annotated[str | None, _option("A folder, a manifest, a file of views, or a plugin.", "built in")]
Task = Annotated[str | None, _option("words, cut out at their boundaries, or whole sentences.", "words")]
Words = Annotated[str | None, _option("digits, letters, all, or a list such as yes,no.", "all")]
Features = Annotated[
    list[str] | None, _option("A system, or feature plugins.", autocompletion=completer("system", "features"))
]
SampleRate = Annotated[str | None, _option("The system whose sample rate to use.")]
Recogniser = Annotated[
    list[str] | None,
    _option("For all streams, or as NAME:stream=S for one.", "the system's", autocompletion=completer("recogniser")),
]
TrainNoise = Annotated[
    list[str] | None, _option("Also train the models on copies under these conditions or this suite.")
]
FitNoise = Annotated[list[str] | None, _option("The conditions or suite on which rules are fitted.")]
Folds = Annotated[int | None, _option("Folds, for data without a split of its own.", "5")]
Split = Annotated[str | None, _option("Make folds by speaker or by recording.", "the data's own, or speaker")]
Seed = Annotated[int | None, _option("Seeds the folds and the noise.", "0")]
Seeds = Annotated[str | None, _option("Seeds the folds and the noise. A list, such as 0,1,2, repeats the run.", "0")]

Scale = Annotated[
    list[str] | None, _option("log, probability, sigmoid, cost and others, for all streams or as STREAM=SCALE.")
]
Classes = Annotated[str | None, _option("The columns that are classes, if that is unclear.")]
Absent = Annotated[str | None, _option("clean or missing: what a stream is under a condition that doesn't list it.")]
Probabilities = Annotated[bool, typer.Option("--probabilities", help="The same as --scale probability.")]

Grammar = Annotated[str | None, _option("bigram, loop, or an ARPA file.", "bigram", "Sentences")]
Nbest = Annotated[int | None, _option("Candidates from each stream for word rules to rescore.", "8", "Sentences")]
Count = Annotated[str | None, _option("Count errors in words or in characters.", "words", "Sentences")]
Normalise = Annotated[
    str | None, _option("standard (no case or punctuation), english (Whisper's), or none.", "standard", "Sentences")
]
Reference = Annotated[
    Path | None, _option("The references, for files that have none.", False, "Sentences", metavar="FILE")
]
Alphabet = Annotated[Path | None, _option("The labels of CTC posteriors.", False, "Sentences", metavar="FILE")]

Blank = Annotated[str | None, _option("The label or column of the CTC blank.", False, "Sentences")]
Delimiter = Annotated[str | None, _option("The CTC label between words.", False, "Sentences")]
Plugin = Annotated[
    list[Path] | None, _option("Load plugins from a file. Repeatable.", False, "Setup", metavar="FILE.py")
]
Leaderboard = Annotated[Path | None, _option("Folder of boards.", "./leaderboards", "Setup", metavar="DIR")]
Cache = Annotated[Path | None, _option("Cache folder.", "the user's cache folder", "Setup", metavar="DIR")]
Jobs = Annotated[int | None, _option("Cores to use, BLAS included.", "all", "Setup")]
Scheduler = Annotated[str | None, _option("Run on this Dask scheduler.", False, "Setup", metavar="ADDRESS")]
Config = Annotated[Path | None, _option("Options in a file. Flags override it.", False, "Setup", metavar="FILE.toml")]
Traceback = Annotated[bool, typer.Option("--traceback", help="Show where a plugin failed.", rich_help_panel="Setup")]
