"""Feature streams."""

from .dct import Dct, MotionHistory, RajavelDct
from .lda import DctLda, MfccLda
from .mfcc import Mfcc, RajavelMfcc
from .precomputed import Precomputed

__all__ = ["Dct", "DctLda", "Mfcc", "MfccLda", "MotionHistory", "Precomputed", "RajavelDct", "RajavelMfcc"]
