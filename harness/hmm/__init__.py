"""Whole-word GMM-HMMs: models, training and decoding."""
