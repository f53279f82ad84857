"""From a rule's scores to its decisions: the best word, or the best sentence under a grammar."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from harness.arrays import Array, objects
from harness.evaluation.provider import Batch
from harness.interfaces.evidence import Evidence, Hypothesis, StreamEvidence
from harness.interfaces.fusion import FusionRule
from harness.search.grammar import Grammar
from harness.search.graph import Weights
from harness.search.lexicons import Sentence
from harness.text.errors import ErrorCounter

SPACE = "\N{OPEN BOX}"
"""Stands for a space among the characters that a rule votes on."""
FRAME_CENTRE, CANDIDATE_CENTRE = 0.3, 0.05
"""The usual language weight, as a multiple of how far a rule's best score lies above its median one."""


class Choices(NamedTuple):
    """A rule's scores for a batch of sentences, from which any weights pick the best."""

    best: Callable[[Weights], Sequence[Sentence]]
    usual_weight: Callable[[], float]
    """The language weight that suits the scale of the scores. 0 if the rule has chosen already."""


def choices_of(rule: FusionRule, evidence: Evidence, grammar: Grammar | None, unit: str) -> Choices:
    own = rule.matched(evidence)
    if (frames := rule.frames(own)) is not None:
        scores = own.decoder.checked(frames, own.decoder.columns)
        return Choices(
            lambda weights: [found[0][0] for found in own.decoder.search(scores, grammar, weights)],
            lambda: FRAME_CENTRE * _spread(scores[::7]),
        )
    if (sentences := _by_characters(rule, own) if unit == "characters" else rule.transcribe(own)) is not None:
        if len(sentences) != len(own.streams[0].decoder.lengths) or not all(map(_is_sentence, sentences)):
            raise ValueError("it must return a list of words for each token")
        return Choices(lambda _: list(map(tuple, sentences)), lambda: 0)
    fused, candidates = rule.checked_score(evidence), evidence.streams[0].decoder.candidates
    language = np.array([[grammar.log_probability(words) if grammar else 0 for words in own] for own in candidates])
    lengths = np.array([list(map(len, own)) for own in candidates])

    def best(weights: Weights) -> list[Sentence]:
        columns = (fused + weights.language * (language + weights.penalty * lengths)).argmax(axis=1)
        return [own[column] for own, column in zip(candidates, columns.tolist(), strict=True)]

    return Choices(best, lambda: CANDIDATE_CENTRE * _spread(fused))


def _by_characters(rule: FusionRule, evidence: Evidence) -> Sequence[Sequence[str]] | None:
    """`transcribe` on lists whose words are single characters, so that the rule votes on what is counted."""

    def spelled(hypothesis: Hypothesis) -> Hypothesis:
        sure = hypothesis.confidences
        each = sure and [c for word, c in zip(hypothesis.words, sure, strict=True) for _ in range(len(word) + 1)][:-1]
        return Hypothesis(tuple(SPACE.join(hypothesis.words)), hypothesis.score, each)

    def listing(stream: StreamEvidence) -> list[list[Hypothesis]]:
        return [list(map(spelled, own)) for own in stream.hypotheses]

    found = rule.transcribe(
        Evidence([replace(stream, listing=partial(listing, stream)) for stream in evidence.streams])
    )
    return found and ["".join(characters).replace(SPACE, " ").split() for characters in found]


def _is_sentence(words: Any) -> bool:
    return isinstance(words, list | tuple) and all(isinstance(word, str) for word in words)


def _spread(scores: Array) -> float:
    """The mean gap from a row's best to its median, among its finite scores. `nanmedian` is far slower."""
    ordered, rows = np.sort(scores, axis=1), np.arange(len(scores))
    first, last = np.isneginf(ordered).sum(axis=1), scores.shape[1] - 1
    middle = ordered[rows, (first + last) // 2] + ordered[rows, np.minimum((first + last + 1) // 2, last)]
    with np.errstate(invalid="ignore"):
        return max(float(np.nan_to_num(ordered[:, -1] - middle / 2, posinf=0).mean()), 1e-30)


@dataclass(frozen=True)
class Decider:
    """A rule that is ready to decide."""

    rule: FusionRule
    weights: Weights | None = None
    """For sentences."""
    choice: str | None = None
    """The member that a sweep picked."""
    unit: str = "words"

    def decide(self, batch: Batch) -> Array:
        """`(tokens,)` indices into the vocabulary, or sentences."""
        if batch.truths.dtype == object:
            choices = choices_of(self.rule, batch.evidence, batch.grammar, self.unit)
            return objects(choices.best(self.weights or Weights(choices.usual_weight())))
        scores, trained = self.rule.checked_score(batch.evidence), np.flatnonzero(batch.trained)
        return trained[(scores if batch.trained.all() else scores[:, trained]).argmax(axis=1)].astype(np.int32)

    @property
    def record(self) -> dict[str, Any]:
        """What fitting chose, as far as that is plain values."""

        def is_plain(value: object) -> bool:
            return isinstance(value, str | int | float) or (isinstance(value, tuple) and all(map(is_plain, value)))

        found = {key: value for key, value in self.rule if is_plain(value) and self.rule.lessons}
        weights = (
            {"language_weight": self.weights.language, "insertion_penalty": self.weights.penalty}
            if self.weights
            else {}
        )
        return found | weights | ({"choice": self.choice} if self.choice else {})


def count_errors(truths: Sequence[Any] | Array, decisions: Sequence[Any] | Array, unit: str) -> int:
    if not isinstance(truths[0], tuple):
        return int(np.not_equal(truths, decisions).sum())
    return int(ErrorCounter(unit).errors(list(map(" ".join, truths)), list(map(" ".join, decisions))).sum())
