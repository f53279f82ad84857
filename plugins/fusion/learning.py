"""What the fitted and the entropy-based rules share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from harness import Array, log_posterior

MAX_ITERATIONS = 100


def probabilities(log_posteriors: Array) -> Array:
    """Floored, because arithmetic on denormal numbers is many times slower."""
    return np.exp(np.maximum(log_posteriors, -60))


def entropy(log_posteriors: Array) -> Array:
    """Nats, over the last axis."""
    floored = np.maximum(log_posteriors, -60)
    return np.maximum(-np.einsum("...s,...s->...", np.exp(floored), floored), 0)


def best_first(scores: Array, count: int) -> Array:
    """The `count` highest scores on the last axis, in falling order."""
    return np.sort(scores, axis=-1)[..., : -count - 1 : -1]


@dataclass(frozen=True)
class Standardiser:
    """Scales measures to unit variance, and holds them within the range that was seen in fitting."""

    mean: Array
    spread: Array
    low: Array
    high: Array

    @classmethod
    def of(cls, measures: Array) -> Self:
        """From `(examples, ...)`."""
        spread = measures.std(axis=0)
        return cls(
            measures.mean(axis=0), np.where(spread > 1e-6, spread, 1), measures.min(axis=0), measures.max(axis=0)
        )

    def __call__(self, measures: Array) -> Array:
        return ((np.clip(measures, self.low, self.high) - self.mean) / self.spread).astype(np.float32)


def with_constant(values: Array) -> Array:
    """`(examples, n + 1)`: a column of ones follows."""
    return np.column_stack([values, np.ones(len(values), values.dtype)])


def fit_softmax(
    model: Callable[[Array], tuple[Array, Callable[[Array], Array]]], penalty: Array, labels: Array
) -> Array:
    """The parameters, shaped like `penalty`, with the least cross-entropy plus penalty * parameter^2 / 2.

    `model(parameters)` returns `(examples, classes)` scores, and a function that takes a gradient with
    respect to these scores back to the parameters.
    """
    from scipy.optimize import minimize

    truth = np.arange(len(labels)), labels

    def loss(flat: Array) -> tuple[float, Array]:
        parameters = flat.reshape(penalty.shape)
        scores, backward = model(parameters.astype(np.float32))
        posteriors = log_posterior(scores)
        residuals = probabilities(posteriors)
        residuals[truth] -= 1
        value = (penalty * parameters**2).sum() / 2 - posteriors[truth].mean(dtype=np.float64)
        return value, (backward(residuals) / len(labels) + penalty * parameters).ravel()

    found = minimize(
        loss, np.zeros(penalty.size), jac=True, method="L-BFGS-B", options={"maxiter": MAX_ITERATIONS, "ftol": 1e-6}
    )
    return found.x.reshape(penalty.shape).astype(np.float32)
