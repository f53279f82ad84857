"""Wraps a trained PyTorch model as a recogniser. `train_model.py` makes the file that it reads."""

from pathlib import Path

import torch

from harness import Audio, Recogniser, StreamEvidence


class Network(torch.nn.Module):
    """Yours goes here. This one maps `(frames, dimensions)` to a logit for each word."""

    def __init__(self, words):
        super().__init__()
        self.words, self.exit = words, torch.nn.Linear(6 * 33, len(words))

    def forward(self, frames):
        return self.exit(torch.nn.functional.adaptive_avg_pool1d(frames.T, 6).ravel())


class OwnModel(Recogniser):
    name = "own-model"
    acts_on = Audio
    learns = False

    weights: Path
    """A checkpoint with the network's `words` and `state`."""

    def fit(self, data, seed):
        checkpoint = torch.load(self.weights)
        network = Network(checkpoint["words"])
        network.load_state_dict(checkpoint["state"])
        return Scorer(network.eval(), data.vocabulary)


class Scorer:
    def __init__(self, network, vocabulary):
        self.network, self.columns = network, [network.words.index(word) for word in vocabulary]

    @torch.inference_mode()
    def score(self, stream, frames, segments):
        logits = torch.stack([self.network(torch.tensor(token)) for token in segments.split(frames)])
        return StreamEvidence.of_items(stream, logits[:, self.columns].numpy())
