"""Pieces of the built-in networks. Tensors are `(tokens, frames, channels)`."""

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d

TAPS = 5


class Dropout(nn.Module):
    """Dropout by uniform draws, which is several times quicker than PyTorch's."""

    def __init__(self, share: float) -> None:
        super().__init__()
        self.share = share

    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and self.share):
            return values
        return values * torch.rand_like(values).ge_(self.share).div_(1 - self.share)


def normalised(norm: nn.Module, values: Tensor) -> Tensor:
    return norm(values.flatten(0, 1)).view(values.shape)


class TimeConvolution(nn.Linear):
    """Reads five frames around each, `dilation` apart. Zeros lie beyond a token's ends."""

    def __init__(self, channels: int, dilation: int) -> None:
        super().__init__(TAPS * channels, channels)
        self.dilation = dilation

    def forward(self, input: Tensor) -> Tensor:
        # As pictures of one row with the channels last, neither the values nor the weights need to be copied.
        kernel = self.weight.view(self.out_features, 1, TAPS, -1).permute(0, 3, 1, 2)
        padding, dilation = (0, TAPS // 2 * self.dilation), (1, self.dilation)
        pictures = input[:, None].permute(0, 3, 1, 2)
        return conv2d(pictures, kernel, self.bias, 1, padding, dilation).permute(0, 2, 3, 1)[:, 0]
