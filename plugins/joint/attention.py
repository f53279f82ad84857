"""Our own joint network."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pydantic import Field

from ..recogniser.networks.recipe import Recipe
from .network import JointNetwork

if TYPE_CHECKING:
    from torch import nn


class Joint(JointNetwork):
    """A small network with an encoder for each stream, attention over the streams, and streams dropped in training.

    At each frame, every stream's encoding gets a weight from a softmax that sees all of them, and a shared trunk reads
    the weighted sum. Where tokens have frames, the encoders and the trunk are convolutions over time, and the outputs
    are the states of word HMMs. It needs PyTorch.
    """

    name = "joint"
    revision = 1

    channels: int = Field(default=128, ge=4, le=2048, description="Of each layer.")
    dropped: float = Field(default=0.3, ge=0, lt=1, description="The chance that training drops a token's stream.")

    def build(self, widths: Sequence[int], outputs: int) -> nn.Module:
        return self.build_for(widths, outputs, by_frame=False)

    def build_for(self, widths: Sequence[int], outputs: int, by_frame: bool) -> nn.Module:
        from .attention_network import AttentionNetwork

        return AttentionNetwork(widths, outputs, self.channels, by_frame)

    def recipe(self, by_frame: bool) -> Recipe:
        step_frames = 1024 if by_frame else 128
        return Recipe(
            self.epochs,
            step_frames,
            self.learning_rate,
            clean_share=0.3,
            dropped_streams=self.dropped,
            smoothing=0.05,
            crop=200,
        )
