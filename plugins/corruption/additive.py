"""Noise added to sound at a signal-to-noise ratio."""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, field_validator

from harness import Array, Audio, Context, Corruption, UserError, visible_files

from ..media.clips import AUDIO_SUFFIXES, VIDEO_SUFFIXES
from .gaussian import gaussian

Snr = Annotated[float, Field(ge=-100, allow_inf_nan=True, description="dB over each scored word; inf adds nothing.")]

ATTEMPTS = 20
"""Draws of a recorded noise in search of one that is not silent during a word."""


class Additive(Corruption):
    """Noise covers the whole recording. Every scored word gets the requested ratio over its own span, and
    the rest takes the gain of the nearest scored word."""

    acts_on = Audio
    levels: ClassVar[Mapping[str, Sequence[float]]] = {"snr": (20, 10, 5, 0, -5, -10)}

    snr: Snr

    @abstractmethod
    def noise(self, signal: Audio, context: Context) -> Array:
        """A new float32 array as long as the signal, at any level."""

    def apply(self, signal: Audio, context: Context) -> Audio:
        if self.snr == math.inf:
            return signal
        words = signal.indices(context.spans).tolist()
        for _ in range(ATTEMPTS):
            noise = self.noise(signal, context)
            if all(powers := [float(noise[a:b] @ noise[a:b]) for a, b in words]):
                break
        else:
            raise UserError("the noise is silent during a word, so no gain gives it the ratio asked for")
        middles = [(stop + start) // 2 for (_, stop), (start, _) in pairwise(words)]
        for (a, b), power, start, stop in zip(words, powers, [0, *middles], [*middles, len(noise)], strict=True):
            word = signal.values[a:b]
            noise[start:stop] *= math.sqrt(float(word @ word) / power) * 10 ** (-self.snr / 20)
        noise += signal.values
        return signal.with_values(noise)


class White(Additive):
    """White Gaussian noise, added at the system's sample rate.

    Stewart et al. 2014, section III-B.
    """

    name = "white"
    levels = {"snr": (30, 20, 15, 10, 5, 0, -10, -20)}

    def noise(self, signal: Audio, context: Context) -> Array:
        return gaussian(context.rng, len(signal))


class Coloured(Additive):
    """Gaussian noise whose power falls as 1 / f^slope above 50 Hz: pink by default, brown at slope 2."""

    name = "coloured"

    slope: float = Field(default=1, ge=-2, le=4, description="The exponent of the spectrum.")

    def noise(self, signal: Audio, context: Context) -> Array:
        from scipy import fft

        size = fft.next_fast_len(len(signal) + 1, real=True)
        shape = np.maximum(fft.rfftfreq(size, 1 / signal.rate).astype(np.float32) / 50, 1) ** (-self.slope / 2)
        spectrum = gaussian(context.rng, 2 * len(shape)).view(np.complex64)
        return fft.irfft(spectrum * shape, size)[: len(signal)]


def _looped(samples: Array, length: int, rng: np.random.Generator) -> Array:
    start = int(rng.integers(len(samples)))
    head = samples[start : start + length]
    return np.concatenate([head, np.resize(samples, length - len(head))])


class Babble(Additive):
    """The speech of several other recordings of the corpus, mixed at equal power.

    The recording under test is never among them, nor is any test recording of a corpus with its own split.
    """

    name = "babble"

    talkers: int = Field(default=6, ge=1, le=64, description="Recordings in the mix.")

    def noise(self, signal: Audio, context: Context) -> Array:
        if not (others := context.others(self.talkers)):
            raise UserError("babble needs other recordings to mix")
        mix = np.zeros(len(signal), np.float32)
        for other, spans in others:
            speech = np.concatenate([other.values[start:stop] for start, stop in other.indices(spans)])
            mix += _looped(speech, len(mix), context.rng) / (np.sqrt(speech @ speech / len(speech)) or 1)
        return mix


class NoiseFile(Additive):
    """Your own noise recordings. Each recording gets a random stretch of a random file, looped if short."""

    name = "noise-file"

    path: Path = Field(description="A sound file, or a folder of them.")

    @field_validator("path")
    @classmethod
    def _holds_sound(cls, path: Path) -> Path:
        if path.expanduser().is_dir() and not _sound_files(path.expanduser()):
            raise ValueError("The folder holds no sound files")
        return path

    @cached_property
    def _files(self) -> list[Path]:
        return _sound_files(self.path) if self.path.is_dir() else [self.path]

    def noise(self, signal: Audio, context: Context) -> Array:
        file = self._files[context.rng.integers(len(self._files))]
        return _looped(_decoded(file, self.parameters["path"], signal.rate), len(signal), context.rng)


def _sound_files(folder: Path) -> list[Path]:
    return [file for file in visible_files(folder) if file.suffix.lower() in AUDIO_SUFFIXES | VIDEO_SUFFIXES]


@lru_cache(maxsize=64)
def _decoded(file: Path, _version: str, rate: float) -> Array:
    import soxr

    from ..media.containers import read_audio

    sound = read_audio(file)
    samples = np.trim_zeros(sound.values)  # collections pad their clips with digital silence
    return soxr.resample(samples, sound.rate, rate) if len(samples) > sound.rate / 100 else np.zeros(1, np.float32)
