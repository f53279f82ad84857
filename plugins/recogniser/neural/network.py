"""One stream's network: residual convolutions over time."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from ..networks.layers import Dropout, TimeConvolution, normalised

if TYPE_CHECKING:
    from . import Shape

LAYERS = 3


class Network(nn.Module):
    def __init__(self, shape: Shape, width: int, dropout: float = 0, input_noise: float = 0) -> None:
        super().__init__()
        self.dropout, self.input_noise = Dropout(dropout), input_noise
        self.entry = nn.Linear(width, shape.channels)
        self.norms = nn.ModuleList(nn.BatchNorm1d(shape.channels) for _ in range(LAYERS + 1))
        self.convolutions = nn.ModuleList(TimeConvolution(shape.channels, shape.dilation) for _ in range(LAYERS))
        self.exit = nn.Linear(shape.channels, shape.states)

    def forward(self, frames: Tensor) -> Tensor:
        """From `(tokens, frames, width)` to `(tokens, frames, states)` logits."""
        hidden = self.entry(frames + self.input_noise * torch.randn_like(frames) if self.training else frames)
        for norm, convolution in zip(self.norms, self.convolutions, strict=False):
            hidden = hidden + convolution(self._activated(norm, hidden))
        return self.exit(self._activated(self.norms[-1], hidden))

    def _activated(self, norm: nn.Module, values: Tensor) -> Tensor:
        return self.dropout(normalised(norm, values).relu())
