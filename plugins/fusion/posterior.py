"""Rules that take, for each state, the largest of several posteriors."""

from itertools import product

import numpy as np
from pydantic import Field

from harness import Array, Decoder, Evidence, Setting, log_sum, max_weighted_posterior

from .weighting import MAX_WEIGHTINGS, LikelihoodRule, lattice, lattice_objection


class Mwsp(LikelihoodRule):
    """Maximum weighted stream posterior.

    P_w(s|X) = p(X_A|s)^w p(X_V|s)^(1-w) / sum over s' of the same
    P(s|X) = max over w of P_w(s|X)

    The sum is over all states of all words. For more streams, w ranges over a lattice on the simplex. The
    diagnostics count the frames of a word's best path that each weight of the first stream won.

    Stewart, Seymour, Pass and Ming 2014, eq. 11 and 12.
    """

    name = "mwsp"
    revision = 1

    weights: int = Field(default=6, ge=2, description="How many evenly spaced values w takes in [0, 1].")

    def objection(self, setting: Setting) -> str | None:
        return super().objection(setting) or lattice_objection(len(setting.streams), self.weights)

    def fuse(self, scores: Array) -> Array:
        return max_weighted_posterior(scores, lattice(len(scores), self.weights))[0]

    def diagnose(self, evidence: Evidence) -> dict[str, float]:
        if self.level == "word" or not isinstance(evidence.decoder, Decoder):
            return {}
        scores, decoder = self.inputs(evidence), evidence.decoder
        grid = lattice(len(scores), self.weights)
        fused, denominators = max_weighted_posterior(scores, grid)
        path = decoder.best_path(fused, decoder.decode(fused).argmax(axis=1))
        winners = (grid @ scores[:, np.arange(len(path)), path] - denominators.T).argmax(axis=0)
        counts = np.bincount(np.rint(grid[winners, 0] * (self.weights - 1)).astype(int), minlength=self.weights)
        return {f"w={step / (self.weights - 1):.4g}": count for step, count in enumerate(counts.tolist())}


class Msp(LikelihoodRule):
    """Maximum stream posterior.

    P(s|X) = max[P(s|X_A), P(s|X_V), P(s|X_AV)]

    For more streams, the maximum is over every subset of them. Stewart et al. 2014, eq. 6 to 9.
    """

    name = "msp"
    revision = 1
    multiplies = True

    def objection(self, setting: Setting) -> str | None:
        if objection := super().objection(setting):
            return objection
        return "can't try every subset of so many streams" if 2 ** len(setting.streams) > MAX_WEIGHTINGS else None

    def fuse(self, scores: Array) -> Array:
        return max_weighted_posterior(scores, _subsets(len(scores)))[0]

    def fuse_with_prior(self, likelihoods: Array, present: Array, prior: Array) -> Array:
        always_prior = [(*subset, 1) for subset in _subsets(present.sum())]
        return max_weighted_posterior(np.concatenate([likelihoods[present], prior[None]]), always_prior)[0]


def _subsets(streams: int) -> list[tuple[int, ...]]:
    return list(product((0, 1), repeat=streams))[1:]


class Pum(LikelihoodRule):
    """Posterior union model.

    P(s|X) = the larger of the posteriors of p(X_A|s) p(X_V|s) and of p(X_A|s) + p(X_V|s)

    For more streams there is one posterior for each order n: that of the sum, over all subsets of n streams,
    of their products. Stewart et al. 2014, eq. 13 and 14.
    """

    name = "pum"
    revision = 1
    multiplies = True

    def fuse(self, scores: Array) -> Array:
        return max_weighted_posterior(self._orders(scores), np.eye(len(scores)))[0]

    def fuse_with_prior(self, likelihoods: Array, present: Array, prior: Array) -> Array:
        return max_weighted_posterior(self._orders(likelihoods[present]) + prior, np.eye(present.sum()))[0]

    def _orders(self, scores: Array) -> Array:
        """Row n is the log of the sum, over all subsets of n + 1 streams, of their products."""
        orders = np.empty(scores.shape, np.float32)
        orders[0] = scores[0]
        for last, stream in enumerate(scores[1:], 1):
            np.add(orders[last - 1], stream, out=orders[last])
            for n in reversed(range(last)):  # a subset either lacks this stream or has it
                orders[n] = log_sum([orders[n], orders[n - 1] + stream if n else stream])
        return orders
