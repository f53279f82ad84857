"""NIST's TRN, CTM and STM files, as sclite reads them with its option -D for optional words."""

import logging
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, product
from typing import NamedTuple

from harness.errors import UserError
from harness.text.alternatives import UNSAID, marked

type Lines = Sequence[tuple[int, str]]
"""A file's lines that are neither empty nor comments, each with its number."""

NULL_WORDS = ("@", "<eps>")
IGNORED_SEGMENT = "ignore_time_segment_in_scoring"
MAX_READINGS = 1000
"""The most readings that one `{ a / b }` may have, with the alternatives that are nested in it."""

log = logging.getLogger("harness")


class Channel(NamedTuple):
    recording: str
    name: str


class TimedWord(NamedTuple):
    start: float
    line: int
    middle: float
    text: str
    """One word, or for a reference a whole `{ a / b }`."""
    confidence: float | None


class Segment(NamedTuple):
    """One line of an STM file."""

    start: float
    end: float
    line: int
    channel: Channel
    speaker: str
    text: str

    @property
    def ignored(self) -> bool:
        return IGNORED_SEGMENT in self.text.lower()


def trn_id(line: str) -> re.Match[str] | None:
    """Finds the `(id)` that ends a line."""
    return re.search(r"\(([^()\s]+)(?: -?\d+)?\)$", line)


def as_reference(text: str, where: str) -> str:
    """A reference's words, with its alternatives and optional words in the form that is scored."""
    tokens = iter(re.sub(r"([{}])", r" \1 ", text).split())
    stretches = []
    for token in tokens:
        if token == "{":
            stretches.append(marked(_readings(tokens, where)))
        elif token == "}":
            raise UserError(f"{where} has a '}}' without its '{{'.")
        elif re.fullmatch(r"\(.+\)", token):
            stretches.append(marked([token[1:-1], UNSAID]))
        elif token not in NULL_WORDS:
            stretches.append(token)
    return " ".join(stretches)


def _readings(tokens: Iterator[str], where: str) -> list[str]:
    """All that the alternatives allow, from just after their `{` up to their `}`."""
    readings: list[str] = []
    choices: list[list[str]] = []
    for token in tokens:
        if token in ("/", "}"):
            if len(readings) + math.prod(map(len, choices)) > MAX_READINGS:
                raise UserError(f"{where} has alternatives with more than {MAX_READINGS:,} readings.")
            readings += [" ".join(filter(None, words)) for words in product(*choices)]
            choices = []
            if token == "}":
                return readings
        elif token == "{":
            choices.append(_readings(tokens, where))
        elif token not in NULL_WORDS:
            choices.append([token[1:-1], ""] if re.fullmatch(r"\(.+\)", token) else [token])
    raise UserError(f"{where} has a '{{' without its '}}'.")


def as_hypothesis(text: str, where: str) -> str:
    if re.search(r"\{ .*/.* \}", text):
        raise UserError(f"{where} has alternatives, which only a reference may have. Give it with --reference.")
    return " ".join(word for word in text.split() if word not in NULL_WORDS)


def read_ctm(file: str, lines: Lines) -> dict[Channel, list[TimedWord]]:
    """Each channel's words in the order of their times, from lines of `id channel start duration word [confidence]`."""
    marks = {"<ALT_BEGIN>": "{", "<ALT>": "/", "<ALT_END>": "}"}
    words: dict[Channel, list[TimedWord]] = defaultdict(list)
    group: list[str] = []
    times: list[tuple[float, float]] = []
    for number, line in lines:
        try:
            recording, channel, start, duration, word, *more = line.split()
            group.append(marks.get(word.upper(), word))
            if start != "*":
                times.append((float(start), float(start) + float(duration) / 2))
            confidence = float(more[0]) if more and more[0] != "NA" and len(group) == 1 else None
        except ValueError:
            raise UserError(f"Line {number} of '{file}' is not: id channel start duration word [confidence]") from None
        if group.count("{") <= group.count("}"):
            channel_words = words[Channel(recording, channel)]
            if times:
                begin, middle = times[0]
            elif channel_words:
                begin, middle = channel_words[-1].start, channel_words[-1].middle
            else:
                begin, middle = 0, 0
            channel_words.append(TimedWord(begin, number, middle, " ".join(group), confidence))
            group, times = [], []
    if group:
        raise UserError(f"'{file}' has an <ALT_BEGIN> without its <ALT_END>.")
    spoken = {
        channel: [word for word in sorted(channel_words) if word.text not in NULL_WORDS]
        for channel, channel_words in words.items()
    }
    return _with_probabilities(file, spoken)


def _with_probabilities(file: str, words: Mapping[Channel, list[TimedWord]]) -> dict[Channel, list[TimedWord]]:
    """Turns confidences into probabilities. CTM allows any number, and those never positive are natural logs."""
    confidences = [word.confidence for word in chain.from_iterable(words.values()) if word.confidence is not None]
    if all(0 <= value <= 1.001 for value in confidences):
        return dict(words)
    are_logs = all(value <= 0 for value in confidences)
    if not are_logs:
        log.info("The confidences of '%s' are neither probabilities nor their logarithms, and are ignored.", file)

    def converted(word: TimedWord) -> TimedWord:
        return word._replace(confidence=math.exp(word.confidence) if are_logs and word.confidence is not None else None)

    return {channel: list(map(converted, channel_words)) for channel, channel_words in words.items()}


def read_stm(file: str, lines: Lines) -> list[Segment]:
    """The segments in lines of `id channel speaker start end [<labels>] words`."""
    segments = []
    for number, line in lines:
        try:
            recording, channel, speaker, start, end, *words = line.split()
            text = " ".join(words[1:] if words and re.fullmatch(r"<.*>", words[0]) else words)
            segments.append(Segment(float(start), float(end), number, Channel(recording, channel), speaker, text))
        except ValueError:
            raise UserError(
                f"Line {number} of '{file}' is not: id channel speaker start end [<labels>] words"
            ) from None
    return segments


def words_by_segment(
    file: str, words: Mapping[Channel, Sequence[TimedWord]], segments: Sequence[Segment]
) -> dict[Segment, list[TimedWord]]:
    """Gives each word, as sclite does, to the first segment of its channel to end after its middle, or to the last."""
    by_channel: dict[Channel, list[Segment]] = defaultdict(list)
    for segment in sorted(segments):
        by_channel[Channel(*map(str.casefold, segment.channel))].append(segment)
    by_segment: dict[Segment, list[TimedWord]] = {segment: [] for segment in segments}
    for channel, channel_words in words.items():
        if not (candidates := by_channel.get(Channel(*map(str.casefold, channel)))):
            raise UserError(
                f"'{file}' has words on channel {channel.name} of '{channel.recording}', unlike the reference."
            )
        place = 0
        for word in channel_words:
            while place < len(candidates) - 1 and word.middle >= candidates[place].end:
                place += 1
            by_segment[candidates[place]].append(word)
    return by_segment
