"""What the fitted and the entropy-based rules share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from harness import Array, Decoder, Evidence, StreamEvidence, log_posterior, saved_as

MAX_ITERATIONS = 60
PARTS = 4
"""Development data is cut into this many, of which one is held out."""

type Model = Callable[..., tuple[Array, Callable[[Array], Array]]]
"""`model(parameters, *data)` gives `(examples, classes)` scores, and takes their gradient back to the parameters."""


def probabilities(log_posteriors: Array) -> Array:
    """Floored, because arithmetic on denormal numbers is many times slower."""
    return np.exp(np.maximum(log_posteriors, -60))


def entropy(log_posteriors: Array) -> Array:
    """Nats, over the last axis."""
    floored = np.maximum(log_posteriors, -60)
    return np.maximum(-np.einsum("...s,...s->...", np.exp(floored), floored), 0)


def row_maxima(values: Array) -> Array:
    """numpy's own reduction along short rows spends most of its time on starting each."""
    return np.maximum.reduceat(values.ravel(), np.arange(0, values.size, values.shape[1]))


def best_first(scores: Array, count: int) -> Array:
    """The `count` highest scores on the last axis, in falling order."""
    return np.sort(scores, axis=-1)[..., : -count - 1 : -1]


class CandidatesAsClasses(Decoder):
    """The decoder of a stream that `with_frames` has given frames. A column is another sentence for each token."""


def with_frames(stream: StreamEvidence) -> StreamEvidence:
    """The stream itself, unless it has no frames. Its scores for a token's candidates then serve as one frame."""
    if stream.frame_scores.size:
        return stream
    decoder = CandidatesAsClasses.for_items(*stream.word_scores.shape)
    return StreamEvidence(stream.name, stream.features, stream.word_scores, decoder, missing=stream.missing)


def gaps_per_frame(evidence: Evidence) -> Array:
    """`(tokens, streams, words)`: how far each word's score per frame lies below the stream's best."""
    gaps = [
        (s.word_scores.max(axis=1, keepdims=True) - s.word_scores) / s.decoder.lengths[:, None]
        for s in evidence.streams
    ]
    return np.stack(gaps, axis=1, dtype=np.float32)


def typical(gaps: Array) -> Array:
    """From `(examples, streams, classes)` gaps, `(streams, 1)` medians of those above 0, which no outlier moves."""
    sample = gaps[:: gaps.size // 1_000_000 + 1].swapaxes(0, 1)
    return np.array([[np.median(own[own > 0]) if own.any() else 1] for own in sample], np.float32)


def parts_of(evidence: Evidence) -> Array:
    """`(tokens,)` from 0 to `PARTS` - 1. Copies of a token share theirs, and so may a speaker's tokens."""
    return (np.arange(len(evidence.streams[0].decoder.lengths)) if evidence.groups is None else evidence.groups) % PARTS


@saved_as("harness_plugins.Standardiser", "mean", "spread", "low", "high")
@dataclass(frozen=True)
class Standardiser:
    """Scales measures to unit variance, and holds them within the range of nearly all that were seen in fitting."""

    mean: Array
    spread: Array
    low: Array
    high: Array

    @classmethod
    def of(cls, measures: Array) -> Self:
        """From `(examples, ...)`."""
        low, high = np.quantile(measures, [0.005, 0.995], axis=0).astype(np.float32)
        held = np.clip(measures, low, high)
        return cls(held.mean(axis=0), np.where(high - low > 1e-5, held.std(axis=0), 1), low, high)

    def excess(self, measures: Array) -> Array:
        """Deviations outside the range."""
        return np.abs(measures - np.clip(measures, self.low, self.high)) / self.spread

    def __call__(self, measures: Array) -> Array:
        return ((np.clip(measures, self.low, self.high) - self.mean) / self.spread).astype(np.float32)


def with_constant(values: Array) -> Array:
    """`(examples, n + 1)`: a column of ones follows."""
    return np.column_stack([values, np.ones(len(values), values.dtype)])


def cross_entropy(scores: Array, labels: Array) -> float:
    return -float(log_posterior(scores)[np.arange(len(labels)), labels].mean(dtype=np.float64))


def fit_softmax(
    model: Model, data: Sequence[Array], labels: Array, penalty: Array, start: Array | None = None
) -> Array:
    """The parameters, shaped like `penalty`, with the least cross-entropy plus penalty * parameter^2 / 2."""
    from scipy.optimize import minimize

    truth = np.arange(len(labels)), labels

    def loss(flat: Array) -> tuple[float, Array]:
        parameters = flat.reshape(penalty.shape)
        scores, backward = model(parameters.astype(np.float32), *data)
        posteriors = log_posterior(scores)
        value = (penalty * parameters**2).sum() / 2 - posteriors[truth].mean(dtype=np.float64)
        residuals = probabilities(posteriors)
        residuals[truth] -= 1
        return value, (backward(residuals) / len(labels) + penalty * parameters).ravel()

    first = np.zeros(penalty.size) if start is None else start.ravel()
    found = minimize(loss, first, jac=True, method="L-BFGS-B", options={"maxiter": MAX_ITERATIONS, "ftol": 1e-5})
    return found.x.reshape(penalty.shape).astype(np.float32)


def fit_held_out(
    model: Model, data: Sequence[Array], labels: Array, parts: Array, penalties: Sequence[Array]
) -> tuple[Array, int]:
    """`fit_softmax`, and the place of its penalty. They weaken for as long as that helps on a held-out part."""
    held, best, start, place = parts == parts[0], np.inf, None, 0
    if len(penalties) > 1 and not held.all():
        learned, judged = ([values[rows] for values in data] for rows in (~held, held))
        for number, penalty in enumerate(penalties):
            found = fit_softmax(model, learned, labels[~held], penalty, start)
            if (loss := cross_entropy(model(found, *judged)[0], labels[held])) > best:
                break
            best, start, place = loss, found, number
    return fit_softmax(model, data, labels, penalties[place], start), place
