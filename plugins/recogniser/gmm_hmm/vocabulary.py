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
        return StreamEvidence(
            stream, frames, self.streams[stream].log_likelihoods(frames), self.topology.decoder(segments)
        )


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
    for word, lengths, streams in _tokens_by_word(
        data, [_fewer_pauses(own, spans, len(data.vocabulary)) for own in spans], states
    ):
        models.append(WordTrainer(streams, lengths, states[word], variance_floor).train(gaussians, baum_welch))
        report_progress(word / len(states))
    mixtures = {name: Mixtures.joined([model.streams[n] for model in models]) for n, name in enumerate(data.streams)}
    return GmmModel(
        Topology(data.vocabulary, states, np.concatenate([model.stay for model in models]), forward), mixtures
    )


def _fewer_pauses(own: Spans, spans: Sequence[Spans], pause: int) -> Spans:
    pauses = own.labels == pause
    share = PAUSE_FRAMES / len(spans) / max(own.lengths[pauses].sum(), 1)
    return own[~pauses | (np.random.default_rng(0).random(len(pauses)) < share)]


def _tokens_by_word(
    data: TrainingData, spans: Sequence[Spans], states: Array
) -> Iterator[tuple[int, Array, list[Array]]]:
    """Each word that has states, with its tokens' lengths and each stream's frames."""
    frames = sum(np.bincount(own.labels, own.lengths, len(states)) for own in spans)
    copies = sum(1 for _ in data) / len(spans) if np.sum(frames) > FRAMES_PER_PASS / 20 else 1
    words = np.flatnonzero(states)
    for block in Segments(np.maximum(np.take(frames, words), 1)).blocks(int(FRAMES_PER_PASS / copies)):
        pieces: dict[int, list[list[Array]]] = {word: [] for word in words[block].tolist()}
        for batch, own in with_marks(data, spans):
            for word, found in pieces.items():
                # A word without tokens gets a model of any speech. It is never chosen, but keeps scores finite.
                if (chosen := (own.labels == word) | (not np.take(frames, word) and not found)).any():
                    segments, rows = own[chosen].rows(states[word])
                    found.append([segments.lengths, *(batch.frames[name].take(rows, axis=0) for name in data.streams)])
        for word in list(pieces):
            lengths, *streams = map(np.concatenate, zip(*pieces.pop(word), strict=True))
            yield word, lengths, streams
