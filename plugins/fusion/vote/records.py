"""What the development data record about words and voters, and the features that look it up."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from harness import Array, Segments

from .ballot import ABSENT, NO_WORD
from .contests import Contests
from .tally import Counts, hashes, keys_of

BACK_OFF = 8.0
"""A context seen this many times shares the say evenly with the shorter context."""
LETTERS = 4
"""The length of the runs of letters that tell a word from a slip of the fingers."""
BOUNDARY = hashes([""])


def events(contests: Contests, references: Sequence[Sequence[str]]) -> Iterator[tuple[Array, Array]]:
    """The keys of all that is counted, each with the token in which it occurred."""
    yield from _phrase_events(references)
    yield from _vote_events(contests)
    yield from _contest_events(contests)
    yield _letter_events(references)


def _phrase_events(references: Sequence[Sequence[str]]) -> Iterator[tuple[Array, Array]]:
    """The references' words, and their pairs and triples, with a boundary before each sentence."""
    words = hashes(word for reference in references for word in ("", *reference))
    tokens = Segments([len(reference) + 1 for reference in references]).owners
    second, third = np.roll(words, -1), np.roll(words, -2)
    yield keys_of("any word", np.zeros_like(words)), tokens
    yield keys_of("word", words), tokens
    yield keys_of("pair", words, second), tokens
    yield keys_of("triple", words, second, third)[second != BOUNDARY], tokens[second != BOUNDARY]


def _vote_events(contests: Contests) -> Iterator[tuple[Array, Array]]:
    """How each author voted, and the words that anyone wrote."""
    ballot = contests.ballot
    slots, voters = np.nonzero(ballot.votes != ABSENT)
    codes, tokens = ballot.votes[slots, voters], ballot.slots.owners[slots]
    authors, wrong = ballot.authors[tokens, voters], codes != ballot.truths[slots]
    alone = codes != contests.consensus[slots]
    yield keys_of("votes", authors), tokens
    yield keys_of("wrong votes", authors[wrong]), tokens[wrong]
    yield keys_of("dissents", authors[alone]), tokens[alone]
    yield keys_of("right dissents", authors[alone & ~wrong]), tokens[alone & ~wrong]
    tokens, codes = np.divmod(np.unique(tokens * len(ballot.words) + codes), len(ballot.words))
    yield keys_of("written", ballot.hashes[codes]), tokens


def _contest_events(contests: Contests) -> Iterator[tuple[Array, Array]]:
    """The words that were candidates, those that were right, and which rivals they were right against."""
    words, right = contests.ballot.hashes[contests.codes], contests.right
    yield keys_of("stood", words), contests.tokens
    yield keys_of("won", words[right]), contests.tokens[right]
    winners, losers = (side[right[contests.rivals[0]]] for side in contests.rivals)
    yield keys_of("beat", words[winners], words[losers]), contests.tokens[winners]


def _letter_events(references: Sequence[Sequence[str]]) -> tuple[Array, Array]:
    """The runs of letters in each reference's longer words."""
    distinct = {(token, word) for token, words in enumerate(references) for word in words if len(word) >= LETTERS}
    runs, keys = _runs_of_letters([word for _, word in distinct])
    return keys, np.array([token for token, _ in distinct], int)[runs.owners]


class AuthorRecords(NamedTuple):
    """Each voter's past votes, as `(tokens, voters)` arrays. They are smoothed, so a newcomer counts as middling."""

    votes: Array
    error_rate: Array
    right_alone: Array
    """The share of its votes against the consensus that were right."""


def author_records(contests: Contests, counts: Counts) -> AuthorRecords:
    authors = contests.ballot.authors
    tokens = np.repeat(np.arange(len(authors)), authors.shape[1])
    votes, wrong, dissents, right = (
        counts.count(keys_of(kind, authors.ravel()), tokens).reshape(authors.shape)
        for kind in ("votes", "wrong votes", "dissents", "right dissents")
    )
    return AuthorRecords(votes + 1, (wrong + 5) / (votes + 40), (right + 1) / (dissents + 10))


def language_features(before: Array, words: Array, after: Array, tokens: Array, counts: Counts) -> list[Array]:
    """How well each word fits between two others, by a bigram model.

    All three are hashes. Where a vote is for no word, its two neighbours are judged as a pair.
    """
    is_word, total = words != BOUNDARY, counts.count(keys_of("any word", np.zeros_like(words)), tokens) + 1
    left, middle, right = (counts.count(keys_of("word", column), tokens) for column in (before, words, after))
    into = counts.count(keys_of("pair", before, np.where(is_word, words, after)), tokens)
    out = np.where(is_word, counts.count(keys_of("pair", words, after), tokens), 0)

    def lift(pairs: Array, first: Array, second: Array) -> Array:
        """The log of how much likelier the first word makes the second."""
        return np.log((pairs * total / (second + 0.5) + BACK_OFF + first / 4) / (first + BACK_OFF + first / 4))

    lifts = [lift(into, left, np.where(is_word, middle, right)), np.where(is_word, lift(out, middle, right), 0)]
    return [*lifts, np.log1p(into), np.log1p(out)]


def word_features(contests: Contests, counts: Counts) -> list[Array]:
    """`(candidates,)` each: how common the word is, how it fits the consensus, and how it has fared in contests."""
    ballot, tokens, slots = contests.ballot, contests.tokens, contests.first_votes[0]
    words, is_word = ballot.hashes[contests.codes], contests.codes != NO_WORD

    def count(kind: str, *columns: Array) -> Array:
        return counts.count(keys_of(kind, *columns), tokens)

    said, written, stood, won = (count(kind, words) for kind in ("word", "written", "stood", "won"))
    consensus = contests.consensus[:, None]
    previous, following = ballot.neighbours(consensus)
    second_previous = ballot.neighbours(np.where(consensus > NO_WORD, previous, NO_WORD))[0]
    second_following = ballot.neighbours(np.where(consensus > NO_WORD, following, NO_WORD))[1]
    earlier, before, after, later = (
        ballot.hashes[codes[slots, 0]] for codes in (second_previous, previous, following, second_following)
    )
    triples = [
        count("triple", earlier, before, np.where(is_word, words, after)),
        count("triple", before, words, after),
        count("triple", np.where(is_word, words, before), after, later),
    ]
    one, other = contests.rivals
    wins = counts.count(keys_of("beat", words[one], words[other]), tokens[one])
    losses = counts.count(keys_of("beat", words[other], words[one]), tokens[one])
    duels = np.log((wins + 0.5) / (losses + 0.5)) * contests.shares[contests.first_votes][other]
    runs, keys = _runs_of_letters(ballot.words)
    candidate_runs, rows = runs.take(contests.codes)
    familiar = counts.count(keys[rows], tokens[candidate_runs.owners])
    return [
        *(np.where(is_word, feature, 0) for feature in (np.log1p(said), said == 0, np.log1p(written), written == 0)),
        np.log((won + 1) / (stood - won + 2)),
        np.log1p(stood),
        np.bincount(one, duels, len(words)),
        *language_features(before, words, after, tokens, counts),
        *map(np.log1p, triples),
        np.where(is_word, candidate_runs.means(np.log1p(familiar)), 0),
        np.where(is_word, np.bincount(candidate_runs.owners, familiar == 0), 0),
    ]


def _runs_of_letters(words: Sequence[str]) -> tuple[Segments, Array]:
    """The keys of each word's runs of letters, with a space at either end."""
    padded = [f" {word} ".ljust(LETTERS) for word in words]
    letters, texts = np.frombuffer("".join(padded).encode("utf-32-le"), np.uint32), Segments(list(map(len, padded)))
    runs = Segments(texts.lengths - LETTERS + 1)
    starts = texts.bounds[runs.owners] + runs.positions
    return runs, keys_of("letters", *(letters[starts + offset] for offset in range(LETTERS)))
