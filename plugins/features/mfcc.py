"""Mel-frequency cepstral coefficients."""

from functools import cache
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from harness import Array, Audio, Features, Frames, UserError

from .common import Normalisation, normalised, spoken_range

FULL_SCALE = 32768
"""Samples are scaled as 16-bit ones, so that the floor of 1 under each logarithm means what it does in HTK."""
BLOCK_FRAMES = 256


class Mfcc(Features):
    """MFCCs as HTK defines them. The defaults give the 33 dimensions of Stewart et al. 2014.

    Each frame is pre-emphasised and Hamming-windowed. Triangular mel filters act on its spectrum, and a
    DCT-II of their logarithms gives c1 to cN. The energy follows, then the deltas of all of these.
    """

    name = "mfcc"
    revision = 1
    acts_on = Audio
    cheap = True

    window: float = Field(default=25, ge=5, le=200, description="Milliseconds in a frame.")
    hop: float = Field(default=10, ge=1, le=100, description="Milliseconds between frames.")
    bands: int = Field(default=30, ge=2, le=128, description="Mel filters.")
    cepstra: int = Field(
        default=10, ge=0, description="Coefficients kept, from c1; or 0 for the logarithms themselves."
    )
    energy: Literal["log", "c0", "none"] = Field(default="log", description="What follows the cepstra.")
    deltas: int = Field(default=2, ge=0, le=3, description="Orders of derivatives added.")
    lag: int = Field(default=2, ge=1, le=20, description="Frames on each side that a delta spans.")
    regression: bool = Field(default=True, description="Deltas by regression, or as c[t+lag] - c[t-lag].")
    low: float = Field(default=0, ge=0, description="Hz at which the filters start.")
    high: float | None = Field(default=None, gt=0, description="Hz at which they end. Default: half the rate.")
    power: bool = Field(default=False, description="Filter the power spectrum instead of the magnitude.")
    preemphasis: float = Field(default=0.97, ge=0, le=1, description="k in s[n] - k s[n-1].")
    lifter: int = Field(default=22, ge=0, description="Length of the sine lifter, or 0 for none.")
    normalise: Normalisation = "variance"

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.cepstra >= self.bands:
            raise ValueError("cepstra must be fewer than bands")
        if self.high is not None and self.high <= self.low:
            raise ValueError("high must be above low")
        return self

    def extract(self, signal: Audio, spans: Array) -> Frames:
        from scipy.fft import rfft

        from .mfcc_kernels import add_deltas, magnitudes, window

        length, hop = round(self.window * signal.rate / 1000), round(self.hop * signal.rate / 1000)
        samples = signal.values if len(signal) >= length else Audio(np.resize(signal.values, length), 1).values
        context = self.deltas * self.lag + length // hop
        wanted = spoken_range(spans, signal.rate / hop, (len(samples) - length) // hop + 1, context)
        taper, filters, cosines = _tables(self, signal.rate, length)
        statics = cosines.shape[1]
        out = np.empty((wanted.stop - wanted.start, statics * (self.deltas + 1)), np.float32)
        # A sub-band's energy must come from its own filters, or noise outside the band would leak in.
        from_samples = self.energy == "log" and self.low == 0 and (self.high or np.inf) >= signal.rate / 2
        for first in range(0, len(out), BLOCK_FRAMES):
            block = out[first : first + BLOCK_FRAMES]
            windowed = np.empty((len(block), 2 * (len(filters) - 1)), np.float32)
            energies = np.empty(len(block), np.float32)
            start = (wanted.start + first) * hop
            window(samples[start:], hop, taper, np.float32(self.preemphasis), windowed, energies)
            spectrum = np.empty((len(block), len(filters)), np.float32)
            magnitudes(rfft(windowed).view(np.float32).ravel(), self.power, spectrum.ravel())
            mel = np.maximum(spectrum @ filters, 1)
            block[:, :statics] = np.log(mel) @ cosines
            if from_samples:
                block[:, statics - 1] = np.log(np.maximum(energies * FULL_SCALE**2, 1))
            elif self.energy == "log":
                block[:, statics - 1] = np.log((mel if self.power else mel * mel).sum(axis=1))
        lags = np.arange(1, self.lag + 1, dtype=np.float32)
        add_deltas(out, statics, lags / (2 * lags @ lags) if self.regression else lags // self.lag)
        start_time = (wanted.start * hop + (length - hop) / 2) / signal.rate
        return normalised(Frames(out, signal.rate / hop, start_time), spans, self.normalise)


@cache
def _tables(settings: Mfcc, rate: float, length: int) -> tuple[Array, Array, Array]:
    """The window, the `(bins, bands)` filters, and the `(bands, statics)` liftered DCT."""
    high = min(settings.high or rate / 2, rate / 2)
    if settings.low >= high:
        raise UserError(f"low must be under {high:g} Hz, half of the system's sample rate")

    def mel(hertz: Array | float) -> Array:
        return 1127 * np.log1p(np.divide(hertz, 700))

    bins = mel(np.fft.rfftfreq(1 << (length - 1).bit_length(), 1 / rate))
    edges, spacing = np.linspace(mel(settings.low), mel(high), settings.bands + 2, retstep=True)
    filters = np.maximum(1 - np.abs(bins[:, None] - edges[1:-1]) / spacing, 0)
    # HTK also leaves out the bins within half a bin of either end.
    width = rate / (2 * len(bins) - 2)
    filters[: int(settings.low / width + 1.5)] = filters[int(high / width + 0.5) :] = 0
    orders = np.array([*range(1, settings.cepstra + 1), *([0] if settings.energy != "none" else [])])
    cosines = np.cos(np.pi * np.outer(np.arange(settings.bands) + 0.5, orders) / settings.bands)
    lifter = 1 + settings.lifter / 2 * np.sin(np.pi * orders / max(settings.lifter, 1))
    cosines *= lifter * np.sqrt(2 / settings.bands)
    if not settings.cepstra:
        cosines = np.hstack([np.eye(settings.bands), cosines])
    taper = np.hamming(length) * FULL_SCALE
    return taper.astype(np.float32), filters.astype(np.float32), cosines.astype(np.float32)


class Filterbank(Features):
    """The logarithms of mel filters' outputs, for networks. Each frame holds several that are 10 ms apart."""

    name = "filterbank"
    revision = 1
    acts_on = Audio
    cheap = True

    bands: int = Field(default=32, ge=2, le=128, description="Mel filters.")
    stack: int = Field(default=2, ge=1, le=20, description="Hundredths of a second in a frame.")
    normalise: Normalisation = "variance"

    def extract(self, signal: Audio, spans: Array) -> Frames:
        whole = np.array([[0, signal.duration]])
        fine = Mfcc(bands=self.bands, cepstra=0, energy="none", deltas=0, normalise="none").extract(signal, whole)
        fine = normalised(fine, spans, self.normalise)
        values = np.pad(fine.values, ((0, -len(fine) % self.stack), (0, 0)), mode="edge")
        return Frames(values.reshape(-1, self.stack * self.bands), fine.rate / self.stack, fine.start)


class RajavelMfcc(Mfcc):
    """The 26 dimensions of Rajavel and Sathidevi 2010: c1 to c12 and energy up to 4 kHz, with deltas.

    The paper's section 3.2 adds second deltas, and its section 5 does not. `deltas=2` gives the former.
    """

    name = "rajavel-mfcc"
    revision = 1

    window: float = Field(default=32, ge=5, le=200, description="Milliseconds in a frame.")
    hop: float = Field(default=12.5, ge=1, le=100, description="Milliseconds between frames.")
    bands: int = Field(default=22, ge=2, le=128, description="Mel filters.")
    cepstra: int = Field(default=12, ge=1, description="Coefficients kept, from c1.")
    deltas: int = Field(default=1, ge=0, le=3, description="Orders of derivatives added.")
    lag: int = Field(default=4, ge=1, le=20, description="Frames on each side that a delta spans.")
    regression: bool = Field(default=False, description="Deltas by regression, or as c[t+lag] - c[t-lag].")
    high: float | None = Field(default=4000, gt=0, description="Hz at which the filters end.")
    power: bool = Field(default=True, description="Filter the power spectrum instead of the magnitude.")
    preemphasis: float = Field(default=0, ge=0, le=1, description="k in s[n] - k s[n-1].")
    lifter: int = Field(default=0, ge=0, description="Length of the sine lifter, or 0 for none.")
    normalise: Normalisation = "mean"
