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
"""Each stream's N-best lists, by their size, so that a stream that several conditions share is searched once."""


def with_candidates(
    evidence: Evidence,
    grammar: Grammar | None,
    stream_weights: Sequence[Weights | None],
    nbest: int,
    references: Sequence[Sentence] = (),
) -> Evidence:
    """The evidence with each stream's N-best lists, and with their union as every decoder's candidates.

    Nothing is searched until a rule asks for it. Any `references` are put among their tokens' candidates.
    """
    size = nbest * len(evidence.streams)
    listings = [
        partial(_nbest_lists, stream, grammar, weights or Weights(), size)
        for stream, weights in zip(evidence.streams, stream_weights, strict=True)
    ]

    @cache
    def candidates() -> list[list[Sentence]]:
        by_stream = [listing() for listing in listings]
        unions = [_union(lists, size) for lists in zip(*by_stream, strict=True)]
        for union, reference in zip(unions, references, strict=False):
            if reference not in union:
                union[-1] = reference
        return unions

    scoring = {stream.decoder for stream in evidence.streams if isinstance(stream.decoder, CandidateDecoder)}
    decoders = {decoder: replace(decoder, listing=candidates) for decoder in scoring}
    for original, decoder in decoders.items():
        if isinstance(decoder, SentenceDecoder):
            decoders[original] = replace(decoder, grammar=grammar)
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
    return [[nbest[0].words if nbest else None for nbest in by_token] for by_token in lists]


def list_unit(stream: StreamEvidence, grammar: Grammar | None, weights: Weights | None) -> float:
    """What the stream's scores are divided by in its N-best lists, which puts them on the grammar's scale."""
    is_searched = isinstance(stream.decoder, SentenceDecoder | ProposalDecoder)
    return weights.language if is_searched and grammar and weights else 1


def _nbest_lists(
    stream: StreamEvidence, grammar: Grammar | None, weights: Weights, size: int
) -> Sequence[Sequence[Hypothesis]]:
    """The stream's N-best list for each token. It is empty where the stream is missing."""
    if not isinstance(stream.decoder, SentenceDecoder | ProposalDecoder):
        return stream.hypotheses
    lists_by_size = _SEARCHED.setdefault(stream, {})
    if size > max(lists_by_size, default=0):
        unit = list_unit(stream, grammar, weights)
        searched = stream.decoder.search(stream.frame_scores, grammar, weights, size)
        lists = [[Hypothesis(words, score / unit) for words, score in entries] for entries in searched]
        if stream.missing is not None:
            for token in stream.missing.nonzero()[0]:
                lists[token] = []
        lists_by_size[size] = lists
    return lists_by_size[max(lists_by_size)]


def _union(lists: Sequence[Sequence[Hypothesis]], size: int) -> list[Sentence]:
    """One token's `size` candidates, taken from the streams' lists in turn, best first and without repeats."""
    return padded([entry.words for turn in zip_longest(*lists) for entry in turn if entry], size)
