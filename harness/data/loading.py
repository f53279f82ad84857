"""Loads recordings once, and finds out whether they can be used."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from harness.digests import bytes_digest, content_digest, digest
from harness.errors import UserError, describe
from harness.execution.cache import Cache
from harness.execution.versions import code_of
from harness.interfaces.corpus import Corpus, Recording, Token
from harness.interfaces.signals import Signal, Video
from harness.status import blaming

SPAN_TOLERANCE = 0.1
"""Seconds by which a word may overrun its recording, as it does when a clip lacks its last frame."""
MAX_TOKEN_SECONDS = 60
MAX_SENTENCE_SECONDS = 300
DISTINCTIVE_VALUES = 16


@dataclass(frozen=True, slots=True)
class Listed:
    """A recording, with the digests of its files and the positions of the tokens that will be scored."""

    recording: Recording
    file_digests: tuple[str, ...]
    scored: tuple[int, ...]
    position: int
    """Its place in the corpus's own listing, such as its row in a table."""

    @property
    def token_ids(self) -> list[str]:
        return [self.recording.tokens[position].id or f"{self.recording.id}#{position}" for position in self.scored]


@dataclass(frozen=True, slots=True)
class Summary:
    """What loading found. `problems` is empty for a usable recording."""

    streams: Mapping[str, tuple[type[Signal], int | None]]
    """Each stream's type and, for frames of features, its dimensions."""
    duration: float
    problems: Sequence[str]
    guesses: Sequence[str] = ()
    frames: int = 0
    """Of its longest stream."""
    content: str = ""
    """Identifies its signals by their values."""
    blank: Mapping[str, Sequence[bool]] = field(default_factory=dict)
    """For each stream that carries no signal during some of the scored tokens: during which."""
    broken: Sequence[str] = ()
    """The streams that hold NaN or infinite values."""
    distinctive: bool = False
    """Whether its values are too many or too fine for another recording to have them by chance."""
    lasting: bool = True
    """False after a crash, whose cause may pass, as a lack of memory does."""


@dataclass
class Loader:
    """A corpus's recordings, and access to their signals."""

    corpus: Corpus
    listed: Sequence[Listed]
    cache: Cache
    sentences: bool = False
    """Whether each recording is one token, whose words' times must not decide whether it is used."""

    @property
    def plugins(self) -> list[Corpus]:
        return [self.corpus]

    @cached_property
    def reader(self) -> str:
        """Identifies the reader and its settings. Paths don't count: the recordings' files stand for them."""
        return digest(self.corpus.code_key, settings_of(self.corpus))

    @cached_property
    def contents(self) -> list[str]:
        """Each identifies a recording's data, wherever it is kept."""
        return list(map(self.content_of, self.listed))

    def content_of(self, listed: Listed, signals: str = "") -> str:
        recording = listed.recording
        tokens = [(token.word, token.start, token.end, token.id) for token in recording.tokens]
        origin = signals or listed.file_digests or self.corpus.fingerprint
        return digest(recording.id, recording.speaker, tokens, dict(recording.details), origin)

    @cached_property
    def keys(self) -> list[str]:
        common = digest(code_of("interfaces/signals.py"), self.reader)
        made_here = self.corpus.cache_key if any(not entry.file_digests for entry in self.listed) else None
        return [f"recording-{digest(common, made_here, content)}" for content in self.contents]

    def signals(self, index: int) -> Mapping[str, Signal]:
        """Memory-mapped, so that only the frames in use are held."""
        loaded = self._loaded(index)
        if isinstance(loaded, str):
            raise UserError(f"{self.listed[index].recording.id}: {loaded}")
        return loaded

    def summarise(self, indices: Sequence[int]) -> list[Summary]:
        return [self._summary(index) for index in indices]

    def _loaded(self, index: int) -> Mapping[str, Signal] | str:
        return self.cache.get(self.keys[index], lambda: self._load(self.listed[index]), mapped=True)

    def _load(self, listed: Listed) -> Mapping[str, Signal] | str:
        """The signals, or the reason why there are none."""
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

    def _summary(self, index: int) -> Summary:
        try:
            signals = self._loaded(index)
        except UserError:
            raise
        except Exception as error:
            return Summary({}, 0, [f"the {self.corpus.name} reader failed on it: {describe(error)}"], lasting=False)
        if isinstance(signals, str):
            return Summary({}, 0, [signals])
        listed = self.listed[index]
        duration = min(getattr(signal, "start", 0) + signal.duration for signal in signals.values())
        tokens = [Token("")] if self.sentences else [listed.recording.tokens[position] for position in listed.scored]
        streams = {
            name: (type(signal), signal.values.shape[1] if signal.values.ndim == 2 else None)
            for name, signal in signals.items()
        }
        if problems := list(dict.fromkeys(_problems(signals, tokens, duration))):
            return Summary(streams, duration, problems)
        spans = [(token.start, min(token.end, duration)) for token in tokens]
        broken = [name for name, s in signals.items() if not isinstance(s, Video) and not np.isfinite(s.values).all()]
        blank = {name: signal.blank(spans) for name, signal in signals.items() if name not in broken}
        blank = {name: marks for name, marks in blank.items() if any(marks)}
        live = [signal for name, signal in signals.items() if name not in broken and not all(blank.get(name, [False]))]
        return Summary(
            streams,
            duration,
            [],
            guesses=list(dict.fromkeys(signal.guess for signal in live if signal.guess)),
            frames=max(map(len, signals.values())),
            content=digest([(name, s.rate, bytes_digest(s.values.data)) for name, s in signals.items()]),
            blank=blank,
            broken=broken,
            distinctive=_is_distinctive(live),
        )


def _is_distinctive(signals: Sequence[Signal]) -> bool:
    many = sum(np.count_nonzero(signal.values) for signal in signals) >= DISTINCTIVE_VALUES
    return bool(many) or any((signal.values % 0.5).any() for signal in signals)


def settings_of(corpus: Corpus) -> dict[str, str]:
    """The parameters that are not paths or arrays, and not at their defaults."""
    fields = type(corpus).model_fields
    values = {key: getattr(corpus, key) for key in fields}
    return {
        k: str(v).lower() if isinstance(v, bool) else str(v)
        for k, v in values.items()
        if not isinstance(v, Path | Mapping) and v != fields[k].default
    }


def _problems(signals: Mapping[str, Signal], tokens: Sequence[Token], duration: float) -> Iterator[str]:
    if empty := [name for name, signal in signals.items() if not len(signal)]:
        yield f"its {empty[0]} stream is empty"
        return
    for token in tokens:
        end = duration if token.end == math.inf else token.end
        word = f"the word '{token.word}' at {token.start:g} to {end:g} s" if token.word else "the sentence"
        if not 0 <= token.start < duration or end > duration + SPAN_TOLERANCE:
            yield f"{word} lies outside the recording, which lasts {duration:g} s"
        elif not token.start < end:
            yield f"{word} does not end after it starts"
        elif end - token.start > (limit := MAX_TOKEN_SECONDS if token.word else MAX_SENTENCE_SECONDS):
            yield f"{word} is longer than the limit of {limit} s; cut it, or give its start and end"
