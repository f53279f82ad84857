"""Wraps a trained PyTorch model as a recogniser. `train_model.py` makes the file that it reads."""

from pathlib import Path

import torch

from harness import Audio, Recogniser, StreamEvidence


class OwnModel(Recogniser):
    name = "own-model"
    acts_on = Audio
    learns = False

    weights: Path
    """A TorchScript module from `(frames, dimensions)` to a logit for each of its `words`."""

    def fit(self, data, seed):
        return Scorer(torch.jit.load(self.weights).eval(), data.vocabulary)


class Scorer:
    def __init__(self, network, vocabulary):
        self.network, self.columns = network, [network.words.index(word) for word in vocabulary]

    @torch.inference_mode()
    def score(self, stream, frames, segments):
        logits = torch.stack([self.network(torch.tensor(token)) for token in segments.split(frames)])
        return StreamEvidence.of_items(stream, logits[:, self.columns].numpy())
