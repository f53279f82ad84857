"""Corrects a stream's state scores for the confusions that corruption causes.

Under noise, a clean-trained state takes frames from others in ways that repeat. A linear discriminant reads
the true state from the pattern of all states' scores and from the features, over a few frames around each.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Self
from weakref import WeakSet

import numpy as np

from harness import Array, Segments, StreamEvidence, saved_as

from ..learning import PARTS, row_maxima, typical
from .sample import AlignedBatch

SCORE_INPUTS, FEATURE_INPUTS = 240, 160
"""How many components of the scores and of the features the discriminant reads, shared out among its frames."""
MOST_OF_SCORES = 48
CONTEXT = (-2.5, -1.25, 0, 1.25, 2.5)
"""The frames that are read together, as multiples of a state's mean duration."""
KNEE = 0.15
"""The share of a typical gap past which gaps are compressed."""
RIDGE = 0.02
PRIOR_FRAMES = 20
"""Draws the means of rarely seen states towards the overall mean."""
SAMPLE_VALUES = 2_000_000
"""Principal components are taken from about this many scores, of the first batches with ten times as many."""


def gaps_of(scores: Array, scale: Array | float) -> Array:
    """How far each class lies below its row's best, as a share of `scale`."""
    gaps = row_maxima(scores)[:, None] - scores
    gaps *= 1 / scale
    return gaps


def compressed(gaps: Array) -> Array:
    """Bounds the pull of very low scores, which say little and vary much."""
    return np.log(gaps + np.float32(KNEE))


@saved_as("harness_plugins.Components", "centre", "axes")
@dataclass(frozen=True)
class PrincipalComponents:
    """A projection onto the leading components, scaled to unit variance."""

    centre: Array
    axes: Array

    @classmethod
    def of(cls, sample: Array, count: int) -> Self:
        """Finds `count` components by subspace iteration, whose cost is linear in the dimensions."""
        centre, spread = sample.mean(axis=0), sample.std(axis=0)
        spread = np.where(spread > 1e-5 * np.abs(centre), spread, np.inf)
        sample = (sample - centre) / spread
        basis: Array = np.random.default_rng(0).standard_normal((sample.shape[1], count + 16), dtype=np.float32)
        for _ in range(3):
            basis = np.linalg.qr(sample.T @ (sample @ basis))[0]
        projected = (sample @ basis).astype(np.float64)
        variances, rotation = np.linalg.eigh(projected.T @ projected / len(sample))
        axes = basis @ rotation / np.sqrt(np.maximum(variances, 1e-3)) / spread[:, None]
        return cls(centre, axes[:, -count:].astype(np.float32))

    def __call__(self, values: Array) -> Array:
        return values @ self.axes - self.centre @ self.axes


@saved_as("harness_plugins.Corrector", "scale", "of_scores", "of_features", "lags", "discriminants")
@dataclass(frozen=True)
class Corrector:
    """Gives one stream's corrected scores, from the principal components of its scores and of its features."""

    scale: float
    """The stream's typical gap to its best state."""
    of_scores: PrincipalComponents
    of_features: PrincipalComponents
    lags: Array
    """The distances from a frame to those that are read with it."""
    discriminants: Sequence[Array] = ()
    """`(inputs + 1, states)`: one, or for each part of the tokens one that has not seen it; or none."""

    @classmethod
    def of(cls, batches: Sequence[AlignedBatch], number: int) -> Self:
        streams = [batch.evidence.streams[number] for batch in batches]
        states = np.concatenate([batch.states[number] for batch in batches])
        step = len(states) * streams[0].decoder.columns // SAMPLE_VALUES + 1
        scores = np.concatenate([stream.frame_scores[::step] for stream in streams])
        features = np.concatenate([stream.features[::step] for stream in streams])
        scale = typical(gaps_of(scores, 1)[:, None]).item()
        has_frames = any(stream.decoder.lengths.max() > 1 for stream in streams)
        duration = len(states) / (np.count_nonzero(np.diff(states)) + 1) if has_frames else 0
        lags = np.unique(np.rint(np.multiply(CONTEXT, duration))).astype(int)
        score_components = min(SCORE_INPUTS // len(lags), MOST_OF_SCORES)
        of_scores = PrincipalComponents.of(compressed(gaps_of(scores, scale)), score_components)
        of_features = PrincipalComponents.of(features, FEATURE_INPUTS // len(lags))
        return cls(scale, of_scores, of_features, lags)

    def components(self, gaps: Array, features: Array) -> Array:
        return np.hstack([self.of_scores(compressed(gaps)), self.of_features(features)])

    def corrected(self, components: Array, segments: Segments, parts: Array | None) -> Array:
        out = np.empty((len(components), len(self.of_scores.centre)), np.float32)
        around = segments.shifted(self.lags)
        for part, discriminant in enumerate(self.discriminants):
            rows = slice(None) if parts is None else parts[segments.owners] == part
            out[rows] = side_by_side(components, around[rows]) @ discriminant[:-1] + discriminant[-1]
        return out


def side_by_side(components: Array, around: Array) -> Array:
    """A discriminant's inputs: for each row of `around`, the components of the frames that it lists."""
    return components.take(around, axis=0).reshape(-1, around.shape[1] * components.shape[1])


class StateSums:
    """The sums that a discriminant needs, kept apart for each part of the tokens."""

    def __init__(self, corrector: Corrector) -> None:
        size = (corrector.of_scores.axes.shape[1] + corrector.of_features.axes.shape[1]) * len(corrector.lags)
        states = len(corrector.of_scores.centre)
        self.corrector = corrector
        self.products = np.zeros((PARTS, size, size))
        self.sums = np.zeros((PARTS, states, size))
        self.counts = np.zeros((PARTS, states, 1))

    def add(self, stream: StreamEvidence, states: Array, parts: Array) -> None:
        from scipy.sparse import coo_array

        corrector, segments = self.corrector, stream.decoder.segments
        components = corrector.components(gaps_of(stream.frame_scores, corrector.scale), stream.features)
        around, part_of_frame = segments.shifted(corrector.lags), parts[segments.owners]
        for part in np.unique(part_of_frame):
            in_part = part_of_frame == part
            inputs = side_by_side(components, around[in_part])
            visited, row_of_frame, counts = np.unique(states[in_part], return_inverse=True, return_counts=True)
            membership = coo_array((np.ones(len(inputs), np.float32), (row_of_frame, np.arange(len(inputs)))))
            self.sums[part, visited] += membership.tocsr() @ inputs
            self.counts[part, visited, 0] += counts
            self.products[part] += inputs.T @ inputs

    def discriminant(self, without: int | None) -> Array:
        """`(inputs + 1, states)`: the log-likelihoods of Gaussians with one shared covariance, up to a constant."""
        kept = np.arange(PARTS) != without
        products, sums, counts = (by_part[kept].sum(axis=0) for by_part in (self.products, self.sums, self.counts))
        means = sums / (counts + PRIOR_FRAMES)
        covariance = (products - means.T @ sums) / max(counts.sum(), 1)
        slopes = np.linalg.solve(covariance + RIDGE * np.eye(len(covariance)), means.T)
        return np.vstack([slopes, -0.5 * (means.T * slopes).sum(axis=0)]).astype(np.float32)

    def correctors(self) -> tuple[Corrector, ...]:
        """The corrector that has learned from all tokens, and one that knows each part only from the others."""
        if not self.counts.any():
            uncorrected = replace(self.corrector, discriminants=[])
            return uncorrected, uncorrected
        whole = replace(self.corrector, discriminants=[self.discriminant(without=None)])
        held_out = replace(self.corrector, discriminants=[self.discriminant(without=part) for part in range(PARTS)])
        return whole, held_out


def sums_by_stream(sample: Iterable[AlignedBatch], correct: bool) -> list[StateSums]:
    """Each stream's sums, which stay empty without `correct`. A batch that conditions leave the same counts once."""
    batches = iter(sample)
    first: list[AlignedBatch] = []
    for batch in batches:
        first.append(batch)
        if sum(earlier.size for earlier in first) >= 10 * SAMPLE_VALUES:
            break
    seen = WeakSet[StreamEvidence]()
    all_sums = [StateSums(Corrector.of(first, number)) for number in range(len(first[0].states))]
    for batch in chain(first, batches):
        for sums, stream, states in zip(all_sums, batch.evidence.streams, batch.states, strict=True):
            if correct and stream not in seen:
                seen.add(stream)
                sums.add(stream, states, batch.parts)
    return all_sums
