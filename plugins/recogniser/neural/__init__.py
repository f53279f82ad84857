"""A small network for each stream, which scores the states of word HMMs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import Field

from harness import Array, Framing, Segments, StreamEvidence, Task, TrainingData, saved_as

from ..extras import Device, require, torch_device
from ..gmm_hmm.alignment import word_spans
from ..hmms import HmmRecogniser, Topology, count_states, staying

CONTEXT_SECONDS = 0.24
"""On each side of a frame."""


class Neural(HmmRecogniser):
    """Temporal convolutions that give each frame's posterior over the states of all words.

    score(s) = log P(s|X) - log P(s)

    Each word's frames are shared evenly among its states. Each pass shows every token once, clean or in one
    of its corrupted copies. Training stops when a held-out tenth of the tokens no longer gains, and keeps a
    running average of the weights. It needs PyTorch.
    """

    name = "neural"
    revision = 1

    channels: int = Field(default=128, ge=4, le=2048, description="Of each layer.")
    epochs: int = Field(default=60, ge=1, le=10_000, description="The most passes over the training part.")
    device: Device = "cpu"

    def front_end(self) -> None:
        require(self.name, "torch")

    def framing(self, rate: float, seconds: float, task: Task) -> Framing:
        margin = round(CONTEXT_SECONDS * rate) if task == "words" and round(seconds * rate) > 1 else 0
        return Framing(rate, super().framing(rate, seconds, task).shortest, margin)

    def fit(self, data: TrainingData, seed: int) -> "NeuralModel":
        from .training import train

        spans = word_spans(data, self.flat_start)
        states = Segments(count_states(data, spans))
        targets, visits = [], np.zeros(len(states))
        for own in spans:
            segments, rows = own.rows()
            targets.append(np.full(rows.max(initial=0) + 1, -1))
            targets[-1][rows] = states.bounds[own.labels][segments.owners] + segments.parts(states.lengths[own.labels])
            visits += np.bincount(own.labels, minlength=len(states))
        frames = np.bincount(np.concatenate(targets) + 1, minlength=states.total + 1)[1:]
        shape = Shape(
            self.channels, states.total, max(round(CONTEXT_SECONDS * data.framings[data.streams[0]].rate / 6), 1)
        )
        weights = {
            stream: train(
                data.of(stream), targets, shape, self.epochs, seed, torch_device(self.device), (n, len(data.streams))
            )
            for n, stream in enumerate(data.streams)
        }
        topology = Topology(
            data.vocabulary, states.lengths, staying(visits[states.owners], 1.0 * frames), self.scoring == "forward"
        )
        priors = np.log(np.maximum(frames, frames.mean() * (frames == 0)) / frames.sum()).astype(np.float32)
        return NeuralModel(topology, shape, weights, priors, data.framings[data.streams[0]].margin, self.device)


@saved_as("harness_plugins.Shape", "channels", "states", "dilation")
@dataclass(frozen=True)
class Shape:
    channels: int
    states: int
    dilation: int
    """Frames between a convolution's taps."""


@saved_as("harness_plugins.NeuralModel", "topology", "shape", "weights", "log_priors", "margin", "device")
@dataclass(frozen=True)
class NeuralModel:
    topology: Topology
    shape: Shape
    weights: Mapping[str, Mapping[str, Any]]
    """By stream, then by PyTorch's names."""
    log_priors: Array
    margin: int
    device: str

    def score(self, stream: str, frames: Array, segments: Segments) -> StreamEvidence:
        from .network import log_posteriors

        inner = Segments(segments.lengths - 2 * self.margin)
        rows = segments.bounds[inner.owners] + self.margin + inner.positions
        scores = log_posteriors(self.shape, self.weights[stream], frames, segments, torch_device(self.device))[rows]
        return StreamEvidence(stream, frames[rows], scores - self.log_priors, self.topology.decoder(inner))
