"""What a fusion rule gets to see: read-only scores, with no label and no condition name."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from harness.arrays import Array, as_numbers, read_only
from harness.errors import UserError
from harness.interfaces.framing import StreamInputs
from harness.search.lexicons import Sentence
from harness.search.words import Decoder

BATCH_VALUES = 1 << 19
"""About the number of frame scores that one stream has in a batch."""
IMPOSSIBLE_GAP = 50.0
"""A score of minus infinity is replaced by one this far below the lowest finite score of its row."""


class Hypothesis(NamedTuple):
    words: Sentence
    score: float = 0.0
    """A natural log, up to a constant for the token. It is 0 if the system gives none."""
    confidences: Sequence[float] | None = None
    """From 0 to 1 for each word, if the system gives them."""
    author: str = ""
    """Who wrote it, where a stream pools many people or systems."""


def _no_inputs() -> StreamInputs:
    raise UserError("These streams come as scores, without their features.")


@dataclass(frozen=True, eq=False)
class StreamEvidence:
    """One stream's view of a batch of tokens, whose frames lie end to end."""

    name: str
    features: Array
    """`(frames, dimensions)` as the models saw them. Scores from outside models have no dimensions.

    It may be given as a function, which is called when the features are first read.
    """
    frame_scores: Array
    """`(frames, states)` finite natural-log likelihoods. Word w owns a block of `decoder.states` columns."""
    decoder: Any
    """A `Decoder`, or for sentences a `SentenceDecoder`."""
    listing: Callable[[], Sequence[Sequence[Hypothesis]]] = lambda: ()
    """Gives `hypotheses`. The harness sets it."""
    missing: Array | None = None
    """`(tokens,)` where the stream carries no signal, if it lacks one anywhere. Its scores are flat there."""
    log_prior: Array | None = None
    """`(words,)` if the scores are posteriors of uneven classes: the prior that they hold. Count it only once."""
    inputs: Callable[[], StreamInputs] = _no_inputs
    """Gives the frames that the recogniser got, for joint models. The harness sets it."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "frame_scores", read_only(self.frame_scores, np.float32))

    @classmethod
    def of_items(cls, name: str, scores: ArrayLike) -> Self:
        """Evidence from `(tokens, words)` log-likelihoods or logits. Each token becomes one frame.

        Where all of a token's scores are equal, the stream counts as missing.
        """
        values = finite(name, scores)
        flat = (values == values[:, :1]).all(axis=1)
        decoder = Decoder.for_items(*values.shape)
        return cls(name, np.empty((len(values), 0)), values, decoder, missing=flat if flat.any() else None)

    @cached_property
    def word_scores(self) -> Array:
        """`(tokens, words)` natural-log likelihoods from this stream alone."""
        scores = finite(self.name, self.decoder.decode(self.frame_scores))
        if self.missing is not None:  # the models' transitions would still prefer some words
            scores = np.where(self.missing[:, None], scores.mean(axis=1, keepdims=True), scores)
        return read_only(scores)

    def flattened(self, missing: Array) -> Self:
        """A copy in which the tokens of a `(tokens,)` mask are missing: all their states and words score the same."""
        if not missing.any():
            return self
        missing = missing if self.missing is None else missing | self.missing
        rows = missing[self.decoder.segments.owners, None]
        scores = np.where(rows, np.float32(-np.log(self.frame_scores.shape[1] or 1)), self.frame_scores)
        return self.but(features=lambda: np.where(rows, 0, self.features), frame_scores=scores, missing=missing)

    def but(self, **changes: Any) -> Self:
        """Like `dataclasses.replace`, but it doesn't compute features that nobody has read yet."""
        return replace(self, **{"features": vars(self)["_features"], **changes})

    def patched(self, tokens: Array, other: StreamEvidence) -> Self:
        """A copy in which the tokens of a mask get their evidence from `other`, which holds only those tokens."""
        rows = tokens[self.decoder.segments.owners]
        missing = np.zeros(len(tokens), bool)
        missing[:] = False if self.missing is None else self.missing
        missing[tokens] = False if other.missing is None else other.missing

        def merged(name: str) -> Array:
            values = getattr(self, name).copy()
            values[rows] = getattr(other, name)
            return values

        changes = {"features": partial(merged, "features"), "frame_scores": merged("frame_scores")}
        return self.but(**changes, missing=missing if missing.any() else None)

    def take(self, tokens: Array, decoder: Any) -> Self:
        """The evidence of the tokens at these indices. `decoder` must be the one for just those tokens."""
        rows = self.decoder.segments.take(tokens)[1]

        def inputs() -> StreamInputs:
            frames, segments, framing, missing = self.inputs()
            taken, input_rows = segments.take(tokens)
            return StreamInputs(frames[input_rows], taken, framing, missing[tokens])

        return self.but(
            features=lambda: self.features[rows],
            frame_scores=self.frame_scores[rows],
            decoder=decoder,
            listing=lambda: [self.hypotheses[token] for token in tokens],
            missing=None if self.missing is None else self.missing[tokens],
            inputs=inputs,
        )

    def followed_by(self, others: Sequence[Self], decoder: Any) -> Self:
        """These tokens and then those of the others. `decoder` must be the one for all of them."""
        pieces = [self, *others]
        missing = np.concatenate(list(map(_missing_mask, pieces)))
        return self.but(
            features=lambda: np.concatenate([piece.features for piece in pieces]),
            frame_scores=np.concatenate([piece.frame_scores for piece in pieces]),
            decoder=decoder,
            listing=lambda: [nbest for piece in pieces for nbest in piece.hypotheses],
            missing=missing if missing.any() else None,
            inputs=_no_inputs,
        )

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_features": self.features, "inputs": _no_inputs}

    @cached_property
    def hypotheses(self) -> Sequence[Sequence[Hypothesis]]:
        """For sentences: each token's N-best list from this stream alone. It is empty where the stream is missing."""
        return self.listing()


def _missing_mask(stream: StreamEvidence) -> Array:
    return np.zeros(len(stream.decoder.lengths), bool) if stream.missing is None else stream.missing


def _read_features(stream: StreamEvidence) -> Array:
    if callable(compute := vars(stream)["_features"]):
        _set_features(stream, compute())
    return vars(stream)["_features"]


def _set_features(stream: StreamEvidence, features: ArrayLike | Callable[[], Array]) -> None:
    vars(stream)["_features"] = features if callable(features) else read_only(features, np.float32)


StreamEvidence.features = property(_read_features, _set_features)  # type: ignore[assignment]


@dataclass(frozen=True, eq=False)
class Evidence:
    """Every stream's view of one batch of tokens."""

    streams: Sequence[StreamEvidence]
    groups: Array | None = None
    """Only in a fit's examples: `(tokens,)` numbers that copies of a token share, and so do a speaker's tokens if
    the test speakers are new. Hold out whole groups."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "streams", tuple(self.streams))  # all rules share it

    @classmethod
    def from_scores(cls, scores: Mapping[str, ArrayLike] | Iterable[ArrayLike], decoder: Decoder | None = None) -> Self:
        """Evidence from one array of log-likelihoods or logits for each stream.

        The arrays are `(items, classes)`, and each item is a token of one frame; or, with a decoder,
        `(frames, states)`.
        """
        named: Iterable[tuple[str, ArrayLike]]
        if isinstance(scores, Mapping):
            named = scores.items()
        else:
            named = ((f"stream{number}", values) for number, values in enumerate(scores, 1))
        arrays = {name: finite(name, values) for name, values in named}
        shapes = {values.shape for values in arrays.values()}
        if len(shapes) != 1:
            raise UserError(f"Every stream needs scores of one shape, but they have {sorted(shapes)}.")
        frames, states = shapes.pop()
        if decoder is None:
            shared = Decoder.for_items(frames, states)
            return cls([replace(StreamEvidence.of_items(*stream), decoder=shared) for stream in arrays.items()])
        return cls([StreamEvidence(name, np.empty((frames, 0)), values, decoder) for name, values in arrays.items()])

    def take(self, tokens: ArrayLike) -> Evidence:
        """The evidence of the tokens at these indices, in that order."""
        indices = np.asarray(tokens)
        decoders = {stream.decoder: stream.decoder.take(indices) for stream in self.streams}
        streams = [stream.take(indices, decoders[stream.decoder]) for stream in self.streams]
        return Evidence(streams, None if self.groups is None else self.groups[indices])

    def followed_by(self, others: Sequence[Evidence]) -> Evidence:
        """These tokens and then those of the others, which the same streams scored."""
        decoders, streams = dict[Any, Any](), []
        for first, *rest in zip(*(evidence.streams for evidence in (self, *others)), strict=True):
            if first.decoder not in decoders:
                decoders[first.decoder] = first.decoder.followed_by([stream.decoder for stream in rest])
            streams.append(first.followed_by(rest, decoders[first.decoder]))
        return Evidence(streams)

    def costs(self, labels: Array) -> Array:
        """`(tokens, words)` each answer's errors, given the true ones: 0 or 1, or a candidate's word errors."""
        return self.streams[0].decoder.costs(labels)

    @property
    def shape(self) -> tuple[int, int]:
        """(tokens, words): the shape of a rule's answer."""
        return len(self.streams[0].decoder.lengths), self.streams[0].decoder.words

    @cached_property
    def missing(self) -> Array:
        """`(streams, tokens)` where a stream carries no signal, and so has flat scores."""
        nowhere = np.zeros(len(self.streams[0].decoder.lengths), bool)
        return read_only([nowhere if stream.missing is None else stream.missing for stream in self.streams])

    @cached_property
    def held_priors(self) -> Array | None:
        """`(streams, tokens, words)` the log prior within each stream's `word_scores`. None if no stream holds one."""
        if all(stream.log_prior is None for stream in self.streams):
            return None
        priors = [np.zeros(self.shape[1]) if s.log_prior is None else s.log_prior for s in self.streams]
        return read_only(np.where(self.missing[..., None], 0, np.array(priors)[:, None]), np.float32)

    @property
    def shared_states(self) -> bool:
        """Whether the streams have the same frames and states, as jointly trained models do."""
        return all(stream.decoder is self.streams[0].decoder for stream in self.streams)

    @property
    def decoder(self) -> Any:
        """The decoder of streams that share their states."""
        if not self.shared_states:
            raise UserError("These streams were trained separately, so they share no frames or states.")
        return self.streams[0].decoder

    @cached_property
    def frame_scores(self) -> Array:
        """`(streams, frames, states)` natural-log likelihoods of streams that share their states."""
        _ = self.decoder
        return read_only(np.stack([stream.frame_scores for stream in self.streams]))

    @cached_property
    def word_scores(self) -> Array:
        """`(streams, tokens, words)` natural-log likelihoods."""
        return read_only(np.stack([stream.word_scores for stream in self.streams]))


class Judge(Protocol):
    """Measures scores by a metric other than the error rate."""

    def kept(self, scores: Array, labels: Array) -> tuple[Array, Array]:
        """As much of one batch's scores and labels as `loss` needs."""
        ...

    def loss(self, kept: Array, labels: Array) -> float:
        """The metric of what `kept` gave for all batches, turned so that less is better."""
        ...


@dataclass(frozen=True)
class Examples:
    """Labelled evidence for a rule's `fit` step. It comes in batches, so it need not fit in memory."""

    batches: Iterable[tuple[Evidence, Array]]
    """Evidence with the `(tokens,)` index of each token's true word. It can be iterated more than once.

    For sentences, the reference is put among each token's candidates.
    """
    seed: int = 0
    """For any randomness in the fit."""
    vocabulary: Sequence[str] = ()
    """The words' names, where they have them."""
    fixed_classes: bool = True
    """False for sentences, where a column holds another candidate for each token."""
    judge: Judge | None = None
    """None if `losses` counts errors. A rule gets one only if it sets `optimises_metric`."""
    transcripts: Callable[[], Iterable[tuple[Evidence, Sequence[Sentence]]]] = tuple
    """For a rule of transcripts: gives each batch as `transcribe` would get it, with its tokens' references."""

    def __iter__(self) -> Iterator[tuple[Evidence, Array]]:
        return iter(self.batches)

    def collect(self, measure: Callable[[Evidence], Array], axis: int = 0) -> tuple[Array, Array]:
        """`measure` of every batch, joined along its token `axis`, and the `(tokens,)` labels."""
        measures, labels = zip(*((measure(evidence), labels) for evidence, labels in self), strict=True)
        return np.concatenate(measures, axis=axis), np.concatenate(labels)

    def losses(self, candidates: Callable[[Evidence], Iterable[Array]]) -> Array:
        """How well each of some candidates does by the run's metric. Less is better.

        `candidates` gives, for a batch, the `(tokens, words)` scores of each in turn.
        """
        if (judge := self.judge) is None:
            errors = []
            for evidence, labels in self:
                answers = np.array([scores.argmax(axis=1) for scores in candidates(evidence)])
                errors.append(evidence.costs(labels)[np.arange(len(labels)), answers].sum(axis=1))
            return np.sum(errors, axis=0)
        kept = [[judge.kept(scores, labels) for scores in candidates(evidence)] for evidence, labels in self]
        losses = []
        for candidate_batches in zip(*kept, strict=True):
            kept_scores, kept_labels = map(np.concatenate, zip(*candidate_batches, strict=True))
            losses.append(judge.loss(kept_scores, kept_labels))
        return np.array(losses)

    def word_scores(self) -> tuple[Array, Array]:
        """`(streams, tokens, words)` natural-log likelihoods of all batches, and the labels."""
        return self.collect(lambda evidence: evidence.word_scores, axis=1)


def finite(name: str, values: ArrayLike) -> Array:
    """Check a stream's scores, and replace minus infinity by a low number, so that no rule has to handle it."""
    scores = as_numbers(values, f"The scores of '{name}'")
    if scores.ndim != 2 or not scores.size:
        raise UserError(f"The scores of '{name}' must have the shape (items, classes), not {scores.shape}.")
    if not scores.max() < np.finfo(np.float32).max:
        raise UserError(f"The scores of '{name}' hold NaN or plus infinity.")
    possible = scores > -1e30  # the most negative float often stands in for minus infinity
    if possible.all():
        return scores
    lowest = np.where(possible, scores, np.inf).min(axis=1, keepdims=True)
    return np.where(possible, scores, np.where(np.isfinite(lowest), lowest - IMPOSSIBLE_GAP, 0))
