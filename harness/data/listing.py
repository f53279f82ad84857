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
    """In the order of their ids, as yet without digests."""
    with blamed_on(f"The {corpus.name} corpus can't be read"):
        found = list(corpus.recordings())
    numbered = sorted(((n, r) for n, r in enumerate(found) if isinstance(r, Recording)), key=lambda entry: entry[1].id)
    speakers = one_spelling([recording.speaker for _, recording in numbered])
    recordings = [r if r.speaker == s else replace(r, speaker=s) for (_, r), s in zip(numbered, speakers, strict=True)]
    selection, problems = task.select(recordings)
    listed = [
        ListedRecording(recording, scored, position)
        for (position, _), recording, scored in zip(numbered, recordings, selection, strict=True)
        if scored is not None
    ]
    return listed, [*(entry for entry in found if isinstance(entry, Problem)), *problems]


def with_digests(listed: Sequence[ListedRecording], cache: Cache) -> tuple[list[ListedRecording], list[Problem]]:
    digests = _file_digests({str(file) for entry in listed for file in entry.recording.files}, cache)
    readable, problems = [], []
    for entry in listed:
        found = [digests[str(file)] for file in entry.recording.files]
        if errors := [error for error in found if isinstance(error, OSError)]:
            problems += [Problem(entry.recording.where, f"can't read '{e.filename}': {e.strerror}") for e in errors]
        else:
            readable.append(replace(entry, file_digests=tuple(map(str, found))))
    return readable, problems


def _file_digests(files: set[str], cache: Cache) -> dict[str, str | OSError]:
    """Reading a large corpus takes minutes, so digests are remembered for as long as no file is touched."""

    def attempt(file: str) -> str | OSError:
        try:
            return content_digest(Path(file))
        except OSError as error:
            return error

    ordered = sorted(files)
    statuses = [(file, Path(file).stat()) for file in ordered if os.access(file, os.R_OK)]
    key = cache_key(
        "files", ordered, [(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino) for name, s in statuses]
    )
    if (found := cache.read(key)) is None:
        found = [attempt(file) for file in ordered]
        if statuses and all(time.time() - status.st_ctime > SETTLED_SECONDS for _, status in statuses):
            cache.write(key, found)
    return dict(zip(ordered, found, strict=True))
