"""The task in which each token is a whole recording, and its answer a sentence."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, Self

import numpy as np

from harness.arrays import Array, objects
from harness.errors import UserError
from harness.interfaces.corpus import Problem, Recording
from harness.interfaces.evidence import Evidence, StreamEvidence
from harness.interfaces.framing import Framing
from harness.interfaces.fusion import FusionRule, Setting
from harness.interfaces.recogniser import Recogniser
from harness.saving import saved_as
from harness.search.candidates import CandidateDecoder
from harness.search.grammar import Grammar
from harness.search.graph import Weights
from harness.search.lexicons import Sentence
from harness.search.sentences import SentenceDecoder
from harness.tasks.batch import Batch, Decisions, Preparation, Vocabulary
from harness.tasks.calibration import Sigmoid
from harness.tasks.candidates import first_choices, list_unit, with_candidates
from harness.tasks.common_scale import fitted_factor
from harness.tasks.grammars import DEFAULT_GRAMMAR, GrammarChoice
from harness.tasks.language_weights import tuned_weights
from harness.tasks.sentence_choice import first_readings, sentence_choice
from harness.tasks.single_stream import SingleStream
from harness.tasks.task import LabelledBatches, RecordingTokens, Span, Task
from harness.text.alternatives import OPEN, first_reading
from harness.text.errors import ErrorCounter, alignment
from harness.text.normalising import NORMALISATIONS, Normaliser

NBEST = 8
TILE_SECONDS = 0.4
"""About a word. Stretches of this length stand in for the words' spans, which no stage may know."""
STATES_PER_WORD = 8
"""A guess, which only sets the size of batches."""
FARTHEST_DISSENT = 5.0
"""The dissent of a token for which no stream is present."""


@saved_as("harness.Sentences", "normaliser", "nbest", None, "respells")
@dataclass(frozen=True)
class Sentences(Task):
    """The task of recognising each recording as one sentence.

    Its answers are tuples of words. A decision's scores are three measures of how sure it is.
    They are logs of one plus: the streams' word errors from the answer, as a mean over those that are present; the
    answer's lead over the next sentence, in units of the language weight; and its number of words.
    """

    normaliser: Normaliser = Normaliser()  # noqa: RUF009
    nbest: int = NBEST
    """Candidates from each stream."""
    grammar: GrammarChoice = GrammarChoice(DEFAULT_GRAMMAR)  # noqa: RUF009
    """A saved system holds the grammar that was made from it instead."""
    respells: bool = True
    """Whether answers come in the models' spelling. Outside systems' transcripts are normalised as they are read."""

    name = "sentences"
    fixed_classes = False
    tunes = True
    token_noun = "sentence"
    prediction_columns = ("label", "hypothesis")
    longest_token = 300
    shard_seconds = 600
    development_words = 1000
    development_items = 500
    development_bytes = 1_600_000_000
    states_follow_data = True

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        if options.get("words", "all") != "all":
            raise UserError("--words chooses isolated words. Sentences have all of theirs.")
        normaliser = Normaliser(options.get("normalise", "standard"), options.get("count", "words"))
        return cls(normaliser, options.get("nbest", NBEST), GrammarChoice.of(options.get("grammar"), normaliser))

    @property
    def unit(self) -> str:  # type: ignore[override]
        return self.normaliser.unit

    @property
    def title(self) -> str:
        counted = " by characters" if self.unit == "characters" else ""
        return "sentences" + counted + {"none": " as typed", "english": " in english"}.get(self.normaliser.name, "")

    @property
    def board_options(self) -> dict[str, Any]:
        return {"task": self.name, "count": self.unit, "normalise": self.normaliser.name}

    @property
    def system_options(self) -> dict[str, Any]:
        with_defaults = {"grammar": (self.grammar.label, DEFAULT_GRAMMAR), "nbest": (self.nbest, NBEST)}
        return {key: value for key, (value, default) in with_defaults.items() if value != default}

    @property
    def identity(self) -> object:
        return self.board_options

    @property
    def system_identity(self) -> tuple[object, ...]:
        return self.grammar.label, self.system_options.get("nbest")

    @property
    def details(self) -> dict[str, Any]:
        return {"normalisation": NORMALISATIONS[self.normaliser.name]}

    @property
    def local_paths(self) -> dict[str, str]:
        return {self.grammar.label: str(self.grammar.path)} if self.grammar.path else {}

    def select(self, recordings: Sequence[Recording]) -> tuple[list[tuple[int, ...] | None], list[Problem]]:
        return [tuple(sorted(range(len(r.tokens)), key=lambda at: r.tokens[at].start)) for r in recordings], []

    def claimed_spans(self, recording: Recording, scored: Sequence[int]) -> Mapping[str, Span]:
        """The words' times must not decide whether a recording is used."""
        return {"the sentence": (0, math.inf)}

    def tokens(self, recording: Recording, scored: Sequence[int], duration: float) -> RecordingTokens:
        said = [recording.tokens[position] for position in scored]
        spell = Normaliser(self.normaliser.for_models.name)
        spelled = [(spell(token.word).split(), token) for token in said]
        if all(len(words) < 2 and token.end < math.inf for words, token in spelled):
            words = [(word, token.start, token.end) for parts, token in spelled for word in parts]
        else:
            words = [(word, math.nan, math.nan) for parts, _ in spelled for word in parts]
        tiles = np.linspace(0, duration, max(round(duration / TILE_SECONDS), 1) + 1).tolist()
        label = self.normaliser(" ".join(token.word for token in said))
        return RecordingTokens([recording.id], [label], [(0, duration)], [words], list(pairwise(tiles)))

    def setting(
        self, streams: Sequence[str], recognisers: Sequence[Recogniser], models: int, words: Sequence[str]
    ) -> Setting:
        has_frames = all(recogniser.offers == "frames" for recogniser in recognisers)
        return Setting(tuple(streams), models == 1, has_frames, sentences=True)

    def scores_per_word(self, frames: Array, framing: Framing, recogniser: Recogniser) -> Array:
        return frames * STATES_PER_WORD

    def stores_scores(self, recogniser: Recogniser) -> bool:
        return recogniser.offers != "frames"

    def check_vocabulary(self, words: Sequence[str]) -> None:
        self.grammar.check(words)

    def grammar_for(self, words: Sequence[str], sentences: Iterable[Sequence[int]]) -> Grammar:
        return self.grammar.make(words, sentences)

    def check_evidence(self, evidence: StreamEvidence, words: int) -> None:
        if not isinstance(evidence.decoder, SentenceDecoder):
            raise TypeError("sentences need evidence with a SentenceDecoder")

    def truths(self, references: Sequence[str], words: Sequence[str]) -> Array:
        return objects(tuple(reference.split()) for reference in references)

    def prepare(self, batch: Batch, stream_tunings: Sequence[Any]) -> Batch:
        if batch.preparation is not None:
            return batch
        evidence = with_candidates(batch.evidence, batch.vocabulary.grammar, stream_tunings, self.nbest)
        firsts = partial(first_choices, batch.evidence, batch.vocabulary.grammar, stream_tunings)
        return replace(batch, evidence=evidence, preparation=Preparation(batch.evidence, stream_tunings, firsts))

    def example(self, batch: Batch, truths: Array, stream_tunings: Sequence[Any]) -> tuple[Evidence, Array, Array]:
        """The reference is put among each token's candidates."""
        grammar, references = batch.vocabulary.grammar, first_readings(truths)
        evidence = with_candidates(batch.evidence, grammar, stream_tunings, self.nbest, references)
        possible = np.array([not grammar or grammar.log_probability(words) > -np.inf for words in references])
        if not all(isinstance(stream.decoder, CandidateDecoder) for stream in evidence.streams):
            return evidence, np.zeros(len(references), np.int64), possible
        candidates = evidence.streams[0].decoder.candidates
        labels = np.array([row.index(words) for row, words in zip(candidates, references, strict=True)])
        return evidence, labels, possible

    def tune(self, rule: FusionRule, development: LabelledBatches) -> Weights | None:
        return tuned_weights(self, rule, development)

    def stream_factor(self, stream: int, development: LabelledBatches) -> float:
        """Fit the factor on the stream's own N-best lists. In each, the entry with the fewest errors counts as right.

        A reference that a list lacks is not added: it would be the list's worst, and make any stream look useless.
        """
        lists, labels = [], []
        for batch, truths in development.labelled():
            assert batch.preparation is not None
            evidence = batch.evidence.streams[stream]
            unit = list_unit(evidence, batch.vocabulary.grammar, batch.preparation.stream_tunings[stream])
            for hypotheses, truth in zip(evidence.hypotheses, truths, strict=True):
                if entries := [entry for entry in hypotheses if entry.score > -1e30]:
                    errors = self.errors_of(objects([truth] * len(entries)), objects(entry.words for entry in entries))
                    # Entries that are as good as the right one are no rivals to it.
                    rivals = np.flatnonzero(errors > errors.min())
                    lists.append(unit * np.array([entries[place].score for place in (errors.argmin(), *rivals)]))
                    labels.append(0)
        return fitted_factor(lists, labels)

    def decide(self, rule: FusionRule, tuning: Weights | None, batch: Batch) -> Decisions:
        choice = sentence_choice(rule, batch, self.unit)
        sentences, leads = choice.best_with_leads(tuning or Weights(choice.usual_weight))
        if isinstance(rule, SingleStream) or batch.preparation is None:
            dissent = np.zeros(len(sentences))
        else:
            dissent = self._dissent(sentences, batch.preparation.first_choices())
        lengths = list(map(len, sentences))
        return Decisions(objects(sentences), np.column_stack([dissent, np.log1p(leads), np.log1p(lengths)]))

    def _dissent(self, answers: Sequence[Sentence], first_choices: Sequence[Sequence[Sentence | None]]) -> Array:
        """`(tokens,)` mean, over the streams that are present, of log(1 + their errors from the answer)."""
        texts = list(map(" ".join, answers))
        totals, counts = np.zeros(len(answers)), np.zeros(len(answers))
        for choices in first_choices:
            heard = {token: " ".join(words) for token, words in enumerate(choices) if words is not None}
            errors = self._counter.errors(list(heard.values()), [texts[token] for token in heard])
            totals[list(heard)] += np.log1p(errors)
            counts[list(heard)] += 1
        return np.where(counts, totals / np.maximum(counts, 1), FARTHEST_DISSENT)

    def errors_of(self, truths: Array, answers: Array) -> Array:
        return self._counter.errors(self.texts(truths, ()), self.texts(answers, ()))

    def lengths_of(self, truths: Array) -> Array:
        return np.array(list(map(len, truths)))

    def calibrate(self, decisions: Decisions, truths: Array, vocabulary: Vocabulary) -> Sigmoid:
        return Sigmoid.fit(decisions.scores, self.right(truths, decisions.answers))

    def texts(self, answers: Array, words: Sequence[Any]) -> list[Any]:
        joined = list(map(" ".join, answers))
        needs_respelling = self.respells and self.normaliser != Normaliser(self.normaliser.for_models.name)
        return list(map(self.normaliser, joined)) if needs_respelling else joined

    def numbered(self, answers: Array, numbers: dict[str, int]) -> Array:
        return np.array([numbers.setdefault(text, len(numbers)) for text in self.texts(answers, ())], np.int32)

    def score_columns(
        self, stream: StreamEvidence, vocabulary: Vocabulary, words: Sequence[str]
    ) -> tuple[Array, dict[str, Array]]:
        entries = [entry for nbest in stream.hypotheses for entry in nbest]
        tokens = np.repeat(np.arange(len(stream.hypotheses)), list(map(len, stream.hypotheses)))
        texts, scores = [" ".join(entry.words) for entry in entries], [entry.score for entry in entries]
        return tokens, {"hypothesis": np.array(texts, str), "score": np.array(scores, float)}

    @cached_property
    def _counter(self) -> ErrorCounter:
        return ErrorCounter(self.unit)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def errors(self, texts: Array, labels: Array, predictions: Array) -> Array:
        errors, wrong = np.zeros(predictions.shape, np.int32), predictions != labels
        # Rules make many of the same mistakes, so each different pair is compared once.
        codes = np.broadcast_to(labels, wrong.shape)[wrong].astype(np.int64) * len(texts) + predictions[wrong]
        different, places = np.unique(codes, return_inverse=True)
        said, heard = np.divmod(different, len(texts))
        errors[wrong] = self._counter.errors(texts[said].tolist(), texts[heard].tolist())[places]
        return errors

    def lengths(self, texts: Array, labels: Array, predictions: Array | None = None) -> Array:
        references = texts[labels].tolist()
        heard = list(map(first_reading, references)) if predictions is None else texts[predictions].tolist()
        return self._counter.lengths(references, heard)

    def has_fixed_lengths(self, references: Sequence[str]) -> bool:
        return not any(OPEN in reference for reference in references)

    def edits(self, texts: Array, labels: Array, predictions: Array) -> tuple[int, int, int]:
        return self._counter.edits(texts[labels].tolist(), texts[predictions].tolist())

    def aligned(self, reference: str, answer: str) -> list[tuple[str, str]]:
        return alignment(reference, answer)
