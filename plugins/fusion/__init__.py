"""Fusion rules."""

from .combiners import Borda, DempsterShafer, InverseEntropy, Max, Min, Sum
from .dispersion import Dispersion
from .gate import Gate
from .posterior import Msp, Mwsp, Pum
from .product import Fixed, FixedFit, Oracle, Product
from .product_hmm import ProductHmm
from .reliability_map import ReliabilityMap
from .reliability_ratio import GaReliabilityRatio, ReliabilityRatio
from .stacking import Stacking

__all__ = [
    "Borda",
    "DempsterShafer",
    "Dispersion",
    "Fixed",
    "FixedFit",
    "GaReliabilityRatio",
    "Gate",
    "InverseEntropy",
    "Max",
    "Min",
    "Msp",
    "Mwsp",
    "Oracle",
    "Product",
    "ProductHmm",
    "Pum",
    "ReliabilityMap",
    "ReliabilityRatio",
    "Stacking",
    "Sum",
]
