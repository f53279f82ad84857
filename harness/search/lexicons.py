"""How words become chains of states: each with an HMM of its own, or spelled in a CTC model's alphabet."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import islice, product
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from harness.arrays import Array
from harness.errors import UserError
from harness.search.chains import Chain, Chains
from harness.search.ctc_beam import best_labellings
from harness.search.grammar import Grammar
from harness.search.graph import Graph, Weights
from harness.search.posteriors import log_posterior
from harness.segments import Segments

Sentence: TypeAlias = tuple[str, ...]

MAX_SPELLINGS = 32
"""Of one sentence. Its words' first spellings go first."""
BEAM = 16
BLANKS = ("<blank>", "<blk>", "<b>", "<pad>", "[pad]", "<eps>", "", "_", "-")
SEPARATORS = ("|", " ", "<space>")
WORD_START = "\N{LOWER ONE EIGHTH BLOCK}"
"""SentencePiece's mark."""


class Lexicon(ABC):
    forward: ClassVar[bool]
    """Whether a sentence's score sums over all of its paths and spellings, instead of taking the best."""

    @property
    @abstractmethod
    def columns(self) -> int:
        """Of the frame scores."""

    @property
    @abstractmethod
    def pause(self) -> Chain: ...

    @abstractmethod
    def spellings(self, word: str, last: bool = False) -> list[Chain]:
        """`last` if it ends the sentence. There are none for a word that it can't spell."""

    def _chains(self, sentences: Sequence[Sentence]) -> tuple[Chains, list[list[tuple[int, ...]]]]:
        """The pieces that these sentences need, and each sentence's spellings in them."""
        pieces: list[Chain] = []
        places = {}
        marked = [[(word, place == len(own)) for place, word in enumerate(own, 1)] for own in sentences]
        for word in dict.fromkeys(word for sentence in marked for word in sentence):
            pieces += (chains := self._remembered(*word))
            places[word] = range(len(pieces) - len(chains), len(pieces))
        ways = [list(islice(product(*map(places.__getitem__, sentence)), MAX_SPELLINGS)) for sentence in marked]
        return Chains(pieces, self.pause), ways

    def scores(self, frames: Array, segments: Segments, sentences: Sequence[Sequence[Sentence]]) -> Array:
        """`(tokens, sentences)` for each token's own sentences. One that can't fit gets minus infinity."""
        distinct = {sentence: None for own in sentences for sentence in own}
        chains, ways = self._chains(list(distinct))
        spelled = dict(zip(distinct, ways, strict=True))
        out = np.full((len(segments), max(map(len, sentences))), -np.inf)
        for row, scores, own in zip(out, segments.split(frames), sentences, strict=True):
            owners = [column for column, sentence in enumerate(own) for _ in spelled[sentence]]
            found = chains.scores(scores, [way for sentence in own for way in spelled[sentence]], self.forward)
            (np.logaddexp if self.forward else np.maximum).at(row, owners, found)
        return out

    def align(self, frames: Array, sentence: Sentence) -> tuple[Array, Array] | None:
        """One token's best path: each frame's column, and its word's place or -1. None if no path fits."""
        chains, (ways,) = self._chains([sentence])
        best = int(chains.scores(frames, ways, False).argmax()) if len(ways) > 1 else 0
        return chains.best_path(frames, ways[best]) if ways else None

    def search(
        self, frames: Array, grammar: Grammar | None, weights: Weights, count: int
    ) -> list[tuple[Sentence, float]]:
        """One token's best sentences with their scores, best first."""
        if grammar is None:
            raise ValueError("word models need a grammar")
        return self._graph(grammar).search(frames, weights, count)

    @cached_property
    def _remembered(self) -> Any:
        return lru_cache(maxsize=20_000)(self.spellings)

    @cached_property
    def _graph(self) -> Any:
        return lru_cache(maxsize=1)(
            lambda grammar: Graph(list(map(self.spellings, grammar.words)), self.pause, grammar)
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}


@dataclass(frozen=True, eq=False)
class WordHmms(Lexicon):
    """Left-to-right HMMs whose states lie end to end in the frame scores. That of a pause comes last."""

    words: Sequence[str]
    states: Array
    """`(words + 1,)` how many each has. A word with none is never recognised."""
    stay: Array
    """`(columns,)` probability of staying in each state."""

    forward = False

    @property
    def columns(self) -> int:
        return len(self.stay)

    @cached_property
    def _models(self) -> dict[str | None, Chain]:
        return {
            word: Chain(own, np.log(self.stay[own]), np.log1p(-self.stay[own]), np.ones(len(own), np.int64))
            for word, own in zip([*self.words, None], Segments(self.states).split(np.arange(self.columns)), strict=True)
            if len(own)
        }

    @property
    def pause(self) -> Chain:
        return self._models[None]

    def spellings(self, word: str, last: bool = False) -> list[Chain]:
        return [self._models[word]] if word in self._models else []


@dataclass(frozen=True, eq=False)
class CtcLexicon(Lexicon):
    """Spells words in the labels of a CTC model, whose frame scores are log posteriors."""

    alphabet: Sequence[str]
    """The text of each column. Case doesn't count, and a label that starts a word may begin with `▁`."""
    blank: int
    separator: int | None = None
    """The column of a label that must come between words, if there is one."""
    variants: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The ways of writing a word, where that is not just the word."""

    forward = True

    @classmethod
    def of(cls, alphabet: Sequence[str], variants: Mapping[str, Sequence[str]] | None = None) -> Self:
        """Finds the blank and the separator by their usual names."""
        lowered = [label.lower() for label in alphabet]
        blank, separator = (
            next((lowered.index(n) for n in names if n in lowered), None) for names in (BLANKS, SEPARATORS)
        )
        if blank is None:
            raise UserError("The alphabet has no blank. List it in its place, as <blank>.")
        return cls(list(alphabet), blank, separator, variants or {})

    def posteriors(self, logits: Array) -> Array:
        """`(frames, labels)` log posteriors in which marks such as `<unk>` count as blanks."""
        scores = log_posterior(np.maximum(logits, -1e4))
        marks = [
            n for n, label in enumerate(self.alphabet) if re.fullmatch(r"<.*>|\[.*\]", label) and n != self.separator
        ]
        merged = np.logaddexp.reduce(scores[:, list({*marks, self.blank})], axis=1)
        scores[:, marks] = -1e4
        scores[:, self.blank] = merged
        return scores

    @property
    def columns(self) -> int:
        return len(self.alphabet)

    @property
    def pause(self) -> Chain:
        return Chain.for_ctc([self.blank], self.blank)

    @cached_property
    def _labels(self) -> dict[str, int]:
        return {text.lower(): n for n, text in enumerate(self.alphabet) if n not in (self.blank, self.separator)}

    def labels(self, text: str) -> list[int] | None:
        """Each label is the longest that fits."""
        found: list[int] = []
        for word in text.lower().split():
            rest = WORD_START * self._marked + word
            found += [self.separator] if found and self.separator is not None else []
            while rest:
                if not (size := next((n for n in range(len(rest), 0, -1) if rest[:n] in self._labels), 0)):
                    return None
                found.append(self._labels[rest[:size]])
                rest = rest[size:]
        return found

    @cached_property
    def _marked(self) -> bool:
        return any(label.startswith(WORD_START) for label in self._labels)

    def spellings(self, word: str, last: bool = False) -> list[Chain]:
        """Some models end a sentence with the separator, and some don't."""
        endings: list[list[int]] = [[]] if self.separator is None else [[self.separator], []][: 1 + last]
        written = dict.fromkeys(
            tuple(found) for text in self.variants.get(word, [word]) if (found := self.labels(text))
        )
        return [Chain.for_ctc([*labels, *ending], self.blank) for labels in written for ending in endings]

    def search(
        self, frames: Array, grammar: Grammar | None, weights: Weights, count: int
    ) -> list[tuple[Sentence, float]]:
        """Without a grammar, any string of labels may be found, by a beam search that is not exact."""
        if grammar is not None:
            return super().search(frames, grammar, weights, count)
        texts = [" " if label == self.separator else text for label, text in enumerate(self.alphabet)]
        found: dict[Sentence, float] = {}
        for labels, score in best_labellings(frames, self.blank, max(count, BEAM)):
            sentence = tuple("".join(texts[label] for label in labels).replace(WORD_START, " ").lower().split())
            found[sentence] = float(np.logaddexp(found.get(sentence, -np.inf), score))
        totals = ((sentence, score + weights.of(sentence, None)) for sentence, score in found.items())
        return sorted(totals, key=lambda entry: -entry[1])[:count]
