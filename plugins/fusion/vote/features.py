"""Describes each vote and each candidate of the contests by numbers."""

import numpy as np

from harness import Array

from .ballot import NO_WORD
from .contests import LEAST_DISSENT, Contests
from .ranker import Features
from .records import AuthorRecords, author_records, language_features, word_features
from .tally import Counts, keys_of

NEARBY = (-3, -2, -1, 1, 2, 3)
"""The slots around a contest in which a voter's agreement with the rest is a feature."""
ADJACENT = slice(2, 4)
"""The two of `NEARBY` that are next to the contest."""


def features_of(contests: Contests, counts: Counts) -> Features:
    records = author_records(contests, counts)
    # Squared, so that one stream that is far better than the rest outweighs them all.
    shares = contests.ballot.support(contests.ballot.posteriors / records.error_rate**2)[contests.first_votes]
    of_votes = np.array(_vote_features(contests, counts, records), np.float32).T
    of_candidates = np.array([shares, *_candidate_features(contests, counts)], np.float32).T
    return Features(of_votes, of_candidates, shares, contests.votes, contests.candidates)


def _vote_features(contests: Contests, counts: Counts, records: AuthorRecords) -> list[Array]:
    """Features of each vote: who casts it, how sure they are, and how they vote in the rest of the sentence."""
    ballot = contests.ballot
    slots, voters = contests.cast
    tokens = ballot.slots.owners[slots]
    _, streams, depth = ballot.scores.shape
    is_word, consensus = ballot.votes > NO_WORD, contests.consensus[:, None]
    strays = ballot.votes != consensus
    unknown = np.zeros(strays.shape, bool)
    words = keys_of("written", ballot.hashes[ballot.votes[is_word & strays]])
    unknown[is_word & strays] = counts.count(words, ballot.slots.owners[np.nonzero(is_word & strays)[0]]) == 0
    kinds = (strays, strays & ~is_word, is_word & (consensus == NO_WORD), unknown)
    dissent = np.log(contests.dissent + LEAST_DISSENT)
    of_sentence = [
        dissent,
        dissent - np.where(ballot.posteriors > 0, dissent, 0).min(axis=1, keepdims=True),
        *(np.sqrt(ballot.token_sums(kind) / (ballot.slots.lengths[:, None] + 1)) for kind in kinds),
        ballot.posteriors,
        np.log1p(np.abs(ballot.scores)).reshape(len(dissent), -1),
        *map(np.log, records),
    ]
    nearby = ballot.slots.shifted(NEARBY)[slots].T
    shares = np.where(nearby == slots, 1, contests.weighted_shares[nearby, voters])
    confidences = ballot.confidences[slots, voters]
    around = np.nan_to_num(ballot.confidences[nearby[ADJACENT], voters], nan=1).min(axis=0)
    before, after = (ballot.hashes[codes[slots, voters]] for codes in ballot.neighbours(ballot.votes))
    return [
        *(voters // depth == stream for stream in range(streams)),
        np.log1p(voters % depth),
        *(feature[tokens, voters] for feature in of_sentence),
        *shares[1:-1],
        shares.mean(axis=0),
        *is_word[nearby[ADJACENT], voters],
        is_word[slots, voters],
        np.isnan(confidences),
        np.nan_to_num(confidences),
        np.log(1.01 - np.nan_to_num(confidences)),
        around,
        *language_features(before, ballot.hashes[ballot.votes[slots, voters]], after, tokens, counts),
    ]


def _candidate_features(contests: Contests, counts: Counts) -> list[Array]:
    """Features of each candidate: its share of the votes, its likeness to rivals and neighbours, and its record."""
    from rapidfuzz.distance import Indel
    from rapidfuzz.process import cpdist

    ballot, codes, slots = contests.ballot, contests.codes, contests.first_votes[0]
    words, shares = np.array(ballot.words, object), contests.shares[contests.first_votes]
    one, other = contests.rivals
    texts, lengths = words[codes], np.array(list(map(len, ballot.words)))[codes]
    before, after = (side[slots, 0] for side in ballot.neighbours(contests.consensus[:, None]))

    def likeness(first: Array, second: Array) -> Array:
        return cpdist(first.tolist(), second.tolist(), scorer=Indel.normalized_similarity)

    def against_rivals(values: Array) -> Array:
        return np.bincount(one, values * shares[other], len(codes))

    similarity = likeness(texts[one], texts[other])
    # A rival may be this word run together with its neighbour.
    with_before, with_after = (words[before] + texts)[one], (texts + words[after])[one]
    joined_similarity = np.maximum(likeness(with_before, texts[other]), likeness(with_after, texts[other]))
    in_sentence = np.sort(ballot.slots.owners * len(words) + contests.consensus)
    keys, leads = contests.tokens * len(words) + codes, codes == contests.consensus[slots]
    repeats = np.searchsorted(in_sentence, keys, "right") - np.searchsorted(in_sentence, keys) - np.where(leads, 1, 0)
    return [
        shares,
        contests.weighted_shares[contests.first_votes],
        leads,
        codes == NO_WORD,
        np.log1p(lengths),
        np.array([not word.isalpha() for word in ballot.words])[codes],
        against_rivals(similarity),
        against_rivals(similarity**4),
        against_rivals(np.maximum(joined_similarity - similarity, 0)),
        against_rivals(np.sign(lengths[one] - lengths[other])),
        likeness(texts, words[before]),
        likeness(texts, words[after]),
        before == NO_WORD,
        after == NO_WORD,
        (repeats > 0) & (codes != NO_WORD),
        np.log(contests.candidates.lengths)[contests.candidates.owners],
        *word_features(contests, counts),
    ]
