"""The contract for recognisers, which turn a stream's features into evidence."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Protocol

from pydantic import Field

from harness.arrays import Array
from harness.interfaces.evidence import StreamEvidence
from harness.interfaces.features import Features
from harness.interfaces.framing import Framing
from harness.interfaces.plugin import Plugin
from harness.interfaces.signals import Signal
from harness.segments import Segments

type Task = Literal["words", "sentences"]


@dataclass(frozen=True)
class Labelled:
    """Some training tokens under one condition. For the task `words`, each token is one word."""

    frames: Mapping[str, Array]
    """By stream, `(frames, dimensions)`: the tokens end to end."""
    segments: Mapping[str, Segments]
    labels: Array
    """`(words,)` indices into the vocabulary."""
    words: Segments
    """How many of the labels each token has."""
    times: Array
    """`(words, 2)` start and end in seconds from the start of the token. NaN where the corpus has none.
    An isolated word lasts from 0 to infinity."""
    group: int
    """Groups share no recording, nor a speaker if the folds are by speaker. Hold one out to stop or tune on."""
    clean: bool
    """A clean batch comes first, and then its corrupted copies."""


@dataclass(frozen=True)
class TrainingData:
    """One fold's training part. It comes in batches, as often as you iterate, so it need not fit in memory."""

    task: Task
    vocabulary: Sequence[str]
    framings: Mapping[str, Framing]
    """The framing of each stream to train on: all that share this recogniser's states, or else just one."""
    batches: Callable[[Sequence[str]], Iterator[Labelled]]
    like: Any = None
    """For sentences' development models: the model that they stand in for. Give them its states, as a rule that is
    fitted on theirs will meet those."""
    recogniser: Any = None
    """For a joint model: the system's own recogniser, of the stream whose frames the others follow."""

    @property
    def streams(self) -> list[str]:
        return list(self.framings)

    def __iter__(self) -> Iterator[Labelled]:
        return self.batches(self.streams)

    def of(self, stream: str) -> TrainingData:
        """The data of one stream. Of the corrupted copies that are the same in that stream, only one comes."""
        return replace(self, framings={stream: self.framings[stream]})


class Model(Protocol):
    """A trained recogniser. A dataclass of arrays and plain values can also be saved by `bench fit`."""

    def score(self, stream: str, frames: Array, segments: Segments) -> StreamEvidence:
        """Evidence for the tokens whose `(frames, dimensions)` lie end to end. It gets no label."""
        ...


class Recogniser(Plugin):
    """Trains a model of one stream, or of several that share their states.

    class Nearest(Recogniser):
        name = "nearest"

        def fit(self, data, seed):
            return NearestModel(...)  # whose score() returns StreamEvidence.of_items(stream, scores)

    One that has no frames, and only proposes and scores sentences, returns a `ProposerModel`.
    """

    kind = "recogniser"

    acts_on: ClassVar[type[Signal]] = Signal
    tasks: ClassVar[Sequence[Task]] = ("words",)
    offers: ClassVar[Literal["words", "frames"]] = "words"
    """A score for each word, or the scores of HMM states at each frame too."""
    learns: ClassVar[bool] = True
    """False if it is pretrained. One model then serves all folds and seeds, and `fit` gets no batches."""
    cheap: ClassVar[bool] = False
    """Whether scoring again is quicker than storing the scores."""
    isolated: ClassVar[bool] = False
    """Whether to train it only in worker processes, as it may crash or start threads. A third party's always is."""

    stream: str | None = Field(default=None, description="The stream to recognise. Default: all of its type.")

    def shares_states(self) -> bool:
        """Whether one model serves all of its streams, with the same frames and states. Frame rules need that."""
        return False

    def scores_like(self, other: Recogniser) -> bool:
        """Whether blind rules may take the scores of both as they are: one plugin, and if pretrained one model."""
        if type(self) is not type(other):
            return False
        return self.learns or self.parameters | {"stream": None} == other.parameters | {"stream": None}

    def front_end(self) -> Features | None:
        """Features that replace the system's. A large network belongs here, where its outputs are kept longest."""
        return None

    def framing(self, rate: float, seconds: float, task: Task) -> Framing:
        """How to cut tokens out of the features.

        `rate` is the features', the highest if streams share states. `seconds` is the tokens' median length.
        """
        return Framing(rate)

    @abstractmethod
    def fit(self, data: TrainingData, seed: int) -> Model: ...

    def without_group(self, model: Any, group: int) -> Model | None:
        """Override it if `fit` has made, on its way, the model that it would give without one `Labelled.group`.

        Fitted rules learn from such models' scores, which then need no training of their own.
        """
        return None

    @property
    def derives_held_out(self) -> bool:
        return type(self).without_group is not Recogniser.without_group
