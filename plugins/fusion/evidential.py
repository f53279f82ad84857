"""The decision rules of trusted multi-view learning, on given scores. Their sources also train the networks."""

from functools import reduce
from typing import ClassVar

import numpy as np
from pydantic import Field

from harness import Array, Evidence, Setting, UserError, WordRule, log_sum

from .learning import per_frame

NORMALISED = 0.01
"""Nats by which log probabilities that were rounded may miss a sum of 1."""


class LogitRule(WordRule):
    """Unlike a softmax, these rules depend on the logits' offset and scale, which log-likelihoods leave open."""

    note = "the paper's formula on centred scores, without the paper's training"
    adds_streams: ClassVar[bool] = False
    """Whether it sums the streams, and doesn't average them. Each then keeps only its share of their prior."""

    centre: bool = Field(default=True, description="Take scores per frame, less their mean. False: they are logits.")

    def score(self, evidence: Evidence) -> Array:
        scores = evidence.word_scores
        held = evidence.held_priors if self.adds_streams else None
        if held is not None:
            holders = np.maximum(np.count_nonzero(held[..., :1], axis=0), 1)
            scores = scores - held * (1 - 1 / holders)
        if not self.centre:
            return self.fuse(scores)
        scores = per_frame(scores, evidence)
        return self.fuse(scores - scores.mean(axis=2, keepdims=True))


def softplus(logits: Array) -> Array:
    return np.maximum(logits, 0) + np.log1p(np.exp(-np.minimum(np.abs(logits), 60)))


class Tmc(LogitRule):
    """Dempster's rule on opinions of subjective logic, as in trusted multi-view classification.

    e = softplus(z),  b = e / (sum of e + N),  u = N / (sum of e + N)
    b = (b1 b2 + b1 u2 + b2 u1) / (1 - conflict),  u = u1 u2 / (1 - conflict),  that is  e = e1 + e2 + e1 e2 / N

    Han, Zhang, Fu and Zhou, ICLR 2021. They train each view's network to give evidence; here z is a given
    score. The rule returns log(1 + e / N), which orders the words as b does.
    """

    name = "tmc"
    revision = 1
    adds_streams = True

    def fuse(self, scores: Array) -> Array:
        return np.log1p(softplus(scores) / scores.shape[2]).sum(axis=0)


class Ecml(LogitRule):
    """Conflictive opinion aggregation, which averages the views' evidence two at a time.

    e = softplus(z),  b = (b1 u2 + b2 u1) / (u1 + u2),  u = 2 u1 u2 / (u1 + u2),  that is  e = (e1 + e2) / 2

    Xu et al., AAAI 2024. As in their code, each view is averaged with the result of those before it, so the last
    counts for half. Their networks and their loss for consistency are left out; here z is a given score.
    """

    name = "ecml"
    revision = 2

    def fuse(self, scores: Array) -> Array:
        return np.log1p(reduce(lambda earlier, view: (earlier + view) / 2, softplus(scores)))


class MeanEvidence(LogitRule):
    """The mean of the views' evidence, in which all views count equally.

    e = mean over streams of softplus(z)

    This is our own variant of `ecml`, which it equals for two streams.
    """

    name = "mean-evidence"
    revision = 1
    note = ""

    def repeats_another(self, setting: Setting) -> bool:
        return len(setting.streams) == 2

    def fuse(self, scores: Array) -> Array:
        return np.log1p(softplus(scores).mean(axis=0))


class Qmf(LogitRule):
    """Logits weighted by each stream's confidence, which is minus its energy.

    c_k = log(sum over words of exp(z_k)) / 10,  score = sum over streams of c_k z_k

    Zhang et al., ICML 2023. They also train the networks so that c follows the loss; here z is a given score.
    """

    name = "qmf"
    revision = 1
    adds_streams = True

    def score(self, evidence: Evidence) -> Array:
        if self.centre:
            return super().score(evidence)
        for stream in evidence.streams:
            if np.abs(log_sum(stream.word_scores.T)).max() < NORMALISED and np.ptp(stream.word_scores):
                raise UserError(
                    f"The scores of '{stream.name}' are log probabilities, whose energy is always 0. "
                    "Give the logits before their softmax, or leave out centre=false."
                )
        return super().score(evidence)

    def fuse(self, scores: Array) -> Array:
        return np.einsum("kt,ktw->tw", log_sum(scores.transpose(2, 0, 1)) / 10, scores)
