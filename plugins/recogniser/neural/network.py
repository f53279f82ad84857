"""The network. It takes tokens end to end, with gaps that keep each from seeing its neighbours."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from harness import Array, Segments

if TYPE_CHECKING:
    from . import Shape

LAYERS, TAPS = 3, 5
COMPONENTS = 128
"""A larger input is reduced to this many principal ones."""


class Restraint(NamedTuple):
    dropout: float
    input_noise: float
    weight_decay: float


LIGHT, HEAVY = Restraint(0.2, 0.1, 0.1), Restraint(0.4, 0.6, 0.5)
"""The second is for inputs that are reduced, such as pixels, which a network soon learns by heart."""


class Network(nn.Module):
    centre: Tensor
    axes: Tensor

    def __init__(self, shape: "Shape", dimensions: int) -> None:
        super().__init__()
        self.dilation, self.gap = shape.dilation, TAPS // 2 * shape.dilation
        self.restraint = HEAVY if dimensions > COMPONENTS else LIGHT
        self.register_buffer("centre", torch.zeros(dimensions))
        self.register_buffer("axes", torch.zeros(dimensions, min(dimensions, COMPONENTS)))
        self.entry = nn.Linear(min(dimensions, COMPONENTS), shape.channels)
        self.norms = nn.ModuleList(nn.BatchNorm1d(shape.channels) for _ in range(LAYERS + 1))
        self.convolutions = nn.ModuleList(nn.Linear(TAPS * shape.channels, shape.channels) for _ in range(LAYERS))
        self.exit = nn.Linear(shape.channels, shape.states)

    def forward(self, frames: Tensor, segments: Segments) -> Tensor:
        """From `(frames, dimensions)` to `(frames, states)` logits."""
        places = np.arange(segments.total) + self.gap * (segments.owners + 1)
        rows, size = torch.from_numpy(places).to(frames.device), int(places[-1]) + 1 + self.gap
        taps = (rows[:, None] + torch.arange(-self.gap, self.gap + 1, self.dilation, device=frames.device)).ravel()
        inputs = (frames - self.centre) @ self.axes
        hidden = self.entry(inputs + self.restraint.input_noise * torch.randn_like(inputs) if self.training else inputs)
        for norm, convolution in zip(self.norms, self.convolutions, strict=False):
            spaced = hidden.new_zeros(size, hidden.shape[1]).index_copy(0, rows, self._activated(norm(hidden)))
            hidden = hidden + convolution(spaced.index_select(0, taps).view(len(rows), -1))
        return self.exit(self._activated(self.norms[-1](hidden)))

    def _activated(self, values: Tensor) -> Tensor:
        # Uniform draws are several times quicker than those of PyTorch's own dropout.
        share = self.restraint.dropout
        return values.relu() * (torch.rand_like(values).ge_(share).div_(1 - share) if self.training else 1)


def log_posteriors(shape: "Shape", weights: Mapping[str, Any], frames: Array, segments: Segments, device: str) -> Array:
    with torch.device("meta"):
        network = Network(shape, len(weights["centre"]))
    network.load_state_dict(
        {name: torch.tensor(values, device=device) for name, values in weights.items()}, assign=True
    )
    with torch.inference_mode():
        return network.eval()(torch.tensor(frames, device=device), segments).log_softmax(1).cpu().numpy()
