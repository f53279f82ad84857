"""Lip features from the discrete cosine transform of the mouth box."""

from abc import abstractmethod
from functools import cache, lru_cache

import numpy as np
from pydantic import Field

from harness import BOX_HEIGHT, BOX_WIDTH, Array, Features, Frames, Video

from .common import Normalisation, normalised, shifted, spoken_range
from .steadying import steadied

SIDE = 16
SPLINE_CONTEXT = 8
"""Frames read on each side of the words. A cubic spline's reach falls by a factor of 3.7 with each."""
BLOCK_FRAMES = 128


def thumbnails(boxes: Array) -> Array:
    """From `(frames, 48, 64)` pixels to `(frames, 16, 16)` means of blocks."""
    down, across = BOX_HEIGHT // SIDE, BOX_WIDTH // SIDE
    out = np.empty((len(boxes), SIDE, SIDE), np.float32)
    for start in range(0, len(boxes), BLOCK_FRAMES):
        block = boxes[start : start + BLOCK_FRAMES]
        rows = sum((block[:, row::down] for row in range(1, down)), block[:, ::down].astype(np.uint16))
        sums = rows.astype(np.float32).reshape(-1, BOX_WIDTH) @ _column_sums(across)
        out[start : start + BLOCK_FRAMES] = sums.reshape(-1, SIDE, SIDE) / (down * across)
    return out


@cache
def _column_sums(across: int) -> Array:
    return np.repeat(np.eye(SIDE, dtype=np.float32), across, axis=0)


def triangle_dct(pictures: Array, triangle: int) -> Array:
    """From `(frames, 16, 16)` to the orthonormal DCT-II coefficients with row + column < `triangle`, DC first."""
    return pictures.reshape(len(pictures), -1) @ _basis(triangle)


@cache
def _basis(triangle: int) -> Array:
    cosines = np.cos(np.pi * np.outer(np.arange(SIDE), np.arange(SIDE) + 0.5) / SIDE) * np.sqrt(2 / SIDE)
    cosines[0] /= np.sqrt(2)
    pairs = [(row, column) for row in range(triangle) for column in range(triangle - row)]
    patterns = [np.outer(cosines[row], cosines[column]).ravel() for row, column in pairs]
    return np.stack(patterns, axis=1).astype(np.float32)


@lru_cache(maxsize=256)
def _spline_taps(count: int, ratio: float) -> tuple[Array, Array]:
    """For each output frame, four B-spline coefficients' indices and `(2, 4)` weights: value and slope."""
    position = np.clip((np.arange(max(round(count * ratio), 1)) + 0.5) / ratio - 0.5, 0, count - 1)
    f = position % 1
    value = [(1 - f) ** 3, 3 * f**3 - 6 * f**2 + 4, -3 * f**3 + 3 * f**2 + 3 * f + 1, f**3]
    slope = [-3 * (1 - f) ** 2, 9 * f**2 - 12 * f, -9 * f**2 + 6 * f + 3, 3 * f**2]
    mirrored = np.pad(np.arange(count), (1, 2), mode="reflect")
    weights = np.ascontiguousarray(np.transpose([value, slope], (2, 0, 1)) / 6, np.float32)
    return mirrored[position.astype(int)[:, None] + np.arange(4)], weights


class Splined(Features):
    """A cubic spline takes each picture's values to `rate` frames a second, and its derivative gives the deltas."""

    acts_on = Video
    cheap = True

    rate: float = Field(default=100, ge=1, le=1000, description="Frames per second of the result.")
    normalise: Normalisation = "variance"

    @abstractmethod
    def statics(self, boxes: Array) -> Array:
        """From `(frames, 48, 64)` luminance to `(frames, values)`."""

    def extract(self, signal: Video, spans: Array) -> Frames:
        from scipy.ndimage import spline_filter1d

        wanted = spoken_range(spans, signal.rate, len(signal), SPLINE_CONTEXT)
        statics = self.statics(signal.box[wanted])
        # Filtering the change alone keeps a still picture's features exactly still.
        coefficients = spline_filter1d(statics - statics[0], axis=0, output=np.float32, mode="mirror")
        indices, weights = _spline_taps(len(statics), self.rate / signal.rate)
        values = weights @ coefficients[indices]
        values[:, 0] += statics[0]
        frames = Frames(values.reshape(len(values), -1), self.rate, wanted.start / signal.rate)
        return normalised(frames, spans, self.normalise)


class Dct(Splined):
    """Low-frequency DCT coefficients of the mouth. The defaults give the 30 of Stewart et al. 2014.

    The box is scaled to 16x16, and a triangle of its DCT-II is kept. A cubic spline takes these to `rate`
    frames a second, and its derivative gives the deltas.
    """

    name = "dct"
    revision = 1

    triangle: int = Field(default=5, ge=1, le=SIDE, description="The side of the triangle of coefficients.")

    def statics(self, boxes: Array) -> Array:
        return triangle_dct(thumbnails(boxes), self.triangle)


class Pixels(Splined):
    """The mouth box scaled to 16x16 pixels, with their deltas, for networks."""

    name = "pixels"
    revision = 1

    rate: float = Field(default=50, ge=1, le=1000, description="Frames per second of the result.")
    steady: bool = Field(default=True, description="Register pictures that shake onto their mean.")

    def statics(self, boxes: Array) -> Array:
        return thumbnails(steadied(boxes) if self.steady else boxes).reshape(len(boxes), -1)


class RajavelDct(Features):
    """The 20 static lip features of Rajavel and Sathidevi 2010, at the video's own rate.

    They are the 6x6 triangle, without DC, of the DCT of the 16x16 luminance.
    """

    name = "rajavel-dct"
    revision = 1
    acts_on = Video
    cheap = True

    triangle: int = Field(default=6, ge=2, le=SIDE, description="The side of the triangle of coefficients.")
    normalise: Normalisation = "none"

    def pictures(self, small: Array) -> Array:
        """What is transformed, from the `(frames, 16, 16)` luminance."""
        return small

    def extract(self, signal: Video, spans: Array) -> Frames:
        values = triangle_dct(self.pictures(thumbnails(signal.box)), self.triangle)[:, 1:]
        return normalised(Frames(values, signal.rate), spans, self.normalise)


class MotionHistory(RajavelDct):
    """The 20 dynamic lip features of Rajavel and Sathidevi 2010: the DCT of a motion history image.

    A pixel has moved if it changed by at least `threshold` since the frame before (eq. 9 and 10). The image
    holds, for each pixel, how late it last moved (eq. 11). The paper makes one image for a word; here each
    frame has one, over a trailing window.
    """

    name = "mhi"
    revision = 1

    threshold: float = Field(default=4, gt=0, description="Grey levels of change that count as motion.")
    history: int = Field(default=5, ge=1, le=100, description="Frames in the window.")

    def pictures(self, small: Array) -> Array:
        moved = np.abs(small - shifted(small, -1)) >= self.threshold
        image = np.zeros(small.shape, np.uint8)
        for age in range(self.history):
            np.maximum(image, shifted(moved, -age) * np.uint8(self.history - age), out=image)
        return image.astype(np.float32)
