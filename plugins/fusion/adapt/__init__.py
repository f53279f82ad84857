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
from .grouping import alike_tokens
from .state_space import StateSpace

ROUNDS = 3
WORD_WEIGHT = 0.2
"""Of the adapted scores beside the gate's log posteriors, over the root of the frames in a token."""
FRAME_WEIGHT = 0.3
"""Of the adapted scores beside the gate's frames."""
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
        given, channels = self.gate.sentence_frames(streams), self._channels(streams)
        fused, weight = given, np.float32(FRAME_WEIGHT * _pool_share(evidence, len(evidence.decoder.lengths) - 1))
        for _ in range(ROUNDS if weight else 0):
            states = evidence.decoder.likeliest_path(fused)
            fused = given + weight * sum(channel.rescored(states) for channel in channels.values())
        # The language weight was set on pools of other sizes, so the scale must not depend on the size.
        return fused * np.float32(_mean_gap(given) / _mean_gap(fused))

    def score(self, evidence: Evidence) -> Array:
        if not self.gate.word_weigher:
            return evidence.decoder.decode(self.frames(evidence))
        streams = self.gate.experts(evidence)
        if len(groups := alike_tokens(streams)) == 1:
            return self._adapted_scores(evidence, streams)
        scores = np.empty(evidence.shape, np.float32)
        for tokens in groups:
            alike = evidence.take(tokens)
            scores[tokens] = self._adapted_scores(alike, self.gate.experts(alike))
        return scores

    def _adapted_scores(self, evidence: Evidence, streams: Sequence[StreamExperts]) -> Array:
        """`(tokens, words)` for tokens that are taken to share their condition."""
        frames, channels = self.gate.weighed_frames(streams), self._channels(streams)
        given = log_posterior(self.gate.word_scores(streams, frames))
        share, added = _pool_share(evidence, _telling_items(given)), np.zeros_like(given)
        adapted: dict[int, Array] = {}
        for _ in range(ROUNDS if share and channels else 0):
            guesses = (given + GUESS_FACTOR * added).argmax(axis=1)
            paths = _paths(streams, frames, adapted, guesses)
            adapted = {number: channel.rescored(paths[number]) for number, channel in channels.items()}
            added = share * WORD_WEIGHT * _typicality(given) * _word_scores(streams, adapted)
        return given + added

    def _channels(self, streams: Sequence[StreamExperts]) -> dict[int, Channel]:
        """By the stream's number. One whose columns are other sentences for each token has no states to learn."""
        return {
            number: Channel(space, own)
            for number, (space, own) in enumerate(zip(self.spaces, streams, strict=True))
            if not isinstance(own.stream.decoder, CandidatesAsClasses)
        }


def _telling_items(given: Array) -> float:
    """How many items the pool is worth. Only items of many classes show how the classes now differ: where the guesses
    fall on two or three, all items may be of one, and a fit would only sharpen the gate's errors."""
    counts = np.bincount(given.argmax(axis=1))
    shares = counts[counts > 0] / len(given)
    further_classes = np.exp(-shares @ np.log(shares)) - 1
    enough = min(max(given.shape[1] - 1, 1) / 3, ENOUGH_CLASSES)
    return float((len(given) - counts.max()) * min(further_classes / enough, 1))


def _pool_share(evidence: Evidence, items: float) -> float:
    """From 0 to 1: how far a fit on this many of the pool's items is trusted. One counts as the root of its frames."""
    squared = items**2 * float(evidence.streams[0].decoder.lengths.mean())
    return squared / (squared + HALF_WEIGHT_ITEMS**2)


def _typicality(given: Array) -> Array:
    """`(tokens, 1)` from 0 to 1. Where the gate is far less sure than in the rest of the pool, the token has met
    another fault than they have, and their fit says little of it."""
    spreads = gaps_of(given, 1).mean(axis=1, keepdims=True)
    return np.minimum(spreads / max(0.7 * np.median(spreads), 1e-9), 1) ** 4


def _mean_gap(frames: Array) -> float:
    return max(float(gaps_of(frames[::7], 1).mean()), 1e-6)


def _paths(
    streams: Sequence[StreamExperts], frames: Array | None, adapted: dict[int, Array], guesses: Array
) -> list[Array]:
    """For each stream, the `(frames,)` states along its guessed words: by the fused `frames`, if there are any."""
    if frames is None:
        return [own.stream.decoder.best_path(-own.experts[-1], guesses) for own in streams]
    fused = frames + np.float32(FRAME_WEIGHT) * sum(adapted.values())
    return [streams[0].stream.decoder.best_path(fused, guesses)] * len(streams)


def _word_scores(streams: Sequence[StreamExperts], adapted: dict[int, Array]) -> Array:
    """`(tokens, words)`. Neighbouring frames say much the same, so long tokens count less for each."""
    by_decoder: dict[Any, Array] = {}
    for number, scores in adapted.items():
        decoder = streams[number].stream.decoder
        by_decoder[decoder] = by_decoder.get(decoder, 0) + scores
    return np.sum([own.decode(scores) / np.sqrt(own.lengths.mean()) for own, scores in by_decoder.items()], axis=0)
