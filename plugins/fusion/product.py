"""Products of the streams' likelihoods, with exponents that never change."""

import numpy as np
from pydantic import Field

from harness import Array, Examples, Setting

from .weighting import LikelihoodRule, lattice, lattice_objection, weighted_sum


class Product(LikelihoodRule):
    """The product of the streams' likelihoods.

    p(X|s) = p(X_A|s) p(X_V|s)

    Stewart et al. 2014, eq. 3.
    """

    name = "product"
    revision = 1

    def fuse(self, scores: Array) -> Array:
        return weighted_sum(np.ones(len(scores)), scores)


class Fixed(LikelihoodRule):
    """A product with fixed exponents.

    p(X|s) = p(X_A|s)^w p(X_V|s)^(1-w)

    Stewart et al. 2014, eq. 15. With more streams, those after the first share 1 - w equally.
    """

    name = "fixed"
    revision = 1

    weight: float | None = Field(default=None, ge=0, le=1, description="w, for the first stream. Default: equal.")
    exponents: tuple[float, ...] | None = Field(default=None, description="Or one for each stream: 0.5/0.3/0.2.")

    def objection(self, setting: Setting) -> str | None:
        if self.exponents is not None and (self.weight is not None or len(self.exponents) != len(setting.streams)):
            return f"needs either a weight, or one exponent for each of {', '.join(setting.streams)}"
        return super().objection(setting)

    def fuse(self, scores: Array) -> Array:
        first = 1 / len(scores) if self.weight is None else self.weight
        shared = [first] + [(1 - first) / max(len(scores) - 1, 1)] * (len(scores) - 1)
        return weighted_sum(np.array(self.exponents or shared), scores)


class FixedFit(LikelihoodRule):
    """The fixed exponents that make the fewest errors on development data.

    Of equally good ones, it takes those nearest to equal weights.
    """

    name = "fixed-fit"
    revision = 1

    weights: int = Field(default=21, ge=2, description="How many evenly spaced values of w to try.")

    def objection(self, setting: Setting) -> str | None:
        return super().objection(setting) or lattice_objection(len(setting.streams), self.weights)

    def fit(self, examples: Examples) -> Fixed:
        errors: Array = np.zeros(1)
        for evidence, labels in examples:
            grid, scores = lattice(len(evidence.streams), self.weights), self.likelihoods(evidence)
            decisions = [evidence.decoder.decode(weighted_sum(weights, scores)).argmax(axis=1) for weights in grid]
            errors = errors + np.not_equal(decisions, labels).sum(axis=1)
        best = grid[np.lexsort(((grid**2).sum(axis=1), errors))[0]]
        return Fixed(exponents=tuple(best.tolist()), per_dimension=self.per_dimension)


class Oracle(FixedFit):
    """The best fixed exponents for each condition, chosen on its test labels: a bound, not a rule.

    Stewart et al. 2014, section III-G, who try 6 weights. Those can lose to the product, so this tries 21.
    """

    name = "oracle"
    revision = 1
    knowledge = "oracle"
