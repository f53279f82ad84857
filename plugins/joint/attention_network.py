"""The module behind `joint`."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from ..recogniser.networks.layers import Dropout, TimeConvolution

DROPOUT, INPUT_NOISE = 0.2, 0.2
FRAME_STRIDE = 2
ATTENTION_WIDTH = 32


class Block(nn.Module):
    """A residual layer: a convolution over time, or one that reads each frame alone."""

    def __init__(self, channels: int, over_time: bool, dilation: int = 1) -> None:
        super().__init__()
        self.norm, self.dropout = nn.LayerNorm(channels), Dropout(DROPOUT)
        self.layer = TimeConvolution(channels, dilation) if over_time else nn.Linear(channels, channels)

    def forward(self, hidden: Tensor) -> Tensor:
        return hidden + self.layer(self.dropout(self.norm(hidden).relu()))


class AttentionNetwork(nn.Module):
    def __init__(self, widths: Sequence[int], outputs: int, channels: int, by_frame: bool) -> None:
        super().__init__()
        self.stride, self.dropout = FRAME_STRIDE if by_frame else 1, Dropout(DROPOUT)
        self.encoders = nn.ModuleList(
            nn.Sequential(nn.Linear(self.stride * width, channels), Block(channels, by_frame), nn.LayerNorm(channels))
            for width in widths
        )
        self.keys, self.query = nn.Linear(channels, ATTENTION_WIDTH), nn.Linear(channels, ATTENTION_WIDTH, bias=False)
        self.attention = nn.Linear(ATTENTION_WIDTH, 1)
        blocks = (Block(channels, by_frame, dilation=2) for _ in range(2))
        self.trunk = nn.Sequential(*blocks, nn.LayerNorm(channels), nn.ReLU())
        self.exit = nn.Linear(channels, outputs)

    def forward(self, *streams: Tensor) -> Tensor:
        frames = streams[0].shape[1]
        present = torch.stack([stream.flatten(1).any(1) for stream in streams])[..., None, None]
        encoders = zip(self.encoders, streams, strict=True)
        encoded = torch.stack([encode(self._strided(stream)) for encode, stream in encoders])
        mean = (encoded * present).sum(0) / present.sum(0).clamp(min=1)
        scores = self.attention(torch.tanh(self.keys(encoded) + self.query(mean)))
        weights = scores.masked_fill(~present, -30).softmax(0)
        logits = self.exit(self.dropout(self.trunk((weights * encoded).sum(0))))
        return logits.repeat_interleave(self.stride, 1)[:, :frames] if self.stride > 1 else logits

    def _strided(self, frames: Tensor) -> Tensor:
        """Joins each `stride` frames into one, as neighbours say much the same. Training adds noise first."""
        if self.training:
            frames = frames + INPUT_NOISE * torch.randn_like(frames)
        padded = pad(frames, (0, 0, 0, -frames.shape[1] % self.stride))
        return padded.reshape(len(frames), -1, self.stride * frames.shape[2])
