"""What a network learns to give at each frame: the state of a word's HMM, as Gaussian mixtures align it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from harness import Array, Decoder, Labelled, Segments, TrainingData

from ..gmm_hmm.alignment import word_spans
from ..gmm_hmm.vocabulary import GmmModel, train_vocabulary
from ..hmms import Spans, Topology, count_states, only_clean, staying
from .scaling import Scaler

IGNORED = -1
"""The target of a frame that is in no word and no pause, such as a token's margin."""
ALIGNING_COMPONENTS, ALIGNING_GAUSSIANS, ALIGNING_FLOOR = 24, 2, 0.3
SAMPLE_FRAMES = 1000
"""A scaler is fitted on at most this many frames of each batch."""


class FrameTargets(NamedTuple):
    states: Sequence[Array]
    """For each clean batch, `(frames,)`."""
    topology: Topology
    log_priors: Array
    """`(states,)`. Posteriors divided by these are likelihoods, up to a factor."""


def sample_of(frames: Array) -> Array:
    """Evenly spaced frames, copied so that they don't keep their whole batch in memory."""
    return frames[:: len(frames) // SAMPLE_FRAMES + 1].copy()


def frame_targets(data: TrainingData, flat_start: bool, forward: bool) -> FrameTargets:
    """Aligns each clean frame to a state. All of the data's streams must have the same frames."""
    spans = word_spans(data, flat_start)
    states, reduced = Segments(count_states(data, spans)), _reduced(data)
    model = train_vocabulary(reduced, spans, states.lengths, ALIGNING_GAUSSIANS, ALIGNING_FLOOR)
    targets = [_aligned(model, batch, batch_spans, states) for batch, batch_spans in zip(reduced, spans, strict=True)]
    frames = np.bincount(np.concatenate(targets) - IGNORED, minlength=states.total + 1)[1:].astype(float)
    visits = np.bincount(np.concatenate([batch_spans.labels for batch_spans in spans]), minlength=len(states))
    topology = Topology(data.vocabulary, states.lengths, staying(visits[states.owners], frames), forward)
    priors = np.where(frames > 0, frames, frames.mean()) / frames.sum()
    return FrameTargets(targets, topology, np.log(priors, dtype=np.float32))


def _reduced(data: TrainingData) -> TrainingData:
    """The clean batches on a few principal components, which suit diagonal Gaussians whatever the features are."""
    clean = only_clean(data)
    samples = [{name: sample_of(frames) for name, frames in batch.frames.items()} for batch in clean]
    scalers = {
        name: Scaler.standardising(np.concatenate([sample[name] for sample in samples]), ALIGNING_COMPONENTS)
        for name in data.streams
    }

    def scaled(batch: Labelled) -> Labelled:
        return replace(batch, frames={name: scale(batch.frames[name]) for name, scale in scalers.items()})

    batches = [scaled(batch) for batch in clean]

    def listed(streams: Sequence[str]) -> Iterator[Labelled]:
        return iter(batches)

    return replace(data, batches=listed)


def _aligned(model: GmmModel, batch: Labelled, spans: Spans, states: Segments) -> Array:
    """The best path through each word's states, within its span."""
    scores = sum(mixtures.log_likelihoods(batch.frames[name]) for name, mixtures in model.streams.items())
    targets = np.full(len(next(iter(batch.frames.values()))), IGNORED)
    for word in np.unique(spans.labels).tolist():
        if not states.lengths[word]:
            continue
        columns = slice(*states.bounds[word : word + 2].tolist())
        segments, rows = spans[spans.labels == word].rows(states.lengths[word])
        stay = model.topology.stay[None, columns]
        decoder = Decoder(segments.lengths, np.log(stay), np.log1p(-stay))
        targets[rows] = columns.start + decoder.best_path(np.asarray(scores)[rows, columns], np.zeros(len(segments)))
    return targets
