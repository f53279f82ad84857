"""Recognisers."""

from .classifier import Classifier
from .ctc import Ctc
from .gmm_hmm import GmmHmm
from .neural import Neural

__all__ = ["Classifier", "Ctc", "GmmHmm", "Neural"]
