"""Word HMMs with a mixture of diagonal Gaussians for each state and stream."""

from typing import Literal

from pydantic import Field

from harness import TrainingData

from ..hmms import HmmRecogniser, count_states
from .alignment import word_spans
from .vocabulary import GmmModel, train_vocabulary


class GmmHmm(HmmRecogniser):
    """Whole-word left-to-right HMMs with diagonal Gaussian mixtures, as in both papers.

    Mixtures grow by splitting, and nothing is random. In sentences a word has a state for every 25 ms of its
    median length, from 3 to 12, and a pause has three. Without times, the words are found by a flat start.
    """

    name = "gmm-hmm"
    revision = 1
    cheap = True

    gaussians: int = Field(default=4, ge=1, le=64, description="Per state and stream.")
    training: Literal["viterbi", "baum-welch"] = Field(default="viterbi", description="The final training stage.")
    variance_floor: float = Field(default=0.4, gt=0, le=1, description="As a share of the word's variance.")

    def fit(self, data: TrainingData, seed: int) -> GmmModel:
        spans = word_spans(data, self.flat_start)
        states = count_states(data, spans)
        baum_welch, forward = self.training == "baum-welch", self.scoring == "forward"
        return train_vocabulary(data, spans, states, self.gaussians, self.variance_floor, baum_welch, forward)
