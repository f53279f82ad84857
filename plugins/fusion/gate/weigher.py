"""Weighs experts by the measures of their streams."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from harness import Array, saved_as

from ..learning import Standardiser, fit_softmax, with_constant
from .opinions import Opinions

FIRST_WEIGHT = 2
"""Of every expert, before any fit. Few examples leave the weights near it: a product of tempered streams."""
PENALTY, PENALTY_EXAMPLES = 0.05, 100
"""On the slopes, against the mean loss: the first, plus the second over the number of examples."""
INTERCEPT_EXAMPLES = 5
OWN_STREAM, BIAS = 0.3, 2
"""Factors of that penalty: for the measures of an expert's own stream, and for the classes' biases."""
EXAMPLES_PER_BIAS = 5
WARINESS = 0.7
"""The log of the trust in a stream's fitted weights falls by this for each deviation by which a measure lies outside
what the fit saw. The rest of its weight is blind: the first weight, on its own scores."""


@saved_as("harness_plugins.Weigher", "standardisers", "parameters")
@dataclass(frozen=True)
class Weigher:
    standardisers: Sequence[Standardiser]
    """For each stream's measures."""
    parameters: Array
    """`(inputs, experts + classes)`, or without the classes if they have no bias."""

    @classmethod
    def fit(cls, opinions: Opinions, labels: Array, bias: bool) -> Self:
        live = (~dead if not dead.all() else dead for dead in opinions.dead.T)
        blank = cls(
            [Standardiser.of(own[rows]) for own, rows in zip(opinions.measures.swapaxes(0, 1), live, strict=True)],
            np.empty(0),
        )
        design = experts, inputs, *_ = blank._design(opinions)
        (_, count, classes), streams = experts.shape, opinions.dead.shape[1]
        own = np.arange(inputs.shape[1])[:, None] // (inputs.shape[1] // streams) == _streams_of(count, streams)
        biases = np.full((len(own), classes * (bias and len(labels) >= EXAMPLES_PER_BIAS * classes)), BIAS)
        penalty = np.hstack([np.where(own, OWN_STREAM, 1), biases]) * (PENALTY + PENALTY_EXAMPLES / len(labels))
        penalty[-1, :count] = INTERCEPT_EXAMPLES / len(labels)
        return replace(blank, parameters=fit_softmax(_weighed, design, labels, penalty))

    def __call__(self, opinions: Opinions) -> Array:
        return _weighed(self.parameters, *self._design(opinions))[0]

    def _design(self, opinions: Opinions) -> tuple[Array, ...]:
        """`(rows, experts, classes)` gaps, `(rows, inputs)`, and each expert's shares of fitted and blind weight."""
        columns, trusts = [], []
        for standardise, measures, dead in zip(
            self.standardisers, opinions.measures.swapaxes(0, 1), opinions.dead.T, strict=True
        ):
            columns += [standardise(measures) * ~dead[:, None], dead]
            trusts.append(np.exp(-WARINESS * np.minimum(standardise.excess(measures).max(axis=1), 20) * ~dead))
        trust, alive = (
            np.column_stack([*trusts, np.min(trusts, axis=0)]),
            np.column_stack([~opinions.dead, ~opinions.dead.all(axis=1)]),
        )
        streams = _streams_of(len(opinions.experts), len(trusts))
        trust = trust * np.mean(trusts, axis=0)[:, None]  # each weight reads the other streams too
        shares = ((share * alive)[:, streams].astype(np.float32) for share in (trust, 1 - trust))
        return (
            np.stack(opinions.experts, axis=1),
            with_constant(np.column_stack(columns)),
            next(shares),
            next(shares) * opinions.given,
        )


def _streams_of(experts: int, streams: int) -> Array:
    """A joint expert counts as a stream after the last."""
    return np.arange(experts) // (experts // streams)


def _weighed(
    parameters: Array, experts: Array, inputs: Array, trust: Array, blind: Array
) -> tuple[Array, Callable[[Array], Array]]:
    """The scores, and the function that takes a gradient back to the parameters."""
    logs, biases = np.split(inputs @ parameters, [experts.shape[1]], axis=1)
    fitted, faith = trust * np.exp(np.minimum(logs, 6)), trust.mean(axis=1, keepdims=True)

    def backward(residuals: Array) -> Array:
        gains = (experts @ residuals[..., None])[..., 0] * fitted * -FIRST_WEIGHT
        return inputs.T @ (np.hstack([gains, residuals * faith]) if biases.size else gains)

    return (-FIRST_WEIGHT * (fitted + blind)[:, None] @ experts)[:, 0] + (
        biases * faith if biases.size else 0
    ), backward
