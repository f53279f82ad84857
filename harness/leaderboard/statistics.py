"""Intervals and paired tests for errors that come in clusters: a speaker's tokens, or a recording's."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from harness.arrays import Array

ALPHA = 0.05
MIN_SPEAKERS = 10
"""With fewer, recordings are resampled instead."""
RESAMPLES = 4096
MAX_CLUSTERS = 1024
"""More are pooled at random into this many, which stay independent and bound the cost of resampling."""
UNSEEN_EXCESS = 0.1
"""How much higher an error rate to allow for in clusters of a kind that the sample missed."""
_TIES = 1 - 1e-5  # a resample that equals the observed statistic must count despite rounding


@dataclass(frozen=True)
class Difference:
    """One error rate minus another, in points, with its 95% interval."""

    estimate: float
    low: float
    high: float
    p_value: float
    p_adjusted: float
    """Corrected for the other differences that were tested with it."""

    @property
    def sign(self) -> int:
        """-1 or 1 if the first is significantly better or worse, else 0."""
        return int(np.sign(self.estimate)) if self.p_adjusted <= ALPHA else 0


@dataclass(frozen=True, eq=False)
class Clusters:
    """Groups of tokens that are independent of each other. Errors are `(..., clusters)` counts."""

    of_token: Array
    by_speaker: bool
    units: int
    """The number of speakers or recordings."""

    @classmethod
    def of(cls, speakers: Array, recordings: Array) -> Self:
        by_speaker = len(np.unique(speakers)) >= MIN_SPEAKERS
        names, index = np.unique(speakers if by_speaker else recordings, return_inverse=True)
        if len(names) > MAX_CLUSTERS:
            index = np.random.default_rng(0).permutation(len(names))[index] % MAX_CLUSTERS
        return cls(index, by_speaker, len(names))

    @cached_property
    def sizes(self) -> Array:
        return np.bincount(self.of_token)

    @property
    def description(self) -> str:
        if self.by_speaker:
            return f"Intervals and tests treat the {self.units:,} speakers as the independent units."
        return (
            f"There are fewer than {MIN_SPEAKERS} speakers, so intervals and tests treat the {self.units:,} "
            "recordings or items as the independent units, and hold for these speakers only."
        )

    def count(self, wrong: Array) -> Array:
        """From a `(tokens,)` mask to errors."""
        return np.bincount(self.of_token[wrong], minlength=len(self.sizes))

    def rate(self, errors: Array) -> Array:
        """Per cent."""
        return 100 * errors.sum(axis=-1) / len(self.of_token)

    def interval(self, errors: Array, repeats: int = 1) -> tuple[Array, Array]:
        """The 95% interval of the error rate, for errors that are a mean over `repeats` conditions.

        It is Wilson's, at the number of independent tokens that would vary as much as resampled clusters do,
        and with Student's quantile because that variance is itself estimated.
        """
        from scipy.special import ndtri, stdtrit

        count, tokens = len(self.sizes), len(self.of_token)
        rate = errors.sum(axis=-1) / tokens
        if count < 2:
            return np.zeros_like(rate), np.full_like(rate, 100)
        variance = ((errors - np.multiply.outer(rate, self.sizes)) ** 2).sum(axis=-1) * count / (count - 1) / tokens**2
        student, normal = stdtrit(count - 1, 1 - ALPHA / 2), ndtri(1 - ALPHA / 2)
        # It is never narrower than for independent tokens. Without errors, nothing says that repeats differ.
        narrowest = normal**2 / (tokens * np.where(variance > 0, repeats, 1))
        spread = np.maximum(student**2 * variance / np.maximum(rate * (1 - rate), 1e-300), narrowest)
        half = np.sqrt(spread * rate * (1 - rate) + spread**2 / 4)
        low, high = ((rate + spread / 2 + side * half) / (1 + spread) for side in (-1, 1))
        # The rule of three: up to 3 / count of all clusters may be of a kind that the sample missed.
        high = np.maximum(high, rate + 3 / count * UNSEEN_EXCESS)
        return 100 * np.clip(low, 0, rate), 100 * np.clip(high, rate, 1)

    @cached_property
    def _signs(self) -> Array:
        """`(resamples, clusters)` of 1 and -1: all patterns if they are few. The first is the data as it is."""
        count = len(self.sizes)
        if 2**count <= RESAMPLES:
            flips = (np.arange(2**count)[:, None] >> np.arange(count)) & 1
        else:
            flips = np.random.default_rng(0).integers(0, 2, (RESAMPLES, count), dtype=np.int8)
            flips[0] = 0
        return (1 - 2 * flips).astype(np.float32)

    def _null(self, differences: Array) -> Array:
        """`(tests, resamples)` statistics. The first column is the observed one."""
        return np.abs(_standardised(differences) @ self._signs.T)

    def adjusted_p_values(self, differences: Array) -> Array:
        """For `(tests, clusters)` paired differences, by swapping the two rules within random clusters.

        Each is measured against the largest statistic of all the tests (Westfall and Young's max-T).
        """
        return _adjusted(self._null(differences))

    def test(self, differences: Array) -> list[Difference]:
        """Estimates, intervals and p-values for `(tests, clusters)` paired differences in errors."""
        differences = np.atleast_2d(differences)
        null = self._null(differences)
        raw = (null >= null[:, :1] * _TIES).mean(axis=1)
        # The rates of random subsets of the clusters bound the differences that the test would accept.
        subsets = self._signs[(self._signs < 0).any(axis=1)] < 0
        rates = np.sort(100 * (differences @ subsets.T) / (subsets @ self.sizes), axis=1)
        outside = int((len(subsets) + 1) * ALPHA / 2)
        lows, highs = (rates[:, outside - 1], rates[:, -outside]) if outside else (raw * 0 - 100, raw * 0 + 100)
        # Rules that never or hardly ever disagreed here may still do so on other tokens.
        unseen = self.interval(np.zeros(len(self.sizes)))[1]
        rare = np.count_nonzero(differences, axis=1) <= -np.log2(ALPHA / 2)
        estimates = self.rate(differences)
        lows = np.where(rare, np.minimum(lows, estimates - unseen), lows)
        highs = np.where(rare, np.maximum(highs, estimates + unseen), highs)
        columns = estimates, lows, highs, raw, _adjusted(null)
        return [Difference(*map(float, values)) for values in zip(*columns, strict=True)]

    def pairwise_p_values(self, errors: Array) -> Array:
        """`(rules, rules)` p-values from `(rules, clusters)` errors, corrected as one family of all pairs."""
        centred = errors - errors.mean(axis=0)
        gram = centred @ centred.T
        squares = np.diag(gram)[:, None] + np.diag(gram) - 2 * gram
        scale = np.where(squares > 1e-9, np.maximum(squares, 1e-9) ** -0.5, 0).astype(np.float32)
        totals = centred.astype(np.float32) @ self._signs.T
        largest = np.zeros(totals.shape[1], np.float32)
        for rule in range(1, len(errors)):
            gaps = totals[:rule] - totals[rule]
            gaps *= scale[rule, :rule, None]
            np.maximum(largest, np.abs(gaps, out=gaps).max(axis=0), out=largest)
        return _tail_share(largest, np.abs(totals[:, :1] - totals[:, 0]) * scale)


def _standardised(differences: Array) -> Array:
    norms = np.linalg.norm(differences, axis=1, keepdims=True)
    return (differences / np.where(norms > 0, norms, 1)).astype(np.float32)


def _adjusted(null: Array) -> Array:
    return _tail_share(null.max(axis=0), null[:, 0])


def _tail_share(null: Array, observed: Array) -> Array:
    return 1 - np.searchsorted(np.sort(null), observed * _TIES) / len(null)
