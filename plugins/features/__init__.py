"""Feature streams."""

from .dct import Dct, MotionHistory, RajavelDct
from .lda import DctLda, MfccLda
from .mfcc import Filterbank, Mfcc, RajavelMfcc
from .pixels import Pixels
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
