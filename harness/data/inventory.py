"""The usable recordings of a corpus, with their tokens and their signals."""

import logging
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from harness.data.corpora import settings_of
from harness.data.items import Items
from harness.data.loading import Loader
from harness.data.splits import Split, Splitting
from harness.digests import digest
from harness.errors import UserError, by_cause
from harness.interfaces.corpus import Corpus, Problem, Recording
from harness.interfaces.signals import Signal
from harness.registry.conditions import StreamKinds
from harness.segments import Segments
from harness.tasks.task import RecordingTokens, Task

MAX_PROBLEMS_SHOWN = 10

log = logging.getLogger("harness")


@dataclass(frozen=True, slots=True)
class UsableRecording:
    recording: Recording
    index: int
    """Its place in the loader's list."""
    duration: float
    tokens: RecordingTokens
    unit: str
    """Its id, or that of the first recording with which it shares a file or of which it is a copy."""
    content: str
    """Identifies its data for a board."""
    blank: Mapping[str, bool]
    """For each stream that carries no signal during some token: whether that is so during all."""
    broken: Collection[str]
    """The streams that are absent or hold NaN. Zeros stand in for them."""
    form: str = ""
    """For a recording of features: identifies their shapes and rates."""


@dataclass
class Inventory:
    loader: Loader
    recordings: Sequence[UsableRecording]
    """In the order of their ids."""
    streams: StreamKinds
    problems: Sequence[Problem]
    """Why other recordings are left out, and what is wrong with the corpus as a whole."""
    same_speakers: Mapping[str, str]
    """Speakers who share recordings, each with the one name under which folds keep them together."""
    zero_readings: Collection[str]
    """The streams of features in which all zeros is an ordinary reading, and no sign of a loss."""
    key: str
    """Identifies the loaded signals and their tokens."""

    @property
    def corpus(self) -> Corpus:
        return self.loader.corpus

    @property
    def task(self) -> Task:
        return self.loader.task

    @cached_property
    def tokens_per_recording(self) -> Segments:
        """Says which of the `items` each recording holds."""
        return Segments([len(usable.tokens.ids) for usable in self.recordings])

    @cached_property
    def items(self) -> Items:
        """Every token, recording by recording."""
        owners = [self.recordings[owner] for owner in self.tokens_per_recording.owners.tolist()]
        token_words = (words for usable in self.recordings for words in usable.tokens.words)
        return Items(
            ids=[name for usable in self.recordings for name in usable.tokens.ids],
            labels=[label for usable in self.recordings for label in usable.tokens.labels],
            references=[" ".join(word for word, _, _ in words) for words in token_words],
            speakers=[usable.recording.speaker for usable in owners],
            recordings=[usable.unit for usable in owners],
            splits=[usable.recording.split or "" for usable in owners],
            positions=[self.loader.listed[usable.index].position for usable in owners],
        )

    @cached_property
    def content(self) -> str:
        """Identifies the data for a board: not by where it is kept, or by the code that reads it."""
        tokens = [(usable.content, self.loader.listed[usable.index].scored) for usable in self.recordings]
        return digest(tokens, settings_of(self.corpus), self.task.identity)

    @property
    def left_out(self) -> int:
        return len({problem.where for problem in self.problems})

    def signal(self, number: int, stream: str) -> Signal:
        """One stream of the recording at this place in `recordings`."""
        usable = self.recordings[number]
        loaded = self.loader.signals(usable.index).get(stream)
        if loaded is not None and stream not in usable.broken:
            return loaded
        others = (self.loader.signals(other.index).get(stream) for other in self.recordings)
        template = loaded or next(filter(None, others))
        length = len(template) if loaded else max(round(usable.duration * template.rate), 1)
        return template.with_values(np.zeros((length, *template.values.shape[1:]), template.values.dtype))

    def split(self, splitting: Splitting, seed: int) -> Split:
        if self.same_speakers:
            names = ", ".join(sorted(self.same_speakers))
            log.warning("These speakers share recordings, so folds keep them together: %s.", names)
        return splitting.split(self.items, seed, same_speakers=self.same_speakers)

    def require_usable(self) -> None:
        """Names and counts what is left out or missing, and raises if nothing is left."""
        if not self.recordings:
            raise UserError(f"The corpus has no usable recording.{describe_problems(self.problems)}")
        if self.problems:
            message = "%d recording(s) can't be used and are left out; %d remain:%s"
            log.warning(message, self.left_out, len(self.recordings), describe_problems(self.problems))
        self.report_missing_streams()

    def report_missing_streams(self) -> None:
        for stream, count in Counter(stream for usable in self.recordings for stream in usable.blank).items():
            first = next(usable.recording.where for usable in self.recordings if stream in usable.blank)
            message = "The stream '%s' carries no signal in %d recording(s), such as %s. It counts as missing there."
            log.warning(message, stream, count, first)


def describe_problems(problems: Sequence[Problem]) -> str:
    listing = by_cause(((problem.where, problem.message) for problem in problems), MAX_PROBLEMS_SHOWN)
    return listing + ("\n`bench corpus check` lists them all." if len(problems) > MAX_PROBLEMS_SHOWN else "")
