"""The word networks of many tokens, end to end in arrays. Each hypothesis is a voter in its token's slots."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count
from typing import Self

import numpy as np

from harness import Array, Hypothesis, Segments, word_distances

from ..word_network import NULL, word_network
from .tally import hashes

type Lists = Sequence[Sequence[Hypothesis]]
"""One token's N-best list from each stream. It is empty where the stream is missing."""

NO_WORD, ABSENT = 0, -1
"""The codes of a vote for no word, and of a voter that the token lacks."""


@dataclass(frozen=True, eq=False)
class Ballot:
    words: Sequence[str]
    """The word of each code."""
    slots: Segments
    """The slots of each token."""
    votes: Array
    """`(slots, streams * depth)` codes. The voters are the first stream's list, then the second's, and so on."""
    confidences: Array
    """`(slots, voters)`, with NaN where none was given."""
    scores: Array
    """`(tokens, streams, depth)` below the list's best, with minus infinity for an absent voter."""
    authors: Array
    """`(tokens, voters)` hashes of who wrote each hypothesis: its author, or else its stream."""
    truths: Array
    """`(slots,)` the codes of the references' words, if those were given."""

    @classmethod
    def of(cls, tokens: Sequence[Lists], references: Sequence[Sequence[str]] = ()) -> Self:
        streams = len(tokens[0])
        depth = max(1, *(len(hypotheses) for lists in tokens for hypotheses in lists))
        scores = np.full((len(tokens), streams * depth), -np.inf)
        authors = [""] * (len(tokens) * streams * depth)
        said = [""]  # all sentences' words end to end, after one that stands for no word
        confidences_from: dict[int, Sequence[float]] = {}
        networks = []
        for token, lists in enumerate(tokens):
            voters = {
                stream * depth + rank: entry
                for stream, hypotheses in enumerate(lists)
                for rank, entry in enumerate(hypotheses)
            }
            order = _central_first(voters, depth)
            sentences = [voters[voter].words for voter in order] + ([references[token]] if references else [])
            # A reference comes last, and so leaves the voters aligned as they would be without it.
            aligned = word_network(sentences, len(order)) if order else np.empty((0, len(sentences)), int)
            network = np.full((len(aligned), streams * depth + 1), ABSENT)
            network[:, [*order, -1][: len(sentences)]] = np.where(aligned == NULL, NO_WORD, aligned + len(said))
            networks.append(network[(network[:, :-1] > NO_WORD).any(axis=1)] if references else network)
            for voter in order:
                entry = voters[voter]
                scores[token, voter] = entry.score - lists[voter // depth][0].score
                authors[token * streams * depth + voter] = entry.author or f"stream {voter // depth}"
                if entry.confidences:
                    confidences_from[len(said)] = entry.confidences
                said += entry.words
            if references:
                said += references[token]
        code_of = dict(zip(dict.fromkeys(said), count()))
        places = np.concatenate(networks)
        codes = np.fromiter(chain(map(code_of.__getitem__, said), [ABSENT]), np.int32)[places]
        confidences = np.full(len(said) + 1, np.nan, np.float32)
        for start, sentence_confidences in confidences_from.items():
            confidences[start : start + len(sentence_confidences)] = sentence_confidences
        return cls(
            list(code_of),
            Segments(list(map(len, networks))),
            codes[:, :-1],
            confidences[places[:, :-1]],
            scores.reshape(len(tokens), streams, depth),
            hashes(authors).reshape(len(tokens), -1),
            codes[:, -1],
        )

    @cached_property
    def hashes(self) -> Array:
        """The hash of each code's word."""
        return hashes(self.words)

    @cached_property
    def posteriors(self) -> Array:
        """`(tokens, voters)` each hypothesis's share of its stream's one vote."""
        chances = np.exp(self.scores)
        return (chances / np.maximum(chances.sum(axis=2, keepdims=True), 1)).reshape(len(chances), -1)

    def support(self, weights: Array) -> Array:
        """`(slots, voters)` the share of the `(tokens, voters)` weights that goes to the same word as each vote."""
        shares = (weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-30))[self.slots.owners]
        return np.bincount(self._candidate_ids.ravel(), shares.ravel())[self._candidate_ids].astype(np.float32)

    @cached_property
    def _candidate_ids(self) -> Array:
        """`(slots, voters)` a number that the votes for one word in one slot share."""
        keys = np.arange(len(self.votes))[:, None] * (len(self.words) + 1) + self.votes - ABSENT
        return np.unique(keys.ravel(), return_inverse=True)[1].reshape(keys.shape)

    def token_sums(self, values: Array) -> Array:
        """From `(slots, ...)` to `(tokens, ...)`."""
        totals = np.cumsum(np.concatenate([np.zeros((1, *values.shape[1:])), values]), axis=0)
        return np.diff(totals[self.slots.bounds], axis=0)

    def neighbours(self, codes: Array) -> tuple[Array, Array]:
        """For `(slots, columns)` codes: the last word before each slot and the first after it, or `NO_WORD`."""
        slots, owners = np.arange(len(codes))[:, None], self.slots.owners[:, None]
        last = np.roll(np.maximum.accumulate(np.where(codes > NO_WORD, slots, -1)), 1, axis=0)
        first = np.roll(np.minimum.accumulate(np.where(codes > NO_WORD, slots, len(codes))[::-1])[::-1], -1, axis=0)
        has_last = (self.slots.bounds[owners] <= last) & (last < slots)
        has_first = (slots < first) & (first < self.slots.bounds[owners + 1])
        before, after = (np.take_along_axis(codes, at % max(len(codes), 1), axis=0) for at in (last, first))
        return np.where(has_last, before, NO_WORD), np.where(has_first, after, NO_WORD)

    def sentences(self, codes: Array) -> list[Sequence[str]]:
        """Each token's words, from one code for each slot."""
        return [
            [self.words[code] for code in token_codes.tolist() if code != NO_WORD]
            for token_codes in self.slots.split(codes)
        ]


def _central_first(voters: dict[int, Hypothesis], depth: int) -> list[int]:
    """The voters in order of alignment: by their rank in their list, then by their word errors against the rest."""
    if not voters:
        return []
    distances = word_distances([" ".join(entry.words) for entry in voters.values()]).sum(axis=1).tolist()
    distance_of = dict(zip(voters, distances, strict=True))
    return sorted(voters, key=lambda voter: (voter % depth, distance_of[voter], voter))
