"""Puts a PyTorch module that takes one tensor for each stream on a board."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic import Field

from harness import Array, JointModel, Labelled, Segments, Setting, StreamEvidence, TrainingData, saved_as

from ..recogniser.classifier.summary import summarise
from ..recogniser.hmms import Topology, only_clean, without_margins
from ..recogniser.networks.extras import Device, require
from ..recogniser.networks.recipe import Recipe
from ..recogniser.networks.scaling import Scaler
from ..recogniser.networks.targets import FrameTargets, frame_targets, sample_of
from ..recogniser.networks.training_set import Copy, TrainingSet

if TYPE_CHECKING:
    from torch import nn

WIDEST_FRAMES = 128
"""Frames with more dimensions, such as pixels, are reduced to this many principal components."""
STAND_IN_SHARE = 0.3
"""A model that only stands in for the fold's own, to set language weights, trains for this share of the epochs."""


class JointNetwork(JointModel):
    """A joint model that needs only `build`. The training loop, the stopping point and saving are provided.

    class Mlp(JointNetwork):
        name = "mlp"

        def build(self, widths, outputs):
            return MyModule(widths, outputs)
    """

    reads_frames: ClassVar[bool] = True
    """Whether it scores the HMM states of each frame, where the system's own recogniser does. Otherwise, and with a
    system of classifiers, each token is one frame, which summarises it, and the outputs are the classes."""

    epochs: int = Field(default=100, ge=1, le=100_000, description="The most passes over the training part.")
    learning_rate: float = Field(default=3e-3, gt=0, le=10, description="At its highest.")
    device: Device = "cpu"

    @abstractmethod
    def build(self, widths: Sequence[int], outputs: int) -> nn.Module:
        """A module whose `forward` takes a `(tokens, frames, width)` tensor for each stream, and gives
        `(tokens, frames, outputs)` logits. The inputs are standardised, and a missing stream is all zeros."""

    def recipe(self, by_frame: bool) -> Recipe:
        """Override to train in another way."""
        step_frames = 512 if by_frame else 64
        return Recipe(self.epochs, step_frames, self.learning_rate, dropped_streams=0.1, stops_early=True)

    def scaler(self, sample: Array, by_frame: bool) -> Scaler:
        """For one stream, from its clean training data."""
        return Scaler.standardising(sample, WIDEST_FRAMES if by_frame else None)

    def objection(self, setting: Setting) -> str | None:
        require(f"The joint model {self.name}", "torch")
        if setting.sentences and not (self.reads_frames and setting.hmm):
            return "decides whole tokens, and so can't recognise sentences"
        return None

    def train(self, data: TrainingData, seed: int) -> NetworkModel:
        from ..recogniser.networks.training import train

        by_frame = self.reads_frames and data.recogniser.offers == "frames"
        single = all(batch.segments[data.streams[0]].lengths.max() == 1 for batch in only_clean(data))
        reader = Reader(by_frame, single, data.framings[data.streams[0]].margin)

        def read(batch: Labelled) -> tuple[list[Array], Segments]:
            return reader([batch.frames[name] for name in data.streams], batch.segments[data.streams[0]])

        samples, segments, labels = [], [], []
        for batch in only_clean(data):
            streams, batch_segments = read(batch)
            samples.append(list(map(sample_of, streams)))
            segments.append(batch_segments)
            labels.append(batch.labels)
        scalers = [self.scaler(np.concatenate(pieces), by_frame) for pieces in zip(*samples, strict=True)]

        def scaled(batch: Labelled) -> Copy:
            streams, _ = read(batch)
            return Copy([scale(frames) for scale, frames in zip(scalers, streams, strict=True)], batch.clean)

        copies = (scaled(batch) for batch in data)
        targets = _frame_targets(data) if by_frame else None
        examples = TrainingSet.of(copies, segments, targets.states if targets else labels, seed)
        topology = targets.topology if targets else None
        log_priors = targets.log_priors if targets else np.zeros(len(data.vocabulary), np.float32)
        recipe = self.recipe(by_frame)
        if data.like and by_frame:
            recipe = replace(recipe, epochs=max(round(STAND_IN_SHARE * recipe.epochs), 1))
        build = partial(self.build_for, [scale.width for scale in scalers], len(log_priors), by_frame)
        weights = train(build, examples, recipe, seed, self.device)
        return NetworkModel(self, reader, dict(zip(data.streams, scalers, strict=True)), weights, topology, log_priors)

    def build_for(self, widths: Sequence[int], outputs: int, by_frame: bool) -> nn.Module:
        """Override this too if frames need another module than summaries do."""
        return self.build(widths, outputs)


def _frame_targets(data: TrainingData) -> FrameTargets:
    """The states that the network learns, with the settings of the system's HMMs where it has those."""
    flat_start, scoring = getattr(data.recogniser, "flat_start", False), getattr(data.recogniser, "scoring", "")
    return frame_targets(data, flat_start, scoring == "forward")


@saved_as("harness_plugins.NetworkReader", "by_frame", "single", "margin")
@dataclass(frozen=True)
class Reader:
    """Gives a network its frames: the streams' own, or one for each token that summarises it."""

    by_frame: bool
    single: bool
    """Whether the tokens are vectors, with one frame each."""
    margin: int

    def __call__(self, streams: Sequence[Array], segments: Segments) -> tuple[list[Array], Segments]:
        if self.by_frame:
            return list(streams), segments
        return [summarise(frames, segments, self.single) for frames in streams], Segments(np.ones(len(segments)))


@saved_as("harness_plugins.NetworkModel", "plugin", "reader", "scalers", "weights", "topology", "log_priors")
@dataclass(frozen=True)
class NetworkModel:
    plugin: JointNetwork
    reader: Reader
    scalers: Mapping[str, Scaler]
    """By stream, in the order in which the network takes them."""
    weights: Mapping[str, Array]
    topology: Topology | None
    """None if the outputs are the classes."""
    log_priors: Array

    def score(self, frames: Mapping[str, Array], segments: Segments, missing: Mapping[str, Array]) -> StreamEvidence:
        from ..recogniser.networks.training import log_posteriors

        streams, segments = self.reader([frames[name] for name in self.scalers], segments)
        inputs = [
            np.where(missing[name][segments.owners, None], 0, scale(values))
            for (name, scale), values in zip(self.scalers.items(), streams, strict=True)
        ]
        scores = log_posteriors(self._network, inputs, segments) - self.log_priors
        if self.topology is None:
            return StreamEvidence.of_items(self.plugin.name, scores)
        inner, rows = without_margins(segments, self.reader.margin)
        return StreamEvidence(self.plugin.name, np.empty((inner.total, 0)), scores[rows], self.topology.decoder(inner))

    @cached_property
    def _network(self) -> Any:
        from ..recogniser.networks.training import restored

        widths = [scale.width for scale in self.scalers.values()]
        build = partial(self.plugin.build_for, widths, len(self.log_priors), self.reader.by_frame)
        return restored(build, self.weights, self.plugin.device)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_network"}
