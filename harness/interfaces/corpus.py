"""The contract for corpora."""

import math
import re
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal

from harness.errors import UserError
from harness.interfaces.plugin import Plugin
from harness.interfaces.signals import Signal


def in_stream_order(names: Iterable[str]) -> list[str]:
    """Sort stream names: audio, video, then the rest by name.

    Rules weight "the first stream", so a table's order must not decide which that is.
    """
    folded = {name: name.casefold() for name in names}
    return sorted(
        folded, key=lambda n: (not folded[n].startswith("audio"), not folded[n].startswith("video"), folded[n], n)
    )


def one_spelling(speakers: Sequence[str]) -> list[str]:
    """Give each speaker one spelling, so that `P0`, `p0` and `p 0` can't be on different sides of a split."""
    keys = {name: re.sub(r"(?<!\d)[\s_-]|(?<=\d)\.0+$", "", name.casefold()) for name in set(speakers)}
    spelling_of_key = {keys[name]: name for name in sorted(keys, reverse=True)}
    return [spelling_of_key[keys[name]] for name in speakers]


@dataclass(frozen=True, slots=True)
class Token:
    """One spoken word. Times are in seconds; by default it lasts the whole recording."""

    word: str
    start: float = 0.0
    end: float = math.inf
    id: str | None = None
    """Unique in the corpus. Default: the recording's id, `#`, and the token's position in it."""


@dataclass(frozen=True, slots=True)
class Recording:
    """What is known about a recording before it is loaded."""

    id: str
    """Unique in the corpus, and the same on every machine: it seeds the noise and is stored in results."""
    speaker: str
    tokens: Sequence[Token]
    """Every spoken word, scored or not. Silences are not tokens."""
    files: Sequence[Path] = ()
    """Every file that `Corpus.load` reads. Their content keys the cache and identifies the board."""
    split: Literal["train", "dev", "test"] | None = None
    details: Mapping[str, Any] = field(default_factory=dict)
    """Whatever else `Corpus.load` needs, as JSON-like values without paths."""
    origin: str = ""
    """Where messages should point, such as `words.csv row 7`. Default: the id."""

    @property
    def where(self) -> str:
        return self.origin or self.id

    def token_id(self, position: int) -> str:
        return self.tokens[position].id or f"{self.id}#{position}"


@dataclass(frozen=True, slots=True)
class Problem:
    """Something wrong in a corpus. The recording is left out and counted; if `fatal`, no run starts."""

    where: str
    message: str
    fatal: bool = False


class Corpus(Plugin):
    """Labelled recordings. Listing them is cheap; loading them is cached."""

    kind = "corpus"

    synthetic: ClassVar[bool] = False
    """Whether the data is generated. Every output then says so."""
    system: ClassVar[str] = ""
    """The system that suits it, where that is not the usual one."""
    exact: ClassVar[bool] = False
    """Whether its signals are stored numbers, the same on any machine. Those then identify a board, not the files."""
    last_resort: ClassVar[bool] = False
    """Whether it recognises folders by little more than their types of file, and so gives way to any other reader."""

    @abstractmethod
    def recordings(self) -> Iterable[Recording | Problem]:
        """Every recording, and a `Problem` for each one that can't be listed."""

    @abstractmethod
    def load(self, recording: Recording) -> Mapping[str, Signal]:
        """The recording's signals by stream name, in step. Raises `UserError` if it can't be used."""

    def checked_load(self, recording: Recording) -> dict[str, Signal]:
        """`load`, which raises `TypeError` for an answer that is empty or holds anything but signals."""
        signals = dict(self.load(recording))
        if not signals or not all(isinstance(signal, Signal) for signal in signals.values()):
            raise TypeError("load must return Audio, Video or Frames objects by stream name")
        return signals

    def column_names(self) -> Mapping[str, Sequence[str]]:
        """For streams of features whose columns have names: those. A saved model matches new data's columns by them."""
        return {}

    @classmethod
    def recognises(cls, path: Path) -> bool:
        """Whether `--corpus PATH` means this reader, which then gets the parameter `path`."""
        return False

    @classmethod
    def recognises_unlabelled(cls, path: Path) -> bool:
        """Like `recognises`, but for `apply`. A reader that has a parameter `labelled` then gets False for it."""
        return cls.recognises(path)

    @classmethod
    def can_download(cls) -> bool:
        return any("download" in vars(base) for base in cls.lineage())

    @classmethod
    def download(cls, folder: Path, talkers: Sequence[str], progress: Callable[[str, int, int], None]) -> Path:
        """Fetch a public corpus into `folder`, calling `progress(task, done, total)`. Returns its path."""
        raise UserError(f"The corpus '{cls.name}' has no download.")


@dataclass(frozen=True, slots=True)
class TranscribedClip:
    """One sentence of a `TranscriptCorpus`."""

    id: str
    reference: str
    transcripts: Sequence[tuple[str, str]]
    """Pairs of who wrote it, a person or a system, and the text. Each writer is a stream."""
    split: Literal["dev", "test"] | None = None
    condition: str = ""
    """The condition that it is reported under, such as its test set. Default: `clean`."""
    speaker: str = ""
    recording: str = ""
    """Clips that share one are held out together, and are one unit in intervals. Default: the id."""


class TranscriptCorpus(Corpus):
    """Sentences that people or systems have already transcribed. Rules fuse those transcripts, as in `fuse`."""

    credit: ClassVar[str] = ""
    """Who made the data. Results carry it."""

    @abstractmethod
    def clips(self) -> Iterable[TranscribedClip]:
        """Every clip. Raises `UserError` if the files can't be used."""

    def recordings(self) -> Iterable[Recording | Problem]:
        raise self._no_recordings()

    def load(self, recording: Recording) -> Mapping[str, Signal]:
        raise self._no_recordings()

    def _no_recordings(self) -> UserError:
        return UserError(f"The corpus {self.name} has transcripts and no recordings. Use it with `run` or `fit`.")
