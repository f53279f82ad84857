"""The task in which each token is one word or item, and its answer one of a fixed set of classes."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from harness.arrays import Array
from harness.errors import UserError, suggest
from harness.interfaces.corpus import Problem, Recording
from harness.interfaces.evidence import Evidence, StreamEvidence
from harness.interfaces.framing import Framing
from harness.interfaces.fusion import FusionRule, Setting
from harness.interfaces.recogniser import Recogniser
from harness.interfaces.rule_calls import checked_score
from harness.saving import saved_as
from harness.search.words import Decoder
from harness.tasks.batch import Batch, Decisions, Vocabulary
from harness.tasks.calibration import Calibration, Temperature
from harness.tasks.common_scale import fitted_factor
from harness.tasks.priors import Majority
from harness.tasks.task import LabelledBatches, RecordingTokens, Span, Task

DIGITS = frozenset("zero oh one two three four five six seven eight nine 0 1 2 3 4 5 6 7 8 9".split())
WORD_SETS = {
    "all": lambda word: True,
    "digits": lambda word: word.casefold() in DIGITS,
    "letters": lambda word: len(word) == 1 and word.isalpha(),
}
MAX_WORDS = 2000
LARGEST_SCORE = 1e30


@saved_as("harness.Classes", "words")
@dataclass(frozen=True)
class Classes(Task):
    """The task of choosing one of a fixed set of classes for each token.

    Its answers are indices into the vocabulary, and its decisions' scores are the rule's own, one for each class.
    """

    words: str | Sequence[str] = "all"
    """Which of a corpus's words are scored: `digits`, `letters`, `all` or a list."""

    name = "words"
    unit = "words"
    fixed_classes = True
    tunes = False
    token_noun = "word"
    prediction_columns = ("word", "predicted")
    longest_token = 60
    shard_seconds = math.inf
    development_words = 4000
    development_items = 20_000
    development_bytes = 250_000_000
    states_follow_data = False

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        if options.get("count", "words") != "words":
            raise UserError("--count characters is for sentences.")
        if "grammar" in options:
            raise UserError("--grammar is for sentences. Add --task sentences.")
        return cls(options.get("words", "all"))

    @property
    def title(self) -> str:
        return self.words if isinstance(self.words, str) else ",".join(map(str, self.words))

    @property
    def board_options(self) -> dict[str, Any]:
        return {"words": self.title}

    def select(self, recordings: Sequence[Recording]) -> tuple[list[tuple[int, ...] | None], list[Problem]]:
        present = {token.word for recording in recordings for token in recording.tokens}
        scored_words = _chosen_words(self.words, present) if present else present
        problems = _fatal_problems(recordings, scored_words, self.title.split(","))
        if not problems:
            require_small_vocabulary(len(scored_words))
        problems += [Problem(r.where, "it has no labelled word") for r in recordings if not r.tokens]
        positions: list[tuple[int, ...] | None] = []
        for recording in recordings:
            in_time_order = sorted(enumerate(recording.tokens), key=lambda entry: entry[1].start)
            positions.append(tuple(at for at, token in in_time_order if token.word in scored_words) or None)
        return positions, problems

    def unlabelled(self) -> Self:
        return type(self)()

    def claimed_spans(self, recording: Recording, scored: Sequence[int]) -> Mapping[str, Span]:
        tokens = (recording.tokens[position] for position in scored)
        return {f"the word '{token.word}' at {token.start:g} s": (token.start, token.end) for token in tokens}

    def tokens(self, recording: Recording, scored: Sequence[int], duration: float) -> RecordingTokens:
        times = [(min(max(t.start, 0), duration), min(max(t.end, 0), duration)) for t in recording.tokens]
        labels = [recording.tokens[position].word for position in scored]
        return RecordingTokens(
            ids=[recording.token_id(position) for position in scored],
            labels=labels,
            spans=[times[position] for position in scored],
            words=[[(label, 0.0, math.inf)] for label in labels],
            spoken=sorted(times, key=lambda span: span[0]),
        )

    def setting(
        self, streams: Sequence[str], recognisers: Sequence[Recogniser], models: int, words: Sequence[str]
    ) -> Setting:
        """Scores for whole words count as one frame, which all such streams share."""
        has_frames = [recogniser.offers == "frames" for recogniser in recognisers]
        return Setting(tuple(streams), models == 1 or not any(has_frames), all(has_frames), vocabulary=tuple(words))

    def scores_per_word(self, frames: Array, framing: Framing, recogniser: Recogniser) -> Array:
        return frames * framing.shortest if recogniser.offers == "frames" else np.ones(len(frames))

    def check_evidence(self, evidence: StreamEvidence, words: int) -> None:
        if not isinstance(evidence.decoder, Decoder):
            raise TypeError("words need evidence with a Decoder")
        if evidence.decoder.words != words:
            raise ValueError(
                f"it scored the shape {len(evidence.decoder.lengths), evidence.decoder.words}, for {words} words"
            )

    def truths(self, references: Sequence[str], words: Sequence[str]) -> Array:
        """A label that is none of the `words` gets -1."""
        column_of = {word: column for column, word in enumerate(words)}
        return np.array([column_of.get(reference, -1) for reference in references], np.int64)

    def example(self, batch: Batch, truths: Array, stream_tunings: Sequence[Any]) -> tuple[Evidence, Array, Array]:
        return batch.evidence, truths, np.isin(truths, np.flatnonzero(batch.vocabulary.trained))

    def stream_factor(self, stream: int, development: LabelledBatches) -> float:
        lists: list[Array] = []
        labels, log_prior = [], None
        for batch, truths in development.labelled():
            evidence, vocabulary = batch.evidence.streams[stream], batch.vocabulary
            known = np.isin(truths, np.flatnonzero(vocabulary.trained)) & ~batch.evidence.missing[stream]
            scores = evidence.word_scores[known]
            if evidence.log_prior is not None:
                scores = scores - evidence.log_prior
            # Development models may each lack other words.
            lowest = scores[:, vocabulary.trained].min(axis=1, keepdims=True)
            lists += list(np.where(vocabulary.trained, scores, lowest))
            labels += truths[known].tolist()
            log_prior = vocabulary.log_prior
        return fitted_factor(lists, labels, log_prior)

    def decide(self, rule: FusionRule, tuning: Any, batch: Batch) -> Decisions:
        if isinstance(rule, Majority) and batch.vocabulary.counts is not None:
            rule_scores = np.zeros(batch.evidence.shape)
            rule_scores[:, batch.vocabulary.counts.argmax()] = 1
        else:
            rule_scores = checked_score(rule, batch.evidence)
        scores = np.clip(rule_scores, -LARGEST_SCORE, LARGEST_SCORE, dtype=np.float64)
        scores[:, ~batch.vocabulary.trained] = -np.inf
        return Decisions(scores.argmax(axis=1).astype(np.int32), scores)

    def errors_of(self, truths: Array, answers: Array) -> Array:
        return (truths != answers).astype(np.int32)

    def calibrate(self, decisions: Decisions, truths: Array, vocabulary: Vocabulary) -> Temperature:
        known = (truths >= 0) & (truths < decisions.scores.shape[1])
        return Temperature.fit(decisions.scores[known], truths[known], vocabulary.log_prior)

    def beliefs(self, calibration: Calibration, decisions: Decisions, truths: Array) -> dict[str, Array]:
        chances, tokens = calibration.probabilities(decisions.scores), np.arange(len(truths))
        known = (truths >= 0) & (truths < chances.shape[1])
        beliefs = {
            "confidence": chances[tokens, decisions.answers],
            "label_probability": np.where(known, chances[tokens, np.where(known, truths, 0)], 0),
            "squared_probabilities": np.einsum("tc,tc->t", chances, chances),
            "probabilities": chances,
        }
        if chances.shape[1] == 2:
            beliefs["margin"] = decisions.scores @ [-1, 1]
        return beliefs

    def texts(self, answers: Array, words: Sequence[Any]) -> list[Any]:
        return [words[answer] for answer in answers.tolist()]

    def numbered(self, answers: Array, numbers: dict[str, int]) -> Array:
        return answers

    def score_columns(
        self, stream: StreamEvidence, vocabulary: Vocabulary, words: Sequence[str]
    ) -> tuple[Array, dict[str, Array]]:
        scores = np.full((len(stream.word_scores), len(words)), -np.inf)
        scores[:, np.flatnonzero(vocabulary.trained)] = stream.word_scores[:, vocabulary.trained]
        return np.arange(len(scores)), dict(zip(words, scores.T, strict=True))

    def errors(self, texts: Array, labels: Array, predictions: Array) -> Array:
        return self.errors_of(labels, predictions)

    def lengths(self, texts: Array, labels: Array, predictions: Array | None = None) -> Array:
        return np.ones(len(labels), np.int64)

    def edits(self, texts: Array, labels: Array, predictions: Array) -> tuple[int, int, int]:
        return self.count_errors(labels, predictions), 0, 0

    def aligned(self, reference: str, answer: str) -> list[tuple[str, str]]:
        return [(reference, answer)]


def require_small_vocabulary(size: int) -> None:
    if size > MAX_WORDS:
        raise UserError(f"The corpus has {size:,} different words or labels; the limit is {MAX_WORDS:,}.")


def _chosen_words(words: str | Sequence[str], present: Collection[str]) -> set[str]:
    """Those of the corpus's words that `digits`, `letters`, `all` or a list selects."""
    selected: set[str] = set()
    for typed in words.split(",") if isinstance(words, str) else words:
        if not (item := str(typed).strip()):
            continue
        if item in WORD_SETS:
            matches = set(filter(WORD_SETS[item], present))
        elif item in present:
            matches = {item}
        else:
            matches = {word for word in present if word.casefold() == item.casefold()}
        if not matches:
            what = item if item in WORD_SETS else f"word '{item}'"
            hint = suggest(item, {*present, *WORD_SETS} - {item})
            raise UserError(f"--words: the corpus has no {what}. {hint}")
        selected |= matches
    if not selected:
        raise UserError("--words is empty. Give digits, letters, all, or a list such as yes,no.")
    return selected


def _fatal_problems(recordings: Sequence[Recording], scored_words: set[str], typed: Sequence[str]) -> list[Problem]:
    problems = [
        Problem(recording.where, "it has several words without times. Use --task sentences", fatal=True)
        for recording in recordings
        if sum(token.start == 0 and token.end == math.inf for token in recording.tokens) > 1
    ]
    spellings = Counter(word.casefold() for word in scored_words)
    twins = [word for word in scored_words if spellings[word.casefold()] > 1 and word not in typed]
    if twins:
        twins.sort(key=str.casefold)
        message = "these words differ only in case. Spell them alike or, if they are different, list all in --words"
        problems.append(Problem(", ".join(twins[:20]), message, fatal=True))
    return problems
