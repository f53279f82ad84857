"""Learns how one stream shows each state in a pool, by regressing its frames on their guessed states."""

from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from harness import Array

from ..gate.experts import StreamExperts
from ..learning import probabilities
from .state_space import StateSpace

PARTS = 8
"""Each part of the pool is scored by a fit on the others, or wrong guesses would confirm themselves."""
REGIMES = 2
"""A fault may come and go, so a frame is in one of this many regimes, each with a regression of its own."""
PRIOR_FRAMES = 50
"""The development data count as this many frames in each regression."""
OFFSET_FRAMES = 0.5
"""For the offset, the development data count as only this many frames, as a fault may move every frame far."""
FINE_RIDGE = 1.2
"""A code's ridge, in frames, is this times the square of its rank, as fine distinctions are lost first."""
FREEDOM = 10
"""The degrees of freedom of the noise, which has Student's heavy tails."""
KNEE = 8
"""Nats. Larger gaps are compressed, so that a stream that shows another item can't veto the right answer."""


class Regressions(NamedTuple):
    """Regressions of frames' points on their states' codes. The fields share leading axes, such as the regimes."""

    slopes: Array
    """`(..., codes, axes)`"""
    whitening: Array
    """`(..., axes, axes)` turns residuals into ones of unit covariance."""
    log_scale: Array
    """`(...)` the log of the frames that it has, over the root of the covariance's determinant."""

    @classmethod
    def of(cls, sums: Array, codes: int) -> Self:
        """From summed outer products of a code followed by its point. The last of a code's values is 1."""
        frames = sums[..., codes - 1, codes - 1] + PRIOR_FRAMES - OFFSET_FRAMES
        slopes = np.linalg.solve(sums[..., :codes, :codes], sums[..., :codes, codes:])
        covariance = (sums[..., codes:, codes:] - sums[..., codes:, :codes] @ slopes) / frames[..., None, None]
        whitening = np.linalg.inv(np.linalg.cholesky(covariance)).swapaxes(-1, -2)
        return cls(slopes, whitening, np.log(np.diagonal(whitening, 0, -2, -1)).sum(axis=-1) + np.log(frames))


class Channel:
    """A model of how one stream shows each state in one pool. It keeps the frames' regimes between rounds."""

    def __init__(self, space: StateSpace, stream: StreamExperts) -> None:
        segments = stream.decoder.segments
        self._codes, self._points, self._dead = space.codes, space.points(stream), stream.dead[segments.owners]
        # The tokens come in random order, so runs of them are random parts.
        cuts = np.unique(segments.bounds[np.linspace(0, len(segments), PARTS + 1).astype(int)])
        self._parts = [slice(start, stop) for start, stop in pairwise(cuts.tolist())]
        self._prior = PRIOR_FRAMES * space.moments
        ranks = np.arange(space.codes.shape[1] - 1)
        self._prior[ranks, ranks] += FINE_RIDGE * ranks**2
        offset = len(ranks)
        self._prior[offset] = self._prior[:, offset] = 0  # keeps the prior positive semi-definite
        self._prior[offset, offset] = OFFSET_FRAMES
        self._regimes: Array | None = None
        """`(frames, regimes)` the probability of each regime."""

    def rescored(self, states: Array) -> Array:
        """From `(frames,)` guessed states to `(frames, states)` log scores, which are 0 where the stream is dead."""
        rows = np.hstack([self._codes[states], self._points], dtype=np.float64)
        rows[self._dead] = 0
        regimes = self._first_regimes(rows) if self._regimes is None else self._regimes
        sums = np.array([[_products(rows[part], share) for share in regimes[part].T] for part in self._parts])
        totals = sums.sum(axis=0)
        fits = Regressions.of(totals - sums + [self._prior_for(total) for total in totals], self._codes.shape[1])

        scores = np.empty((len(rows), len(self._codes)), np.float32)
        self._regimes = np.empty_like(regimes)
        power = (FREEDOM + self._points.shape[1]) / 2
        for part, fit in zip(self._parts, map(Regressions, *fits, strict=True), strict=True):
            misfits = self._misfits(self._points[part], fit, power)
            guessed = -power * np.log(misfits[:, np.arange(misfits.shape[1]), states[part]].T)
            likelihoods = probabilities(guessed - guessed.max(axis=1, keepdims=True))
            self._regimes[part] = likelihoods / likelihoods.sum(axis=1, keepdims=True)
            # Near a frame's best state, this is the log-likelihood, -power * log(misfit), up to a constant.
            best = np.minimum.reduce(misfits, out=scores[part])
            best *= np.float32(power / KNEE) / best.min(axis=1, keepdims=True)
            best += np.float32(1 - power / KNEE)
            np.log(best, out=best)
            best *= -KNEE
        scores[self._dead] = 0
        return scores

    def _prior_for(self, sums: Array) -> Array:
        """The prior, shrunk as far as the frames behind these sums have shrunk, or it would drown them."""
        codes = self._codes.shape[1]
        frames, totals = sums[codes - 1, codes - 1] + OFFSET_FRAMES, sums[codes - 1, codes:]
        variance = (np.trace(sums[codes:, codes:]) - totals @ totals / frames) / frames
        usual = np.trace(self._prior[codes:, codes:]) / PRIOR_FRAMES
        scales = np.ones(len(sums))
        scales[codes:] = np.sqrt(np.clip(variance / usual, 1e-4, 1))
        return self._prior * np.outer(scales, scales)

    def _first_regimes(self, rows: Array) -> Array:
        """`(frames, regimes)` one-hot. The frames are shared out equally, by how well a single regression fits them."""
        codes = self._codes.shape[1]
        fit = Regressions.of(rows.T @ rows + self._prior, codes)
        residuals = rows @ (np.vstack([-fit.slopes, np.eye(len(fit.whitening))]) @ fit.whitening)
        distances = np.einsum("fa,fa->f", residuals, residuals)
        edges = np.quantile(distances[~self._dead], np.arange(1, REGIMES) / REGIMES) if not self._dead.all() else []
        return np.eye(REGIMES)[np.searchsorted(edges, distances)]

    def _misfits(self, points: Array, fit: Regressions, power: float) -> Array:
        """`(regimes, frames, states)` values whose `-power`th power is the likelihood, up to a constant.

        They are squared distances plus `FREEDOM`, times the regime's factor, all in one product of matrices.
        """
        seen = points @ fit.whitening.astype(np.float32)
        means = (self._codes @ (fit.slopes @ fit.whitening)).astype(np.float32)
        factors = np.exp((fit.log_scale.max() - fit.log_scale) / power).astype(np.float32)[:, None, None]
        seen_squares, mean_squares = (
            np.einsum("rna,rna->rn", vectors, vectors)[..., None] for vectors in (seen, means)
        )
        left = np.concatenate([seen, seen_squares + FREEDOM, np.ones_like(seen_squares)], axis=2)
        right = factors * np.concatenate([-2 * means, np.ones_like(mean_squares), mean_squares], axis=2)
        misfits = left @ right.swapaxes(1, 2)
        return np.maximum(misfits, 1, out=misfits)  # rounding may take a far frame's below 0


def _products(rows: Array, weights: Array) -> Array:
    """The weighted sum of the rows' outer products. Most weights are all but 0 or 1."""
    counted = weights > 1e-3
    scaled = rows[counted] * np.sqrt(weights[counted, None])
    return scaled.T @ scaled
