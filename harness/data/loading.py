"""Loads each recording once, keeps its signals in the cache, and reports whether it can be used."""

import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from harness.data.corpora import settings_of
from harness.data.listing import ListedRecording
from harness.digests import bytes_digest, content_digest, digest
from harness.errors import UserError, describe
from harness.execution.cache import Cache, cache_key
from harness.interfaces.corpus import Corpus
from harness.interfaces.signals import Frames, Signal, Video
from harness.status import blaming
from harness.tasks.task import Span, Task

SPAN_TOLERANCE = 0.1
"""Seconds by which a word may overrun its recording, as it does when a clip lacks its last frame."""
DISTINCTIVE_VALUES = 16
HELD_BYTES = 400_000_000


class _HeldSignals:
    """Short recordings of features stay in each process's memory, as they are read again for every condition."""

    def __init__(self) -> None:
        self.signals: dict[str, Mapping[str, Signal]] = {}
        self._bytes = 0

    def kept(self, key: str, signals: Mapping[str, Signal]) -> Mapping[str, Signal]:
        size = sum(signal.values.nbytes + 500 for signal in signals.values())
        if size > HELD_BYTES / 4000 or not _form(signals):
            return signals
        if self._bytes + size > HELD_BYTES:
            self.signals, self._bytes = {}, 0
        self._bytes += size
        self.signals[key] = {name: signal.with_values(signal.values.copy()) for name, signal in signals.items()}
        return self.signals[key]


_HELD = _HeldSignals()


class StreamShape(NamedTuple):
    kind: type[Signal]
    dimensions: int | None
    """The width of its frames, if it is a stream of features."""


@dataclass(frozen=True, slots=True)
class LoadReport:
    """What loading one recording found. `problems` is empty if it can be used."""

    problems: Sequence[str]
    streams: Mapping[str, StreamShape] = field(default_factory=dict)
    duration: float = 0
    guesses: Sequence[str] = ()
    """What the corpus had to assume."""
    frames: int = 0
    """The length of its longest stream."""
    signal_digest: str = ""
    distinctive: bool = False
    """Whether its values are too many or too fine for another recording to have them by chance."""
    blank: Mapping[str, bool] = field(default_factory=dict)
    """For each stream that carries no signal during some token: whether that is so during all."""
    broken: Sequence[str] = ()
    """The streams that hold NaN or infinite values."""
    form: str = ""
    """If all its streams are features: identifies their shapes and rates."""
    lasting: bool = True
    """False after a crash, whose cause may pass, as a lack of memory does."""


@dataclass
class Loader:
    corpus: Corpus
    listed: Sequence[ListedRecording]
    task: Task
    cache: Cache

    @property
    def plugins(self) -> list[Corpus]:
        return [self.corpus]

    def content_of(self, listed: ListedRecording, signal_digest: str = "") -> str:
        """Identifies a recording's data, wherever it is kept: by its signals if given, or else by its files."""
        recording = listed.recording
        tokens = [(token.word, token.start, token.end, token.id) for token in recording.tokens]
        origin = signal_digest or listed.file_digests or self.corpus.fingerprint
        return digest(recording.id, recording.speaker, tokens, dict(recording.details), origin)

    @cached_property
    def keys(self) -> list[str]:
        """The cache key of each recording's signals. The corpus's paths don't count if all recordings have files."""
        has_files = all(entry.file_digests for entry in self.listed)
        reader = digest(self.corpus.code_key, settings_of(self.corpus), None if has_files else self.corpus.cache_key)
        return [cache_key("recording", reader, self.content_of(entry)) for entry in self.listed]

    def signals(self, index: int) -> Mapping[str, Signal]:
        """A recording's signals. They are memory-mapped, so that only the frames in use are held."""
        loaded = self._signals_or_reason(index)
        if isinstance(loaded, str):
            raise UserError(f"{self.listed[index].recording.id}: {loaded}")
        return loaded

    def report(self, indices: Sequence[int]) -> list[LoadReport]:
        return [self._report(index) for index in indices]

    def _signals_or_reason(self, index: int) -> Mapping[str, Signal] | str:
        if (key := self.keys[index]) in _HELD.signals:
            return _HELD.signals[key]
        loaded = self.cache.get(key, lambda: self._load(self.listed[index]), mapped=True)
        return loaded if isinstance(loaded, str) else _HELD.kept(key, loaded)

    def _load(self, listed: ListedRecording) -> Mapping[str, Signal] | str:
        loaded: Mapping[str, Signal] | str
        try:
            with blaming(f"The {self.corpus.name} reader failed on {listed.recording.where}"):
                loaded = self.corpus.checked_load(listed.recording)
        except UserError as error:
            loaded = str(error)
        for file, expected in zip(listed.recording.files, listed.file_digests, strict=True):
            if content_digest(Path(file)) != expected:
                raise UserError(f"'{file}' changed during the run. Run the command again.")
        return loaded

    def _report(self, index: int) -> LoadReport:
        try:
            signals = self._signals_or_reason(index)
        except UserError:
            raise
        except Exception as error:
            return LoadReport([f"the {self.corpus.name} reader failed on it: {describe(error)}"], lasting=False)
        if isinstance(signals, str):
            return LoadReport([signals])
        if empty := [name for name, signal in signals.items() if not len(signal)]:
            return LoadReport([f"its {empty[0]} stream is empty"])
        streams = {
            name: StreamShape(type(signal), signal.values.shape[1] if signal.values.ndim == 2 else None)
            for name, signal in signals.items()
        }
        duration = min(getattr(signal, "start", 0) + signal.duration for signal in signals.values())
        claimed = self.task.claimed_spans(self.listed[index].recording, self.listed[index].scored)
        if problems := list(_span_problems(claimed, duration, self.task.longest_token)):
            return LoadReport(problems, streams)
        spans = [(start, min(end, duration)) for start, end in claimed.values()]
        broken = [name for name, signal in signals.items() if _is_broken(signal)]
        marks = {name: signal.blank(spans) for name, signal in signals.items() if name not in broken}
        live = [signals[name] for name, blank in marks.items() if not all(blank)]
        contents = [(name, signal.rate, bytes_digest(signal.values.data)) for name, signal in signals.items()]
        return LoadReport(
            [],
            streams,
            duration,
            guesses=list(dict.fromkeys(signal.guess for signal in live if signal.guess)),
            frames=max(map(len, signals.values())),
            signal_digest=digest(contents),
            distinctive=_is_distinctive(live),
            blank={name: all(blank) for name, blank in marks.items() if any(blank)},
            broken=broken,
            form=_form(signals),
        )


def _form(signals: Mapping[str, Signal]) -> str:
    if not all(isinstance(signal, Frames) for signal in signals.values()):
        return ""
    layout = [(signal.values.shape, signal.rate, getattr(signal, "start", 0)) for signal in signals.values()]
    return sys.intern(repr(layout))


def _is_broken(signal: Signal) -> bool:
    return not isinstance(signal, Video) and not np.isfinite(signal.values).all()


def _is_distinctive(signals: Sequence[Signal]) -> bool:
    if sum(np.count_nonzero(signal.values) for signal in signals) >= DISTINCTIVE_VALUES:
        return True
    return any((signal.values % 0.5).any() for signal in signals)


def _span_problems(claimed: Mapping[str, Span], duration: float, longest: float) -> Iterator[str]:
    for what, (start, stated_end) in claimed.items():
        end = duration if stated_end == math.inf else stated_end
        if not 0 <= start < duration or end > duration + SPAN_TOLERANCE:
            yield f"{what} lies outside the recording, which lasts {duration:g} s"
        elif not start < end:
            yield f"{what} does not end after it starts"
        elif end - start > longest:
            yield f"{what} is longer than the limit of {longest} s; cut it, or give its start and end"
