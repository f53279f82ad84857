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
"""The penalty on a sigmoid's slopes, relative to the summed log loss."""
IMAGINED_ERRORS = 0.5
NEWTON_STEPS, TOLERANCE = 30, 1e-5


class Calibration(ABC):
    @abstractmethod
    def confidence(self, scores: Array) -> Array:
        """From `Decisions.scores`, the `(tokens,)` chance that each answer is right."""

    def probabilities(self, scores: Array) -> Array:
        """From `Decisions.scores`, the `(tokens, classes)` chance of every class."""
        raise UserError("Sentences have no fixed classes. `apply` gives each decision's confidence.")


@saved_as("harness.Temperature", "sharpness", "farthest", "offsets")
@dataclass(frozen=True)
class Temperature(Calibration):
    """A softmax of the classes' scores, multiplied by one number (Guo et al. 2017)."""

    sharpness: float
    """One over the temperature."""
    farthest: float = math.inf
    """The largest gap to the best score that counts. A rule may give a class minus infinity, and be wrong."""
    offsets: Array | None = None
    """`(classes,)`, added after that. For uneven classes, they supply as much of the prior as the scores lack."""

    @classmethod
    def fit(cls, scores: Array, labels: Array, leaning: Array | None = None) -> Self:
        """Minimise the log loss. The offsets are a fitted multiple of the `(classes,)` `leaning`, if there is one."""
        gaps = _gaps(scores)
        ordinary = gaps[(gaps > 0) & (gaps < 1e20)]
        farthest = FARTHEST_GAPS * float(np.median(ordinary)) if len(ordinary) else 1.0
        if leaning is None:
            return cls(fit_sharpness(-np.minimum(gaps, farthest), labels), farthest)
        terms = np.stack([-np.minimum(gaps, farthest), np.broadcast_to(leaning, gaps.shape)])
        sharpness, share = _fit_weights(terms, labels).tolist()
        return cls(sharpness, farthest, share * leaning)

    def logits(self, scores: Array) -> Array:
        logits = -self.sharpness * np.minimum(_gaps(scores), self.farthest)
        return logits if self.offsets is None else logits + self.offsets

    def probabilities(self, scores: Array) -> Array:
        return _softmax(self.logits(scores))

    def confidence(self, scores: Array) -> Array:
        return self.probabilities(scores)[np.arange(len(scores)), scores.argmax(axis=1)]


def _gaps(scores: Array) -> Array:
    """How far each class lies below its row's best. numpy's `max` along short rows is slower than its `argmax`."""
    return scores[np.arange(len(scores)), scores.argmax(axis=1), None] - scores


def _softmax(logits: Array) -> Array:
    chances = np.exp(np.maximum(-_gaps(logits), LEAST_LOGIT))
    return chances / (chances @ np.ones(chances.shape[1], chances.dtype))[:, None]


def fit_sharpness(scores: Array, labels: Array, offsets: Array | None = None) -> float:
    """One over the temperature at which a softmax of finite `(examples, classes)` scores has the least log loss.

    Any `(classes,)` offsets are added after the temperature. Scores that are twice as large get half the sharpness.
    """
    return max(float(_fit_weights(scores[None], labels, offsets)[0]), 0.0)


def _fit_weights(terms: Array, labels: Array, offsets: Array | None = None) -> Array:
    """The weights of `(terms, examples, classes)` scores whose weighted sum has the least log loss, by Newton's method.

    Half an imagined error, for the nearest rival, keeps them finite where there were none.
    """
    weights, count = np.zeros(len(terms)), len(labels)
    if not count:
        return weights
    centred = terms - (terms @ np.full(terms.shape[2], 1 / terms.shape[2]))[..., None]
    sizes = np.sqrt(np.einsum("tec,tec->t", centred, centred) / centred[0].size) + 1e-300
    centred = (centred / sizes[:, None, None]).astype(np.float32)
    flat, ones = centred.reshape(len(terms), -1), np.ones(terms.shape[2], np.float32)
    examples, rivals = np.arange(count), centred[0].copy()
    rivals[examples, labels] = -np.inf
    true = centred[:, examples, labels].mean(axis=1, dtype=np.float64)
    nearest = centred[:, examples, rivals.argmax(axis=1)].mean(axis=1, dtype=np.float64)
    observed = true + (nearest - true) * IMAGINED_ERRORS / (count + 1)
    for _ in range(NEWTON_STEPS):
        logits = (weights.astype(np.float32) @ flat).reshape(count, -1)
        weighted = centred * _softmax(logits if offsets is None else logits + offsets.astype(np.float32))
        means = (weighted @ ones).astype(np.float64)
        curvature = (weighted.reshape(len(terms), -1) @ flat.T - means @ means.T) / count
        slope = observed - means.mean(axis=1)
        step = np.linalg.solve(curvature + 1e-6 * np.eye(len(terms)), slope)
        # Where the loss is nearly straight, Newton's step would overshoot.
        longest = max(2.0, float(np.abs(weights).max()))
        weights += step * min(1, longest / max(np.abs(step).max(), 1e-30))
        if slope @ step < TOLERANCE / math.sqrt(count):
            break
    return np.where(sizes > 1e-200, weights / sizes, 0)


@saved_as("harness.Sigmoid", "slopes", "offset")
@dataclass(frozen=True)
class Sigmoid(Calibration):
    """A logistic regression from a few measures of a decision to its being right."""

    slopes: Array
    offset: float

    @classmethod
    def fit(cls, measures: Array, right: Array) -> Self:
        """Fit by Newton's method. One imagined error, and one imagined success, keep the weights finite."""
        inputs = np.column_stack([measures, np.ones(len(right))])
        doubt = 1 / (len(right) + 2)
        target = np.where(right, 1 - doubt, doubt)
        ridge = np.diag([*[RIDGE] * measures.shape[1], 1e-3])
        weights = np.zeros(inputs.shape[1])
        for _ in range(15):
            chances = sigmoid(inputs @ weights)
            curvature = (inputs.T * chances * (1 - chances)) @ inputs + ridge
            weights -= np.linalg.solve(curvature, inputs.T @ (chances - target) + ridge @ weights)
        return cls(weights[:-1], float(weights[-1]))

    def confidence(self, scores: Array) -> Array:
        return sigmoid(scores @ self.slopes + self.offset)


def sigmoid(logits: Array) -> Array:
    return np.exp(-np.logaddexp(0, -logits))


def calibration_error(confidence: Array, right: Array, bins: int = 10) -> float:
    """The mean gap between confidence and accuracy, over bins of equal width (Naeini et al. 2015)."""
    places = np.minimum(confidence * bins, bins - 1).astype(int)
    return float(np.abs(np.bincount(places, confidence - right)).sum() / len(right))
