"""A vote in ROVER's network that learns whom and what to trust."""

from collections.abc import Iterator, Sequence

import numpy as np
from pydantic import Field

from harness import Array, Evidence, Examples, TranscriptRule, UserError, saved_as

from .ballot import Ballot, Lists
from .contests import Contests
from .features import features_of
from .ranker import Ranker
from .records import events
from .spelling import Respelling
from .tally import HeldOutTally, Tally

PARTS = 10
"""While the ranker learns, a token's counts come from the other parts of the development data."""


class Vote(TranscriptRule):
    """Aligns the streams' sentences as ROVER does, and learns which word to believe in each slot.

    The sentences are first put into the references' spelling. Where they then disagree, a small network scores each
    word from who votes for it, their confidences, N-best scores and past errors, their agreement with the rest,
    the word's spelling, and counts of it and its neighbours in the development references.
    """

    name = "vote"
    revision = 1

    depth: int = Field(default=4, ge=1, le=50, description="How many entries of each N-best list vote.")

    def fit(self, examples: Examples) -> FittedVote:
        tokens, references, groups = list[Lists](), list[tuple[str, ...]](), list[int]()
        for evidence, batch_references in examples.transcripts():
            singletons = range(len(tokens), len(tokens) + len(batch_references))
            groups += singletons if evidence.groups is None else evidence.groups.tolist()
            tokens += _lists(evidence, self.depth)
            references += batch_references
        if not tokens:
            raise UserError("The vote has no development sentences to learn from. Add data, or a 'dev' split.")
        parts = _parts(groups)
        respelling = Respelling.fit(list(map(_best_sentences, tokens)), references, parts.tolist())
        contests = Contests(Ballot.of(_respelled(tokens, respelling), references))
        keys, owners = map(np.concatenate, zip(*events(contests, references), strict=True))
        counts, ranker = HeldOutTally(keys, owners, parts), None
        if contests.right.any():
            ranker = Ranker.fit(features_of(contests, counts), contests.right, examples.seed)
        return FittedVote(
            streams=len(tokens[0]), depth=self.depth, respelling=respelling, tally=counts.whole, ranker=ranker
        )


@saved_as("harness_plugins.FittedVote", "streams", "depth", "respelling", "tally", "ranker")
class FittedVote(TranscriptRule):
    streams: int
    depth: int
    respelling: Respelling
    tally: Tally
    ranker: Ranker | None
    """None if the development data had no disagreement to learn from. The weighted vote then decides."""

    def fuse(self, lists: Lists) -> Sequence[str]:
        """For one token. It needs a list for every stream of the fit, in order, even if that is empty."""
        if len(lists) != self.streams:
            raise UserError(f"The vote was fitted on {self.streams} streams. Give a list for each, even an empty one.")
        return self._decide([[hypotheses[: self.depth] for hypotheses in lists]])[0]

    def transcribe(self, evidence: Evidence) -> list[Sequence[str]]:
        return self._decide(list(_lists(evidence, self.depth)))

    def _decide(self, tokens: Sequence[Lists]) -> list[Sequence[str]]:
        contests = Contests(Ballot.of(_respelled(tokens, self.respelling)))
        if self.ranker is None or not len(contests.codes):
            return contests.ballot.sentences(contests.consensus)
        return contests.ballot.sentences(contests.decided(self.ranker.score(features_of(contests, self.tally))))


def _lists(evidence: Evidence, depth: int) -> Iterator[Lists]:
    """Each token's lists, cut to `depth` entries."""
    by_stream = ([hypotheses[:depth] for hypotheses in stream.hypotheses] for stream in evidence.streams)
    return zip(*by_stream, strict=True)


def _best_sentences(lists: Lists) -> list[tuple[str, ...]]:
    return [hypotheses[0].words for hypotheses in lists if hypotheses]


def _respelled(tokens: Sequence[Lists], respelling: Respelling) -> list[Lists]:
    return [[list(map(respelling, hypotheses)) for hypotheses in lists] for lists in tokens]


def _parts(groups: Sequence[int]) -> Array:
    """`(tokens,)` the part of each. A part is a run of whole groups, in the order in which they come.

    Where no speaker is named, tokens with neighbouring ids tend to share one, or a text. Counts from those would be
    far better than any that a new speaker gets, and the ranker would learn to trust them too much.
    """
    place_of = {group: place for place, group in enumerate(dict.fromkeys(groups))}
    return np.array([place_of[group] for group in groups]) * PARTS // len(place_of)
