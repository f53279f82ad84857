"""From a rule's scores to sentences: by a search of its fused frames, among its candidates, or as it wrote them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from harness.arrays import Array
from harness.errors import UserError
from harness.interfaces.evidence import Evidence, Hypothesis, StreamEvidence
from harness.interfaces.fusion import FusionRule
from harness.interfaces.rule_calls import checked_score, in_fitted_order
from harness.search.candidates import CandidateDecoder, ProposalDecoder
from harness.search.grammar import Grammar
from harness.search.graph import Weights
from harness.search.lexicons import Sentence, is_sentence
from harness.search.score_scale import typical_gap, usual_language_weight
from harness.tasks.batch import Batch
from harness.tasks.single_stream import SingleStream
from harness.text.alternatives import first_reading

CANDIDATE_WEIGHT = 0.05
"""The usual language weight among candidates, as a multiple of their scores' typical gap."""
LONGEST_LEAD = 100.0
SPACE = "\N{OPEN BOX}"
"""Stands for a space among the characters that a rule votes on."""


class SentenceChoice(ABC):
    """A rule's scores for a batch, from which any language weights pick each token's sentence."""

    @abstractmethod
    def best(self, weights: Weights) -> Sequence[Sentence]: ...

    def best_with_leads(self, weights: Weights) -> tuple[Sequence[Sentence], Array]:
        """`best`, and each sentence's lead over the next in units of the language weight: 0 without scores."""
        sentences = self.best(weights)
        return sentences, np.zeros(len(sentences))

    @property
    @abstractmethod
    def usual_weight(self) -> float:
        """The language weight that suits the scale of the scores. It is 0 if no weight can change the choice."""


def sentence_choice(rule: FusionRule, batch: Batch, unit: str) -> SentenceChoice:
    evidence = in_fitted_order(rule, batch.evidence)
    if (frames := rule.frames(evidence)) is not None:
        decoder = rule.of(evidence).decoder if isinstance(rule, SingleStream) else evidence.decoder
        return _Searched(batch, decoder, decoder.checked(frames, decoder.columns), isinstance(rule, SingleStream))
    if isinstance(rule, SingleStream) and isinstance(rule.of(evidence).decoder, ProposalDecoder):
        return _among_own_proposals(rule.of(evidence), batch.vocabulary.grammar)
    sentences = _by_characters(rule, evidence) if unit == "characters" else rule.transcribe(evidence)
    if sentences is None:
        unscored = [stream.name for stream in evidence.streams if not isinstance(stream.decoder, CandidateDecoder)]
        if unscored:
            raise UserError(f"it needs N-best lists with scores, but {', '.join(unscored)} give only transcripts")
        candidates = batch.evidence.streams[0].decoder.candidates
        return _Rescored(checked_score(rule, batch.evidence), candidates, batch.vocabulary.grammar)
    if len(sentences) != len(batch.items) or not all(map(is_sentence, sentences)):
        raise ValueError("it must return a list of words for each token")
    return _Written(list(map(tuple, sentences)))


@dataclass(frozen=True)
class _Searched(SentenceChoice):
    """Searches a rule's fused frames under the grammar."""

    batch: Batch
    decoder: Any
    frames: Array
    of_one_stream: bool

    @cached_property
    def usual_weight(self) -> float:
        return usual_language_weight(self.frames)

    def best(self, weights: Weights) -> list[Sentence]:
        return [nbest[0][0] for nbest, _ in self._search(weights, 1)]

    def best_with_leads(self, weights: Weights) -> tuple[list[Sentence], Array]:
        sentences, leads = [], []
        for nbest, token_weights in self._search(weights, 2):
            sentence, score = nbest[0]
            sentences.append(sentence)
            leads.append((score - nbest[1][1]) / token_weights.language if len(nbest) > 1 else LONGEST_LEAD)
        return sentences, np.clip(leads, 0, LONGEST_LEAD)

    def _search(self, weights: Weights, count: int) -> Iterator[tuple[list[tuple[Sentence, float]], Weights]]:
        for token, frames in enumerate(self.decoder.segments.split(self.frames)):
            scaled, token_weights = self._for_a_lone_stream(token, frames) or (frames, weights)
            yield self.decoder.search_token(scaled, self.batch.vocabulary.grammar, token_weights, count), token_weights

    def _for_a_lone_stream(self, token: int, frames: Array) -> tuple[Array, Weights] | None:
        """With one stream left, the rule's weights don't suit, so its frames get that stream's scale and weights."""
        present, preparation = np.flatnonzero(~self.batch.evidence.missing[:, token]), self.batch.preparation
        if self.of_one_stream or preparation is None or len(present) != 1:
            return None
        start, stop = self.decoder.bounds[token : token + 2]
        scale = typical_gap(self.batch.evidence.streams[present[0]].frame_scores[start:stop]) / typical_gap(frames)
        return frames * np.float32(scale), preparation.stream_tunings[present[0]] or Weights()


class _Rescored(SentenceChoice):
    """Picks among each token's candidates by a rule's scores and the grammar."""

    def __init__(self, scores: Array, candidates: Sequence[Sequence[Sentence]], grammar: Grammar | None) -> None:
        self.scores, self.candidates = scores, candidates
        self.lengths = np.array([list(map(len, row)) for row in candidates])
        self.language = np.array([list(map(grammar.log_probability, row)) for row in candidates]) if grammar else 0

    @cached_property
    def usual_weight(self) -> float:
        return CANDIDATE_WEIGHT * typical_gap(self.scores)

    def best(self, weights: Weights) -> list[Sentence]:
        columns = self._totals(weights).argmax(axis=1).tolist()
        return [row[column] for row, column in zip(self.candidates, columns, strict=True)]

    def best_with_leads(self, weights: Weights) -> tuple[list[Sentence], Array]:
        sentences, totals = self.best(weights), np.maximum(self._totals(weights), -1e30)
        pairs = zip(self.candidates, sentences, strict=True)
        is_rival = np.array([[words != best for words in row] for row, best in pairs])
        leads = totals.max(axis=1) - totals.max(axis=1, where=is_rival, initial=-np.inf)
        return sentences, np.minimum(leads / weights.language, LONGEST_LEAD)

    def _totals(self, weights: Weights) -> Array:
        return self.scores + weights.language * (self.language + weights.penalty * self.lengths)


def _among_own_proposals(stream: StreamEvidence, grammar: Grammar | None) -> _Rescored:
    """The choice of a stream that decides alone, which the other streams' candidates must not help."""
    alone = stream.but(decoder=stream.decoder.proposed(grammar))
    candidates = list(alone.decoder.candidates)
    if stream.missing is not None:
        for token in np.flatnonzero(stream.missing):
            candidates[token] = [()] * len(candidates[token])
    return _Rescored(alone.word_scores, candidates, grammar)


@dataclass(frozen=True)
class _Written(SentenceChoice):
    """The sentences that a rule wrote itself, which no weights change."""

    sentences: Sequence[Sentence]

    @property
    def usual_weight(self) -> float:
        return 0

    def best(self, weights: Weights) -> Sequence[Sentence]:
        return self.sentences


def _by_characters(rule: FusionRule, evidence: Evidence) -> Sequence[Sequence[str]] | None:
    """`transcribe` on lists whose words are single characters, so that the rule votes on what is counted."""
    transcripts = rule.transcribe(as_characters(evidence))
    return transcripts and ["".join(characters).replace(SPACE, " ").split() for characters in transcripts]


def as_characters(evidence: Evidence) -> Evidence:
    """The evidence with each hypothesis spelled out, so that its words are single characters."""

    def spelled(hypothesis: Hypothesis) -> Hypothesis:
        confidences = hypothesis.confidences
        if confidences:  # a word's confidence goes to each of its characters, and to the space after it
            pairs = zip(hypothesis.words, confidences, strict=True)
            confidences = [confidence for word, confidence in pairs for _ in range(len(word) + 1)][:-1]
        return hypothesis._replace(words=tuple(SPACE.join(hypothesis.words)), confidences=confidences)

    def listing(stream: StreamEvidence) -> list[list[Hypothesis]]:
        return [list(map(spelled, nbest)) for nbest in stream.hypotheses]

    return Evidence([stream.but(listing=partial(listing, stream)) for stream in evidence.streams], evidence.groups)


def first_readings(truths: Array) -> list[Sentence]:
    """Each reference as plain words. Where it allows alternatives, the first is taken."""
    return [tuple(first_reading(" ".join(truth)).split()) for truth in truths]


def transcript_example(evidence: Evidence, truths: Array, unit: str) -> tuple[Evidence, list[Sentence]]:
    """The evidence and its references, both in the units that a rule of transcripts votes on."""
    references = first_readings(truths)
    if unit == "characters":
        return as_characters(evidence), [tuple(SPACE.join(words)) for words in references]
    return evidence, references
