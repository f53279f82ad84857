"""Takes stock of a corpus: which recordings can be used, and every reason why others can't."""

import logging
import os
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from harness.arrays import Array
from harness.digests import content_digest, digest
from harness.errors import UserError, blamed_on, by_cause
from harness.execution.cache import Cache
from harness.execution.workers import Workers
from harness.experiment.corpora import choose_words
from harness.experiment.decoding import Decoding, Listed, Summary
from harness.experiment.folds import Split, Splitting
from harness.experiment.sharing import Sharing
from harness.interfaces.corpus import Corpus, Problem, Recording, one_spelling
from harness.interfaces.signals import Signal
from harness.tables.headers import SPLITS

RECORDINGS_PER_TASK = 16
MAX_WORDS = 2000
MAX_PROBLEMS_SHOWN = 10
SETTLED_SECONDS = 2
"""A file changed more recently than this could change again without a new time stamp."""

log = logging.getLogger("harness")


@dataclass
class Inventory:
    decoding: Decoding
    durations: Mapping[int, float]
    """Seconds, for each usable recording, by its index in `decoding.listed`."""
    streams: Mapping[str, type[Signal]]
    problems: Sequence[Problem]
    sharing: Sharing
    key: str
    """Identifies the decoded signals and the words chosen."""

    @cached_property
    def usable(self) -> list[int]:
        return list(self.durations)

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

    def recording(self, index: int) -> Recording:
        return self.decoding.listed[index].recording

    def spoken_spans(self, index: int) -> Array:
        """`(tokens, 2)` seconds, of all of the recording's words."""
        spans = np.array([(token.start, token.end) for token in self.recording(index).tokens], dtype=float)
        return np.clip(spans, 0, self.durations[index])

    def scored_spans(self, index: int) -> Array:
        return self.spoken_spans(index)[list(self.decoding.listed[index].scored)]

    def scored_words(self, index: int) -> list[str]:
        listed = self.decoding.listed[index]
        return [listed.recording.tokens[position].word for position in listed.scored]

    def scored_ids(self, index: int) -> list[str]:
        return _token_ids(self.decoding.listed[index])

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


def list_recordings(
    corpus: Corpus, words: str | Sequence[str]
) -> tuple[list[tuple[Recording, tuple[int, ...]]], list[Problem]]:
    """Each recording that holds a chosen word, with those tokens' positions in time order. Writes nothing."""
    with blamed_on(f"The {corpus.name} corpus can't be read"):
        found = list(corpus.recordings())
    problems = [entry for entry in found if isinstance(entry, Problem)]
    recordings = sorted((entry for entry in found if isinstance(entry, Recording)), key=lambda entry: entry.id)
    if not recordings:
        return [], problems
    chosen = choose_words(words, {token.word for recording in recordings for token in recording.tokens})
    speakers = one_spelling([recording.speaker for recording in recordings])
    recordings = [r if r.speaker == s else replace(r, speaker=s) for r, s in zip(recordings, speakers, strict=True)]
    folded, listed = Counter(word.casefold() for word in chosen), words.split(",") if isinstance(words, str) else words
    if twins := sorted((w for w in chosen if folded[w.casefold()] > 1 and w not in listed), key=str.casefold):
        message = "these words differ only in case. Spell them alike or, if they are different, list all in --words"
        problems.append(Problem(", ".join(twins[:20]), message, fatal=True))
    if len(chosen) > MAX_WORDS:
        raise UserError(f"The corpus has {len(chosen):,} words; the limit is {MAX_WORDS:,}. Choose with --words.")
    selected = []
    for recording in recordings:
        positions = [position for position, token in enumerate(recording.tokens) if token.word in chosen]
        if positions:
            selected.append((recording, tuple(sorted(positions, key=lambda at: recording.tokens[at].start))))
        elif not recording.tokens:
            problems.append(Problem(recording.where, "it has no labelled word"))
    return selected, problems


def take_inventory(
    corpus: Corpus, words: str | Sequence[str], workers: Workers, sample: int | None = None, strict: bool = False
) -> Inventory:
    """Decodes the recordings that hold the chosen words, or an evenly spread `sample` of them.

    With `strict`, a fatal problem is raised as soon as it is known.
    """
    selected, problems = list_recordings(corpus, words)
    if sample is not None and sample < len(selected):
        selected = [selected[index * len(selected) // sample] for index in range(sample)]
    digests = _file_digests({Path(file) for recording, _ in selected for file in recording.files}, workers.cache)
    listed = []
    for recording, scored in selected:
        found = [digests[Path(file)] for file in recording.files]
        if errors := [error for error in found if isinstance(error, OSError)]:
            problems += [Problem(recording.where, f"can't read '{e.filename}': {e.strerror}") for e in errors]
        else:
            listed.append(Listed(recording, tuple(map(str, found)), scored))
    problems += _conflicts(listed)
    _refuse_if(strict, problems)

    decoding = Decoding(corpus, listed, workers.cache)
    key = digest([(decoding.key(index), entry.scored) for index, entry in enumerate(listed)])

    def summarise() -> list[Summary]:
        indices = range(len(listed))
        tasks = [(indices[at : at + RECORDINGS_PER_TASK],) for at in indices[::RECORDINGS_PER_TASK]]
        return [summary for part in workers.map("Decoding", decoding.summarise, tasks) for summary in part]

    if (summaries := workers.cache.read(f"inventory-{key}")) is None:
        summaries = summarise()
        if all(summary.lasting for summary in summaries):
            workers.cache.write(f"inventory-{key}", summaries)
    layouts = Counter(tuple(summary.streams.items()) for summary in summaries if not summary.problems)
    usual = dict(layouts.most_common(1)[0][0]) if layouts else {}
    decoded = sum(bool(summary.streams) for summary in summaries)
    guesses = Counter(guess for summary in summaries for guess in summary.guesses)
    for guess, count in guesses.items():
        if 2 * count > decoded:
            log.warning("In %d of %d recordings, %s.", count, decoded, guess)
    durations = {}
    for index, (entry, summary) in enumerate(zip(listed, summaries, strict=True)):
        rare = (f"unlike in most recordings, {guess}" for guess in summary.guesses if 2 * guesses[guess] <= decoded)
        messages = [*summary.problems] or [*rare]
        if not messages and summary.streams != usual:
            messages.append(f"it has {_describe(summary.streams)}, but most have {_describe(usual)}")
        problems += [Problem(entry.recording.where, message) for message in messages]
        if not messages:
            durations[index] = summary.duration
    sharing = Sharing([listed[index] for index in durations])
    streams = {name: kind for name, (kind, _) in usual.items()}
    problems += sharing.leaks()
    _refuse_if(strict, problems)
    return Inventory(decoding, durations, streams, problems, sharing, digest(key, list(durations)))


def _refuse_if(strict: bool, problems: Sequence[Problem]) -> None:
    if strict and (fatal := [problem for problem in problems if problem.fatal]):
        raise UserError(f"The corpus can't be used:{describe_problems(fatal)}")


def describe_problems(problems: Sequence[Problem]) -> str:
    listing = by_cause(((problem.where, problem.message) for problem in problems), MAX_PROBLEMS_SHOWN)
    return listing + ("\n`bench corpus check` lists them all." if len(problems) > MAX_PROBLEMS_SHOWN else "")


def _describe(streams: Mapping[str, tuple[type[Signal], int | None]]) -> str:
    return " and ".join(
        f"{name} ({f'{size} dimensions' if size else kind.__name__.lower()})" for name, (kind, size) in streams.items()
    )


def _token_ids(listed: Listed) -> list[str]:
    recording = listed.recording
    return [recording.tokens[position].id or f"{recording.id}#{position}" for position in listed.scored]


def _file_digests(files: set[Path], cache: Cache) -> dict[Path, str | OSError]:
    """Reading a large corpus takes minutes, so digests are remembered for as long as no file is touched."""

    def attempt(file: Path) -> str | OSError:
        try:
            return content_digest(file)
        except OSError as error:
            return error

    ordered = sorted(files, key=str)
    statuses = [(str(file), file.stat()) for file in ordered if os.access(file, os.R_OK)]
    stamps = [(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino) for name, s in statuses]
    key = "files-" + digest(list(map(str, ordered)), stamps)
    if (found := cache.read(key)) is None:
        found = [attempt(file) for file in ordered]
        if statuses and all(time.time() - status.st_ctime > SETTLED_SECONDS for _, status in statuses):
            cache.write(key, found)
    return dict(zip(ordered, found, strict=True))


def _conflicts(listed: Sequence[Listed]) -> Iterator[Problem]:
    """Faults of the corpus as a whole, which leaving a recording out would only hide."""
    recordings: dict[str, Recording] = {}
    tokens: dict[str, Recording] = {}
    has_split = any(entry.recording.split for entry in listed)
    for entry in listed:
        recording = entry.recording
        if (first := recordings.setdefault(recording.id, recording)) is not recording:
            yield Problem(recording.where, f"its id '{recording.id}' is also that of {first.where}", True)
            continue
        for token in _token_ids(entry):
            if token in tokens:
                yield Problem(recording.where, f"the id '{token}' is also used in {tokens[token].where}", True)
            tokens[token] = recording
        if has_split and recording.split not in SPLITS:
            yield Problem(recording.where, "its split must be train, dev or test, as other recordings' is", True)
