"""Fusion rules."""

from .posterior import Msp, Mwsp, Pum
from .product import Fixed, FixedFit, Oracle, Product
from .reliability_ratio import GaReliabilityRatio, ReliabilityRatio
