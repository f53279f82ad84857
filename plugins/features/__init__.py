"""Feature streams."""

from .dct import Dct, MotionHistory, RajavelDct
from .mfcc import Mfcc, RajavelMfcc
from .precomputed import Precomputed

__all__ = ["Dct", "Mfcc", "MotionHistory", "Precomputed", "RajavelDct", "RajavelMfcc"]
