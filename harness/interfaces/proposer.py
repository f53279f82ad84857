"""The contract for recognisers without frames, which only propose sentences and score given ones."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from harness.arrays import Array
from harness.digests import bytes_digest, digest
from harness.errors import blamed_on
from harness.interfaces.evidence import StreamEvidence
from harness.interfaces.recogniser import TrainingData
from harness.saving import saved_as
from harness.search.candidates import ProposalDecoder
from harness.search.grammar import Grammar
from harness.search.lexicons import Sentence, is_sentence
from harness.segments import Segments


class Proposer(ABC):
    """Proposes sentences for one token at a time, and scores any that are put to it. A sentence is a tuple of words.

    Its recogniser's `fit` returns `ProposerModel.of(proposer, data)`. The harness caches the answers of all three
    methods, so each must depend only on its arguments. For isolated words, `score` gets each word as a sentence.
    A dataclass of arrays and plain values can also be saved by `bench fit`.
    """

    def encode(self, frames: Array) -> Any:
        """The work on a token's `(frames, dimensions)` that the other methods share. It must be picklable."""
        return frames

    @abstractmethod
    def propose(self, encoded: Any, grammar: Grammar, count: int) -> Sequence[Sequence[str]]:
        """Up to `count` likely sentences, in the spelling of `grammar.words`. It may ignore the grammar.

        The harness ranks them by their scores and the grammar, under which any other word is impossible.
        """

    @abstractmethod
    def score(self, encoded: Any, sentences: Sequence[Sentence]) -> ArrayLike:
        """`(sentences,)` log scores on any scale, without the grammar. Minus infinity is allowed; NaN is not.

        Other streams propose some of the sentences. One's score must not depend on which others come with it.
        """


class Store(Protocol):
    """Keeps a proposer's answers, so that other processes and later runs can use them."""

    def recall(self, *key: object) -> Any:
        """What was kept under this key, or None."""
        ...

    def keep(self, value: object, *key: object) -> None: ...


@saved_as("harness.ProposerModel", "proposer", "words", None)
@dataclass(frozen=True)
class ProposerModel:
    """A `Proposer` as a recogniser's model, for words or for sentences."""

    proposer: Proposer
    words: Sequence[str] | None
    """None for sentences."""
    store: Store | None = None
    """The harness sets it."""

    @classmethod
    def of(cls, proposer: Proposer, data: TrainingData) -> Self:
        return cls(proposer, data.vocabulary if data.task == "words" else None)

    def score(self, stream: str, frames: Array, segments: Segments) -> StreamEvidence:
        """The tokens' evidence. For sentences, nothing is computed until a rule asks for it."""
        tokens = (_Token(self, stream, token_frames) for token_frames in segments.split(frames))
        if self.words is not None:
            return StreamEvidence.of_items(stream, [token.scores([(word,) for word in self.words]) for token in tokens])
        nothing = np.empty((len(segments), 0))
        return StreamEvidence(stream, nothing, nothing, ProposalDecoder(np.ones(len(segments)), list(tokens)))


class _Encoded(NamedTuple):
    """Lets an encoding be None, which to a store means that nothing was kept."""

    value: Any


class _Token:
    """Puts one token's questions to a proposer, checks its answers, and never asks the same thing twice."""

    def __init__(self, model: ProposerModel, stream: str, frames: Array) -> None:
        self._proposer, self._store, self._frames = model.proposer, model.store, frames
        self._failure = f"The recogniser of the stream {stream} failed"
        self._held: dict[tuple[object, ...], Any] = {}
        self._scores: dict[Sentence, float] = {}

    def proposals(self, grammar: Grammar, count: int) -> Sequence[Sentence]:
        def propose() -> list[Sentence]:
            proposed = list(self._proposer.propose(self._encoded(), grammar, count))
            if not all(map(is_sentence, proposed)):
                raise TypeError("propose must return sentences, each as a tuple of words")
            return list(map(tuple, proposed))

        with blamed_on(self._failure):
            return self._remembered(("proposals", grammar.key, count), propose)

    def scores(self, sentences: Sequence[Sentence]) -> Array:
        known = self._scores
        if self._store and any(words not in known for words in sentences):
            # Other folds and conditions meet the same signal, and may have added to the store since it was last read.
            known.update(self._store.recall(self._key, "scores") or {})
        if new := [words for words in dict.fromkeys(sentences) if words not in known]:
            with blamed_on(self._failure):
                scores = np.asarray(self._proposer.score(self._encoded(), new), float)
                if scores.shape != (len(new),):
                    raise ValueError(f"score gave the shape {scores.shape} for {len(new)} sentences")
                if not scores.max() < np.inf:
                    raise ValueError("score gave NaN or plus infinity")
            known.update(zip(new, scores.tolist(), strict=True))
            if self._store:
                self._store.keep(known, self._key, "scores")
        return np.array([known[words] for words in sentences])

    def _encoded(self) -> Any:
        """The token's encoding. It can be large, so it stays in memory only if there is no store."""
        encoded = self._remembered(("encoded",), lambda: _Encoded(self._proposer.encode(self._frames)))
        if self._store:
            del self._held["encoded",]
        return encoded.value

    def _remembered(self, question: tuple[object, ...], compute: Callable[[], Any]) -> Any:
        if question not in self._held:
            answer = self._store.recall(self._key, *question) if self._store else None
            if answer is None:
                answer = compute()
                if self._store:
                    self._store.keep(answer, self._key, *question)
            self._held[question] = answer
        return self._held[question]

    @cached_property
    def _key(self) -> str:
        return digest(self._frames.shape, bytes_digest(np.ascontiguousarray(self._frames).data))
