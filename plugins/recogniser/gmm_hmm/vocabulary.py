"""Trains the models of all words, a few at a time so that memory stays bounded."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from harness import Array, Segments, StreamEvidence, TrainingData, report_progress, saved_as

from ..hmms import Spans, Topology, with_marks
from .mixtures import Mixtures, WordModel
from .training import WordTrainer

FRAMES_PER_PASS = 250_000
PAUSE_FRAMES = 20_000
"""Pauses are long and alike, so a sample of about this many clean frames trains theirs."""


@saved_as("harness_plugins.GmmModel", "topology", "streams")
@dataclass(frozen=True)
class GmmModel:
    topology: Topology
    streams: Mapping[str, Mixtures]

    def score(self, stream: str, frames: Array, segments: Segments) -> StreamEvidence:
        scores = self.streams[stream].log_likelihoods(frames)
        return StreamEvidence(stream, frames, scores, self.topology.decoder(segments))


def train_vocabulary(
    data: TrainingData,
    spans: Sequence[Spans],
    states: Array,
    gaussians: int,
    variance_floor: float,
    baum_welch: bool = False,
    forward: bool = False,
) -> GmmModel:
    models = list[WordModel]()
    thinned = [_fewer_pauses(batch_spans, len(spans), len(data.vocabulary)) for batch_spans in spans]
    for word, lengths, streams in _tokens_by_word(data, thinned, states):
        models.append(WordTrainer(streams, lengths, states[word], variance_floor).train(gaussians, baum_welch))
        report_progress(word / len(states))
    mixtures = {name: Mixtures.joined([model.streams[n] for model in models]) for n, name in enumerate(data.streams)}
    stay = np.concatenate([model.stay for model in models])
    return GmmModel(Topology(data.vocabulary, states, stay, forward), mixtures)


def _fewer_pauses(spans: Spans, batch_count: int, pause: int) -> Spans:
    """One batch's spans, with only its share of `PAUSE_FRAMES` left of the pauses."""
    pauses = spans.labels == pause
    share = PAUSE_FRAMES / batch_count / max(spans.lengths[pauses].sum(), 1)
    return spans[~pauses | (np.random.default_rng(0).random(len(pauses)) < share)]


def _tokens_by_word(
    data: TrainingData, spans: Sequence[Spans], states: Array
) -> Iterator[tuple[int, Array, list[Array]]]:
    """Each word that has states, with its tokens' lengths and each stream's frames."""
    frames = sum(np.bincount(batch_spans.labels, batch_spans.lengths, len(states)) for batch_spans in spans)
    copies = sum(1 for _ in data) / len(spans) if np.sum(frames) > FRAMES_PER_PASS / 20 else 1
    words = np.flatnonzero(states)
    for block in Segments(np.maximum(np.take(frames, words), 1)).blocks(int(FRAMES_PER_PASS / copies)):
        pieces: dict[int, list[list[Array]]] = {word: [] for word in words[block].tolist()}
        for batch, batch_spans in with_marks(data, spans):
            for word, word_pieces in pieces.items():
                # A word without tokens gets a model of any speech. It is never chosen, but keeps scores finite.
                takes_any = not np.take(frames, word) and not word_pieces
                wanted = (batch_spans.labels == word) | takes_any
                if wanted.any():
                    segments, rows = batch_spans[wanted].rows(states[word])
                    word_frames = (batch.frames[name].take(rows, axis=0) for name in data.streams)
                    word_pieces.append([segments.lengths, *word_frames])
        for word in list(pieces):
            lengths, *streams = map(np.concatenate, zip(*pieces.pop(word), strict=True))
            yield word, lengths, streams
