"""Weighs experts by the measures of their streams."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from harness import Array, saved_as

from ..learning import Standardiser, fit_softmax, with_constant
from .experts import ExpertInputs

FIRST_WEIGHT = 2
"""Every expert's weight before any fit. Few examples leave the weights near it: a product of tempered streams."""
PENALTY, PENALTY_EXAMPLES = 0.05, 100
"""The penalty on the slopes, against the mean loss: the first, plus the second over the number of examples."""
INTERCEPT_EXAMPLES = 5
OWN_STREAM, BIAS = 0.3, 2
"""Factors of that penalty: for the measures of an expert's own stream, and for the classes' biases."""
EXAMPLES_PER_BIAS = 5
WARINESS = 0.7
"""The log of the trust in a stream's fitted weights falls by this for each deviation by which a measure lies outside
what the fit saw. The rest of its weight is blind: the first weight, on its uncorrected scores."""


@saved_as("harness_plugins.Weigher", "standardisers", "parameters")
@dataclass(frozen=True)
class Weigher:
    standardisers: Sequence[Standardiser]
    """For each stream's measures."""
    parameters: Array
    """`(columns of measures, experts + classes)`, or without the classes if they have no bias."""

    @classmethod
    def fit(cls, inputs: ExpertInputs, labels: Array, bias: bool) -> Self:
        standardisers = [
            Standardiser.of(measures[dead if dead.all() else ~dead])
            for measures, dead in zip(inputs.measures.swapaxes(0, 1), inputs.dead.T, strict=True)
        ]
        unfitted = cls(standardisers, np.empty(0))
        design = unfitted._design(inputs)
        _, experts, classes = design[0].shape
        columns, streams = design[1].shape[1], inputs.dead.shape[1]
        same_stream = np.arange(columns)[:, None] // (columns // streams) == _streams_of(experts, streams)
        has_bias = bias and len(labels) >= EXAMPLES_PER_BIAS * classes
        biases = np.full((columns, classes if has_bias else 0), BIAS)
        factors = np.hstack([np.where(same_stream, OWN_STREAM, 1), biases])
        penalty = factors * (PENALTY + PENALTY_EXAMPLES / len(labels))
        penalty[-1, :experts] = INTERCEPT_EXAMPLES / len(labels)
        return replace(unfitted, parameters=fit_softmax(_weighed, design, labels, penalty))

    def __call__(self, inputs: ExpertInputs) -> Array:
        return _weighed(self.parameters, *self._design(inputs))[0]

    def _design(self, inputs: ExpertInputs) -> tuple[Array, ...]:
        """`(rows, experts, classes)` gaps, `(rows, columns)` measures, and each expert's shares of fitted and
        blind weight."""
        columns, trusts = [], []
        for standardise, measures, dead in zip(
            self.standardisers, inputs.measures.swapaxes(0, 1), inputs.dead.T, strict=True
        ):
            columns += [np.where(dead[:, None], 0, standardise(measures)), dead]
            excess = np.where(dead, 0, standardise.excess(measures).max(axis=1))
            trusts.append(np.exp(-WARINESS * np.minimum(excess, 20)))
        # The last column is for the joint expert.
        trust = np.column_stack([*trusts, np.min(trusts, axis=0)])
        alive = np.column_stack([~inputs.dead, ~inputs.dead.all(axis=1)])
        streams = _streams_of(len(inputs.experts), len(trusts))
        trust = trust * np.mean(trusts, axis=0)[:, None]  # each weight reads the other streams too
        fitted, blind = (np.where(alive, share, 0)[:, streams].astype(np.float32) for share in (trust, 1 - trust))
        blind[:, ~inputs.uncorrected] = 0
        return np.stack(inputs.experts, axis=1), with_constant(np.column_stack(columns)), fitted, blind


def _streams_of(experts: int, streams: int) -> Array:
    """`(experts,)` the stream of each. A joint expert counts as a stream after the last."""
    return np.arange(experts) // (experts // streams)


def _weighed(
    parameters: Array, experts: Array, measures: Array, trust: Array, blind: Array
) -> tuple[Array, Callable[[Array], Array]]:
    """The scores, and the function that takes a gradient back to the parameters."""
    logs, biases = np.split(measures @ parameters, [experts.shape[1]], axis=1)
    fitted, mean_trust = trust * np.exp(np.minimum(logs, 6)), trust.mean(axis=1, keepdims=True)

    def backward(residuals: Array) -> Array:
        gains = (experts @ residuals[..., None])[..., 0] * fitted * -FIRST_WEIGHT
        return measures.T @ (np.hstack([gains, residuals * mean_trust]) if biases.size else gains)

    scores = (-FIRST_WEIGHT * (fitted + blind)[:, None] @ experts)[:, 0]
    if biases.size:
        scores = scores + biases * mean_trust
    return scores, backward
