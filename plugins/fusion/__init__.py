"""Fusion rules."""

from .adapt import Adapt
from .combiners import Borda, DempsterShafer, InverseEntropy, Max, Median, Min, Sum
from .dispersion import Dispersion
from .evidential import Ecml, MeanEvidence, Qmf, Tmc
from .gate import Gate
from .min_entropy import MinEntropy
from .posterior import Msp, Mwsp, Pum
from .product import Fixed, FixedFit, Oracle, Product
from .product_hmm import ProductHmm
from .reliability_map import ReliabilityMap
from .reliability_ratio import GaReliabilityRatio, ReliabilityRatio
from .stacking import Stacking
from .transcripts import Mbr, Rover
from .vote import Vote

__all__ = [
    "Adapt",
    "Borda",
    "DempsterShafer",
    "Dispersion",
    "Ecml",
    "Fixed",
    "FixedFit",
    "GaReliabilityRatio",
    "Gate",
    "InverseEntropy",
    "Max",
    "Mbr",
    "MeanEvidence",
    "Median",
    "Min",
    "MinEntropy",
    "Msp",
    "Mwsp",
    "Oracle",
    "Product",
    "ProductHmm",
    "Pum",
    "Qmf",
    "ReliabilityMap",
    "ReliabilityRatio",
    "Rover",
    "Stacking",
    "Sum",
    "Tmc",
    "Vote",
]
