"""Intervals and paired tests for errors that come in clusters: a speaker's tokens, or a recording's."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from harness.arrays import Array

ALPHA = 0.05
MIN_SPEAKERS = 10
"""Where the test speakers were also trained on, fewer than this give way to recordings as the units."""
MIN_TESTED_UNITS = 6
"""With fewer units than this, even a difference in every unit is not significant."""
RESAMPLES = 4096
MAX_CLUSTERS = 1024
"""More clusters are pooled at random into this many, which stay independent and bound the cost of resampling."""
MAX_BLOCKS = 32
"""The limit on clusters for metrics other than the error rate, as a result file may keep a number for each."""
WORKING_CORRELATION = 0.2
"""The assumed correlation between the errors of one unit. It sets the degrees of freedom where units differ in size."""
UNSEEN_EXCESS = 0.65
"""Allows for a unit with far more errors than any in the sample. Simulation set it: see docs/statistics.md."""
_TIES = 1 - 1e-5  # a resample that equals the observed statistic must count despite rounding


@dataclass(frozen=True)
class Difference:
    """One rule's error rate or other metric minus another's, with its 95% interval."""

    estimate: float
    low: float
    high: float
    p_value: float
    p_adjusted: float
    """Corrected for the other differences that were tested with it."""

    @property
    def sign(self) -> int:
        """-1 or 1 if the first is significantly lower or higher, else 0."""
        return int(np.sign(self.estimate)) if self.p_adjusted <= ALPHA else 0

    def times(self, factor: float) -> Self:
        low, high = sorted([self.low * factor, self.high * factor])
        return replace(self, estimate=self.estimate * factor, low=low, high=high)


@dataclass(frozen=True, eq=False)
class Clusters:
    """Groups of tokens that are independent of each other. Errors are `(..., clusters)` counts."""

    of_token: Array
    by_speaker: bool
    units: int
    """The number of speakers or recordings."""
    lengths: Array | None = None
    """`(tokens,)` how much each counts, if not 1."""
    bounded: bool = True
    """False for sentences, whose errors can outnumber their words."""

    @classmethod
    def of(cls, speakers: Array, recordings: Array, new_speakers: bool = False, lengths: Array | None = None) -> Self:
        by_speaker = new_speakers or len(np.unique(speakers)) >= MIN_SPEAKERS
        names, index = np.unique(speakers if by_speaker else recordings, return_inverse=True)
        return cls(index, by_speaker, len(names), lengths, lengths is None).pooled(MAX_CLUSTERS)

    def pooled(self, most: int) -> Self:
        """These clusters, pooled at random into `most` if there are more."""
        count = int(self.of_token.max()) + 1
        if count <= most:
            return self
        return replace(self, of_token=np.random.default_rng(0).permutation(count)[self.of_token] % most)

    @cached_property
    def sizes(self) -> Array:
        return np.bincount(self.of_token, self.lengths)

    def describe(self, names_speakers: bool = True) -> str:
        units = f"{self.units:,} {'speaker(s)' if self.by_speaker else 'recordings or items'}"
        if self.units < MIN_TESTED_UNITS:
            way_out = " --split recording speaks of these speakers only, and can say more."
            too_few = f"The {units} are too few for any difference to be significant: that takes {MIN_TESTED_UNITS}."
            return too_few + way_out if self.by_speaker else too_few
        scope = "." if self.by_speaker or not names_speakers else ", and hold for these speakers only."
        return f"Intervals and tests treat the {units} as the independent units{scope}"

    def count(self, errors: Array) -> Array:
        """From `(tokens,)` errors to each cluster's."""
        return np.bincount(self.of_token, errors, minlength=len(self.sizes))

    def rate(self, errors: Array) -> Array:
        """The error rate in per cent."""
        return 100 * errors.sum(axis=-1) / self.sizes.sum()

    @cached_property
    def _jackknife(self) -> tuple[float, float]:
        """The degrees of freedom of the jackknife's variance, and its bias, by Bell and McCaffrey's method."""
        shares = self.sizes / self.sizes.sum()
        variances = self.sizes * (1 + WORKING_CORRELATION * (self.sizes - 1))
        cross = np.outer(shares, variances - variances.sum() * shares / 2)
        covariance = (np.diag(variances) - cross - cross.T) / np.outer(1 - shares, 1 - shares)
        return np.trace(covariance) ** 2 / (covariance**2).sum(), np.trace(covariance) / variances.sum()

    def interval(
        self, errors: Array, repeats: int = 1, unbounded: bool = False, worth: float = 1
    ) -> tuple[Array, Array]:
        """The 95% interval of the error rate, for errors that are a mean over `repeats` conditions.

        It is Korn and Graubard's: Clopper and Pearson's, at the number of independent tokens that would vary
        as much as the clusters do, less what it costs to have estimated that variance. An `unbounded` rate can
        pass 100, as that of sentences can. `worth` is the share of the tokens that bears on the precision.
        """
        from scipy.special import betaincinv, ndtri, stdtrit

        tokens, rate = self.sizes.sum(), self.rate(errors) / 100
        ceiling = 1 + 2 * rate if unbounded or not self.bounded else np.ones_like(rate)
        if np.count_nonzero(self.sizes) < 2:
            return np.zeros_like(rate), 100 * ceiling
        freedom, bias = self._jackknife
        residuals = (errors - np.multiply.outer(rate, self.sizes)) / (tokens - self.sizes)
        variance = (residuals**2).sum(axis=-1) / bias
        cost = (ndtri(ALPHA / 2) / stdtrit(freedom, ALPHA / 2)) ** 2
        # It is never narrower than for independent tokens. Without errors, nothing says that repeats differ.
        effective = cost * rate * (ceiling - rate) / np.maximum(variance, 1e-300)
        most = worth * tokens * ceiling * np.where(variance, repeats, 1)
        trials = np.where(effective > 0, np.minimum(effective, most), worth * tokens)
        wrong, right = trials * rate / ceiling, trials * np.maximum(1 - rate / ceiling, 0)
        low = np.where(wrong > 0, betaincinv(wrong + 1e-9, right + 1, ALPHA / 2), 0) * ceiling
        high = np.where(right > 0, betaincinv(wrong + 1, right + 1e-9, 1 - ALPHA / 2), 1) * ceiling
        # Where errors sit in a few units, a sample often lacks the worst, and then understates rate and variance.
        weight = ((self.sizes / tokens) ** 2).sum()
        patchiness = (variance + 1e-18) / (variance + weight * rate**2 + 1e-18)
        high = rate + np.cbrt((high - rate) ** 3 + (UNSEEN_EXCESS * weight * patchiness**1.5) ** 3)
        return 100 * np.minimum(low, rate), 100 * np.clip(high, rate, ceiling)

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
        """P-values for `(tests, clusters)` paired differences, by swapping the two rules within random clusters.

        Each is measured against the largest statistic of all the tests (Westfall and Young's max-T).
        """
        return _adjusted(self._null(differences))

    def test(self, differences: Array, sizes: Array | None = None) -> list[Difference]:
        """Estimates, intervals and p-values for `(tests, clusters)` paired differences in errors.

        `sizes`, of the same shape, are for tests that cover only some of the tokens. Each row has the usual sum.
        """
        differences, sizes = np.atleast_2d(differences), self.sizes if sizes is None else sizes
        null = self._null(differences)
        raw = (null >= null[:, :1] * _TIES).mean(axis=1)
        # The rates of random subsets of the clusters bound the differences that the test would accept.
        subsets = self._signs[(self._signs < 0).any(axis=1)] < 0
        rates = differences.astype(np.float32) @ subsets.T
        rates *= 100 / np.maximum(sizes.astype(np.float32) @ subsets.T, 1)
        rates.sort(axis=1)
        outside = int((len(subsets) + 1) * ALPHA / 2)
        estimates = self.rate(differences)
        widest = np.maximum(np.abs(estimates), 100)
        lows, highs = (rates[:, outside - 1], rates[:, -outside]) if outside else (-widest, widest)
        # Rules that never or hardly ever disagreed here may still do so on other tokens.
        unseen = self.interval(np.zeros(len(self.sizes)))[1]
        rare = np.count_nonzero(differences, axis=1) <= -np.log2(ALPHA / 2)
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
