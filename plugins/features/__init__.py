"""Feature streams."""

from .dct import Dct, MotionHistory, Pixels, RajavelDct
from .lda import DctLda, MfccLda
from .mfcc import Filterbank, Mfcc, RajavelMfcc
from .precomputed import Precomputed

__all__ = [
    "Dct",
    "DctLda",
    "Filterbank",
    "Mfcc",
    "MfccLda",
    "MotionHistory",
    "Pixels",
    "Precomputed",
    "RajavelDct",
    "RajavelMfcc",
]
