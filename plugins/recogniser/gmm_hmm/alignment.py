"""Finds where the words of the training sentences lie: from their times, or by a flat start."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from harness import Labelled, Segments, TrainingData

from ..hmms import Spans, count_states, only_clean, token_extents
from .vocabulary import train_vocabulary

EDGE_SHARE = 0.05
"""At first, this much of each end of a sentence is taken for a pause."""
SPEECH_PASSES = ((1, 1),) * 3
WORD_PASSES = ((3, 1), (3, 1), (3, 1), (6, 1), (6, 2), (12, 2))
"""The most states of a word, and the Gaussians of each. Coarse models move their boundaries farther."""
VARIANCE_FLOOR = 0.2


def word_spans(data: TrainingData, flat_start: bool) -> list[Spans]:
    """The spans of each clean batch. A flat start follows the first stream, as lips move before a word is heard."""
    clean = replace(only_clean(data), like=None)
    if data.task == "sentences" and (flat_start or any(np.isnan(batch.times).any() for batch in clean)):
        return _flat_start(clean.of(data.streams[0]))
    return [Spans.given(batch, data) for batch in clean]


def _flat_start(data: TrainingData) -> list[Spans]:
    """Finds the words' spans without their times, by aligning ever finer models.

    Speech is told from pauses first, as a long pause would otherwise be shared out among the words.
    """

    def as_one_word(streams: Sequence[str]) -> Iterator[Labelled]:
        for batch in data.batches(streams):
            spoken = np.minimum(batch.words.lengths, 1)
            yield replace(batch, labels=np.zeros(spoken.sum(), int), words=Segments(spoken))

    speech = replace(data, vocabulary=["speech"], batches=as_one_word)
    spans = []
    for batch in speech:
        firsts, sizes = token_extents(batch, data)
        first, inner = firsts[batch.words.owners], sizes[batch.words.owners]
        edge = (inner * EDGE_SHARE).astype(int)
        spans.append(Spans(first + edge, inner - 2 * edge, batch.labels).with_pauses(firsts, sizes, 1))
    for size in SPEECH_PASSES:
        spans = _aligned(speech, spans, *size)
    spoken_spans = [batch_spans[batch_spans.labels == 0] for batch_spans in spans]
    spans = [_by_spelling(batch, spoken, data) for batch, spoken in zip(data, spoken_spans, strict=True)]
    for size in WORD_PASSES:
        spans = _aligned(data, spans, *size)
    return spans


def _by_spelling(batch: Labelled, speech: Spans, data: TrainingData) -> Spans:
    """Shares out each sentence's speech among its words. A longer spelling gets more."""
    words = Segments(batch.words.lengths[batch.words.lengths > 0])
    sizes = np.array([len(word) + 2 for word in data.vocabulary])
    reach = np.cumsum([0, *sizes[batch.labels]])
    before, total = reach[words.bounds[:-1]][words.owners], np.diff(reach[words.bounds])[words.owners]
    starts, stops = ((edge - before) * speech.lengths[words.owners] // total for edge in (reach[:-1], reach[1:]))
    spans = Spans(speech.starts[words.owners] + starts, np.maximum(stops - starts, 1), batch.labels)
    return spans.with_pauses(*token_extents(batch, data), len(data.vocabulary))


def _aligned(data: TrainingData, old: Sequence[Spans], most_states: int, gaussians: int) -> list[Spans]:
    """New spans, from models trained on the old ones. A sentence too short for its words' states keeps its spans."""
    states = np.minimum(count_states(data, old), most_states)
    model = train_vocabulary(data, old, states, gaussians, VARIANCE_FLOOR)
    (stream,) = data.streams
    spans = []
    for batch, before in zip(data, old, strict=True):
        starts, lengths = before.starts[: len(batch.labels)].copy(), before.lengths[: len(batch.labels)].copy()
        firsts, sizes = token_extents(batch, data)
        for first, size, words in zip(firsts, sizes, batch.words.split(np.arange(len(batch.labels))), strict=True):
            scores = model.streams[stream].log_likelihoods(batch.frames[stream][first : first + size])
            sentence = tuple(data.vocabulary[label] for label in batch.labels[words])
            if alignment := model.topology.lexicon.align(scores, sentence):
                word_of_frame = alignment[1]
                spoken = np.flatnonzero(word_of_frame >= 0)
                _, offsets, lengths[words] = np.unique(word_of_frame[spoken], return_index=True, return_counts=True)
                starts[words] = first + spoken[offsets]
        spans.append(Spans(starts, lengths, batch.labels).with_pauses(firsts, sizes, len(data.vocabulary)))
    return spans
