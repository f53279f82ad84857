"""Recognisers."""

from .classifier import Classifier
from .ctc import Ctc
from .gmm_hmm import GmmHmm
from .neural import Neural
from .seq2seq import Seq2Seq

__all__ = ["Classifier", "Ctc", "GmmHmm", "Neural", "Seq2Seq"]
