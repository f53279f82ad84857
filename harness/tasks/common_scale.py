"""Puts the scores of different recognisers on one scale, so that a blind rule may compare and add them.

Each stream's scores are multiplied by one factor: that which makes them the best log probabilities on development data.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np

from harness.arrays import Array, read_only
from harness.interfaces.evidence import Evidence, StreamEvidence
from harness.interfaces.fusion import FusionRule
from harness.saving import saved_as
from harness.tasks.calibration import fit_sharpness

FLATTEST = 0.01
"""Nats by which a stream's worst answer typically trails its best, even if it showed no skill. It still breaks ties."""
ABSENT = -1e4
"""The offset of a place in a list that holds no answer."""


@saved_as("harness.OnCommonScale", "rule", "factors")
class OnCommonScale(FusionRule):
    """A blind rule, which gets each stream's scores times that stream's factor."""

    rule: FusionRule
    factors: Mapping[str, float]
    """By the stream's name."""

    @property
    def needs(self) -> frozenset[str]:  # type: ignore[override]
        return self.rule.needs

    def score(self, evidence: Evidence) -> Array:
        return self.rule.score(self._scaled(evidence))

    def frames(self, evidence: Evidence) -> Array | None:
        return self.rule.frames(self._scaled(evidence))

    def transcribe(self, evidence: Evidence) -> Sequence[Sequence[str]] | None:
        return self.rule.transcribe(self._scaled(evidence))

    def diagnose(self, evidence: Evidence) -> Mapping[str, float]:
        return self.rule.diagnose(self._scaled(evidence))

    def _scaled(self, evidence: Evidence) -> Evidence:
        return Evidence([_ScaledStream.of(own, self.factors[own.name]) for own in evidence.streams], evidence.groups)


@dataclass(frozen=True, eq=False, kw_only=True)
class _ScaledStream(StreamEvidence):
    """Its word scores come from the given stream's, which all rules share and which are dear to decode again."""

    given: StreamEvidence
    factor: float

    @classmethod
    def of(cls, given: StreamEvidence, factor: float) -> Self:
        same: dict[str, Any] = {f.name: getattr(given, f.name) for f in fields(StreamEvidence) if f.name != "features"}
        same |= {"features": lambda: given.features, "listing": lambda: given.hypotheses}
        same["frame_scores"] = _scaled(given, given.frame_scores, factor)
        return cls(**same, given=given, factor=factor)

    @cached_property
    def word_scores(self) -> Array:
        return read_only(_scaled(self.given, self.given.word_scores, self.factor))

    def take(self, tokens: Array, decoder: Any) -> Self:
        return self.of(self.given.take(tokens, decoder), self.factor)


def _scaled(stream: StreamEvidence, scores: Array, factor: float) -> Array:
    """A prior that the scores hold is in nats already, and stays as it is."""
    if stream.log_prior is None:
        return factor * scores
    held = stream.log_prior if stream.missing is None else np.where(stream.missing[:, None], 0, stream.log_prior)
    return factor * (scores - held) + held


def fitted_factor(lists: Sequence[Array], labels: Sequence[int] | Array, log_prior: Array | None = None) -> float:
    """From a stream's finite scores for some tokens' possible answers, and the place of each right one.

    It is 1 if nothing can be learned from them. Any `log_prior` is added after the factor.
    """
    if not (telling := [token for token, own in enumerate(lists) if np.ptp(own) > 0]):
        return 1.0
    scores = np.zeros((len(telling), max(map(len, lists))))
    offsets = np.full(scores.shape, ABSENT)
    for row, own in enumerate(lists[token] for token in telling):
        scores[row] = own.min() - own.max()
        scores[row, : len(own)], offsets[row, : len(own)] = own - own.max(), 0 if log_prior is None else log_prior
    least = FLATTEST / float(np.median(np.ptp(scores, axis=1)))
    return max(fit_sharpness(scores, np.asarray(labels)[telling], offsets), least)
