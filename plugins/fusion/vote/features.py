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
"""Of `NEARBY`."""


def features_of(contests: Contests, counts: Counts) -> Features:
    records = author_records(contests, counts)
    # Squared, so that one stream that is far better than the rest outweighs them all.
    shares = contests.ballot.support(contests.ballot.posteriors / records.error_rate**2)[contests.first_votes]
    by_vote, by_candidate = _vote_features(contests, counts, records), [shares, *_candidate_features(contests, counts)]
    of_votes, of_candidates = (np.array(own, np.float32).T for own in (by_vote, by_candidate))
    return Features(of_votes, of_candidates, shares, contests.votes, contests.candidates)


def _vote_features(contests: Contests, counts: Counts, records: AuthorRecords) -> list[Array]:
    """Who casts it, how sure they are, and how they vote in the rest of the sentence."""
    ballot, (slots, voters) = contests.ballot, contests.cast
    tokens, (_, streams, depth) = ballot.slots.owners[slots], ballot.scores.shape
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
        *(np.sqrt(ballot.token_sums(own) / (ballot.slots.lengths[:, None] + 1)) for own in kinds),
        ballot.posteriors,
        np.log1p(np.abs(ballot.scores)).reshape(len(dissent), -1),
        *map(np.log, records),
    ]
    nearby = ballot.slots.shifted(NEARBY)[slots].T
    shares = np.where(nearby == slots, 1, contests.weighted_shares[nearby, voters])
    confidences = ballot.confidences[slots, voters]
    around = np.nan_to_num(ballot.confidences[nearby[ADJACENT], voters], nan=1).min(axis=0)
    before, after = (ballot.hashes[own[slots, voters]] for own in ballot.neighbours(ballot.votes))
    return [
        *(voters // depth == stream for stream in range(streams)),
        np.log1p(voters % depth),
        *(own[tokens, voters] for own in of_sentence),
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
    """Its share of the votes, its spelling beside that of its rivals and neighbours, and its record."""
    from rapidfuzz.distance import Indel
    from rapidfuzz.process import cpdist

    ballot, codes, slots = contests.ballot, contests.codes, contests.first_votes[0]
    words, shares, (one, other) = np.array(ballot.words, object), contests.shares[contests.first_votes], contests.rivals
    texts, lengths = words[codes], np.array(list(map(len, ballot.words)))[codes]
    before, after = (own[slots, 0] for own in ballot.neighbours(contests.consensus[:, None]))

    def likeness(first: Array, second: Array) -> Array:
        return cpdist(first.tolist(), second.tolist(), scorer=Indel.normalized_similarity)

    def against_rivals(values: Array) -> Array:
        return np.bincount(one, values * shares[other], len(codes))

    alike = likeness(texts[one], texts[other])
    joined = np.maximum(
        *(likeness(own, texts[other]) for own in ((words[before] + texts)[one], (texts + words[after])[one]))
    )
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
        against_rivals(alike),
        against_rivals(alike**4),
        against_rivals(np.maximum(joined - alike, 0)),
        against_rivals(np.sign(lengths[one] - lengths[other])),
        likeness(texts, words[before]),
        likeness(texts, words[after]),
        before == NO_WORD,
        after == NO_WORD,
        (repeats > 0) & (codes != NO_WORD),
        np.log(contests.candidates.lengths)[contests.candidates.owners],
        *word_features(contests, counts),
    ]
