"""Decodes tokens that are whole sentences."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from harness.arrays import Array, read_only
from harness.search.candidates import CandidateDecoder
from harness.search.grammar import Grammar
from harness.search.graph import Weights
from harness.search.lexicons import Lexicon, Sentence
from harness.search.score_scale import usual_language_weight
from harness.search.words import Tokens


@dataclass(frozen=True, eq=False)
class SentenceDecoder(CandidateDecoder):
    """Scores, aligns and finds sentences in a stream's frame scores."""

    lexicon: Lexicon
    grammar: Grammar | None = None
    """The run's grammar, for `likeliest_path`. The harness sets it."""

    @property
    def columns(self) -> int:
        return self.lexicon.columns

    def same_as(self, other: Tokens) -> bool:
        same_lexicon = isinstance(other, SentenceDecoder) and other.lexicon is self.lexicon
        return same_lexicon and np.array_equal(self.lengths, other.lengths)

    def decode(self, scores: ArrayLike) -> Array:
        """From `(frames, states)` log scores to `(tokens, candidates)` log scores."""
        return self.lexicon.scores(self.checked(scores, self.columns), self.segments, self.candidates)

    def best_path(self, scores: ArrayLike, words: ArrayLike) -> Array:
        """`(frames,)` column that each token's best path through its candidate in `words` visits."""
        sentences = [row[column] for row, column in zip(self.candidates, np.asarray(words).tolist(), strict=True)]
        return self.align(scores, sentences)

    def likeliest_path(self, scores: ArrayLike) -> Array:
        """Like `best_path`, for the best of all sentences that the grammar allows, under the usual language weight."""
        frames = self.checked(scores, self.columns)
        nbest_lists = self.search(frames, self.grammar, Weights(usual_language_weight(frames)))
        return self.align(frames, [nbest[0][0] for nbest in nbest_lists])

    def align(self, scores: ArrayLike, sentences: Sequence[Sentence]) -> Array:
        """Like `best_path`, for given sentences. A token that is too short for its sentence is taken for a pause."""
        paths = []
        for frames, sentence in zip(self.segments.split(self.checked(scores, self.columns)), sentences, strict=True):
            aligned = self.lexicon.align(frames, sentence)
            paths.append(aligned[0] if aligned else np.full(len(frames), self.lexicon.pause.columns[0]))
        return np.concatenate(paths)

    def search(
        self, scores: ArrayLike, grammar: Grammar | None, weights: Weights, count: int = 1
    ) -> list[list[tuple[Sentence, float]]]:
        """Each token's best sentences with their scores. Where no path fits, that is the empty one."""
        tokens = self.segments.split(self.checked(scores, self.columns))
        return [self.search_token(frames, grammar, weights, count) for frames in tokens]

    def search_token(
        self, frames: Array, grammar: Grammar | None, weights: Weights, count: int = 1
    ) -> list[tuple[Sentence, float]]:
        """`search` for the checked frame scores of one token."""
        return self.lexicon.search(read_only(frames), grammar, weights, count) or [((), 0.0)]
