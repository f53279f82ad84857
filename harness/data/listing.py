"""Lists the recordings that a task uses, with the digests of their files. It loads none of them."""

import math
import os
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.data.corpora import choose_words
from harness.data.loading import Listed
from harness.digests import content_digest, digest
from harness.errors import UserError, blamed_on, suggest
from harness.execution.cache import Cache
from harness.interfaces.corpus import Corpus, Problem, Recording, one_spelling
from harness.text.normalising import NORMALISATIONS, Normaliser

MAX_WORDS = 2000
SETTLED_SECONDS = 2
"""A file changed more recently than this could change again without a new time stamp."""


@dataclass(frozen=True)
class Scoring:
    """What a token is, and how its errors are counted."""

    task: str = "words"
    words: str | Sequence[str] = "all"
    count: str = "words"
    normalise: str = "standard"

    def __post_init__(self) -> None:
        for option, choices in (
            ("task", ("words", "sentences")),
            ("count", ("words", "characters")),
            ("normalise", NORMALISATIONS),
        ):
            if (typed := getattr(self, option)) not in choices:
                raise UserError(f"--{option} can't be '{typed}'. {suggest(str(typed), choices)}")
        if self.sentences and self.words != "all":
            raise UserError("--words chooses isolated words. Sentences have all of theirs.")
        if not self.sentences and self.count != "words":
            raise UserError("--count characters is for sentences.")

    @property
    def sentences(self) -> bool:
        return self.task == "sentences"

    @property
    def normaliser(self) -> Normaliser:
        return Normaliser(self.normalise, self.count)  # type: ignore[arg-type]

    @property
    def title(self) -> str:
        """What results call the choice."""
        if self.sentences:
            return (
                "sentences"
                + " by characters" * (self.count != "words")
                + {"none": " as typed", "english": " in english"}.get(self.normalise, "")
            )
        return self.words if isinstance(self.words, str) else ",".join(map(str, self.words))

    @property
    def options(self) -> dict[str, str]:
        if self.sentences:
            return {"task": self.task, "count": self.count, "normalise": self.normalise}
        return {"words": self.title}


def list_recordings(corpus: Corpus, scoring: Scoring) -> tuple[list[Listed], list[Problem]]:
    """Each recording that holds a chosen word, in the order of their ids, as yet without digests."""
    with blamed_on(f"The {corpus.name} corpus can't be read"):
        found = list(corpus.recordings())
    problems = [entry for entry in found if isinstance(entry, Problem)]
    recordings = sorted((entry for entry in found if isinstance(entry, Recording)), key=lambda entry: entry.id)
    speakers = one_spelling([recording.speaker for recording in recordings])
    recordings = [r if r.speaker == s else replace(r, speaker=s) for r, s in zip(recordings, speakers, strict=True)]
    present = {token.word for recording in recordings for token in recording.tokens}
    chosen = present if scoring.sentences or not present else choose_words(scoring.words, present)
    if not scoring.sentences:
        problems += _word_problems(recordings, chosen, scoring.title.split(","))
    listed, place_of = [], {entry.id: place for place, entry in enumerate(found) if isinstance(entry, Recording)}
    for recording in recordings:
        positions = [position for position, token in enumerate(recording.tokens) if token.word in chosen]
        if positions or scoring.sentences:
            scored = tuple(sorted(positions, key=lambda at: recording.tokens[at].start))
            listed.append(Listed(recording, (), scored, place_of[recording.id]))
        elif not recording.tokens:
            problems.append(Problem(recording.where, "it has no labelled word"))
    return listed, problems


def _word_problems(recordings: Sequence[Recording], chosen: set[str], typed: Sequence[str]) -> list[Problem]:
    problems, folded = [], Counter(word.casefold() for word in chosen)
    for recording in recordings:
        if sum(token.start == 0 and token.end == math.inf for token in recording.tokens) > 1:
            problems.append(Problem(recording.where, "it has several words without times. Use --task sentences", True))
    if twins := sorted(
        (word for word in chosen if folded[word.casefold()] > 1 and word not in typed), key=str.casefold
    ):
        message = "these words differ only in case. Spell them alike or, if they are different, list all in --words"
        problems.append(Problem(", ".join(twins[:20]), message, fatal=True))
    if not problems:
        require_small_vocabulary(len(chosen))
    return problems


def require_small_vocabulary(size: int) -> None:
    if size > MAX_WORDS:
        raise UserError(f"The corpus has {size:,} different words or labels; the limit is {MAX_WORDS:,}.")


def with_digests(listed: Sequence[Listed], cache: Cache) -> tuple[list[Listed], list[Problem]]:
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
    key = "files-" + digest(
        ordered, [(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino) for name, s in statuses]
    )
    if (found := cache.read(key)) is None:
        found = [attempt(file) for file in ordered]
        if statuses and all(time.time() - status.st_ctime > SETTLED_SECONDS for _, status in statuses):
            cache.write(key, found)
    return dict(zip(ordered, found, strict=True))
