"""What the fitted and the entropy-based rules share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from harness import Array, Decoder, Evidence, StreamEvidence, log_posterior, saved_as

MAX_ITERATIONS = 60
PARTS = 4
"""Development data is cut into this many parts, of which one is held out."""

type Model = Callable[..., tuple[Array, Callable[[Array], Array]]]
"""`model(parameters, *data)` gives `(examples, classes)` scores, and takes their gradient back to the parameters."""


def probabilities(log_posteriors: Array) -> Array:
    """The exponentials, floored because arithmetic on denormal numbers is many times slower."""
    return np.exp(np.maximum(log_posteriors, -60))


def entropy(log_posteriors: Array) -> Array:
    """The entropy in nats, over the last axis."""
    floored = np.maximum(log_posteriors, -60)
    return np.maximum(-np.einsum("...s,...s->...", np.exp(floored), floored), 0)


def row_maxima(values: Array) -> Array:
    """`values.max(axis=1)`, but quicker where the rows are short."""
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


def per_frame(scores: Array, evidence: Evidence) -> Array:
    """`(streams, tokens, words)` scores, each divided by the token's number of frames in that stream."""
    return scores / np.array([stream.decoder.lengths for stream in evidence.streams])[..., None]


def gaps_by_stream(scores: Array) -> Array:
    """From `(streams, rows, classes)` scores to `(rows, streams, classes)` gaps below each stream's best."""
    return (scores.max(axis=2, keepdims=True) - scores).swapaxes(0, 1)


def gaps_per_frame(evidence: Evidence) -> Array:
    """`(tokens, streams, words)`: how far each word's score per frame lies below the stream's best."""
    gaps = [
        (stream.word_scores.max(axis=1, keepdims=True) - stream.word_scores) / stream.decoder.lengths[:, None]
        for stream in evidence.streams
    ]
    return np.stack(gaps, axis=1, dtype=np.float32)


def typical(gaps: Array) -> Array:
    """From `(examples, streams, classes)` gaps, `(streams, 1)` medians of those above 0, which no outlier moves."""
    sample = gaps[:: gaps.size // 1_000_000 + 1].swapaxes(0, 1)
    medians = [np.median(stream_gaps[stream_gaps > 0]) if stream_gaps.any() else 1 for stream_gaps in sample]
    return np.array(medians, np.float32).reshape(-1, 1)


def parts_of(evidence: Evidence) -> Array:
    """`(tokens,)` the part of each, below `PARTS`. Copies of a token share theirs, and so may a speaker's tokens."""
    if evidence.groups is None:
        return np.arange(len(evidence.streams[0].decoder.lengths)) % PARTS
    return evidence.groups % PARTS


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
        clipped = np.clip(measures, low, high)
        return cls(clipped.mean(axis=0), np.where(high - low > 1e-5, clipped.std(axis=0), 1), low, high)

    def excess(self, measures: Array) -> Array:
        """How many deviations each measure lies outside the range."""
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
    solution = minimize(loss, first, jac=True, method="L-BFGS-B", options={"maxiter": MAX_ITERATIONS, "ftol": 1e-5})
    return solution.x.reshape(penalty.shape).astype(np.float32)


def fit_held_out(
    model: Model, data: Sequence[Array], labels: Array, parts: Array, penalties: Sequence[Array]
) -> tuple[Array, int]:
    """The parameters from `fit_softmax`, and the index of their penalty.

    The penalties, strongest first, are tried for as long as the loss on a held-out part falls.
    """
    held = parts == parts[0]
    best_loss, start, place = np.inf, None, 0
    if len(penalties) > 1 and not held.all():
        learned, judged = [values[~held] for values in data], [values[held] for values in data]
        for number, penalty in enumerate(penalties):
            parameters = fit_softmax(model, learned, labels[~held], penalty, start)
            loss = cross_entropy(model(parameters, *judged)[0], labels[held])
            if loss > best_loss:
                break
            best_loss, start, place = loss, parameters, number
    return fit_softmax(model, data, labels, penalties[place], start), place
