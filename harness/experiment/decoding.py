"""Decodes recordings once, and finds out whether they can be used."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from harness.digests import content_digest, digest
from harness.errors import UserError, describe
from harness.execution.cache import Cache
from harness.execution.versions import code_of
from harness.interfaces.corpus import Corpus, Recording, Token
from harness.interfaces.signals import Audio, Signal, Video

SPAN_TOLERANCE = 0.1
"""Seconds by which a word may overrun its recording, as it does when a clip lacks its last frame."""
MAX_TOKEN_SECONDS = 60
SILENCE = 1e-5
"""A word whose samples span less than this share of full scale is silent."""
BLANK = 4
"""A word whose pixels span fewer grey levels than this is blank."""


@dataclass(frozen=True, slots=True)
class Listed:
    """A recording, with the digests of its files and the positions of the tokens that will be scored."""

    recording: Recording
    file_digests: tuple[str, ...]
    scored: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Summary:
    """What decoding found. `problems` is empty for a usable recording."""

    streams: Mapping[str, tuple[type[Signal], int | None]]
    """Each stream's type and, for frames of features, its dimensions."""
    duration: float
    problems: Sequence[str]
    guesses: Sequence[str] = ()
    lasting: bool = True
    """False after a crash, whose cause may pass, as a lack of memory does."""


@dataclass
class Decoding:
    """A corpus's recordings, and access to their signals."""

    corpus: Corpus
    listed: Sequence[Listed]
    cache: Cache

    @property
    def plugins(self) -> list[Corpus]:
        return [self.corpus]

    @cached_property
    def reader(self) -> str:
        """Identifies the reader and its settings. Paths don't count: the recordings' files stand for them."""
        return digest(self.corpus.name, self.corpus.code_key, settings_of(self.corpus))

    def content(self, index: int) -> str:
        """Identifies a recording's data, wherever it is kept."""
        listed = self.listed[index]
        recording = listed.recording
        tokens = [(token.word, token.start, token.end, token.id) for token in recording.tokens]
        origin = listed.file_digests or self.corpus.fingerprint
        return digest(recording.id, recording.speaker, tokens, dict(recording.details), origin)

    def key(self, index: int) -> str:
        made_here = None if self.listed[index].file_digests else self.corpus.cache_key
        return "recording-" + digest(code_of("interfaces/signals.py"), self.reader, made_here, self.content(index))

    def signals(self, index: int) -> Mapping[str, Signal]:
        """Memory-mapped, so that only the frames in use are held."""
        decoded = self._decoded(index)
        if isinstance(decoded, str):
            raise UserError(f"{self.listed[index].recording.id}: {decoded}")
        return decoded

    def summarise(self, indices: Sequence[int]) -> list[Summary]:
        return [self._summary(index) for index in indices]

    def _decoded(self, index: int) -> Mapping[str, Signal] | str:
        return self.cache.get(self.key(index), lambda: self._decode(self.listed[index]), mapped=True)

    def _decode(self, listed: Listed) -> Mapping[str, Signal] | str:
        """The signals, or the reason why there are none."""
        decoded: Mapping[str, Signal] | str
        try:
            decoded = self.corpus.checked_load(listed.recording)
        except UserError as error:
            decoded = str(error)
        for file, expected in zip(listed.recording.files, listed.file_digests, strict=True):
            if content_digest(Path(file)) != expected:
                raise UserError(f"'{file}' changed during the run. Run the command again.")
        return decoded

    def _summary(self, index: int) -> Summary:
        try:
            signals = self._decoded(index)
        except UserError:
            raise
        except Exception as error:
            return Summary({}, 0, [f"the {self.corpus.name} reader failed on it: {describe(error)}"], lasting=False)
        if isinstance(signals, str):
            return Summary({}, 0, [signals])
        listed = self.listed[index]
        duration = min(getattr(signal, "start", 0) + signal.duration for signal in signals.values())
        tokens = [listed.recording.tokens[position] for position in listed.scored]
        streams = {
            name: (type(signal), signal.values.shape[1] if signal.values.ndim == 2 else None)
            for name, signal in signals.items()
        }
        guesses = list(dict.fromkeys(signal.guess for signal in signals.values() if signal.guess))
        return Summary(streams, duration, list(dict.fromkeys(_problems(signals, tokens, duration))), guesses)


def settings_of(corpus: Corpus) -> dict[str, str]:
    """The parameters that are not paths and not at their defaults."""
    fields = type(corpus).model_fields
    values = {key: getattr(corpus, key) for key in fields}
    return {
        k: str(v).lower() if isinstance(v, bool) else str(v)
        for k, v in values.items()
        if not isinstance(v, Path) and v != fields[k].default
    }


def _problems(signals: Mapping[str, Signal], tokens: Sequence[Token], duration: float) -> Iterator[str]:
    if empty := [name for name, signal in signals.items() if not len(signal)]:
        yield f"its {empty[0]} stream is empty"
        return
    for name, signal in signals.items():
        if not isinstance(signal, Video) and not np.isfinite(signal.values).all():
            yield f"its {name} stream holds NaN or infinite values"
    for token in tokens:
        end = duration if token.end == math.inf else token.end
        word = f"'{token.word}' at {token.start:g} to {end:g} s"
        if not 0 <= token.start < duration or end > duration + SPAN_TOLERANCE:
            yield f"the word {word} lies outside the recording, which lasts {duration:g} s"
        elif not token.start < end:
            yield f"the word {word} does not end after it starts"
        elif end - token.start > MAX_TOKEN_SECONDS:
            yield f"the word {word} is longer than the limit of {MAX_TOKEN_SECONDS} s; give its start and end"
        else:
            for name, signal in signals.items():
                first, last = signal.indices([token.start, end])[0]
                if isinstance(signal, Audio) and np.ptp(signal.values[first:last]) < SILENCE:
                    yield f"its {name} stream is silent during {word}"
                elif isinstance(signal, Video) and np.ptp(signal.box[first:last]) < BLANK:
                    yield f"its {name} stream is blank during {word}"
