"""What a network learns to give at each frame: the state of a word's HMM, as Gaussian mixtures align it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from harness import Array, Decoder, Labelled, Segments, TrainingData

from ..gmm_hmm.alignment import word_spans
from ..gmm_hmm.vocabulary import GmmModel, train_vocabulary
from ..hmms import Spans, Topology, count_states, staying
from .scaling import Scaler

IGNORED = -1
"""The target of a frame that is in no word and no pause, such as a token's margin."""
ALIGNING_COMPONENTS, ALIGNING_GAUSSIANS, ALIGNING_FLOOR = 24, 2, 0.3
SAMPLE_FRAMES = 1000
"""Of each batch."""


class FrameTargets(NamedTuple):
    states: Sequence[Array]
    """For each clean batch, `(frames,)`."""
    topology: Topology
    log_priors: Array
    """`(states,)`. Posteriors divided by these are likelihoods, up to a factor."""


def only_clean(data: TrainingData) -> TrainingData:
    return replace(data, batches=lambda streams: (batch for batch in data.batches(streams) if batch.clean))


def sample_of(batches: Sequence[Array]) -> Array:
    return np.concatenate([frames[:: len(frames) // SAMPLE_FRAMES + 1] for frames in batches])


def frame_targets(data: TrainingData, flat_start: bool, forward: bool) -> FrameTargets:
    """All of the data's streams must have the same frames."""
    spans = word_spans(data, flat_start)
    states, reduced = Segments(count_states(data, spans)), _reduced(data)
    model = train_vocabulary(reduced, spans, states.lengths, ALIGNING_GAUSSIANS, ALIGNING_FLOOR)
    targets = [_aligned(model, batch, own, states) for batch, own in zip(reduced, spans, strict=True)]
    frames = np.bincount(np.concatenate(targets) - IGNORED, minlength=states.total + 1)[1:].astype(float)
    visits = np.bincount(np.concatenate([own.labels for own in spans]), minlength=len(states))
    topology = Topology(data.vocabulary, states.lengths, staying(visits[states.owners], frames), forward)
    priors = np.where(frames > 0, frames, frames.mean()) / frames.sum()
    return FrameTargets(targets, topology, np.log(priors, dtype=np.float32))


def _reduced(data: TrainingData) -> TrainingData:
    """The clean batches on a few principal components, which suit diagonal Gaussians whatever the features are."""
    clean = only_clean(data)
    samples = [{name: sample_of([frames]).copy() for name, frames in batch.frames.items()} for batch in clean]
    scalers = {
        name: Scaler.standardising(np.concatenate([own[name] for own in samples]), ALIGNING_COMPONENTS)
        for name in data.streams
    }
    batches = [replace(b, frames={name: scale(b.frames[name]) for name, scale in scalers.items()}) for b in clean]

    def listed(streams: Sequence[str]) -> Iterator[Labelled]:
        return iter(batches)

    return replace(data, batches=listed)


def _aligned(model: GmmModel, batch: Labelled, spans: Spans, states: Segments) -> Array:
    """The best path through each word's states, within its span."""
    scores = sum(mixtures.log_likelihoods(batch.frames[name]) for name, mixtures in model.streams.items())
    targets = np.full(len(next(iter(batch.frames.values()))), IGNORED)
    for word in np.unique(spans.labels).tolist():
        if first_and_stop := states.lengths[word] and states.bounds[word : word + 2].tolist():
            own, (segments, rows) = slice(*first_and_stop), spans[spans.labels == word].rows(states.lengths[word])
            stay = model.topology.stay[None, own]
            decoder = Decoder(segments.lengths, np.log(stay), np.log1p(-stay))
            targets[rows] = own.start + decoder.best_path(np.asarray(scores)[rows, own], np.zeros(len(segments)))
    return targets
