"""Turns the scores of a decision into the chance that it is right."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np

from harness.arrays import Array
from harness.errors import UserError
from harness.saving import saved_as

FARTHEST_GAPS = 20
"""A class that lies more than this many median gaps behind the best counts as only that far behind."""
LEAST_LOGIT = -80.0
RIDGE = 1.0
"""On the slopes of a sigmoid, against the summed log loss."""


class Calibration(ABC):
    @abstractmethod
    def confidence(self, scores: Array) -> Array:
        """From `Decisions.scores`, the `(tokens,)` chance that each answer is right."""

    def probabilities(self, scores: Array) -> Array:
        """From `Decisions.scores`, the `(tokens, classes)` chance of every class."""
        raise UserError("Sentences have no fixed classes. `apply` gives each decision's confidence.")


@saved_as("harness.Temperature", "sharpness", "farthest")
@dataclass(frozen=True)
class Temperature(Calibration):
    """A softmax of the classes' scores, multiplied by one number (Guo et al. 2017)."""

    sharpness: float
    """One over the temperature."""
    farthest: float = math.inf
    """The largest gap to the best score that counts. A rule may give a class minus infinity, and be wrong."""

    @classmethod
    def fit(cls, scores: Array, labels: Array) -> Self:
        gaps = scores.max(axis=1, keepdims=True) - scores
        ordinary = gaps[(gaps > 0) & (gaps < 1e20)]
        farthest = FARTHEST_GAPS * float(np.median(ordinary)) if len(ordinary) else 1.0
        return cls(fit_sharpness(-np.minimum(gaps, farthest), labels), farthest)

    def probabilities(self, scores: Array) -> Array:
        return _softmax(np.minimum(scores.max(axis=1, keepdims=True) - scores, self.farthest), self.sharpness)

    def confidence(self, scores: Array) -> Array:
        return self.probabilities(scores).max(axis=1)


def _softmax(gaps: Array, sharpness: float) -> Array:
    chances = np.exp(np.maximum(-sharpness * gaps, LEAST_LOGIT))
    return chances / (chances @ np.ones(chances.shape[1], chances.dtype))[:, None]


def fit_sharpness(scores: Array, labels: Array) -> float:
    """One over the temperature at which a softmax of finite `(examples, classes)` scores has the least log loss.

    One imagined error keeps it finite where there were none. Scores that are twice as large get half the sharpness.
    """
    if not len(labels) or not (unit := float(scores.std(axis=1).mean())):
        return 0.0
    gaps = ((scores.max(axis=1, keepdims=True) - scores) / unit).astype(np.float32)
    doubt = 1 / (len(labels) + 1)
    observed = (1 - doubt) * gaps[np.arange(len(labels)), labels].mean() + doubt * gaps.mean()
    # The loss is least where the softmax expects the gap that the true classes have. It expects less as it sharpens.
    low, high = -6.0, 8.0
    while high - low > 0.005:
        middle = (low + high) / 2
        expected = np.vdot(_softmax(gaps, math.exp(middle)), gaps) / len(labels)
        low, high = (middle, high) if expected > observed else (low, middle)
    return math.exp((low + high) / 2) / unit


@saved_as("harness.Sigmoid", "slopes", "offset")
@dataclass(frozen=True)
class Sigmoid(Calibration):
    """A logistic regression from a few measures of a decision to its being right."""

    slopes: Array
    offset: float

    @classmethod
    def fit(cls, measures: Array, right: Array) -> Self:
        """By Newton's method. One imagined error, and one imagined success, keep it finite."""
        inputs, doubt = np.column_stack([measures, np.ones(len(right))]), 1 / (len(right) + 2)
        target, ridge = np.where(right, 1 - doubt, doubt), np.diag([*[RIDGE] * measures.shape[1], 1e-3])
        weights = np.zeros(inputs.shape[1])
        for _ in range(15):
            chances = _sigmoid(inputs @ weights)
            curvature = (inputs.T * chances * (1 - chances)) @ inputs + ridge
            weights -= np.linalg.solve(curvature, inputs.T @ (chances - target) + ridge @ weights)
        return cls(weights[:-1], float(weights[-1]))

    def confidence(self, scores: Array) -> Array:
        return _sigmoid(scores @ self.slopes + self.offset)


def _sigmoid(logits: Array) -> Array:
    return np.exp(-np.logaddexp(0, -logits))


def calibration_error(confidence: Array, right: Array, bins: int = 10) -> float:
    """The mean gap between confidence and accuracy, over bins of equal width (Naeini et al. 2015)."""
    places = np.minimum(confidence * bins, bins - 1).astype(int)
    return float(np.abs(np.bincount(places, confidence - right)).sum() / len(right))
