"""What the gate weighs: each stream's scores in a few forms, and measures of how far they can be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from harness import Array, StreamEvidence

from ..learning import CandidatesAsClasses, best_first, row_maxima
from .correction import KNEE, Corrector, compressed, gaps_of

NATS = 10
"""A typical gap counts as this many nats."""
FARTHEST = 3
"""A state's gap to the best is clipped at this many typical gaps."""
FRAME_KNEE = 0.3
"""A frame's gaps are compressed past this share of a typical one, so that no stream can veto a path."""


class ExpertInputs(NamedTuple):
    """All that a `Weigher` reads. An expert is one form of a stream's scores. Rows are frames or tokens."""

    experts: Sequence[Array]
    """Each is `(rows, classes)` gaps to the best. They come stream by stream, and a joint one may follow."""
    measures: Array
    """`(rows, streams, measures)`"""
    dead: Array
    """`(rows, streams)`"""
    uncorrected: Array
    """`(experts,)` whether each is a stream's original scores, which owe nothing to a fit."""

    @classmethod
    def joined(cls, pieces: Sequence[Self]) -> Self:
        experts, measures, dead, uncorrected = zip(*pieces, strict=True)
        joined_experts = list(map(np.concatenate, zip(*experts, strict=True)))
        return cls(joined_experts, np.concatenate(measures), np.concatenate(dead), uncorrected[0])

    def among_best(self, rows: Array, truths: Array, count: int) -> Self:
        """These rows, with only the true class and then its nearest rivals."""
        experts = [gaps[rows] for gaps in self.experts]
        total = np.sum(experts, axis=0)
        total[np.arange(len(rows)), truths] = -1
        columns = total.argsort(axis=1)[:, :count]
        narrowed = [np.take_along_axis(gaps, columns, axis=1) for gaps in experts]
        return type(self)(narrowed, self.measures[rows], self.dead[rows], self.uncorrected)


@dataclass(frozen=True)
class StreamExperts:
    """One stream's frame scores as given and as corrected, with measures of how far each frame can be trusted."""

    stream: StreamEvidence
    corrector: Corrector
    components: Array
    """`(frames, components)` what the corrector reads."""
    experts: Sequence[Array]
    """`(frames, states)` gaps to the best state: as given, and corrected."""
    posteriors: Array
    """`(frames, states)` by the last expert."""
    measures: Array
    """`(frames, measures)` the pace of change, the best score, how unusual it is, and the states each expert allows."""
    dead: Array
    """`(tokens,)` whether the stream is missing, or never changes during the token."""

    @classmethod
    def of(cls, stream: StreamEvidence, corrector: Corrector, parts: Array | None = None) -> Self:
        segments, gaps = stream.decoder.segments, gaps_of(stream.frame_scores, corrector.scale)
        components = corrector.components(gaps, stream.features)
        experts = [gaps]
        if corrector.discriminants and isinstance(stream.decoder, CandidatesAsClasses):
            experts.append(gaps)  # a column holds another sentence for each token, so no confusion repeats
        elif corrector.discriminants:
            experts.append(gaps_of(corrector.corrected(components, segments, parts), NATS))
        for expert in experts:
            np.minimum(expert, FARTHEST, out=expert)
        posteriors, spreads = zip(*map(_posteriors, experts), strict=True)
        size = components.shape[1]
        change = _row_sums(np.abs(components - components.take(segments.shifted([-1])[:, 0], axis=0))) / size
        measures = [
            change,
            row_maxima(stream.frame_scores) / corrector.scale,
            np.log(_row_dots(components, components) / size + 0.01),
            *spreads,
        ]
        is_flat = segments.means(_row_sums(gaps)) == 0
        is_frozen = (segments.lengths > 1) & (segments.means(change) < 1e-4)
        dead = is_flat | is_frozen
        return cls(stream, corrector, components, experts, posteriors[-1], np.column_stack(measures), dead)

    @property
    def decoder(self) -> Any:
        return self.stream.decoder

    def words(self) -> tuple[list[Array], Array]:
        """Each expert's `(tokens, words)` gaps per frame, and `(tokens, measures)`."""
        decoder, original = self.decoder, self.stream.word_scores / self.corrector.scale
        corrected = [decoder.decode(-expert) for expert in self.experts[1:]]
        gaps = [word_gaps(scores, decoder.lengths) for scores in (original, *corrected)]
        means = decoder.token_means(self.measures)
        margins = [means[:, 1] - original.max(axis=1) / decoder.lengths]  # how ill the best word fits the best states
        for expert_gaps in gaps:
            nearest = -best_first(-expert_gaps, 4)
            margins += [nearest[:, :2].sum(axis=1), nearest.mean(axis=1), expert_gaps.mean(axis=1)]
        return gaps, np.column_stack([means, np.log(0.002 + np.maximum(np.column_stack(margins), 0))])


def word_gaps(scores: Array, lengths: Array) -> Array:
    return np.minimum(gaps_of(np.maximum(scores, -1e30), lengths[:, None]), FARTHEST).astype(np.float32)


def _row_sums(values: Array) -> Array:
    return values @ np.ones(values.shape[1], values.dtype)


def _row_dots(left: Array, right: Array) -> Array:
    return np.einsum("rc,rc->r", left, right)


def _posteriors(gaps: Array) -> tuple[Array, Array]:
    """The posteriors, and the log of how many classes are as good as the best."""
    posteriors = np.exp(np.float32(-NATS) * gaps)
    totals = _row_sums(posteriors)
    posteriors *= 1 / totals[:, None]
    return posteriors, np.log(totals)


def _agreements(posteriors: Sequence[Array]) -> Array:
    """`(rows, streams)`: how much more often than by chance a stream names the class that another names, as a log."""
    total = sum(posteriors[1:], posteriors[0])
    shared = np.column_stack([_row_dots(stream, total) - _row_dots(stream, stream) for stream in posteriors])
    return np.log(np.maximum(shared, 0) * total.shape[1] / max(len(posteriors) - 1, 1) + 0.1)


def frame_inputs(streams: Sequence[StreamExperts], agreement: bool) -> ExpertInputs:
    """The inputs for weighing frames. Each measure is averaged over a frame's neighbours, and over its whole token."""
    segments, reach = streams[0].decoder.segments, streams[0].corrector.lags.max() // 2
    measures = np.stack([stream.measures for stream in streams], axis=1)
    if agreement:
        measures = np.dstack([measures, _agreements([stream.posteriors for stream in streams])])
    near = measures.take(segments.shifted(range(-reach, reach + 1)).T, axis=0).mean(axis=0)
    whole = segments.means(measures.reshape(len(measures), -1))[segments.owners].reshape(measures.shape)
    dead = np.column_stack([stream.dead for stream in streams])[segments.owners]
    # numpy's log1p takes five times as long.
    experts = [2 * FRAME_KNEE * np.log(1 + gaps / FRAME_KNEE) for stream in streams for gaps in stream.experts]
    uncorrected = [number == 0 for stream in streams for number in range(len(stream.experts))]
    return ExpertInputs(experts, np.dstack([near, whole]), dead, np.array(uncorrected))


def word_inputs(streams: Sequence[StreamExperts], joint: Array | None, agreement: bool, length: bool) -> ExpertInputs:
    """The inputs for weighing tokens: each expert's word gaps, plain and compressed.

    `joint` is the word scores of the weighed frames.
    """
    gaps_by_stream, measures_by_stream = zip(*(stream.words() for stream in streams), strict=True)
    lengths = streams[0].decoder.lengths
    log_lengths = np.log(lengths) if length else np.zeros(len(lengths))
    measures = [np.stack(measures_by_stream, axis=1), np.outer(log_lengths, np.ones(len(streams)))]
    if agreement:
        measures.append(_agreements([_posteriors(stream_gaps[-1])[0] for stream_gaps in gaps_by_stream]))
    experts, uncorrected = [], []
    for stream_gaps in gaps_by_stream:
        for number, gaps in enumerate(stream_gaps):
            experts += [gaps, (compressed(gaps) - np.float32(np.log(KNEE))) / 4]
            uncorrected += [number == 0] * 2
    if joint is not None:
        experts.append(word_gaps(joint / NATS, lengths))
        uncorrected.append(False)
    dead = np.column_stack([stream.dead for stream in streams])
    return ExpertInputs(experts, np.dstack(measures), dead, np.array(uncorrected))
