"""Corruptions."""

from .additive import Babble, BandNoise, Coloured, NoiseFile, White
from .channel import Clipping, PacketLoss, Reverb
from .jitter import Jitter
from .mpeg4 import Mpeg4
from .picture import Blur, Lighting, Occlusion, PixelNoise
from .sensors import Conflict, Drift, FeatureNoise, Gain, Spikes, Stuck, Turned
from .timing import FrameDrop, Freeze, Lost, Offset

__all__ = [
    "Babble",
    "BandNoise",
    "Blur",
    "Clipping",
    "Coloured",
    "Conflict",
    "Drift",
    "FeatureNoise",
    "FrameDrop",
    "Freeze",
    "Gain",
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
    "Spikes",
    "Stuck",
    "Turned",
    "White",
]
