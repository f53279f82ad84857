"""Gives a batch of sentences its streams' N-best lists, and their union as the candidates that word rules rescore."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import zip_longest
from weakref import WeakKeyDictionary

from harness.interfaces.evidence import Evidence, Hypothesis, StreamEvidence
from harness.search.candidates import CandidateDecoder, ProposalDecoder, padded
from harness.search.grammar import Grammar
from harness.search.graph import Weights
from harness.search.lexicons import Sentence
from harness.search.sentences import SentenceDecoder

_SEARCHED: WeakKeyDictionary[StreamEvidence, dict[int, list[list[Hypothesis]]]] = WeakKeyDictionary()
"""By the size of the lists. A stream that several conditions share is searched once, while its evidence is held."""


def with_candidates(
    evidence: Evidence,
    grammar: Grammar | None,
    stream_weights: Sequence[Weights | None],
    nbest: int,
    references: Sequence[Sentence] = (),
) -> Evidence:
    """Nothing is searched until a rule asks for it. Any `references` are put among their tokens' candidates."""
    size = nbest * len(evidence.streams)
    listings = [
        partial(_nbest_lists, stream, grammar, weights or Weights(), size)
        for stream, weights in zip(evidence.streams, stream_weights, strict=True)
    ]

    @cache
    def candidates() -> list[list[Sentence]]:
        unions = [_union(lists, size) for lists in zip(*(listing() for listing in listings), strict=True)]
        for union, reference in zip(unions, references, strict=False):
            if reference not in union:
                union[-1] = reference
        return unions

    scoring = {stream.decoder for stream in evidence.streams if isinstance(stream.decoder, CandidateDecoder)}
    decoders = {decoder: replace(decoder, listing=candidates) for decoder in scoring}
    decoders |= {
        given: replace(own, grammar=grammar) for given, own in decoders.items() if isinstance(own, SentenceDecoder)
    }
    return Evidence(
        [
            stream.but(decoder=decoders.get(stream.decoder, stream.decoder), listing=listing)
            for stream, listing in zip(evidence.streams, listings, strict=True)
        ]
    )


def first_choices(
    evidence: Evidence, grammar: Grammar | None, stream_weights: Sequence[Weights | None]
) -> list[list[Sentence | None]]:
    """Each stream's best sentence for each token, or None where it is missing."""
    pairs = zip(evidence.streams, stream_weights, strict=True)
    lists = (_nbest_lists(stream, grammar, weights or Weights(), 1) for stream, weights in pairs)
    return [[own[0].words if own else None for own in by_token] for by_token in lists]


def list_unit(stream: StreamEvidence, grammar: Grammar | None, weights: Weights | None) -> float:
    """What the stream's scores are divided by in its N-best lists, which puts them on the grammar's scale."""
    is_searched = isinstance(stream.decoder, SentenceDecoder | ProposalDecoder)
    return weights.language if is_searched and grammar and weights else 1


def _nbest_lists(
    stream: StreamEvidence, grammar: Grammar | None, weights: Weights, size: int
) -> Sequence[Sequence[Hypothesis]]:
    """One for each token. It is empty where the stream is missing."""
    if not isinstance(stream.decoder, SentenceDecoder | ProposalDecoder):
        return stream.hypotheses
    known = _SEARCHED.setdefault(stream, {})
    if size > max(known, default=0):
        unit = list_unit(stream, grammar, weights)
        found = stream.decoder.search(stream.frame_scores, grammar, weights, size)
        lists = [[Hypothesis(words, score / unit) for words, score in own] for own in found]
        for token in () if stream.missing is None else stream.missing.nonzero()[0]:
            lists[token] = []
        known[size] = lists
    return known[max(known)]


def _union(lists: Sequence[Sequence[Hypothesis]], size: int) -> list[Sentence]:
    """Each stream's best in turn. Where they agree, the lists go deeper, so that all tokens have as many."""
    return padded([entry.words for turn in zip_longest(*lists) for entry in turn if entry], size)
