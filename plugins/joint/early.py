"""Early fusion: one recogniser on the streams' features, side by side."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from harness import Array, JointModel, Labelled, Segments, StreamEvidence, TrainingData, saved_as

from ..recogniser.hmms import only_clean


class Early(JointModel):
    """The system's own recogniser, trained on the streams' concatenated features.

    The streams come at the frame rate of the fastest. Where one carries no signal, its mean stands in for it.
    """

    name = "early"
    revision = 1

    def train(self, data: TrainingData, seed: int) -> EarlyModel:
        def concatenated(_: Sequence[str]) -> Iterator[Labelled]:
            for batch in data:
                frames = np.hstack([batch.frames[name] for name in data.streams])
                yield replace(batch, frames={self.name: frames}, segments={self.name: batch.segments[data.streams[0]]})

        batch_means: dict[str, list[Array]] = {name: [] for name in data.streams}
        for batch in only_clean(data):
            for name in data.streams:
                batch_means[name].append(batch.frames[name].mean(axis=0))
        framings = {self.name: data.framings[data.streams[0]]}
        like = data.like.model if data.like else None
        model = data.recogniser.fit(replace(data, framings=framings, batches=concatenated, like=like), seed)
        return EarlyModel(self.name, model, {name: np.mean(means, axis=0) for name, means in batch_means.items()})


@saved_as("harness_plugins.EarlyModel", "stream", "model", "means")
@dataclass(frozen=True)
class EarlyModel:
    stream: str
    model: Any
    means: Mapping[str, Array]
    """Each stream's mean frame, in the order in which they are concatenated."""

    def score(self, frames: Mapping[str, Array], segments: Segments, missing: Mapping[str, Array]) -> StreamEvidence:
        filled = [
            np.where(missing[name][segments.owners, None], mean, frames[name]) for name, mean in self.means.items()
        ]
        return self.model.score(self.stream, np.hstack(filled), segments)
