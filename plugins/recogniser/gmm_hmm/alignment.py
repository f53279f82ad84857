"""Finds where the words of the training sentences lie: from their times, or by a flat start."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from harness import Array, Labelled, Segments, TrainingData

from ..hmms import Spans, count_states
from .vocabulary import train_vocabulary

EDGE_SHARE = 0.05
"""At first, this much of each end of a sentence is taken for a pause."""
SPEECH_PASSES = ((1, 1),) * 3
WORD_PASSES = ((3, 1), (3, 1), (3, 1), (6, 1), (6, 2), (12, 2))
"""The most states of a word, and the Gaussians of each. Coarse models move their boundaries farther."""
VARIANCE_FLOOR = 0.2


def word_spans(data: TrainingData, flat_start: bool) -> list[Spans]:
    """For each clean batch. A flat start follows the first stream: lips move before a word is heard."""
    clean = replace(data, like=None, batches=lambda streams: (batch for batch in data.batches(streams) if batch.clean))
    if data.task == "sentences" and (flat_start or any(np.isnan(batch.times).any() for batch in clean)):
        return _flat_start(clean.of(data.streams[0]))
    return [Spans.given(batch, data) for batch in clean]


def _flat_start(data: TrainingData) -> list[Spans]:
    """Speech is told from pauses first, as a long pause would otherwise be shared out among the words."""

    def as_one_word(streams: Sequence[str]) -> Iterator[Labelled]:
        for batch in data.batches(streams):
            spoken = np.minimum(batch.words.lengths, 1)
            yield replace(batch, labels=np.zeros(spoken.sum(), int), words=Segments(spoken))

    speech = replace(data, vocabulary=["speech"], batches=as_one_word)
    spans = []
    for batch in speech:
        first, inner = (values[batch.words.owners] for values in _tokens(batch, data))
        edge = (inner * EDGE_SHARE).astype(int)
        spans.append(Spans(first + edge, inner - 2 * edge, batch.labels).with_pauses(*_tokens(batch, data), 1))
    for size in SPEECH_PASSES:
        spans = _aligned(speech, spans, *size)
    spans = [_by_spelling(batch, own[own.labels == 0], data) for batch, own in zip(data, spans, strict=True)]
    for size in WORD_PASSES:
        spans = _aligned(data, spans, *size)
    return spans


def _tokens(batch: Labelled, data: TrainingData) -> tuple[Array, Array]:
    """Each one's first row and length, without its margins."""
    segments, margin = batch.segments[data.streams[0]], data.framings[data.streams[0]].margin
    return segments.bounds[:-1] + margin, segments.lengths - 2 * margin


def _by_spelling(batch: Labelled, speech: Spans, data: TrainingData) -> Spans:
    """Shares out each sentence's speech among its words. A longer spelling gets more."""
    words, sizes = (
        Segments(batch.words.lengths[batch.words.lengths > 0]),
        np.array([len(word) + 2 for word in data.vocabulary]),
    )
    reach = np.cumsum([0, *sizes[batch.labels]])
    before, total = reach[words.bounds[:-1]][words.owners], np.diff(reach[words.bounds])[words.owners]
    starts, stops = ((edge - before) * speech.lengths[words.owners] // total for edge in (reach[:-1], reach[1:]))
    spans = Spans(speech.starts[words.owners] + starts, np.maximum(stops - starts, 1), batch.labels)
    return spans.with_pauses(*_tokens(batch, data), len(data.vocabulary))


def _aligned(data: TrainingData, old: Sequence[Spans], most_states: int, gaussians: int) -> list[Spans]:
    """By models trained on the old spans. A sentence that is too short for its words' states keeps those."""
    model, spans = (
        train_vocabulary(data, old, np.minimum(count_states(data, old), most_states), gaussians, VARIANCE_FLOOR),
        [],
    )
    (stream,) = data.streams
    for batch, before in zip(data, old, strict=True):
        starts, lengths = before.starts[: len(batch.labels)].copy(), before.lengths[: len(batch.labels)].copy()
        for first, size, words in zip(
            *_tokens(batch, data), batch.words.split(np.arange(len(batch.labels))), strict=True
        ):
            scores = model.streams[stream].log_likelihoods(batch.frames[stream][first : first + size])
            if found := model.topology.lexicon.align(
                scores, tuple(data.vocabulary[label] for label in batch.labels[words])
            ):
                _, offsets, lengths[words] = np.unique(
                    found[1][spoken := np.flatnonzero(found[1] >= 0)], return_index=True, return_counts=True
                )
                starts[words] = first + spoken[offsets]
        spans.append(Spans(starts, lengths, batch.labels).with_pauses(*_tokens(batch, data), len(data.vocabulary)))
    return spans
