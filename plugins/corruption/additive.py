"""Noise added to sound at a signal-to-noise ratio."""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence, Set
from functools import cached_property, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from harness import Array, Audio, Context, Corruption, UserError, visible_files

from ..corpus.folder import UNKNOWN_SPEAKER
from ..media.clips import AUDIO_SUFFIXES, VIDEO_SUFFIXES
from .gaussian import gaussian

Snr = Annotated[float, Field(ge=-100, allow_inf_nan=True, description="dB; inf adds nothing.")]

ATTEMPTS = 20
"""Draws of a recorded noise in search of one that is not silent during the speech."""
QUIET_DECIBELS, QUIET_SECONDS = 35, 0.2
"""A stretch of a noise file that is this much under its loudest, for this long, is left out."""
DITHER = 1e-4
"""A file that never gets louder than this share of full scale holds no noise."""


class Additive(Corruption):
    """Noise covers the whole recording at one gain, which gives the ratio asked for over all of its words."""

    acts_on = Audio
    levels: ClassVar[Mapping[str, Sequence[float]]] = {"snr": (20, 10, 5, 0, -5, -10)}

    snr: Snr
    per_word: bool = Field(default=False, description="A gain for each word, whose loudness the noise then reveals.")

    @abstractmethod
    def noise(self, signal: Audio, context: Context) -> Array:
        """A new float32 array as long as the signal, at any level."""

    def apply(self, signal: Audio, context: Context) -> Audio:
        if self.snr == math.inf:
            return signal
        words = signal.indices(context.spans).tolist()

        def energies(samples: Array) -> list[float]:
            by_word = [float(samples[start:stop] @ samples[start:stop]) for start, stop in words]
            return by_word if self.per_word else [sum(by_word)]

        for _ in range(ATTEMPTS):
            noise = self.noise(signal, context)
            powers = energies(noise)
            if all(powers):
                break
        else:
            raise UserError("the noise is silent during the speech, so no gain gives it the ratio asked for")
        middles = [(stop + start) // 2 for (_, stop), (start, _) in pairwise(words) if self.per_word]
        stretches = pairwise([0, *middles, len(noise)])
        for speech, power, (start, stop) in zip(energies(signal.values), powers, stretches, strict=True):
            noise[start:stop] *= math.sqrt(speech / power) * 10 ** (-self.snr / 20)
        noise += signal.values
        return signal.with_values(noise)


class White(Additive):
    """White Gaussian noise, added at the system's sample rate.

    Stewart et al. 2014, section III-B.
    """

    name = "white"
    revision = 1
    levels = {"snr": (30, 20, 15, 10, 5, 0, -10, -20)}

    def noise(self, signal: Audio, context: Context) -> Array:
        return gaussian(context.rng, len(signal))


class Shaped(Additive):
    @abstractmethod
    def amplitudes(self, hertz: Array) -> Array:
        """The noise's spectrum."""

    def noise(self, signal: Audio, context: Context) -> Array:
        from scipy import fft

        size = fft.next_fast_len(len(signal) + 1, real=True)
        shape = self.amplitudes(fft.rfftfreq(size, 1 / signal.rate).astype(np.float32))
        spectrum = gaussian(context.rng, 2 * len(shape)).view(np.complex64)
        return fft.irfft(spectrum * shape, size)[: len(signal)]


class Coloured(Shaped):
    """Gaussian noise whose power falls as 1 / f^slope above 50 Hz: pink by default, brown at slope 2."""

    name = "coloured"
    revision = 1

    slope: float = Field(default=1, ge=-2, le=4, description="The exponent of the spectrum.")

    def amplitudes(self, hertz: Array) -> Array:
        return np.maximum(hertz / 50, 1) ** (-self.slope / 2)


class BandNoise(Shaped):
    """Gaussian noise within one band. Its ratio is to the power of the whole speech."""

    name = "band-noise"
    revision = 1

    low: float = Field(default=0, ge=0, description="Hz at which the band starts.")
    high: float = Field(default=1000, gt=0, description="Hz at which it ends.")

    @model_validator(mode="after")
    def _is_a_band(self) -> Self:
        if self.high <= self.low:
            raise ValueError("high must be above low")
        return self

    def amplitudes(self, hertz: Array) -> Array:
        if self.low > hertz[-1]:
            raise UserError(f"low must be under {hertz[-1]:.0f} Hz, half of the system's sample rate")
        return (self.low <= hertz) & (hertz <= max(self.high, self.low + hertz[1]))


def _looped(samples: Array, length: int, rng: np.random.Generator) -> Array:
    start = int(rng.integers(len(samples)))
    head = samples[start : start + length]
    return np.concatenate([head, np.resize(samples, length - len(head))])


class Babble(Additive):
    """The speech of several other recordings of the corpus, mixed at equal power.

    The recording under test is never among them, nor is any test recording of a corpus with its own split.
    """

    name = "babble"
    revision = 1

    talkers: int = Field(default=6, ge=1, le=64, description="Recordings in the mix.")

    def caveat(self, speakers: Set[str]) -> str | None:
        if len(speakers) != 1 or UNKNOWN_SPEAKER in speakers:
            return None
        return "The corpus names only one talker, so babble is that talker's other recordings, and not a crowd."

    def noise(self, signal: Audio, context: Context) -> Array:
        if not (others := context.others(self.talkers)):
            raise UserError("babble needs other recordings to mix")
        mix = np.zeros(len(signal), np.float32)
        for other, spans in others:
            speech = np.concatenate([other.values[start:stop] for start, stop in other.indices(spans)])
            mix += _looped(speech, len(mix), context.rng) / (np.sqrt(speech @ speech / len(speech)) or 1)
        return mix


class NoiseFile(Additive):
    """Your own noise recordings. Each recording gets a random stretch of a random file, looped if short.

    Stretches that are nearly silent are left out.
    """

    name = "noise-file"
    revision = 1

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

    from ..media.sound import read_audio

    sound = read_audio(file)
    samples = _without_silences(sound)
    return soxr.resample(samples, sound.rate, rate) if len(samples) > sound.rate / 100 else np.zeros(1, np.float32)


def _without_silences(sound: Audio) -> Array:
    """The samples without their quiet stretches. Clips are often padded with dither, which the gain would make loud."""
    from scipy.ndimage import binary_opening

    starts = np.arange(0, len(sound), max(round(sound.rate / 100), 1))
    sizes = np.diff(starts, append=len(sound))
    mean, square = (np.add.reduceat(sound.values**power, starts, dtype=np.float64) / sizes for power in (1, 2))
    levels = np.sqrt(np.maximum(square - mean**2, 0))
    quiet = levels < max(levels.max() * 10 ** (-QUIET_DECIBELS / 20), DITHER)
    long_quiet = binary_opening(quiet, np.ones(round(100 * QUIET_SECONDS)), border_value=1)
    return sound.values[~np.repeat(long_quiet, sizes)]
