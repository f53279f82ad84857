"""Puts a PyTorch module on a board: `bench run --plugin own_joint_model.py --fusion concat-mlp,early,product`."""

import torch
from harness_plugins.joint import JointNetwork


class Mlp(torch.nn.Module):
    def __init__(self, widths, outputs, channels):
        super().__init__()
        self.layers = torch.nn.Sequential(
            torch.nn.Linear(sum(widths), channels),
            torch.nn.ReLU(),
            torch.nn.Dropout(0.2),
            torch.nn.Linear(channels, outputs),
        )

    def forward(self, *streams):
        """From a (tokens, frames, width) tensor for each stream to (tokens, frames, outputs) logits."""
        return self.layers(torch.cat(streams, dim=2))


class ConcatMlp(JointNetwork):
    """One hidden layer on the streams' concatenated features."""

    name = "concat-mlp"
    channels: int = 128

    def build(self, widths, outputs):
        return Mlp(widths, outputs, self.channels)
