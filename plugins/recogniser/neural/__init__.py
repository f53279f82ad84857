"""A small network for each stream, which scores the states of word HMMs."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from harness import Array, Framing, Segments, StreamEvidence, Task, TrainingData, saved_as

from ..hmms import HmmRecogniser, Topology, only_clean, without_margins
from ..networks.extras import Device, require
from ..networks.recipe import Recipe
from ..networks.scaling import Scaler
from ..networks.targets import FrameTargets, frame_targets, sample_of
from ..networks.training_set import Copy, TrainingSet

CONTEXT_SECONDS = 0.24
"""How far the network sees on each side of a frame."""
COMPONENTS = 128
"""A larger input is reduced to this many principal ones."""


class Restraint(NamedTuple):
    dropout: float
    input_noise: float
    weight_decay: float


LIGHT, HEAVY = Restraint(0.2, 0.1, 0.1), Restraint(0.4, 0.6, 0.5)
"""`HEAVY` is for inputs that are reduced, such as pixels, which a network soon learns by heart."""


class Neural(HmmRecogniser):
    """Temporal convolutions that give each frame's posterior over the states of all words.

    score(s) = log P(s|X) - log P(s)

    It learns the states that Gaussian mixtures align to the clean frames. Each pass shows every token once, clean or
    in one of its corrupted copies, and the result is a running average of the weights. It needs PyTorch.
    """

    name = "neural"
    revision = 2
    isolated = True

    channels: int = Field(default=128, ge=4, le=2048, description="Of each layer.")
    epochs: int = Field(default=60, ge=1, le=10_000, description="Passes over the training part.")
    device: Device = "cpu"

    def front_end(self) -> None:
        require(f"The recogniser {self.name}", "torch")

    def framing(self, rate: float, seconds: float, task: Task) -> Framing:
        margin = round(CONTEXT_SECONDS * rate) if task == "words" and round(seconds * rate) > 1 else 0
        return Framing(rate, super().framing(rate, seconds, task).shortest, margin)

    def fit(self, data: TrainingData, seed: int) -> NeuralModel:
        targets = frame_targets(data, self.flat_start, self.scoring == "forward")
        framing = data.framings[data.streams[0]]
        shape = Shape(self.channels, len(targets.log_priors), max(round(CONTEXT_SECONDS * framing.rate / 6), 1))
        weights = {
            stream: self._trained(data.of(stream), targets, shape, seed, (number, len(data.streams)))
            for number, stream in enumerate(data.streams)
        }
        return NeuralModel(targets.topology, shape, weights, targets.log_priors, framing.margin, self.device)

    def _trained(
        self, data: TrainingData, targets: FrameTargets, shape: Shape, seed: int, part: tuple[int, int]
    ) -> dict[str, Array]:
        from ..networks.training import train
        from .network import Network

        (stream,) = data.streams
        clean = [(sample_of(batch.frames[stream]), batch.segments[stream]) for batch in only_clean(data)]
        scale = Scaler.standardising(np.concatenate([sample for sample, _ in clean]), COMPONENTS)
        copies = (Copy([scale(batch.frames[stream])], batch.clean) for batch in data)
        examples = TrainingSet.of(copies, [segments for _, segments in clean], targets.states, seed)
        restraint = HEAVY if scale.width < len(scale.centre) else LIGHT
        recipe = Recipe(self.epochs, weight_decay=restraint.weight_decay, mixup=0.4, smoothing=0.05)
        build = partial(Network, shape, scale.width, restraint.dropout, restraint.input_noise)
        weights = train(build, examples, recipe, seed, self.device, part)
        return weights | {"centre": scale.centre, "axes": scale.axes}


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
    weights: Mapping[str, Mapping[str, Array]]
    """By stream, then by PyTorch's names. `centre` and `axes` are those of its `Scaler`."""
    log_priors: Array
    margin: int
    device: str

    def score(self, stream: str, frames: Array, segments: Segments) -> StreamEvidence:
        from ..networks.training import log_posteriors

        scale, network = self._networks[stream]
        inner, rows = without_margins(segments, self.margin)
        scores = log_posteriors(network, [scale(frames)], segments)[rows]
        return StreamEvidence(stream, frames[rows], scores - self.log_priors, self.topology.decoder(inner))

    @cached_property
    def _networks(self) -> dict[str, tuple[Scaler, Any]]:
        from ..networks.training import restored
        from .network import Network

        networks = {}
        for stream, weights in self.weights.items():
            scale = Scaler(weights["centre"], weights["axes"])
            layers = {name: values for name, values in weights.items() if "." in name}
            networks[stream] = (scale, restored(partial(Network, self.shape, scale.width), layers, self.device))
        return networks

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_networks"}
