"""Takes stock of a corpus: which recordings can be used, and every reason why others can't."""

import logging
import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from harness.arrays import Array, read_only
from harness.data.splits import Split, Splitting
from harness.data.leaks import Sharing, conflicts
from harness.data.listing import Scoring, list_recordings, with_digests
from harness.data.loading import Loader, Summary, settings_of
from harness.data.survey import Survey
from harness.digests import digest
from harness.errors import UserError, by_cause
from harness.execution.versions import code_of
from harness.execution.workers import Workers
from harness.interfaces.corpus import Corpus, Problem, Recording
from harness.interfaces.signals import Frames, Signal
from harness.registry.conditions import Streams
from harness.text.normalising import Normaliser

RECORDINGS_PER_TASK = 16
MAX_PROBLEMS_SHOWN = 10
TILE_SECONDS = 0.4
"""About a word. For sentences, stretches of this length stand in for the words' spans."""

log = logging.getLogger("harness")


@dataclass
class Inventory:
    loader: Loader
    scoring: Scoring
    durations: Mapping[int, float]
    """Seconds, for each usable recording, by its index in `loader.listed`."""
    contents: Mapping[int, str]
    """Each identifies a usable recording for a board."""
    streams: Streams
    problems: Sequence[Problem]
    sharing: Sharing
    key: str
    """Identifies the loaded signals and their tokens."""
    missing: Mapping[tuple[int, str], Sequence[bool]]
    """By recording and stream, where the stream carries no signal for some token: for which."""
    broken: Collection[tuple[int, str]]
    """The recordings' streams that are absent or hold NaN, for which zeros stand in."""
    zero_readings: Collection[str]
    """The streams of features in which all zeros is an ordinary reading, and no sign of a loss."""

    @cached_property
    def usable(self) -> list[int]:
        return list(self.durations)

    @cached_property
    def content(self) -> str:
        """Identifies the data for a board: not by where it is kept, or by the code that reads it."""
        tokens = [(self.contents[index], self.loader.listed[index].scored) for index in self.usable]
        return digest(tokens, settings_of(self.loader.corpus), self.scoring.sentences and self.scoring.options)

    @property
    def left_out(self) -> int:
        return len({problem.where for problem in self.problems})

    def require_usable(self) -> None:
        """Names and counts what is left out, and raises if that is everything."""
        if not self.usable:
            raise UserError(f"The corpus has no usable recording.{describe_problems(self.problems)}")
        if self.problems:
            message = "%d recording(s) can't be used and are left out; %d remain:%s"
            log.warning(message, self.left_out, len(self.usable), describe_problems(self.problems))

        for stream, count in Counter(stream for _, stream in self.missing).items():
            first = next(self.recording(index).where for index, own in self.missing if own == stream)
            message = "The stream '%s' carries no signal in %d recording(s), such as %s. It counts as missing there."
            log.warning(message, stream, count, first)

    def signal(self, index: int, stream: str) -> Signal:
        """One stream of a usable recording."""
        if (index, stream) not in self.broken:
            return self.loader.signals(index)[stream]
        own = self.loader.signals(index).get(stream)
        like = own or next(signals[stream] for i in self.usable if stream in (signals := self.loader.signals(i)))
        length = len(like) if own else max(round(self.durations[index] * like.rate), 1)
        return like.with_values(np.zeros((length, *like.values.shape[1:]), like.values.dtype))

    def recording(self, index: int) -> Recording:
        return self.loader.listed[index].recording

    def _times(self, index: int) -> Array:
        times = [(token.start, token.end) for token in self.recording(index).tokens]
        return np.clip(np.reshape(times, (-1, 2)), 0, self.durations[index])

    def spoken_spans(self, index: int) -> Array:
        """`(spans, 2)` seconds that corruptions and features are told of. For sentences they reveal no boundary."""
        if self.scoring.sentences:
            edges = np.linspace(0, self.durations[index], max(round(self.durations[index] / TILE_SECONDS), 1) + 1)
            return read_only(np.column_stack([edges[:-1], edges[1:]]))
        times = self._times(index)
        return read_only(times[np.argsort(times[:, 0], kind="stable")])

    def token_spans(self, index: int) -> Array:
        """`(tokens, 2)` seconds."""
        if self.scoring.sentences:
            return np.array([[0, self.durations[index]]])
        return self._times(index)[list(self.loader.listed[index].scored)]

    def token_ids(self, index: int) -> list[str]:
        return [self.recording(index).id] if self.scoring.sentences else self.loader.listed[index].token_ids

    def token_labels(self, index: int) -> list[str]:
        listed = self.loader.listed[index]
        words = [listed.recording.tokens[position].word for position in listed.scored]
        return [self.scoring.normaliser(" ".join(words))] if self.scoring.sentences else words

    def words(self, index: int) -> list[tuple[str, float, float]]:
        """The scored words, with their start and end in their token. Those are NaN unless all are known."""
        listed = self.loader.listed[index]
        tokens = [listed.recording.tokens[position] for position in listed.scored]
        if not self.scoring.sentences:
            return [(token.word, math.nan, math.nan) for token in tokens]
        spell = Normaliser(self.scoring.normaliser.for_models.name)
        spelled = [(spell(token.word).split(), token) for token in tokens]
        timed = all(len(words) < 2 and token.end < math.inf for words, token in spelled)
        return [(w, *((t.start, t.end) if timed else (math.nan, math.nan))) for words, t in spelled for w in words]

    def unit(self, index: int) -> str:
        """The recording's id, or that of the first recording with which it shares a file."""
        return self.sharing.units.get(name := self.recording(index).id, name)

    def split(self, splitting: Splitting, seed: int) -> Split:
        """Its groups are in the order of `usable`."""
        recordings = [self.recording(index) for index in self.usable]
        merged = self.sharing.speakers
        if merged:
            log.warning("These speakers share recordings, so folds keep them together: %s.", ", ".join(sorted(merged)))
        speakers = [merged.get(entry.speaker, entry.speaker) for entry in recordings]
        given = [entry.split for entry in recordings]
        return splitting.split([self.unit(index) for index in self.usable], speakers, given, seed, "recording")


def take_inventory(
    corpus: Corpus, scoring: Scoring, workers: Workers, sample: int | None = None, strict: bool | None = False
) -> Inventory:
    """Loads the recordings that the task uses, or an evenly spread `sample` of them.

    With `strict`, a fatal problem is raised as soon as it is known. With None, leaks are not looked for.
    """
    listed, problems = list_recordings(corpus, scoring)
    if sample is not None and sample < len(listed):
        listed = [listed[index * len(listed) // sample] for index in range(sample)]
    listed, unreadable = with_digests(listed, workers.cache)
    problems += [*unreadable, *conflicts(listed)]
    _refuse_if(strict, problems)

    positions = [entry.position for entry in listed]
    loader = Loader(corpus, listed, workers.cache, scoring.sentences)
    key = digest(
        code_of("data"), loader.keys, [entry.scored for entry in listed], scoring.sentences and scoring.normalise
    )
    summaries = _summaries(loader, f"inventory-{key}", workers)
    usual, faults = _faults(summaries)
    problems += [Problem(e.recording.where, text) for e, own in zip(listed, faults, strict=True) for text in own]
    durations = {index: summary.duration for index, summary in enumerate(summaries) if not faults[index]}
    sharing = Sharing(
        [listed[index] for index in durations],
        [summaries[index].content if summaries[index].distinctive else None for index in durations],
    )
    kinds = {name: kind for name, (kind, _) in usual.items()}
    broken = {
        (index, stream)
        for index in durations
        for stream in kinds
        if stream not in summaries[index].streams or stream in summaries[index].broken
    }
    features = [name for name, kind in kinds.items() if kind is Frames]
    whole = [index for index in durations if all((index, stream) not in broken for stream in features)]
    survey = workers.cache.get(f"survey-{digest(key, positions)}", lambda: Survey.of(loader, whole, features))
    missing = {
        (index, stream): marks
        for index in durations
        for stream, marks in summaries[index].blank.items()
        if stream not in survey.zero_readings
    }
    missing |= {
        (index, stream): [True] * (1 if scoring.sentences else len(listed[index].scored))
        for index, stream in sorted(broken)
    }
    if strict is not None:
        problems += [*sharing.leaks(), *survey.problems, *_dead_streams(kinds, missing, len(durations))]
    _refuse_if(strict, problems)
    vectors = all(summaries[index].frames == 1 for index in durations)
    domain = "speech" if set(kinds.values()) - {Frames} else "vectors" if vectors else "series"
    contents = {i: loader.content_of(listed[i], summaries[i].content if corpus.exact else "") for i in durations}
    return Inventory(
        loader,
        scoring,
        durations,
        contents,
        Streams(kinds, domain),
        problems,
        sharing,
        digest(key, list(durations)),
        missing,
        broken,
        survey.zero_readings,
    )


def _dead_streams(
    streams: Collection[str], missing: Mapping[tuple[int, str], Sequence[bool]], total: int
) -> list[Problem]:
    dead = Counter(stream for (_, stream), marks in missing.items() if all(marks))
    message = "it is silent, blank or zero in every recording, so nothing can be learned from it"
    return [Problem(f"the stream '{stream}'", message, fatal=True) for stream in streams if dead[stream] == total]


def _summaries(loader: Loader, key: str, workers: Workers) -> list[Summary]:
    if (summaries := workers.cache.read(key)) is None:
        indices = range(len(loader.listed))
        tasks = [(indices[at : at + RECORDINGS_PER_TASK],) for at in indices[::RECORDINGS_PER_TASK]]
        summaries = [summary for part in workers.map("Loading", loader.summarise, tasks) for summary in part]
        if all(summary.lasting for summary in summaries):
            workers.cache.write(key, summaries)
    return summaries


def _faults(summaries: Sequence[Summary]) -> tuple[dict[str, tuple[type[Signal], int | None]], list[list[str]]]:
    """The streams that most recordings have, and what is wrong with each recording, alone or beside the others."""
    layouts = Counter(tuple(summary.streams.items()) for summary in summaries if not summary.problems)
    usual = dict(layouts.most_common(1)[0][0]) if layouts else {}
    loaded = sum(bool(summary.streams) for summary in summaries)
    guesses = Counter(guess for summary in summaries for guess in summary.guesses)
    for guess, count in guesses.items():
        if 2 * count > loaded:
            log.warning("In %d of %d recordings, %s.", count, loaded, guess)
    faults = []
    for summary in summaries:
        rare = (f"unlike in most recordings, {guess}" for guess in summary.guesses if 2 * guesses[guess] <= loaded)
        faults.append([*summary.problems] or [*rare])
        if not faults[-1] and not summary.streams.items() <= usual.items():
            faults[-1].append(f"it has {_describe(summary.streams)}, but most have {_describe(usual)}")
    return usual, faults


def _refuse_if(strict: bool | None, problems: Sequence[Problem]) -> None:
    if strict and (fatal := [problem for problem in problems if problem.fatal]):
        raise UserError(f"The corpus can't be used:{describe_problems(fatal)}")


def describe_problems(problems: Sequence[Problem]) -> str:
    listing = by_cause(((problem.where, problem.message) for problem in problems), MAX_PROBLEMS_SHOWN)
    return listing + ("\n`bench corpus check` lists them all." if len(problems) > MAX_PROBLEMS_SHOWN else "")


def _describe(streams: Mapping[str, tuple[type[Signal], int | None]]) -> str:
    return " and ".join(
        f"{name} ({f'{size} dimensions' if size else kind.__name__.lower()})" for name, (kind, size) in streams.items()
    )
