"""What passes between a source of evidence, a rule and a task."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from harness.arrays import Array
from harness.interfaces.evidence import Evidence
from harness.saving import saved_as
from harness.search.grammar import Grammar
from harness.tasks.priors import log_prior_of


@saved_as("harness.Vocabulary", "words", "trained", "grammar", "counts")
@dataclass(frozen=True)
class Vocabulary:
    """The answers that a trained system can give."""

    words: Sequence[str]
    """The words or classes that have columns in the evidence. Empty where an outside system wrote the sentences."""
    trained: Array
    """`(words,)` whether each had training tokens. The others are never predicted."""
    grammar: Grammar | None = None
    counts: Array | None = None
    """`(words,)` how often each was a label in the training data, or for a table in the development data."""

    @cached_property
    def log_prior(self) -> Array | None:
        """`(words,)` natural logs of the classes' shares. None where they are near enough to even."""
        return None if self.counts is None else log_prior_of(self.counts)

    @classmethod
    def of_classes(cls, names: Sequence[str]) -> Self:
        return cls(list(names), np.ones(len(names), bool))


class Preparation(NamedTuple):
    """What `Task.prepare` records on a batch of sentences when it adds their candidates."""

    evidence: Evidence
    """The evidence before it was prepared."""
    stream_tunings: Sequence[Any]
    """The language weights of each stream's own decisions."""
    first_choices: Callable[[], Sequence[Sequence[Any]]]
    """Gives each stream's best sentence for each token, or None where it is missing."""

    def take(self, tokens: Array) -> Preparation:
        def first_choices() -> list[list[Any]]:
            return [[by_token[token] for token in tokens] for by_token in self.first_choices()]

        return self._replace(first_choices=first_choices)


@dataclass(frozen=True)
class Batch:
    """The evidence for some tokens under one condition. It holds no label."""

    condition: str
    items: Array
    """`(tokens,)` the place of each token in its source's list of items."""
    evidence: Evidence
    vocabulary: Vocabulary
    scoring_seconds: float = 0.0
    """The time from features to this evidence."""
    measured: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """What the corruptions reported, such as the bit rate that a codec achieved."""
    preparation: Preparation | None = None
    """Set by a task whose evidence needs preparing."""

    @property
    def unprepared(self) -> Evidence:
        """The evidence as its source gave it. Conditions that leave a stream the same share its object there."""
        return self.preparation.evidence if self.preparation else self.evidence

    def take(self, tokens: Array) -> Batch:
        preparation = self.preparation and self.preparation.take(tokens)
        return replace(self, items=self.items[tokens], evidence=self.evidence.take(tokens), preparation=preparation)


class Decisions(NamedTuple):
    """A rule's answers for a batch, with the scores from which its task makes their probabilities."""

    answers: Array
    """`(tokens,)` indices into the vocabulary, or sentences as tuples of words."""
    scores: Array
    """`(tokens, n)`. The task says what they mean."""

    @classmethod
    def joined(cls, pieces: Sequence[Decisions]) -> Decisions:
        return cls(*map(np.concatenate, zip(*pieces, strict=True)))

    def take(self, tokens: Array) -> Decisions:
        return Decisions(self.answers[tokens], self.scores[tokens])
