"""Rules that need only each stream's best sentences."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field

from harness import Array, Hypothesis, TranscriptRule, word_distances

from .word_network import NULL, word_network


class ListRule(TranscriptRule):
    scale: float = Field(default=1, ge=0, description="Multiplies a list's scores before they become posteriors.")

    def posteriors(self, hypotheses: Sequence[Hypothesis]) -> Array:
        scores = self.scale * np.array([hypothesis.score for hypothesis in hypotheses])
        chances = np.exp(scores - scores.max())
        return chances / chances.sum()


class Mbr(ListRule):
    """The listed sentence with the fewest expected word errors.

    risk(h) = mean over streams k of the sum, over its list, of P_k(h') errors(h, h')

    After Stolcke, Konig and Weintraub 1997. Of equals, the earlier stream's wins.
    """

    name = "mbr"
    revision = 1

    def fuse(self, lists: Sequence[Sequence[Hypothesis]]) -> Sequence[str]:
        pooled = [hypothesis.words for hypotheses in lists for hypothesis in hypotheses]
        risks = word_distances(list(map(" ".join, pooled))) @ np.concatenate(list(map(self.posteriors, lists)))
        return pooled[int(risks.round(9).argmin())]


class Rover(ListRule):
    """Aligns the streams' best sentences into one network, and votes in each of its slots.

    score(word) = alpha * its share of the votes + (1 - alpha) * its confidence

    Fiscus, ASRU 1997. A stream without confidences takes them from its N-best list, or else they are 1. Of
    equal scores the more confident wins, if there are confidences, and then the earlier stream's word.
    """

    name = "rover"
    revision = 1

    alpha: float = Field(default=1, ge=0, le=1, description="1 counts votes alone, and 0 confidences alone.")
    confidence: Literal["average", "maximum", "share"] = Field(
        default="average",
        description="Of a word's votes: their mean, their largest, or their share of the slot's sum. "
        "These are SCTK's meth1, maxconf and avgconf.",
    )
    null_confidence: float = Field(default=0.7, ge=0, le=1, description="That of a vote for no word.")

    def fuse(self, lists: Sequence[Sequence[Hypothesis]]) -> Sequence[str]:
        best = [hypotheses[0].words for hypotheses in lists]
        if best.count(best[0]) == len(best):
            return best[0]
        stream_confidences = list(map(self._confidences, lists))
        words: list[str] = []
        confidences: list[float] = []
        for sentence, sentence_confidences in zip(best, stream_confidences, strict=True):
            words += sentence
            confidences += sentence_confidences or [1.0] * len(sentence)
        winners = []
        for slot in word_network(best).tolist():
            votes: dict[str | None, list[float]] = {}
            for arc in slot:
                if arc == NULL:
                    votes.setdefault(None, []).append(self.null_confidence)
                else:
                    votes.setdefault(words[arc], []).append(confidences[arc])
            if len(votes) > 1:
                winners.append(self._winner(votes, len(slot), any(stream_confidences)))
            else:
                winners.append(next(iter(votes)))
        return [word for word in winners if word is not None]

    def _winner(self, votes: dict[str | None, list[float]], streams: int, has_confidences: bool) -> str | None:
        def merit(word: str | None) -> tuple[float, float]:
            if self.confidence == "maximum":
                confidence = max(votes[word])
            elif self.confidence == "share":
                confidence = sum(votes[word]) / (sum(map(sum, votes.values())) or 1)
            else:
                confidence = sum(votes[word]) / len(votes[word])
            score = self.alpha * len(votes[word]) / streams + (1 - self.alpha) * confidence
            return round(score, 9), confidence if has_confidences else 0

        return max(votes, key=merit)

    def _confidences(self, hypotheses: Sequence[Hypothesis]) -> Sequence[float] | None:
        """The best sentence's word confidences: as given, or else the posterior of the entries that share each word."""
        from rapidfuzz.distance import Levenshtein

        if hypotheses[0].confidences or len(hypotheses) == 1:
            return hypotheses[0].confidences
        confidences = [0.0] * len(hypotheses[0].words)
        for hypothesis, chance in zip(hypotheses, self.posteriors(hypotheses).tolist(), strict=True):
            for block in Levenshtein.editops(hypotheses[0].words, hypothesis.words).as_matching_blocks():
                for place in range(block.a, block.a + block.size):
                    confidences[place] += chance
        return confidences
