"""Gives a batch of sentences the N-best lists of its streams, and their union for word rules to rescore."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import zip_longest
from weakref import WeakKeyDictionary

from harness.interfaces.evidence import Evidence, Hypothesis, StreamEvidence
from harness.search.grammar import Grammar
from harness.search.graph import Weights
from harness.search.lexicons import Sentence
from harness.search.sentences import SentenceDecoder

NBEST, MAX_NBEST = 8, 500


@dataclass
class Lister:
    """Nothing is searched until a rule asks for it, and each stream's batch only once."""

    nbest: int
    weights: Callable[[int], Weights]
    """Of each stream, as tuned for its own decisions."""
    _found: WeakKeyDictionary[StreamEvidence, list[list[Hypothesis]]] = field(default_factory=WeakKeyDictionary)

    def listed(
        self, evidence: Evidence, grammar: Grammar | None, references: Sequence[Sentence] | None = None
    ) -> Evidence:
        """With `references`, each token's is among its candidates."""
        size = self.nbest * len(evidence.streams)
        lists = [partial(self._lists, index, stream, grammar, size) for index, stream in enumerate(evidence.streams)]

        @cache
        def candidates() -> list[list[Sentence]]:
            found = [_union(own, size) for own in zip(*(listing() for listing in lists), strict=True)]
            for own, reference in zip(found, () if references is None else references, strict=False):
                own[-1] = own[-1] if reference in own else reference
            return found

        searched = {s.decoder for s in evidence.streams if isinstance(s.decoder, SentenceDecoder)}
        decoders = {decoder: replace(decoder, listing=candidates) for decoder in searched}
        return Evidence(
            [
                replace(stream, decoder=decoders.get(stream.decoder, stream.decoder), listing=listing)
                for stream, listing in zip(evidence.streams, lists, strict=True)
            ]
        )

    def _lists(
        self, index: int, stream: StreamEvidence, grammar: Grammar | None, size: int
    ) -> Sequence[Sequence[Hypothesis]]:
        if not isinstance(stream.decoder, SentenceDecoder):
            return stream.hypotheses
        if stream not in self._found:
            weights = self.weights(index)
            unit = weights.language if grammar else 1  # which puts the scores on the grammar's scale
            found = stream.decoder.search(stream.frame_scores, grammar, weights, size)
            lists = [[Hypothesis(words, score / unit) for words, score in own] for own in found]
            for token in () if stream.missing is None else stream.missing.nonzero()[0]:
                lists[token] = []
            self._found[stream] = lists
        return self._found[stream]


def _union(lists: Sequence[Sequence[Hypothesis]], size: int) -> list[Sentence]:
    """Each stream's best in turn. Where they agree, the lists go deeper, so that all tokens have as many."""
    merged = list(dict.fromkeys(entry.words for turn in zip_longest(*lists) for entry in turn if entry))[:size] or [()]
    return merged + merged[-1:] * (size - len(merged))
