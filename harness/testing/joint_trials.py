"""Made-up features of two streams for joint models."""

from dataclasses import replace

import numpy as np

from harness.arrays import Array
from harness.interfaces.joint import JointModel, JointScorer
from harness.interfaces.recogniser import Labelled, Recogniser, TrainingData
from harness.pipeline.trained_system import check_evidence
from harness.registry.discovery import Registry
from harness.registry.specs import get_plugin
from harness.segments import Segments
from harness.tasks.classes import Classes
from harness.testing.signal_trials import VOCABULARY, RecogniserTrial
from harness.testing.trials import WORDS, Case, finite


class JointTrial(RecogniserTrial):
    """Tries a joint model beside the default recogniser. The second stream is narrower, and missing in some tokens."""

    def __init__(self, plugin: JointModel) -> None:
        super().__init__(get_plugin(Registry().default(Recogniser), Recogniser))
        self.plugin = plugin

    def prepared(self, case: Case) -> JointScorer:  # type: ignore[override]
        batches = list(map(_with_two_streams, self.training_batches(case)))
        framings = dict.fromkeys(batches[0].frames, self.framing(case))
        data = TrainingData("words", VOCABULARY, framings, lambda _: iter(batches), None, self.recogniser)
        return self.plugin.train(data, 0)

    def apply(self, plugin: JointScorer, sample: tuple[Array, Segments]) -> Array:  # type: ignore[override]
        frames, segments = sample
        missing = {"first": np.zeros(len(segments), bool), "second": segments.lengths % 4 == 0}
        evidence = plugin.score(_two_streams(frames), segments, missing)
        check_evidence(evidence, Classes(), len(segments), WORDS)
        return finite(evidence.word_scores)


def _two_streams(frames: Array) -> dict[str, Array]:
    return {"first": frames[:, :3], "second": frames[:, 3:]}


def _with_two_streams(batch: Labelled) -> Labelled:
    frames = _two_streams(batch.frames["stream"])
    return replace(batch, frames=frames, segments=dict.fromkeys(frames, batch.segments["stream"]))
