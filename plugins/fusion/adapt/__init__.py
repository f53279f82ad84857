"""The gate, with a model of each stream that is learned from the unlabelled items being decided."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from harness import AdaptiveRule, Array, Evidence, Examples, FusionRule, log_posterior, saved_as

from ..gate import FittedGate, Gate
from ..gate.correction import gaps_of, sums_by_stream
from ..gate.experts import StreamExperts
from ..gate.sample import BatchSample
from ..learning import CandidatesAsClasses
from .channel import Channel
from .grouping import group_by_condition
from .state_space import StateSpace

ROUNDS = 3
WORD_WEIGHT = 0.2
"""The weight of the adapted scores beside the gate's log posteriors, over the root of the frames in a token."""
FRAME_WEIGHT = 0.3
"""The weight of the adapted scores beside the gate's frame scores."""
GUESS_FACTOR = 2
"""Guesses between rounds lean this much more on the adapted scores, or the gate's errors would last."""
HALF_WEIGHT_ITEMS = 100
"""In a pool that is worth this many one-frame items, the adapted scores get half their weight."""
ENOUGH_CLASSES = 8
"""A pool counts in full if its guesses spread over this many classes beyond the first, or a third of the others."""


class Adapt(AdaptiveRule):
    """The gate, plus scores from how each stream shows each state in the pool at hand.

    x_k = A_k e(state) + b_k + noise;  score = log P_gate + w * sum over streams k of log p(x_k | state)

    x is a stream's frame on the gate's discriminant axes, and e a state's mean there. A, b and the noise's
    covariance are fitted on the guessed states of the pool's other items, in two regimes, for three rounds. A
    stream that tells nothing gets A near 0, and so no say. In a pool that is small, or holds few of the classes,
    w is near 0, and the rule decides as the gate does. A pool of items under plainly different conditions is split.
    """

    name = "adapt"
    revision = Gate.revision

    def fit(self, examples: Examples) -> FittedAdapt:
        sample = BatchSample(examples)
        all_sums = sums_by_stream(sample, correct=True)
        gate = Gate().fit_weights(examples, sample, all_sums)
        return FittedAdapt(gate=gate, spaces=tuple(map(StateSpace.of, all_sums)))


@saved_as("harness_plugins.FittedAdapt", "gate", "spaces")
class FittedAdapt(FusionRule):
    """A fitted gate, and a `StateSpace` for each stream."""

    knowledge = "adaptive"

    gate: FittedGate
    spaces: tuple[Any, ...]

    def frames(self, evidence: Evidence) -> Array | None:
        if self.gate.word_weigher:
            return None
        streams = self.gate.experts(evidence)
        gate_frames, channels = self.gate.sentence_frames(streams), self._channels(streams)
        weight = np.float32(FRAME_WEIGHT * _pool_share(evidence, len(evidence.decoder.lengths) - 1))
        fused = gate_frames
        for _ in range(ROUNDS if weight else 0):
            states = evidence.decoder.likeliest_path(fused)
            fused = gate_frames + weight * sum(channel.rescored(states) for channel in channels.values())
        # The language weight was set on pools of other sizes, so the scale must not depend on the size.
        return fused * np.float32(_mean_gap(gate_frames) / _mean_gap(fused))

    def score(self, evidence: Evidence) -> Array:
        if not self.gate.word_weigher:
            return evidence.decoder.decode(self.frames(evidence))
        streams = self.gate.experts(evidence)
        groups = group_by_condition(streams)
        if len(groups) == 1:
            return self._adapted_scores(evidence, streams)
        scores = np.empty(evidence.shape, np.float32)
        for tokens in groups:
            group = evidence.take(tokens)
            scores[tokens] = self._adapted_scores(group, self.gate.experts(group))
        return scores

    def _adapted_scores(self, evidence: Evidence, streams: Sequence[StreamExperts]) -> Array:
        """`(tokens, words)` for tokens that are taken to share their condition."""
        frames, channels = self.gate.weighed_frames(streams), self._channels(streams)
        gate_scores = log_posterior(self.gate.word_scores(streams, frames))
        share, added = _pool_share(evidence, _telling_items(gate_scores)), np.zeros_like(gate_scores)
        adapted: dict[int, Array] = {}
        for _ in range(ROUNDS if share and channels else 0):
            guesses = (gate_scores + GUESS_FACTOR * added).argmax(axis=1)
            paths = _paths(streams, frames, adapted, guesses)
            adapted = {number: channel.rescored(paths[number]) for number, channel in channels.items()}
            added = share * WORD_WEIGHT * _typicality(gate_scores) * _word_scores(streams, adapted)
        return gate_scores + added

    def _channels(self, streams: Sequence[StreamExperts]) -> dict[int, Channel]:
        """Each stream's channel, by its number. One whose columns are candidate sentences has no states to learn."""
        return {
            number: Channel(space, stream)
            for number, (space, stream) in enumerate(zip(self.spaces, streams, strict=True))
            if not isinstance(stream.decoder, CandidatesAsClasses)
        }


def _telling_items(gate_scores: Array) -> float:
    """How many items the pool is worth.

    Only items of many classes show how the classes now differ. Where the guesses fall on two or three, all items may
    be of one class, and a fit would only sharpen the gate's errors.
    """
    counts = np.bincount(gate_scores.argmax(axis=1))
    shares = counts[counts > 0] / len(gate_scores)
    further_classes = np.exp(-shares @ np.log(shares)) - 1
    enough = min(max(gate_scores.shape[1] - 1, 1) / 3, ENOUGH_CLASSES)
    return float((len(gate_scores) - counts.max()) * min(further_classes / enough, 1))


def _pool_share(evidence: Evidence, items: float) -> float:
    """How far a fit on this many items is trusted, from 0 to 1. An item counts as the root of its frames."""
    squared = items**2 * float(evidence.streams[0].decoder.lengths.mean())
    return squared / (squared + HALF_WEIGHT_ITEMS**2)


def _typicality(gate_scores: Array) -> Array:
    """`(tokens, 1)` how typical each token is of its pool, from 0 to 1.

    Where the gate is far less sure than elsewhere, the token has met another fault, of which the fit says little.
    """
    spreads = gaps_of(gate_scores, 1).mean(axis=1, keepdims=True)
    return np.minimum(spreads / max(0.7 * np.median(spreads), 1e-9), 1) ** 4


def _mean_gap(frames: Array) -> float:
    return max(float(gaps_of(frames[::7], 1).mean()), 1e-6)


def _paths(
    streams: Sequence[StreamExperts], frames: Array | None, adapted: dict[int, Array], guesses: Array
) -> list[Array]:
    """For each stream, the `(frames,)` states along its guessed words: by the fused `frames`, if there are any."""
    if frames is None:
        return [stream.decoder.best_path(-stream.experts[-1], guesses) for stream in streams]
    fused = frames + np.float32(FRAME_WEIGHT) * sum(adapted.values())
    return [streams[0].decoder.best_path(fused, guesses)] * len(streams)


def _word_scores(streams: Sequence[StreamExperts], adapted: dict[int, Array]) -> Array:
    """`(tokens, words)` from the adapted frames. Neighbours say much the same, so those of long tokens count less."""
    by_decoder: dict[Any, Array] = {}
    for number, scores in adapted.items():
        decoder = streams[number].decoder
        by_decoder[decoder] = by_decoder.get(decoder, 0) + scores
    decoded = [decoder.decode(scores) / np.sqrt(decoder.lengths.mean()) for decoder, scores in by_decoder.items()]
    return np.sum(decoded, axis=0)
