"""Stronger front ends: many coefficients over several frames, reduced by linear discriminant analysis."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from harness import Array, Audio, Features, Frames, Segments, Transform, Video, saved_as

from .common import shifted
from .dct import Dct
from .mfcc import Mfcc

SEGMENTS = 5
"""The classes to tell apart are each word's equal parts."""
SHRINKAGE = 0.01


@saved_as("harness_plugins.Projection", "matrix")
@dataclass(frozen=True)
class Projection:
    matrix: Array

    def __call__(self, frames: Array) -> Array:
        return frames @ self.matrix


class StackedLda(Features):
    """Stacks `context` frames on each side, `step` frames apart, and learns a projection in each fold."""

    cheap = True

    context: int = Field(default=2, ge=0, le=10, description="Frames stacked on each side.")
    step: int = Field(default=4, ge=1, le=20, description="Hundredths of a second between them.")
    dimensions: int = Field(default=32, ge=1, le=256, description="Of the result.")

    @abstractmethod
    def base(self) -> Features:
        """The features to stack."""

    def extract(self, signal: Audio | Video, spans: Array) -> Frames:
        frames = self.base().extract(signal, spans)
        lags = range(-self.context * self.step, self.context * self.step + 1, self.step)
        return frames.with_values(np.hstack([shifted(frames.values, lag) for lag in lags]))

    def fit(self, frames: Array, lengths: Array, labels: Array) -> Transform:
        from scipy.linalg import eigh
        from scipy.sparse import coo_array

        tokens = Segments(lengths)
        classes = labels[tokens.owners] * SEGMENTS + tokens.parts(SEGMENTS)
        centred = frames - frames.mean(axis=0)
        sums = coo_array((np.ones(len(classes), np.float32), (classes, np.arange(len(classes))))).tocsr() @ centred
        between = sums.T @ (sums / np.maximum(np.bincount(classes), 1)[:, None]) / len(frames)
        within = centred.T @ centred / len(frames) - between
        ridge = SHRINKAGE * np.trace(within) / len(within) + 1e-6
        axes = eigh(between, within + ridge * np.eye(len(within)))[1]
        return Projection(np.ascontiguousarray(axes[:, ::-1][:, : self.dimensions], np.float32))


class MfccLda(StackedLda):
    """16 cepstra and the energy with their deltas, stacked over five frames, and reduced by LDA."""

    name = "mfcc-lda"
    revision = 1
    acts_on = Audio

    def base(self) -> Features:
        return Mfcc(cepstra=16, deltas=1)


class DctLda(StackedLda):
    """An 8x8 triangle of DCT coefficients with their deltas, stacked over five frames, and reduced by LDA."""

    name = "dct-lda"
    revision = 1
    acts_on = Video

    triangle: int = Field(default=8, ge=1, le=16, description="The side of the triangle of coefficients.")

    def base(self) -> Features:
        return Dct(triangle=self.triangle)
