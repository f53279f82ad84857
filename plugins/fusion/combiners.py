"""Classical combiners of the streams' posteriors, with nothing to fit."""

from abc import abstractmethod

import numpy as np
from pydantic import Field

from harness import Array, Setting, WordRule, log_posterior, log_sum

from .learning import entropy, probabilities
from .levels import LevelRule


class PosteriorRule(LevelRule):
    """Combines posteriors over all states at each frame, or over the words at the end."""

    @abstractmethod
    def combine(self, posteriors: Array) -> Array:
        """From `(streams, rows, classes)` log posteriors to `(rows, classes)` log scores."""

    def fuse(self, scores: Array) -> Array:
        return self.combine(log_posterior(scores))


class Sum(PosteriorRule):
    """The sum of the streams' posteriors.

    score(s) = sum over streams of P(s|X_k)

    Kittler, Hatef, Duin and Matas 1998, with equal priors. They combine whole decisions, as `level=word` does.
    """

    name = "sum"
    revision = 1

    def combine(self, posteriors: Array) -> Array:
        return log_sum(posteriors)


class Max(PosteriorRule):
    """The largest of the streams' posteriors.

    score(s) = max over streams of P(s|X_k)

    Kittler, Hatef, Duin and Matas 1998, with equal priors. They combine whole decisions, as `level=word` does.
    """

    name = "max"
    revision = 1

    def combine(self, posteriors: Array) -> Array:
        return posteriors.max(axis=0)


class Min(PosteriorRule):
    """The smallest of the streams' posteriors.

    score(s) = min over streams of P(s|X_k)

    Kittler, Hatef, Duin and Matas 1998. Unlike there, a stream that is exactly flat, as a missing one is,
    abstains: it would otherwise cap all good classes at one score.
    """

    name = "min"
    revision = 1

    def combine(self, posteriors: Array) -> Array:
        flat = (posteriors == posteriors[..., :1]).all(axis=-1)
        posteriors[flat] = 0
        return posteriors.min(axis=0)


class Median(PosteriorRule):
    """The median of the streams' posteriors, which no single stream can move far.

    score(s) = median over streams of P(s|X_k)

    Kittler, Hatef, Duin and Matas 1998, with equal priors. For two streams it is `sum`.
    """

    name = "median"
    revision = 1

    def repeats_another(self, setting: Setting) -> bool:
        return len(setting.streams) == 2

    def combine(self, posteriors: Array) -> Array:
        rows = list(posteriors)
        for turn in range(len(rows)):  # a sorting network: numpy sorts along so short an axis slowly
            for k in range(turn % 2, len(rows) - 1, 2):
                rows[k], rows[k + 1] = np.minimum(rows[k], rows[k + 1]), np.maximum(rows[k], rows[k + 1])
        return log_sum([rows[(len(rows) - 1) // 2], rows[len(rows) // 2]]) - np.float32(np.log(2))


class InverseEntropy(PosteriorRule):
    """A sum of posteriors that trusts each stream in inverse proportion to its entropy.

    w_k = (1 / H_k) / sum over streams of (1 / H_j)
    score(s) = sum over streams of w_k P(s|X_k)

    Misra, Bourlard and Tyagi 2003. The posteriors here come from Gaussian mixtures instead of networks, and
    their variants with an entropy threshold are left out.
    """

    name = "inverse-entropy"
    revision = 1

    def combine(self, posteriors: Array) -> Array:
        trust = 1 / (entropy(posteriors) + np.float32(1e-6))
        return log_sum(posteriors + np.log(trust / trust.sum(axis=0))[..., None])


class DempsterShafer(PosteriorRule):
    """Dempster's rule, where each stream keeps back for "don't know" a mass that grows with its entropy.

    a_k = (1 - H_k / log N)^gamma,  m_k(s) = a_k P(s|X_k),  m_k(anything) = 1 - a_k
    score(s) = prod_k (m_k(s) + m_k(anything)) - prod_k m_k(anything)

    After Valente and Hermansky 2007, but with one mass function over all states instead of one for each.
    Dividing by 1 - conflict is the same for every state, and is left out.
    """

    name = "dempster-shafer"
    revision = 1
    multiplies = True

    gamma: float = Field(default=0.5, gt=0, description="Shapes how entropy becomes doubt.")

    def combine(self, posteriors: Array) -> Array:
        certainty = np.maximum(1 - entropy(posteriors) / np.float32(np.log(max(posteriors.shape[-1], 2))), 0)
        commitment = np.clip(certainty**self.gamma, 1e-4, 1 - 1e-4)[..., None]
        masses = commitment * probabilities(np.maximum(posteriors, -40))
        belief, doubt = masses[0], 1 - commitment[0]
        for mass, stream_doubt in zip(masses[1:], 1 - commitment[1:], strict=True):
            belief, doubt = belief * (mass + stream_doubt) + doubt * mass, doubt * stream_doubt
        return np.log(np.maximum(belief, 1e-35))


class Borda(WordRule):
    """The Borda count: each stream gives a word one point for every word that it ranks lower.

    Ho, Hull and Srihari 1994. Equal scores share their points. Equal totals, which two streams often give,
    go to the word with the higher sum of posteriors.
    """

    name = "borda"
    revision = 1

    def fuse(self, scores: Array) -> Array:
        order = scores.argsort(axis=-1)
        ordered, places = np.take_along_axis(scores, order, axis=-1), np.arange(scores.shape[-1])
        # Equal scores form a run, and each gets the middle of the run's first and last place.
        run_starts = np.where(np.diff(ordered, prepend=-np.inf) > 0, places, 0)
        run_ends = np.where(np.diff(ordered, append=np.inf) > 0, places, len(places))
        first = np.maximum.accumulate(run_starts, axis=-1)
        last = np.minimum.accumulate(run_ends[..., ::-1], axis=-1)[..., ::-1]
        points = np.empty(scores.shape)
        np.put_along_axis(points, order, (first + last) / 2, axis=-1)
        return points.sum(axis=0) + 0.25 * probabilities(log_posterior(scores)).mean(axis=0, dtype=np.float64)
