"""Every option of the commands, once. Python's keywords, the command line's flags and TOML's keys are made from it.

It imports nothing heavy, so that `bench --help` stays quick.
"""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from harness.annotations import literal_choices
from harness.errors import UserError, suggest
from harness.files import DEFAULT_LEADERBOARD

MAX_FOLDS, MAX_SEEDS, MAX_NBEST = 100, 100, 500


@dataclass(frozen=True)
class Flag:
    """How an option appears on the command line."""

    help: str
    type: Any = str
    """What the command line parses: `list[...]` for a flag that can be repeated."""
    default: str = ""
    """What its help says of the default."""
    completes: tuple[str, ...] = ()
    """The kinds of plugin whose names the shell offers."""
    panel: str | None = None
    metavar: str | None = None
    expected: str = "text"
    """What a message says that its value must be."""
    spelled: str | None = None
    """Its name on the command line and in TOML, where that is not the keyword's."""


def _plugins(help: str, *kinds: str, default: str = "") -> Flag:
    return Flag(help, list[str], default, kinds)


def _switch(help: str) -> Flag:
    return Flag(help, bool, expected="true or false")


def _for_sentences(help: str, type: Any = str, default: str = "", **more: Any) -> Flag:
    return Flag(help, type, default, panel="Sentences", **more)


def _setup(help: str, type: Any, default: str = "", **more: Any) -> Flag:
    return Flag(help, type, default, panel="Setup", **more)


class Options(BaseModel):
    """The options of all commands.

    Plugins may be given as text, as objects, or as lists of either. An option that is None counts as left out.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", arbitrary_types_allowed=True, defer_build=True)

    # The rules
    fusion: Annotated[Any, _plugins("Rules, such as mwsp:weights=3,6,pum.", "fusion", default="all")] = "all"
    fit_noise: Annotated[Any, _plugins("The conditions or suite on which rules are fitted.", "corruption", "suite")] = (
        None
    )
    tune: Annotated[bool, _switch("Make each sweep one entry, chosen on development data.")] = False

    metric: Annotated[
        Any, Flag("What to report and to tune for, such as macro-f1 or ece.", default="error", completes=("metric",))
    ] = None

    # The conditions
    noise: Annotated[
        Any,
        _plugins("Corruptions: name:key=value, with commas for lists and sweeps, and + for together.", "corruption"),
    ] = None
    suite: Annotated[Any, _plugins("A named set of conditions.", "suite")] = None

    # The task
    task: Annotated[
        Literal["words", "sentences"], Flag("words, cut out at their boundaries, or whole sentences.", default="words")
    ] = "words"
    words: Annotated[str | Sequence[Any], Flag("digits, letters, all, or a list such as yes,no.", default="all")] = (
        "all"
    )
    count: Annotated[
        Literal["words", "characters"], _for_sentences("Count errors in words or in characters.", default="words")
    ] = "words"
    normalise: Annotated[
        Literal["standard", "english", "none"],
        _for_sentences("standard (no case or punctuation), english (Whisper's), or none.", default="standard"),
    ] = "standard"
    grammar: Annotated[str | Path | None, _for_sentences("bigram, loop, or an ARPA file.", default="bigram")] = None
    nbest: Annotated[
        int,
        Field(ge=1, le=MAX_NBEST),
        _for_sentences("Candidates from each stream.", int, "8", expected=f"a whole number from 1 to {MAX_NBEST}"),
    ] = 8

    # Recordings, and the system that recognises them
    corpus: Annotated[Any, Flag("A folder, a manifest, a file of views, or a plugin.", default="built in")] = None
    features: Annotated[Any, _plugins("A system, or feature plugins.", "system", "features")] = None
    recogniser: Annotated[
        Any, _plugins("For all streams, or as NAME:stream=S for one.", "recogniser", default="the system's")
    ] = None
    train_noise: Annotated[
        Any, _plugins("Also train the models on copies under these conditions or this suite.", "corruption", "suite")
    ] = None

    # Outside systems' output
    scale: Annotated[
        str | Mapping[Any, str] | Sequence[str] | None,
        Flag("log, probability, sigmoid, cost and others, for all streams or as STREAM=SCALE.", list[str]),
    ] = None
    probabilities: Annotated[bool, _switch("The same as --scale probability.")] = False
    classes: Annotated[Any, Flag("The columns that are classes, if that is unclear.")] = None
    absent: Annotated[
        Literal["clean", "missing"] | None,
        Flag("clean or missing: what a stream is under a condition that doesn't list it."),
    ] = None
    speakers: Any = None
    speaker_in_id: Annotated[
        str | None,
        Flag("Where an id holds its speaker: a pattern such as {speaker}-* or *_{speaker}_*.", metavar="PATTERN"),
    ] = None
    reference: Annotated[
        Path | None, _for_sentences("The references, for files that have none.", Path, metavar="FILE")
    ] = None
    alphabet: Annotated[Path | None, _for_sentences("The labels of CTC posteriors.", Path, metavar="FILE")] = None
    blank: Annotated[str | int | None, _for_sentences("The label or the column of the CTC blank.")] = None
    delimiter: Annotated[str | None, _for_sentences("The CTC label between words.")] = None
    name: Annotated[str | None, Flag("What to call these scores.", default="the file's name")] = None
    synthetic: Annotated[bool, _switch("Label the results as from generated data.")] = False

    # The split
    limit: Annotated[
        int | None,
        Field(ge=1),
        Flag("Use a sample of this many recordings, on a board of its own.", int, expected="a whole number from 1"),
    ] = None
    folds: Annotated[
        int,
        Field(ge=2, le=MAX_FOLDS),
        Flag("Folds, for data without a split of its own.", int, "5", expected=f"a whole number from 2 to {MAX_FOLDS}"),
    ] = 5
    split: Annotated[
        Any,
        Flag(
            "Make folds by speaker or by recording; or holdout, which tests a tenth and trains only once.",
            default="the data's own, or speaker",
        ),
    ] = None
    seed: Annotated[
        Sequence[int],
        Flag(
            "Seeds the folds and the noise. In a benchmark, a list such as 0,1,2 repeats the run.",
            default="0",
            expected=f"up to {MAX_SEEDS} whole numbers from 0 to 2^63 - 1, as in 0,1,2",
        ),
    ] = (0,)

    # Where results go, and who does the work
    board: Annotated[str | Path | None, Flag("Take the protocol from this board, and join it.")] = None
    save_scores: Annotated[Path | None, Flag("Write each stream's scores.", Path, metavar="FILE.parquet")] = None
    leaderboard: Annotated[Path | None, _setup("Folder of boards.", Path, "./leaderboards", metavar="DIR")] = (
        DEFAULT_LEADERBOARD
    )
    plugins: Annotated[
        Sequence[Path], _setup("Load plugins from a file. Repeatable.", list[Path], metavar="FILE.py", spelled="plugin")
    ] = ()
    cache: Annotated[Path | None, _setup("Cache folder.", Path, "the user's cache folder", metavar="DIR")] = None
    jobs: Annotated[int | None, _setup("Cores to use, BLAS included.", int, "all", expected="a whole number")] = None
    scheduler: Annotated[str | None, _setup("Run on this Dask scheduler.", str, metavar="ADDRESS")] = None
    progress: Callable[[str, float, int], None] | None = None

    @field_validator("seed", mode="before")
    @classmethod
    def _as_seeds(cls, seed: Any) -> list[int]:
        if isinstance(seed, str):
            seed = seed.split(",")
        elif not isinstance(seed, Iterable):
            seed = [seed]
        texts = [str(value).strip() for value in seed]
        if not 0 < len(texts) <= MAX_SEEDS or not all(text.isdecimal() and int(text) < 2**63 for text in texts):
            raise ValueError("not seeds")
        return list(dict.fromkeys(map(int, texts)))

    @field_validator("plugins", mode="before")
    @classmethod
    def _as_list(cls, plugins: Any) -> Any:
        return [plugins] if isinstance(plugins, str | Path) else plugins

    @field_validator("split")
    @classmethod
    def _is_a_unit(cls, split: Any) -> Any:
        """Checks only text, because from Python `split` may also list each item's part."""
        if isinstance(split, str) and split not in ("speaker", "recording", "holdout"):
            raise UserError(f"--split takes speaker, recording or holdout, not '{split}'.")
        return split

    @classmethod
    def of(cls, allowed: Sequence[str], keywords: Mapping[str, Any]) -> Self:
        """Validates a user's keywords, and refuses any that are not `allowed` for this command."""
        given = {key: value for key, value in keywords.items() if value is not None or key == "leaderboard"}
        if unknown := [key for key in given if key not in allowed]:
            raise UserError(f"The option '{unknown[0]}' doesn't apply here. {suggest(unknown[0], allowed)}")
        try:
            return cls(**given)
        except ValidationError as error:
            key = str(error.errors()[0]["loc"][0])
            raise UserError(_complaint(key, given[key])) from None

    @property
    def given(self) -> dict[str, Any]:
        """The options that the user set."""
        return {key: getattr(self, key) for key in self.model_fields_set}

    @property
    def split_by(self) -> str | None:
        """`speaker`, `recording` or `holdout`, if the user chose one."""
        return self.split if isinstance(self.split, str) else None

    def one_seed(self, what: str) -> int:
        if len(self.seed) > 1:
            raise UserError(f"{what} takes one seed. Run the command once for each.")
        return self.seed[0]


def flag_of(key: str) -> Flag | None:
    """How an option appears on the command line, or None if only Python has it."""
    return next((item for item in Options.model_fields[key].metadata if isinstance(item, Flag)), None)


def flag_name(key: str) -> str:
    """An option as the command line spells it, such as `--fit-noise`."""
    flag = flag_of(key)
    name = flag.spelled if flag and flag.spelled else key
    return "--" + name.replace("_", "-")


def _complaint(key: str, value: Any) -> str:
    flag, name, annotation = flag_of(key), flag_name(key), Options.model_fields[key].annotation
    if choices := literal_choices(annotation):
        return f"{name} can't be '{value}'. {suggest(str(value), choices)}"
    return f"{name} must be {flag.expected if flag else 'of another type'}, not {value!r}."


_RULES = ("fusion", "fit_noise", "metric")
_SPLIT = ("folds", "split", "seed")
_SENTENCES = ("count", "normalise", "nbest")
_SYSTEM = ("limit", "task", "words", "features", "recogniser", "train_noise", "grammar", *_SENTENCES)
_READING = ("scale", "probabilities", "classes", "absent", "alphabet", "blank", "delimiter")
_TABLE = (*_READING, "reference", "speakers", "speaker_in_id", "name", "synthetic", *_SENTENCES)
SETUP = ("plugins", "cache", "jobs", "progress")

RUN = (
    *_RULES,
    "tune",
    "noise",
    "suite",
    "corpus",
    *_SYSTEM,
    *_SPLIT,
    "board",
    "save_scores",
    "leaderboard",
    *SETUP,
    "scheduler",
)
FUSE = (*_RULES, "tune", *_TABLE, *_SPLIT, "leaderboard", *SETUP)
FIT_SYSTEM = (*_RULES, "corpus", *_SYSTEM, *_SPLIT, *SETUP)
FIT_RULE = (*_RULES, *_TABLE, "split", "seed", *SETUP)
APPLY_RULE = (*_READING, *SETUP)
LOOK_AT_CORPUS = ("corpus", "noise", "suite", "fit_noise", *_SYSTEM, *_SPLIT, *SETUP)
"""For `export`, `corpus check` and `corpus preview`, which take a run's options and use those that bear on them."""


def takes[F: Callable[..., Any]](*groups: Sequence[str]) -> Callable[[F], F]:
    """Shows these options in the signature of a function that takes them as `**keywords`, for `help` and editors."""

    def with_signature(function: F) -> F:
        signature = inspect.signature(function)
        declared = [parameter for parameter in signature.parameters.values() if parameter.kind != parameter.VAR_KEYWORD]
        names = dict.fromkeys(key for group in groups for key in group if key not in signature.parameters)
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=Options.model_fields[name].default)
            for name in names
        ]
        function.__signature__ = signature.replace(parameters=[*declared, *added])  # type: ignore[attr-defined]
        return function

    return with_signature
