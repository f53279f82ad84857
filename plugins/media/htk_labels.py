"""HTK's label files and master label files, as chapter 6 of its book defines them."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from harness import UserError

MASTER_MARK = "#!MLF!#"
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_FIELD = re.compile(r""""((?:\\.|[^"\\])*)"(?!\S)|'((?:\\.|[^'\\])*)'(?!\S)|((?:\\.|\S)+)""")

type Lines = Sequence[tuple[int, str]]
"""A file's lines, each after its number."""


class Label(NamedTuple):
    name: str
    start: float | None
    end: float | None


def read_transcription(lines: Lines, file: str, is_pause: Callable[[str], bool]) -> list[Label]:
    """The labels at the highest level of the first alternative. A word ends with its last part that is no pause."""
    rows = []
    for number, line in lines:
        if line.strip() in ("///", "."):
            break
        if line.strip() and not line.lstrip().startswith("#"):
            rows.append(_row(line, f"line {number} of '{file}'"))
    depth = max((len(names) for *_, names in rows), default=0)
    labels: list[Label] = []
    for index, (start, end, names) in enumerate(rows):
        if end is None and index + 1 < len(rows):
            end = rows[index + 1][0]
        if len(names) == depth:
            labels.append(Label(names[-1], start, end))
        elif labels and not any(map(is_pause, names)):
            labels[-1] = labels[-1]._replace(end=end)
    return labels


def _row(line: str, where: str) -> tuple[float | None, float | None, list[str]]:
    """The times and the names in a line of the form `[start [end]] name [score] {name [score]} [comment]`."""
    fields = list(_FIELD.finditer(line))
    times: list[float] = []
    while len(times) < 2 and len(fields) > 1 and NUMBER.fullmatch(fields[0][0]):
        times.append(float(fields.pop(0)[0]))
    lacks_name = len(times) == 1 and NUMBER.fullmatch(fields[0][0])
    if lacks_name or not all(0 <= time < 1e18 for time in times) or times != sorted(times):
        raise UserError(f"{where} is not 'start end word' with start before end")
    names, scored = list[str](), True
    for field in fields:
        if names and field[0][0] in "#;":
            break
        scored = not scored and bool(NUMBER.fullmatch(field[0]))
        if not scored:
            names.append(_unescaped(field[field.lastindex or 0], where))
    start, end, *_ = *times, None, None
    return start, end, names


def _unescaped(text: str, where: str) -> str:
    raw = re.sub(rb"\\([0-3][0-7]{2})|\\(.)", lambda m: bytes([int(m[1], 8)]) if m[1] else m[2], text.encode())
    try:
        return raw.decode()
    except UnicodeError:
        raise UserError(f"the escapes in {where} are not UTF-8") from None


class MasterFile:
    """Transcriptions, each under a pattern of the label files that it stands for."""

    def __init__(self, lines: Lines, file: str) -> None:
        self.file = file
        self._by_stem: dict[str, list[tuple[int, str, list[tuple[int, str]]]]] = defaultdict(list)
        body: list[tuple[int, str]] | None = None
        for number, line in lines:
            if body is not None:
                body.append((number, line))
                if line.strip() == ".":
                    body = None
            elif line.strip() not in ("", MASTER_MARK):
                pattern, *more = (field[field.lastindex or 0] for field in _FIELD.finditer(line))
                if more:
                    raise UserError(f"line {number} of '{file}' points to other files; name those in the manifest")
                path, body = PurePosixPath(pattern.replace("\\", "/")), []
                stem = "*" if set(path.stem) & set("*?") else path.stem
                self._by_stem[stem].append((number, f"{path.parent}/{path.stem}".removeprefix("./"), body))

    def lines_for(self, recording: Path) -> Lines:
        """The first transcription whose pattern matches the recording.

        Failing that, the recording's name alone decides, as the patterns may have been made on another machine.
        """
        named = self._by_stem.get(recording.stem, [])
        for _, pattern, body in sorted(named + self._by_stem.get("*", [])):
            if fnmatchcase(recording.with_suffix("").as_posix(), "*/" + pattern.replace("[", "[[]").lstrip("/")):
                return body
        if len(named) != 1:
            raise UserError(f"'{self.file}' has {'several entries' if named else 'no entry'} for '{recording.name}'")
        return named[0][2]
