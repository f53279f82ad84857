"""Recognisers."""

from .gmm_hmm import GmmHmm

__all__ = ["GmmHmm"]
