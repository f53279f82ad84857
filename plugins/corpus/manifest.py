"""A table that lists recordings."""

import logging
import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field

import harness
from harness import SPLITS, Corpus, Frames, Problem, Recording, Signal, Token, UserError

from ..media import parameter_files
from ..media.clips import AUDIO_SUFFIXES, HEADERLESS, VIDEO_SUFFIXES, load_signal
from ..media.labels import read_labels, word

if TYPE_CHECKING:
    from harness import Sheet

RESERVED = ("id", "label", "labels", "text", "speaker", "split", "start", "end", "duration", "mouth")
KNOWN_SUFFIXES = AUDIO_SUFFIXES | VIDEO_SUFFIXES | HEADERLESS | parameter_files.SUFFIXES
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".xlsx")
MAX_ROWS = 2_000_000

log = logging.getLogger("harness")


@dataclass(frozen=True)
class Take:
    """What the rows of one recording have in common."""

    files: tuple[Path, ...]
    speaker: str
    split: Any
    rates: tuple[float | None, ...]
    mouth: tuple[float, ...] | str | None
    sentence: tuple[float, float] | None
    """The span of a row with a text, which is a recording of its own."""


@dataclass
class Listing:
    streams: Sequence[str]
    tokens: dict[Take, list[tuple[int, Token]]] = field(default_factory=lambda: defaultdict(list))
    """Each take's tokens, with the numbers of their rows."""
    problems: list[Problem] = field(default_factory=list)


class Manifest(Corpus):
    """A CSV, TSV or Parquet file with the columns label (or labels, or text), speaker, and a path for each stream.

    Optional columns: id, split, start, end, mouth, and STREAM_rate. Rows that name the same files are
    words of one recording, but each row with a text is a sentence of its own.
    """

    name = "manifest"
    revision = 1

    path: Path = Field(description="The table.")
    tier: str | None = Field(default=None, description="The TextGrid tier that holds the words.")
    cropped: bool = Field(default=False, description="The videos show only the mouth: don't look for a face.")
    labelled: bool = Field(default=True, description="False to `apply` a model: rows need no label or speaker.")

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return path.is_file() and path.name.lower().removesuffix(".gz").endswith(TABLE_SUFFIXES)

    def _listing(self) -> Listing:
        sheet = harness.read_table(self.path, ["label|labels|text", "speaker"] if self.labelled else [])
        if len(sheet) > MAX_ROWS:
            raise UserError(f"'{sheet.name}' has {len(sheet):,} rows; the limit is {MAX_ROWS:,}.")
        keys = [harness.column_key(header) for header in sheet.headers]
        if twice := [key for key, uses in Counter(keys).items() if uses > 1]:
            raise UserError(f"'{sheet.name}' has two columns called '{twice[0]}'.")
        streams = self._streams(sheet, keys)
        keys, text = self._columns(sheet, keys, streams)
        listing = Listing(streams)
        rate_keys = [f"{stream}_rate" for stream in streams]
        numeric = [key for key in ("start", "end", "duration", *rate_keys) if key in text]
        values, empty, unreadable = sheet.numbers([keys.index(key) for key in numeric])
        listing.problems += [Problem(sheet.where(row), message, fatal=True) for row, message in unreadable]
        ids: dict[str, int] = {}
        has_split = any(text["split"])
        for row in sorted(set(range(len(sheet))) - {row for row, _ in unreadable}):
            cells = defaultdict(str, {key: column[row] for key, column in text.items()})
            numbers = {key: float(values[row, i]) for i, key in enumerate(numeric) if not empty[row, i]}
            if "duration" in numbers:
                numbers.setdefault("end", numbers.get("start", 0) + numbers["duration"])
            number = int(sheet.row_numbers[row])
            mistakes = list(_mistakes(cells, numbers, has_split))
            if cells["id"] and ids.setdefault(cells["id"], number) != number:
                mistakes.append(f"its id '{cells['id']}' is a duplicate of that in row {ids[cells['id']]}")
            listing.problems += [Problem(sheet.where(row), mistake, fatal=True) for mistake in mistakes]
            gaps = [f"its {stream} cell is empty" for stream in streams if not cells[stream]]
            named = dict.fromkeys(cells[stream] for stream in streams if cells[stream])
            gaps += [f"the file '{cell}' does not exist" for cell in named if not os.path.isfile(self._file(cell))]
            try:
                tokens = self._tokens(cells, numbers, self._file(cells[streams[0]]))
            except UserError as error:
                gaps.append(str(error))
            listing.problems += [Problem(sheet.where(row), gap) for gap in gaps]
            if not (mistakes or gaps):
                take = Take(
                    tuple(self._file(cells[stream]) for stream in streams),
                    word(cells["speaker"]),
                    cells["split"] or None,
                    tuple(numbers.get(key) for key in rate_keys),
                    _mouth(cells["mouth"]),
                    (numbers.get("start", 0), numbers.get("end", math.inf)) if "text" in text else None,
                )
                listing.tokens[take] += [(number, token) for token in tokens]
        return listing

    def _columns(
        self, sheet: Sheet, headers: Sequence[str], streams: Sequence[str]
    ) -> tuple[list[str], dict[str, list[str]]]:
        """Each column's key, which is its role if it has one, and the text of the columns in use by their keys."""
        stream_columns = {column for column, key in enumerate(headers) if key.removesuffix("_rate") in streams}
        has_words = any(harness.means(key, role) for key in headers for role in ("label", "labels"))
        roles = sheet.roles([role for role in RESERVED if role != "text" or not has_words], stream_columns)
        used = {*stream_columns, *roles.values()}
        if ignored := [key for column, key in enumerate(headers) if column not in used]:
            log.info("These columns of %s name no files, and are ignored: %s.", sheet.name, ", ".join(ignored))
        keys = list(headers)
        for role, column in roles.items():
            keys[column] = role
        text = {keys[column]: sheet.text(column).to_pylist() for column in used}
        if not self.labelled:
            text.setdefault("speaker", ["?"] * len(sheet))
            if not has_words and "text" not in text:
                text.setdefault("label", ["?"] * len(sheet))
        text["split"] = list(map(harness.split_name, text.get("split", [""] * len(sheet))))
        return keys, text

    def _file(self, cell: str) -> Path:
        return Path(os.path.normpath(self.path.parent / os.path.expanduser(cell.strip('"').replace("\\", "/"))))

    def _streams(self, sheet: Sheet, keys: Sequence[str]) -> list[str]:
        """The columns that hold paths: audio, video, then the others by name."""
        streams = []
        for column, key in enumerate(keys):
            sample = [self._file(cell) for cell in sheet.text(column)[:100].to_pylist() if cell and key not in RESERVED]
            if any(file.suffix.lower() in KNOWN_SUFFIXES or os.path.isfile(file) for file in sample):
                streams.append(key)
            elif key in ("audio", "video"):
                raise UserError(
                    f"'{sheet.name}' has a column '{key}' that can't be used. It names no file that exists."
                )
        if not streams:
            raise UserError(f"'{sheet.name}' has no column of file paths, such as 'audio' or 'video'.")
        return harness.in_stream_order(streams)

    def _tokens(self, cells: Mapping[str, str], numbers: Mapping[str, float], recording: Path) -> list[Token]:
        start, end = numbers.get("start", 0.0), numbers.get("end", math.inf)
        if "text" in cells:
            return [Token(word(cells["text"]), id=cells["id"] or None)]
        if cells["label"]:
            return [Token(word(cells["label"]), start, end, cells["id"] or None)]
        if not cells["labels"]:
            raise UserError("its label is empty")
        labels = read_labels(self._file(cells["labels"]), self.tier, recording)
        within = [token for token in labels if start <= token.start and token.end <= end]
        if not within:
            raise UserError(f"'{cells['labels']}' holds no word")
        return [
            Token(token.word, token.start, token.end, f"{cells['id']}#{place}" if cells["id"] else None)
            for place, token in enumerate(within)
        ]

    def recordings(self) -> Iterator[Recording | Problem]:
        listing = self._listing()
        yield from listing.problems
        if not listing.tokens:
            return
        # Ids keep only as much of each path as tells the files apart. The rest is local, and may be private.
        firsts = {take.files[0].parts for take in listing.tokens}
        depth = next(n for n in count(1) if len({parts[-n:] for parts in firsts}) == len(firsts))
        taken: Counter[str] = Counter()
        for take, numbered in listing.tokens.items():
            name = word("/".join(take.files[0].parts[-depth:]))
            taken[name] += 1
            origin = f"{self.path.name} {_row_list(row for row, _ in numbered)} ({name})"
            spans: dict[tuple[float, float], int] = {}
            for row, token in numbered:
                if (first := spans.setdefault((token.start, token.end), row)) != row:
                    message = f"it lists the same span of the same recording as row {first}"
                    yield Problem(f"{self.path.name} row {row}", message, fatal=True)
            recording_id = name if taken[name] == 1 else f"{name} ({taken[name]})"
            details = {"streams": listing.streams, "rates": take.rates, "mouth": take.mouth}
            if take.sentence:
                recording_id = numbered[0][1].id or recording_id
                details["span"] = take.sentence
            tokens = sorted((token for _, token in numbered), key=lambda token: token.start)
            yield Recording(recording_id, take.speaker, tokens, take.files, take.split, details, origin)

    def load(self, recording: Recording) -> dict[str, Signal]:
        details = recording.details
        box = details["mouth"] or ("whole" if self.cropped else None)
        files = tuple((file, file.stat().st_mtime_ns) for file in recording.files)
        signals = _load_streams(tuple(details["streams"]), files, details["rates"], box)
        durations = [signal.duration for signal in signals.values()]
        has_frames = any(isinstance(signal, Frames) for signal in signals.values())
        if has_frames and max(durations) > 1.1 * min(durations) + 0.1:
            lengths = ", ".join(f"{name} {signal.duration:.2f} s" for name, signal in signals.items())
            raise UserError(
                f"its streams differ in length ({lengths}); arrays are (frames, dimensions), "
                "and their frame rates go in columns named STREAM_rate"
            )
        start, end = details.get("span", (0, math.inf))
        if start >= min(durations) or min(durations) + 0.1 < end < math.inf:
            raise UserError(f"its span lies outside the recording, which lasts {min(durations):g} s")
        return {name: _cut(signal, start, end) for name, signal in signals.items()}


def _cut(signal: Signal, start: float, end: float) -> Signal:
    first, stop = round(start * signal.rate), round(min(end, signal.duration) * signal.rate)
    return signal.with_values(signal.values[first:stop])


def _row_list(numbers: Iterable[int]) -> str:
    """The rows for a message, such as "row 2" or "rows 2, 3"."""
    rows = list(dict.fromkeys(map(str, numbers)))
    noun = "rows" if len(rows) > 1 else "row"
    more = ", ..." if len(rows) > 8 else ""
    return f"{noun} {', '.join(rows[:8])}{more}"


@lru_cache(maxsize=1)
def _load_streams(
    streams: Sequence[str], files: Sequence[tuple[Path, int]], rates: Sequence[float | None], box: Any
) -> dict[str, Signal]:
    """Each stream's signal. The latest are cached, as the next sentence may be in the same files."""
    return {
        name: load_signal(file, name, rate, box) for name, (file, _), rate in zip(streams, files, rates, strict=True)
    }


def _mistakes(cells: Mapping[str, str], numbers: Mapping[str, float], has_split: bool) -> Iterator[str]:
    """What is wrong with the row itself, whatever its files hold."""
    if not cells["speaker"]:
        yield "its speaker is empty"
    if cells["label"] and cells["labels"]:
        yield "it has both a label and a file of labels"
    if has_split and cells["split"] not in SPLITS:
        yield f"its split is '{cells['split']}', not train, dev or test"
    if not 0 <= numbers.get("start", 0) < numbers.get("end", math.inf):
        yield f"its start '{cells['start']}' and end '{cells['end'] or cells['duration']}' are not a span of seconds"
    for key, value in numbers.items():
        if key.endswith("_rate") and not 0 < value <= 1e6:
            yield f"its {key} is '{cells[key]}', not a number of frames or samples per second"
    if cells["mouth"] and _mouth(cells["mouth"]) is None:
        yield f"its mouth is '{cells['mouth']}', not 'whole' or four whole numbers: left top width height"


def _mouth(cell: str) -> tuple[float, ...] | str | None:
    if match := re.fullmatch(r"[(\[]?(\d+)[\s,;]+(\d+)[\s,;]+([1-9]\d*)[\s,;]+([1-9]\d*)[)\]]?", cell):
        return tuple(map(float, match.groups()))
    return "whole" if cell.casefold() == "whole" else None
