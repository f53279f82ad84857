"""What the gate learns from: one pass over the examples, and a sample of them with some made harder."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from harness import Array, Evidence, Examples, StreamEvidence

from ..learning import parts_of, row_maxima
from .pooling import Pooling, pool_sizes

KEPT_VALUES = 100_000_000
"""The weights are fitted on batches with about this many frame scores."""
HARDER = 0.25
"""This share of the tokens comes again, with faults that no condition need have."""
MOST_VICTIMS = 0.7
"""Up to this share of such a token's streams is dead, or taken from elsewhere."""
DEAD = 0.35
"""The share of the faulty streams that is dead."""
SCORE_OCTAVES, FEATURE_OCTAVES = 1.3, 0.7
"""A harder token's gaps and features are scaled at random within these, so the gate can't lean on confidence alone."""


@dataclass(frozen=True)
class AlignedBatch:
    """Labelled evidence, with the state that each frame belongs to."""

    evidence: Evidence
    labels: Array
    states: Sequence[Array]
    """For each stream, `(frames,)` the true state."""

    @property
    def parts(self) -> Array:
        return parts_of(self.evidence)

    @property
    def size(self) -> int:
        return sum(stream.frame_scores.size + stream.features.size for stream in self.evidence.streams)


class BatchSample:
    """Aligns the examples as it is iterated over, and keeps a random sample of their batches."""

    def __init__(self, examples: Examples) -> None:
        self._examples, self._rng = examples, np.random.default_rng(examples.seed)
        self._kept: list[tuple[float, int, AlignedBatch]] = []
        self.pooling = Pooling(pool_sizes(next(iter(examples))[0]))

    def __iter__(self) -> Iterator[AlignedBatch]:
        batch, room = None, KEPT_VALUES
        for number, (fine, labels) in enumerate(self._examples):
            evidence = self.pooling(fine)
            if batch and _is_copy(evidence, batch.evidence):  # the clean original aligns far better
                batch = replace(batch, evidence=evidence, labels=labels)
            else:
                batch = AlignedBatch(evidence, labels, _aligned(evidence, labels))
            heapq.heappush(self._kept, (self._rng.random(), number, batch))
            room -= batch.size
            while room < 0 and len(self._kept) > 1:
                room += heapq.heappop(self._kept)[2].size
            yield batch

    def kept_and_harder(self) -> list[AlignedBatch]:
        kept = [batch for _, _, batch in self._kept]
        harder = [_made_harder(batch, self._rng) for batch in kept]
        return kept + [batch for batch in harder if batch is not None]


def _is_copy(one: Evidence, other: Evidence) -> bool:
    """Whether both are the same tokens, going by their lengths. Tokens of one length can't be told so."""
    lengths = [stream.decoder.lengths.tolist() for stream in one.streams]
    other_lengths = [stream.decoder.lengths.tolist() for stream in other.streams]
    return lengths == other_lengths and len(set(lengths[0])) > 2 and np.array_equal(parts_of(one), parts_of(other))


def _aligned(evidence: Evidence, labels: Array) -> list[Array]:
    if evidence.shared_states:
        product = sum(stream.frame_scores for stream in evidence.streams)  # `evidence` would keep a stacked copy
        return [evidence.decoder.best_path(product, labels)] * len(evidence.streams)
    return [stream.decoder.best_path(stream.frame_scores, labels) for stream in evidence.streams]


def _made_harder(batch: AlignedBatch, rng: np.random.Generator) -> AlignedBatch | None:
    tokens = np.flatnonzero(rng.random(len(batch.labels)) < HARDER)
    if not len(tokens):
        return None
    evidence, count = batch.evidence.take(tokens), len(batch.evidence.streams)
    victim_counts = rng.integers(1, max(int(count * MOST_VICTIMS), 1) + 1, (len(tokens), 1))
    victims = rng.random((len(tokens), count)).argsort(axis=1) < victim_counts
    streams, states = [], []
    for number, (stream, whole) in enumerate(zip(evidence.streams, batch.evidence.streams, strict=True)):
        streams.append(_rescaled(_replaced(stream, victims[:, number], whole, rng), rng))
        states.append(batch.states[number][whole.decoder.segments.take(tokens)[1]])
    return AlignedBatch(Evidence(streams, evidence.groups), batch.labels[tokens], states)


def _replaced(stream: StreamEvidence, tokens: Array, donor: StreamEvidence, rng: np.random.Generator) -> StreamEvidence:
    """The stream with the frames of the masked `tokens` zeroed, or taken from anywhere in `donor`."""
    segments, count = stream.decoder.segments, len(tokens)
    # Half start where another token does, so that its pauses are in the usual places.
    starts = np.where(
        rng.random(count) < 0.5,
        rng.choice(donor.decoder.bounds[:-1], count),
        rng.integers(len(donor.frame_scores), size=count),
    )
    hit, dead = tokens[segments.owners], (tokens & (rng.random(count) < DEAD))[segments.owners]
    elsewhere = (starts[segments.owners] + segments.positions)[hit]
    changed = {name: getattr(stream, name).copy() for name in ("features", "frame_scores")}
    for name, values in changed.items():
        values[hit] = getattr(donor, name).take(elsewhere, axis=0, mode="wrap")
        values[dead] = 0
    return replace(stream, **changed)


def _rescaled(stream: StreamEvidence, rng: np.random.Generator) -> StreamEvidence:
    segments, best = stream.decoder.segments, row_maxima(stream.frame_scores)[:, None]

    def factors(octaves: float) -> Array:
        return np.exp2(rng.uniform(-octaves, octaves, len(segments)), dtype=np.float32)[segments.owners, None]

    scores = best + (stream.frame_scores - best) * factors(SCORE_OCTAVES)
    return replace(stream, features=stream.features * factors(FEATURE_OCTAVES), frame_scores=scores)
