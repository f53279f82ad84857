"""The gate: streamfuse's own rule."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
from pydantic import Field

from harness import Array, Evidence, Examples, FusionRule, StreamEvidence, log_posterior

from ..learning import Standardiser, fit_softmax, with_constant
from .opinions import Opinion, opinion_of
from .recalibration import PARTS, Reader, Tally, compressed, parts_of

PENALTY = 0.01
SAMPLE_VALUES = 4_000_000
"""Principal components are taken from about this many scores of each stream."""
DROPOUT_EVERY = 8
"""One in this many examples is repeated with a stream dead, so that the gate learns to do without it."""


class Gate(FusionRule):
    """A learned gate over each stream's word scores, as given and recalibrated.

    score(word) = sum over streams k and experts e of exp(a_ke . m) z_ke(word) + b_word . m

    z is a word score per frame. Its second expert decodes state scores that a linear discriminant has
    corrected. m holds measures of every stream's reliability, and the token's length. A stream that is
    missing or constant gets no weight. The parameters switch parts off, for ablation.
    """

    name = "gate"
    revision = 1

    recalibrate: bool = Field(default=True, description="Add the recalibrated scores.")
    bias: bool = Field(default=True, description="Add the bias for each word.")
    length: bool = Field(default=True, description="Count the token's length among the measures.")

    def fit(self, examples: Examples) -> "FittedGate":
        readers = _readers(examples) if self.recalibrate else []
        tallies = [Tally(reader) for reader in readers]
        for copies, labels in _same_tokens(examples) if readers else ():
            for index, (reader, tally) in enumerate(zip(readers, tallies, strict=True)):
                for stream, repeats in Counter(evidence.streams[index] for evidence in copies).items():
                    inputs = reader(compressed(log_posterior(stream.frame_scores)), stream.decoder)
                    tally.add(inputs, stream.decoder, labels, repeats)

        # The gate must see recalibration as it will work on new tokens, so each token's comes from the others.
        held_out = [[tally.discriminant(without=part) for part in range(PARTS)] for tally in tallies]
        rows = []
        for copies, labels in _same_tokens(examples):
            seen: dict[StreamEvidence, Opinion] = {}
            for evidence in copies:
                for index, stream in enumerate(evidence.streams):
                    if stream not in seen:
                        correct = (
                            partial(_cross_fitted, readers[index], held_out[index], stream, labels) if readers else None
                        )
                        seen[stream] = opinion_of(stream, correct)
                rows.append((*_stacked([seen[stream] for stream in evidence.streams], evidence, self.length), labels))
        scores, measures, dead, lengths, labels = (np.concatenate(column) for column in zip(*rows, strict=True))

        streams = range(dead.shape[1])
        live = [~dead[:, k] if not dead[:, k].all() else dead[:, k] for k in streams]
        design = Design(
            standardisers=[Standardiser.of(measures[live[k], k]) for k in streams],
            standardise_length=Standardiser.of(lengths),
            scales=np.maximum([scores[live[k], k].std(axis=(0, 2)) for k in streams], 1e-6),
        )
        rng = np.random.default_rng(examples.seed)
        again = rng.permutation(len(labels))[: len(labels) // DROPOUT_EVERY]
        dropped = dead[again] | (rng.integers(len(streams), size=(len(again), 1)) == streams)
        order = np.concatenate([np.arange(len(labels)), again])
        experts, inputs = design(scores[order], measures[order], np.vstack([dead, dropped]), lengths[order])

        penalty = np.full((inputs.shape[1], experts.shape[1] + experts.shape[2] * self.bias), PENALTY)
        penalty[-1] /= 10
        parameters = fit_softmax(partial(_gated, experts, inputs), [], labels[order], penalty)
        discriminants = [tally.discriminant() for tally in tallies]
        return FittedGate(
            length=self.length, readers=readers, discriminants=discriminants, design=design, weights=parameters
        )


class FittedGate(FusionRule):
    length: bool
    readers: list[Any]
    discriminants: list[Any]
    design: Any
    weights: np.ndarray

    def score(self, evidence: Evidence) -> Array:
        opinions = [
            opinion_of(stream, partial(self._corrected, index, stream) if self.readers else None)
            for index, stream in enumerate(evidence.streams)
        ]
        experts, inputs = self.design(*_stacked(opinions, evidence, self.length))
        return _gated(experts, inputs, self.weights)[0]

    def _corrected(self, index: int, stream: StreamEvidence, values: Array) -> Array:
        return self.readers[index](values, stream.decoder) @ self.discriminants[index]


@dataclass(frozen=True)
class Design:
    """Scales the experts and the measures as they were scaled in fitting, and blanks those of dead streams."""

    standardisers: Sequence[Standardiser]
    standardise_length: Standardiser
    scales: Array
    """`(streams, experts)`"""

    def __call__(self, scores: Array, measures: Array, dead: Array, lengths: Array) -> tuple[Array, Array]:
        """`(tokens, streams * experts, words)` scores, and `(tokens, inputs)`."""
        experts = scores / self.scales[..., None] * ~dead[..., None, None]
        columns = [standardise(measures[:, k]) * ~dead[:, k, None] for k, standardise in enumerate(self.standardisers)]
        inputs = np.column_stack([*columns, dead, self.standardise_length(lengths)])
        return experts.reshape(len(scores), -1, scores.shape[-1]), with_constant(inputs)


def _gated(experts: Array, inputs: Array, parameters: Array) -> tuple[Array, Callable[[Array], Array]]:
    """The word scores, and the function that takes a gradient back to the parameters."""
    linear, count = inputs @ parameters, experts.shape[1]
    weights, has_bias = np.exp(np.minimum(linear[:, :count], 8)), linear.shape[1] > count

    def backward(residuals: Array) -> Array:
        gains = np.einsum("tw,tew->te", residuals, experts) * weights
        return inputs.T @ (np.column_stack([gains, residuals]) if has_bias else gains)

    return np.einsum("te,tew->tw", weights, experts) + (linear[:, count:] if has_bias else 0), backward


def _stacked(opinions: Sequence[Opinion], evidence: Evidence, with_length: bool) -> tuple[Array, ...]:
    """Each field with the streams on its second axis, and the tokens' log lengths."""
    fields = (np.stack(field, axis=1) for field in zip(*opinions, strict=True))
    return *fields, np.log(evidence.streams[0].decoder.lengths) * with_length


def _same_tokens(examples: Examples) -> Iterator[tuple[list[Evidence], Array]]:
    """Runs of batches that share a decoder. Many of them share a stream too, which is then worked on once."""
    for _, run in groupby(examples, key=lambda batch: (batch[0].streams[0].decoder, batch[1].tobytes())):
        copies, labels = zip(*run, strict=True)
        yield list(copies), labels[0]


def _readers(examples: Examples) -> list[Reader]:
    samples, lengths, size = [], [], 0
    for copies, _ in _same_tokens(examples):
        for streams in (evidence.streams for evidence in copies):
            samples.append([compressed(log_posterior(s.frame_scores[:: s.decoder.states])) for s in streams])
            lengths.append([stream.decoder.lengths.mean() for stream in streams])
            size += max(sample.size for sample in samples[-1])
        if size > SAMPLE_VALUES:
            break
    return [
        Reader.of(np.concatenate(own), mean)
        for own, mean in zip(zip(*samples, strict=True), np.mean(lengths, axis=0), strict=True)
    ]


def _cross_fitted(
    reader: Reader, discriminants: Sequence[Array], stream: StreamEvidence, labels: Array, values: Array
) -> Array:
    inputs, out = reader(values, stream.decoder), np.empty(values.shape, np.float32)
    parts = np.repeat(parts_of(labels, stream.decoder), stream.decoder.lengths)
    for part, discriminant in enumerate(discriminants):
        out[parts == part] = inputs[parts == part] @ discriminant
    return out
