"""The contract of a task: what a token is, how a rule's scores become its answer, and how errors are counted."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from harness.arrays import Array
from harness.interfaces.corpus import Problem, Recording
from harness.interfaces.evidence import Evidence, StreamEvidence
from harness.interfaces.framing import Framing
from harness.interfaces.fusion import FusionRule, Setting
from harness.interfaces.recogniser import Recogniser
from harness.interfaces.recogniser import Task as TaskName
from harness.search.grammar import Grammar
from harness.tasks.batch import Batch, Decisions, Vocabulary
from harness.tasks.calibration import Calibration

Span = tuple[float, float]
"""A start and an end, in seconds."""


class RecordingTokens(NamedTuple):
    """What a task makes of one recording. The first four fields have an entry for each token."""

    ids: Sequence[str]
    labels: Sequence[str]
    """The references, in the form in which errors are counted against them."""
    spans: Sequence[Span]
    words: Sequence[Sequence[tuple[str, float, float]]]
    """The words that models learn from, with their start and end within the token. NaN where those are unknown."""
    spoken: Sequence[Span]
    """What corruptions and features are told about where the speech is."""


class LabelledBatches(Protocol):
    """Development data, as far as a task needs to know it."""

    @property
    def conditions(self) -> Sequence[str]: ...

    def labelled(self) -> Iterable[tuple[Batch, Array]]:
        """Each batch with its tokens' true answers, under each of the conditions in turn."""
        ...


class Task(ABC):
    """All that differs between choosing a class and recognising a sentence.

    A token is one thing to be decided: a word, an image, a stretch of readings or a sentence. A list of `Items` holds
    the same things. The subclasses are frozen dataclasses, whose fields are the user's options.
    """

    name: ClassVar[TaskName]
    fixed_classes: ClassVar[bool]
    """Whether all tokens have the same possible answers."""
    tunes: ClassVar[bool]
    """Whether even a blind rule needs development data, for `tune`."""
    token_noun: ClassVar[str]
    prediction_columns: ClassVar[tuple[str, str]]
    """What a table of predictions calls the truth and the answer."""
    longest_token: ClassVar[float]
    """The longest that a token may last, in seconds."""
    shard_seconds: ClassVar[float]
    """The most speech whose features are held at once."""
    development_words: ClassVar[int]
    """Rules are fitted on about this many words of a corpus."""
    development_items: ClassVar[int]
    """Rules are fitted on at most this many items of a table."""
    development_bytes: ClassVar[int]
    """Evidence up to this size is scored once for all of a fold's fits. The rest is scored anew each time."""
    states_follow_data: ClassVar[bool]
    """Whether a word's number of states depends on the training data, so that development models must copy it."""
    unit: str
    """What errors are counted in."""

    @classmethod
    @abstractmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """Make the task from those of `words`, `count`, `normalise`, `nbest` and `grammar` that the user gave."""

    @property
    @abstractmethod
    def title(self) -> str:
        """What results call the task."""

    @property
    @abstractmethod
    def board_options(self) -> dict[str, Any]:
        """The keywords of `run` that choose this task's tokens and their errors."""

    @property
    def system_options(self) -> dict[str, Any]:
        """The keywords of `run` that change its decisions, where they are not at their defaults."""
        return {}

    @property
    def identity(self) -> object:
        """The options that go into a board's id. A change to this default would change the ids of stored boards."""
        return False

    @property
    def system_identity(self) -> tuple[object, ...]:
        """What tells its systems from others with the same models."""
        return None, None

    @property
    def details(self) -> dict[str, Any]:
        """What a run's provenance records about the task."""
        return {"normalisation": None}

    @property
    def local_paths(self) -> dict[str, str]:
        """The path behind each name in `system_options`."""
        return {}

    # From recordings to tokens

    @abstractmethod
    def select(self, recordings: Sequence[Recording]) -> tuple[list[tuple[int, ...] | None], list[Problem]]:
        """For each recording, the positions of its scored words, or None if it is not used; and what is wrong."""

    def unlabelled(self) -> Self:
        """The task for new recordings whose words are not known."""
        return self

    @abstractmethod
    def claimed_spans(self, recording: Recording, scored: Sequence[int]) -> Mapping[str, Span]:
        """The stretches that the recording must hold, by what a message would call them. An end may be infinite."""

    @abstractmethod
    def tokens(self, recording: Recording, scored: Sequence[int], duration: float) -> RecordingTokens: ...

    # From tokens to evidence

    @abstractmethod
    def setting(
        self, streams: Sequence[str], recognisers: Sequence[Recogniser], models: int, words: Sequence[str]
    ) -> Setting:
        """What the evidence will offer to rules. `models` is the number of separate models behind the streams."""

    @abstractmethod
    def scores_per_word(self, frames: Array, framing: Framing, recogniser: Recogniser) -> Array:
        """For tokens of `(tokens,)` frames, about how many scores each has for one word. That sizes the batches."""

    def stores_scores(self, recogniser: Recogniser) -> bool:
        """Whether the recogniser's scores are small enough for the cache."""
        return True

    def check_vocabulary(self, words: Sequence[str]) -> None:  # noqa: B027
        """Warn of words that can't be recognised."""

    def grammar_for(self, words: Sequence[str], sentences: Iterable[Sequence[int]]) -> Grammar | None:
        """A fold's grammar, if the task has one. `sentences` are its training tokens, as indices into `words`."""
        return None

    @abstractmethod
    def check_evidence(self, evidence: StreamEvidence, words: int) -> None:
        """Raises `TypeError` or `ValueError` if a recogniser's answer is not of the kind that this task needs."""

    # From evidence to answers

    @abstractmethod
    def truths(self, references: Sequence[str], words: Sequence[str]) -> Array:
        """`(tokens,)` true answers, in the form of `Decisions.answers`."""

    def prepare(self, batch: Batch, stream_tunings: Sequence[Any]) -> Batch:
        """The batch as rules get it. All rules may share the result, and preparing it again changes nothing."""
        return batch

    @abstractmethod
    def example(self, batch: Batch, truths: Array, stream_tunings: Sequence[Any]) -> tuple[Evidence, Array, Array]:
        """For a rule's `fit`: the evidence, each token's true column in it, and a mask of those worth learning from."""

    def tune(self, rule: FusionRule, development: LabelledBatches) -> Any:
        """Choose the rule's language weights on development data. Classes have none. This is not `--tune`."""
        return None

    @abstractmethod
    def stream_factor(self, stream: int, development: LabelledBatches) -> float:
        """What turns the scores of the stream with this number into log probabilities. See `common_scale`."""

    @abstractmethod
    def decide(self, rule: FusionRule, tuning: Any, batch: Batch) -> Decisions: ...

    @abstractmethod
    def errors_of(self, truths: Array, answers: Array) -> Array:
        """`(tokens,)` the number of errors in each answer."""

    def count_errors(self, truths: Array, answers: Array) -> int:
        return int(self.errors_of(truths, answers).sum())

    def right(self, truths: Array, answers: Array) -> Array:
        """`(tokens,)` whether each answer has no error."""
        return self.errors_of(truths, answers) == 0

    @abstractmethod
    def calibrate(self, decisions: Decisions, truths: Array, vocabulary: Vocabulary) -> Calibration:
        """Fit a calibration to decisions on tokens that the rule was not fitted on."""

    def beliefs(self, calibration: Calibration, decisions: Decisions, truths: Array) -> dict[str, Array]:
        """Each token's calibrated confidence, and the other probabilities that metrics need, by name."""
        return {"confidence": calibration.confidence(decisions.scores)}

    def class_count(self, words: Sequence[str]) -> int:
        """The number of classes that a metric is told: 0 for sentences."""
        return len(words) if self.fixed_classes else 0

    def lengths_of(self, truths: Array) -> Array:
        """`(tokens,)` how much each counts in an error rate."""
        return np.ones(len(truths), np.int64)

    @abstractmethod
    def texts(self, answers: Array, words: Sequence[Any]) -> list[Any]:
        """The answers as results name them."""

    @abstractmethod
    def numbered(self, answers: Array, numbers: dict[str, int]) -> Array:
        """The answers as indices into a result file's vocabulary, which `numbers` holds, and which may grow."""

    @abstractmethod
    def score_columns(
        self, stream: StreamEvidence, vocabulary: Vocabulary, words: Sequence[str]
    ) -> tuple[Array, dict[str, Array]]:
        """A stream's evidence as rows of a table that `fuse` reads: the token of each row, and the columns."""

    # From answers to errors

    @abstractmethod
    def errors(self, texts: Array, labels: Array, predictions: Array) -> Array:
        """The errors of each of the `(..., tokens)` predictions. Here and below, they and `labels` index `texts`."""

    @abstractmethod
    def lengths(self, texts: Array, labels: Array, predictions: Array | None = None) -> Array:
        """`(tokens,)` how much each counts in an error rate. Of a label's several readings, the nearest counts."""

    def has_fixed_lengths(self, references: Sequence[str]) -> bool:
        """Whether `lengths` are the same for all predictions."""
        return True

    @abstractmethod
    def edits(self, texts: Array, labels: Array, predictions: Array) -> tuple[int, int, int]:
        """The substitutions, deletions and insertions in all."""

    @abstractmethod
    def aligned(self, reference: str, answer: str) -> list[tuple[str, str]]:
        """Pairs of what was said and what was heard."""
