"""Finds recordings that share files or ids, so that no data is both trained and tested on."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from harness.data.listing import ListedRecording
from harness.formats.headers import SPLITS
from harness.interfaces.corpus import Problem, Recording

PLACEHOLDER_USES = 20
"""A file in at least this many recordings, and in most of them, stands in for a missing stream."""


def conflicts(listed: Sequence[ListedRecording]) -> Iterator[Problem]:
    """Faults of the corpus as a whole, which leaving a recording out would only hide."""
    recordings: dict[str, Recording] = {}
    tokens: dict[str, Recording] = {}
    has_split = any(entry.recording.split for entry in listed)
    for entry in listed:
        recording = entry.recording
        if (first := recordings.setdefault(recording.id, recording)) is not recording:
            yield Problem(recording.where, f"its id '{recording.id}' is also that of {first.where}", True)
            continue
        for token in map(recording.token_id, entry.scored):
            if token in tokens:
                yield Problem(recording.where, f"the id '{token}' is also used in {tokens[token].where}", True)
            tokens[token] = recording
        if has_split and recording.split not in SPLITS:
            yield Problem(recording.where, "its split must be train, dev or test, as other recordings' is", True)


class Sharing:
    """Finds the recordings that share a file, as several views of one utterance share its sound, or are copies."""

    def __init__(self, listed: Sequence[ListedRecording], signal_digests: Sequence[str | None]) -> None:
        """Files count by their content. A recording's signals count too, unless their digest is None."""
        users = defaultdict(list)
        for entry, signals in zip(listed, signal_digests, strict=True):
            for shared in dict.fromkeys(filter(None, (*entry.file_digests, signals))):
                users[shared].append(entry)
        self._shared = [
            [entry.recording for entry in entries]
            for entries in users.values()
            if len(entries) > 1 and not _is_placeholder(entries, len(listed))
        ]

    @cached_property
    def units(self) -> dict[str, str]:
        """By id, for recordings that share files: the first id of all that are linked in that way."""
        return _linked([recording.id for recording in group] for group in self._shared)

    @cached_property
    def speakers(self) -> dict[str, str]:
        """One name for all speakers who are given the same stretch of one file. A file may hold several in turn."""
        return _linked(pair for group in self._shared for pair in _overlapping_speakers(group))

    def leaks(self) -> Iterator[Problem]:
        reported = set()
        for first, *others in self._shared:
            for other in others:
                if other.split != first.split and other.id not in reported:
                    reported.add(other.id)
                    message = f"it is in '{other.split}', but the same recording is in '{first.split}' as {first.where}"
                    yield Problem(other.where, message, fatal=True)


def _is_placeholder(entries: Sequence[ListedRecording], total: int) -> bool:
    common = len(entries) >= PLACEHOLDER_USES and 2 * len(entries) > total
    return common and len({entry.file_digests for entry in entries}) > len(entries) / 2


def _overlapping_speakers(group: Sequence[Recording]) -> Iterator[tuple[str, str]]:
    reach, holder = 0.0, ""
    spans = sorted((token.start, token.end, recording.speaker) for recording in group for token in recording.tokens)
    for start, end, speaker in spans:
        if start < reach and speaker != holder:
            yield holder, speaker
        if end > reach:
            reach, holder = end, speaker


def _linked(groups: Iterable[Sequence[str]]) -> dict[str, str]:
    """Each name's smallest relative, where names in one group are related, and so are their relatives."""
    families: dict[str, set[str]] = {}
    for group in groups:
        largest, *others = sorted((families.setdefault(name, {name}) for name in group), key=len, reverse=True)
        for family in others:
            if family is not largest:
                largest |= family
                families.update(dict.fromkeys(family, largest))
    distinct = {id(family): family for family in families.values()}
    smallest: dict[str, str] = {}
    for family in distinct.values():
        smallest |= dict.fromkeys(family, min(family))
    return smallest
