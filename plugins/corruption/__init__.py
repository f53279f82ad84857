"""Corruptions."""

from .additive import Babble, Coloured, NoiseFile, White
from .channel import Clipping, PacketLoss, Reverb
from .feature_noise import FeatureNoise
from .jitter import Jitter
from .mpeg4 import Mpeg4
from .picture import Blur, Lighting, Occlusion, PixelNoise
from .timing import FrameDrop, Freeze, Lost, Offset

__all__ = [
    "Babble",
    "Blur",
    "Clipping",
    "Coloured",
    "FeatureNoise",
    "FrameDrop",
    "Freeze",
    "Jitter",
    "Lighting",
    "Lost",
    "Mpeg4",
    "NoiseFile",
    "Occlusion",
    "Offset",
    "PacketLoss",
    "PixelNoise",
    "Reverb",
    "White",
]
