"""Products of the streams' likelihoods, with exponents that never change."""

from collections.abc import Iterator

import numpy as np
from pydantic import Field

from harness import Array, Evidence, Examples, Setting

from .learning import gaps_by_stream, typical
from .weighting import LikelihoodRule, lattice, lattice_size, weighted_sum

MOST_TRIED, SENTENCE_WEIGHTS = 300, 6


class Product(LikelihoodRule):
    """The product of the streams' likelihoods.

    p(X|s) = p(X_A|s) p(X_V|s)

    Stewart et al. 2014, eq. 3.
    """

    name = "product"
    revision = 1
    multiplies = True

    def fuse(self, scores: Array) -> Array:
        return weighted_sum(np.ones(len(scores)), scores)


class Fixed(LikelihoodRule):
    """A product with fixed exponents.

    p(X|s) = p(X_A|s)^w p(X_V|s)^(1-w)

    Stewart et al. 2014, eq. 15. With more streams, those after the first share 1 - w equally.
    """

    name = "fixed"
    revision = 1
    multiplies = True

    weight: float | None = Field(default=None, ge=0, le=1, description="w, for the first stream. Default: equal.")
    exponents: tuple[float, ...] | None = Field(default=None, description="Or one for each stream: 0.5/0.3/0.2.")

    def objection(self, setting: Setting) -> str | None:
        if self.exponents is not None and (self.weight is not None or len(self.exponents) != len(setting.streams)):
            return f"needs either a weight, or one exponent for each of {', '.join(setting.streams)}"
        return super().objection(setting)

    def repeats_another(self, setting: Setting) -> bool:
        return self.weight is None and self.exponents is None

    def fuse(self, scores: Array) -> Array:
        return weighted_sum(self._exponents(len(scores)), scores)

    def fuse_present(self, scores: Array, present: Array) -> Array:
        """The streams that remain take over the exponents of the others."""
        exponents = self._exponents(len(scores))
        shares = exponents[present] if exponents[present].any() else np.ones(present.sum())
        return weighted_sum(shares * np.abs(exponents).sum() / np.abs(shares).sum(), scores[present])

    def _exponents(self, streams: int) -> Array:
        first = 1 / streams if self.weight is None else self.weight
        return np.array(self.exponents or [first] + [(1 - first) / max(streams - 1, 1)] * (streams - 1))


class FixedFit(LikelihoodRule):
    """The fixed exponents that do best on development data, by the run's metric.

    Of equally good ones, it takes those nearest to equal weights. For sentences, it tries at most 6
    values, on each token's candidates.
    """

    name = "fixed-fit"
    revision = 2
    optimises_metric = True

    weights: int = Field(default=21, ge=2, le=2000, description="Values of w to try; fewer if streams are many.")
    rescale: bool = Field(default=True, description="Space the values for streams of equal median gap to their best.")

    def fit(self, examples: Examples) -> Fixed:
        values = self.weights if examples.fixed_classes else min(self.weights, SENTENCE_WEIGHTS)
        even, grid = self._grids(self.inputs(next(iter(examples))[0]), values)

        def tried(evidence: Evidence) -> Iterator[Array]:
            scores = self.inputs(evidence)
            return (self.decoded(evidence, self._with(weights).fused(evidence, scores)) for weights in grid)

        unevenness = (even**2).sum(axis=1)
        best = np.lexsort((unevenness, examples.losses(tried)))[0]
        return self._with(grid[best])

    def _with(self, exponents: Array) -> Fixed:
        return Fixed(exponents=tuple(exponents.tolist()), per_dimension=self.per_dimension, level=self.level)

    def _grids(self, scores: Array, values: int) -> tuple[Array, Array]:
        """`(weightings, streams)`: evenly spaced exponents, and those to try."""
        most = max(values, MOST_TRIED)
        steps = next(n for n in range(values, 1, -1) if n == 2 or lattice_size(len(scores), n) <= most)
        even = lattice(len(scores), steps)
        grid = even / typical(gaps_by_stream(scores)).T if self.rescale else even
        return even, grid / grid.sum(axis=1, keepdims=True)


class Oracle(FixedFit):
    """The best fixed exponents for each condition, chosen on its test labels. A rule that adapts can beat it.

    Stewart et al. 2014, section III-G, who try 6 weights. Those can lose to the product, so this tries 21.
    """

    name = "oracle"
    revision = 1
    knowledge = "oracle"

    rescale: bool = Field(default=False, description="Space the values for streams of equal median gap to their best.")
