"""Lists the recordings that a task uses, with the digests of their files. It loads none of them."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.digests import content_digest
from harness.errors import blamed_on
from harness.execution.cache import Cache, cache_key
from harness.interfaces.corpus import Corpus, Problem, Recording, one_spelling
from harness.tasks import Task

SETTLED_SECONDS = 2
"""A file changed more recently than this could change again without a new time stamp."""


@dataclass(frozen=True, slots=True)
class ListedRecording:
    recording: Recording
    scored: tuple[int, ...]
    """The positions of the words that the task uses."""
    position: int
    """Its place in the corpus's own listing, such as its row in a table."""
    file_digests: tuple[str, ...] = ()


def list_recordings(corpus: Corpus, task: Task) -> tuple[list[ListedRecording], list[Problem]]:
    """The recordings that the task uses, in the order of their ids and as yet without digests, and any problems."""
    with blamed_on(f"The {corpus.name} corpus can't be read"):
        entries = list(corpus.recordings())
    numbered = [(position, entry) for position, entry in enumerate(entries) if isinstance(entry, Recording)]
    numbered.sort(key=lambda pair: pair[1].id)
    speakers = one_spelling([recording.speaker for _, recording in numbered])
    recordings = [
        recording if recording.speaker == speaker else replace(recording, speaker=speaker)
        for (_, recording), speaker in zip(numbered, speakers, strict=True)
    ]
    selection, problems = task.select(recordings)
    listed = [
        ListedRecording(recording, scored, position)
        for (position, _), recording, scored in zip(numbered, recordings, selection, strict=True)
        if scored is not None
    ]
    return listed, [*(entry for entry in entries if isinstance(entry, Problem)), *problems]


def with_digests(listed: Sequence[ListedRecording], cache: Cache) -> tuple[list[ListedRecording], list[Problem]]:
    digests = _file_digests({str(file) for entry in listed for file in entry.recording.files}, cache)
    readable, problems = [], []
    for entry in listed:
        outcomes = [digests[str(file)] for file in entry.recording.files]
        if errors := [error for error in outcomes if isinstance(error, OSError)]:
            problems += [Problem(entry.recording.where, f"can't read '{e.filename}': {e.strerror}") for e in errors]
        else:
            readable.append(replace(entry, file_digests=tuple(map(str, outcomes))))
    return readable, problems


def _file_digests(files: set[str], cache: Cache) -> dict[str, str | OSError]:
    """Each file's digest, or its error. Reading a large corpus takes minutes, so they are cached until one changes."""

    def attempt(file: str) -> str | OSError:
        try:
            return content_digest(Path(file))
        except OSError as error:
            return error

    ordered = sorted(files)
    statuses = [(file, Path(file).stat()) for file in ordered if os.access(file, os.R_OK)]
    stamps = [(file, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino) for file, stat in statuses]
    key = cache_key("files", ordered, stamps)
    if (outcomes := cache.read(key)) is None:
        outcomes = [attempt(file) for file in ordered]
        if statuses and all(time.time() - status.st_ctime > SETTLED_SECONDS for _, status in statuses):
            cache.write(key, outcomes)
    return dict(zip(ordered, outcomes, strict=True))
