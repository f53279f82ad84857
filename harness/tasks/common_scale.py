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
        streams = [_ScaledStream.of(stream, self.factors[stream.name]) for stream in evidence.streams]
        return Evidence(streams, evidence.groups)


@dataclass(frozen=True, eq=False, kw_only=True)
class _ScaledStream(StreamEvidence):
    """A stream's evidence times a factor. It scales the original's word scores, which are costly to decode again."""

    original: StreamEvidence
    factor: float

    @classmethod
    def of(cls, original: StreamEvidence, factor: float) -> Self:
        names = [field.name for field in fields(StreamEvidence) if field.name != "features"]
        values: dict[str, Any] = {name: getattr(original, name) for name in names}
        values |= {"features": lambda: original.features, "listing": lambda: original.hypotheses}
        values["frame_scores"] = _scaled(original, original.frame_scores, factor)
        return cls(**values, original=original, factor=factor)

    @cached_property
    def word_scores(self) -> Array:
        return read_only(_scaled(self.original, self.original.word_scores, self.factor))

    def take(self, tokens: Array, decoder: Any) -> Self:
        return self.of(self.original.take(tokens, decoder), self.factor)


def _scaled(stream: StreamEvidence, scores: Array, factor: float) -> Array:
    """The scores times the factor. A prior that they hold is in nats already, and stays as it is."""
    if stream.log_prior is None:
        return factor * scores
    held = stream.log_prior if stream.missing is None else np.where(stream.missing[:, None], 0, stream.log_prior)
    return factor * (scores - held) + held


def fitted_factor(lists: Sequence[Array], labels: Sequence[int] | Array, log_prior: Array | None = None) -> float:
    """The factor that makes a stream's scores the best log probabilities, or 1 if nothing can be learned from them.

    `lists` has finite scores for each token's possible answers, and `labels` the place of each right one.
    Any `log_prior` is added after the factor.
    """
    informative = [token for token, token_scores in enumerate(lists) if np.ptp(token_scores) > 0]
    if not informative:
        return 1.0
    scores = np.zeros((len(informative), max(map(len, lists))))
    offsets = np.full(scores.shape, ABSENT)
    for row, token in enumerate(informative):
        token_scores = lists[token]
        scores[row] = token_scores.min() - token_scores.max()
        scores[row, : len(token_scores)] = token_scores - token_scores.max()
        offsets[row, : len(token_scores)] = 0 if log_prior is None else log_prior
    least = FLATTEST / float(np.median(np.ptp(scores, axis=1)))
    return max(fit_sharpness(scores, np.asarray(labels)[informative], offsets), least)
