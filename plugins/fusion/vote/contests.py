"""The slots in which the voters disagree, with the words that compete in each."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from harness import Array, Segments

from .ballot import ABSENT, Ballot

LEAST_DISSENT = 0.05
"""Added to a voter's rate of dissent before that is inverted to weight it."""


@dataclass(frozen=True, eq=False)
class Contests:
    """A ballot's contested slots, in each of which every different word is a candidate.

    Votes lie in the order of their candidates, and candidates in the order of their slots.
    """

    ballot: Ballot

    @cached_property
    def shares(self) -> Array:
        """`(slots, voters)` the share of the votes that each vote's word has."""
        return self.ballot.support(self.ballot.posteriors)

    @cached_property
    def dissent(self) -> Array:
        """`(tokens, voters)` the mean share of the votes that go against each voter."""
        return self.ballot.token_sums(1 - self.shares) / (self.ballot.slots.lengths[:, None] + 1)

    @cached_property
    def weighted_shares(self) -> Array:
        """`shares`, where a voter counts for more the more it agrees with the rest."""
        return self.ballot.support(self.ballot.posteriors / (self.dissent + LEAST_DISSENT))

    @cached_property
    def consensus(self) -> Array:
        """`(slots,)` the code with the largest weighted share. It is the context in which candidates are judged."""
        return np.take_along_axis(self.ballot.votes, self.weighted_shares.argmax(axis=1)[:, None], axis=1)[:, 0]

    @cached_property
    def cast(self) -> tuple[Array, Array]:
        """`(votes,)` the slot and the voter of each vote in a contest."""
        votes = self.ballot.votes
        is_contested = ((votes != self.consensus[:, None]) & (votes != ABSENT)).any(axis=1)
        slots, voters = np.nonzero(is_contested[:, None] & (votes != ABSENT))
        order = np.argsort(slots * len(self.ballot.words) + votes[slots, voters], kind="stable")
        return slots[order], voters[order]

    @cached_property
    def votes(self) -> Segments:
        """The votes of each candidate."""
        return _runs(self.cast[0] * len(self.ballot.words) + self.ballot.votes[self.cast])

    @cached_property
    def first_votes(self) -> tuple[Array, Array]:
        """`(candidates,)` the slot of each candidate, and one of its voters."""
        slots, voters = self.cast
        return slots[self.votes.bounds[:-1]], voters[self.votes.bounds[:-1]]

    @cached_property
    def candidates(self) -> Segments:
        """The candidates of each contest."""
        return _runs(self.first_votes[0])

    @cached_property
    def codes(self) -> Array:
        """`(candidates,)` the word of each."""
        return self.ballot.votes[self.first_votes]

    @cached_property
    def tokens(self) -> Array:
        """`(candidates,)` the token in which each stands."""
        return self.ballot.slots.owners[self.first_votes[0]]

    @cached_property
    def rivals(self) -> tuple[Array, Array]:
        """Every ordered pair of two candidates of one contest."""
        pairs, others = self.candidates.take(self.candidates.owners)
        return pairs.owners[others != pairs.owners], others[others != pairs.owners]

    @cached_property
    def right(self) -> Array:
        """`(candidates,)` whether each is the reference's word."""
        return self.codes == self.ballot.truths[self.first_votes[0]]

    def decided(self, scores: Array) -> Array:
        """`(slots,)` codes, where each contest goes to the best of these `(candidates,)` scores."""
        winners = np.lexsort((-scores, self.candidates.owners))[self.candidates.bounds[:-1]]
        codes = self.consensus.copy()
        codes[self.first_votes[0][winners]] = self.codes[winners]
        return codes


def _runs(rising: Array) -> Segments:
    """A segment for each run of equal values."""
    return Segments(np.unique(rising, return_counts=True)[1])
