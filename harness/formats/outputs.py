"""Reads each file that a toolkit writes as if it were a table with an `id` in every row.

Transcripts get a column `hypothesis`, references a column `label`, and arrays of CTC posteriors a column `posteriors`.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from harness.errors import UserError
from harness.files import read_text
from harness.formats import nist
from harness.formats.headers import column_key, means
from harness.formats.posteriors import places_in
from harness.formats.sheet import Sheet
from harness.formats.tables import DELIMITERS, MAX_BYTES, MAX_TITLE_ROWS, read_table

_TABLES = (".csv", ".tsv", ".parquet", ".xlsx")
_ARRAYS = (".npy", ".npz")
_NIST = (".trn", ".ctm", ".stm")


def read_outputs(paths: Sequence[Path], reference: Path | None) -> tuple[list[Sheet], Sheet | None]:
    """A sheet for each system's file, and one for the references. An STM reference cuts CTM files into its segments."""
    files, truth = list(map(_File, paths)), _File(reference) if reference else None
    if truth and truth.suffix == ".stm":
        segments = nist.read_stm(truth.path.name, truth.lines)
        return [file.by_segments(segments) for file in files], _segments_sheet(truth.path, segments)
    timed = [file for file in (*files, truth) if file and file.suffix == ".ctm"]
    by_channel = any(len({channel.recording for channel in file.words}) < len(file.words) for file in timed)
    return [file.sheet(by_channel, False) for file in files], truth.sheet(by_channel, True) if truth else None


def sheet_of(path: Path, columns: Mapping[str, Sequence[str]], rows: Sequence[int] | None = None) -> Sheet:
    """A sheet of these columns of text. `rows` are the numbers by which messages name its rows."""
    arrays = [pa.array(cells, pa.string()) for cells in columns.values()]
    return Sheet(path.name, list(columns), arrays, np.array(rows or range(1, len(columns["id"]) + 1), int), None)


@dataclass(frozen=True)
class _File:
    path: Path

    @property
    def suffix(self) -> str:
        return Path(self.path.name.lower().removesuffix(".gz")).suffix

    @cached_property
    def lines(self) -> nist.Lines:
        numbered = enumerate(map(str.strip, re.split(r"\r\n?|\n", read_text(self.path, MAX_BYTES))), 1)
        return [(number, line) for number, line in numbered if line and not line.startswith(";;")]

    @cached_property
    def words(self) -> dict[nist.Channel, list[nist.TimedWord]]:
        return nist.read_ctm(self.path.name, self.lines)

    def sheet(self, by_channel: bool, is_reference: bool) -> Sheet:
        """The file as a table. With `by_channel`, each id of a CTM file is `recording-channel`."""
        if self.path.is_dir() or self.suffix in _ARRAYS:
            places = places_in(self.path)
            return sheet_of(self.path, {"id": list(places), "posteriors": list(places.values())})
        if self.suffix in _TABLES or (self.suffix not in _NIST and self._has_header()):
            return read_table(self.path, ["id"])
        if self.suffix == ".stm":
            raise UserError(f"'{self.path.name}' is an STM file, which holds references. Give it with --reference.")
        if self.suffix == ".ctm":
            by_id = {
                "-".join(channel) if by_channel else channel.recording: words for channel, words in self.words.items()
            }
            return self._of_timed_words(by_id, is_reference)
        return self._of_lines(is_reference)

    def by_segments(self, segments: Sequence[nist.Segment]) -> Sheet:
        if self.suffix != ".ctm":
            raise UserError(f"An STM reference is matched by time, so '{self.path.name}' must be a .ctm file.")
        words = nist.words_by_segment(self.path.name, self.words, segments)
        by_id = {_segment_id(segment): words[segment] for segment in segments if not segment.ignored}
        return self._of_timed_words(by_id, is_reference=False)

    def _has_header(self) -> bool:
        """Whether an early line is a table's header. A sentence may hold ", ID," too, so that alone is not enough."""
        for _, line in self.lines[:MAX_TITLE_ROWS]:
            cells = [column_key(cell.strip(' "')) for cell in re.split(f"[{DELIMITERS}]", line)]
            roles = ("label", "text", "hypothesis", "stream", "posteriors")
            has_id = any(means(cell, "id") for cell in cells)
            has_other = any(means(cell, role) for cell in cells for role in roles)
            if len(cells) > 1 and has_id and (has_other or means(cells[0], "id")):
                return True
        return False

    def _text(self, text: str, line: int, is_reference: bool) -> str:
        where = f"Line {line} of '{self.path.name}'"
        return nist.as_reference(text, where) if is_reference else nist.as_hypothesis(text, where)

    def _of_lines(self, is_reference: bool) -> Sheet:
        """Reads TRN's `words (id)`, or else Kaldi's `id words`."""
        endings = [nist.trn_id(line) for _, line in self.lines]
        if self.suffix == ".trn" and not all(endings):
            number = self.lines[endings.index(None)][0]
            raise UserError(f"Line {number} of '{self.path.name}' does not end with its (id).")
        ids, texts, is_trn = [], [], all(endings)
        for (number, line), ending in zip(self.lines, endings, strict=True):
            if is_trn and ending:
                name, text = ending[1], self._text(line[: ending.start()], number, is_reference)
            else:
                name, text = (*line.split(maxsplit=1), "")[:2]
            ids.append(name)
            texts.append(text)
        if twice := [name for name, count in Counter(ids).items() if count > 1]:
            raise UserError(
                f"'{self.path.name}' has two lines for '{twice[0]}'. It needs one for each id, or a header."
            )
        columns = {"id": ids, "label" if is_reference else "hypothesis": texts}
        return sheet_of(self.path, columns, [number for number, _ in self.lines])

    def _of_timed_words(self, words: Mapping[str, Sequence[nist.TimedWord]], is_reference: bool) -> Sheet:
        lines = [sentence[0].line if sentence else 0 for sentence in words.values()]
        texts = [
            self._text(" ".join(word.text for word in sentence), line, is_reference)
            for sentence, line in zip(words.values(), lines, strict=True)
        ]
        if is_reference:
            return sheet_of(self.path, {"id": list(words), "label": texts}, lines)
        confidences = [
            " ".join(str(word.confidence) for word in sentence if word.confidence is not None)
            for sentence in words.values()
        ]
        return sheet_of(self.path, {"id": list(words), "hypothesis": texts, "confidences": confidences}, lines)


def _segment_id(segment: nist.Segment) -> str:
    return f"{'-'.join(segment.channel)}-{segment.start:09.3f}-{segment.line}"


def _segments_sheet(path: Path, segments: Sequence[nist.Segment]) -> Sheet:
    scored = [segment for segment in segments if not segment.ignored]
    columns = {
        "id": list(map(_segment_id, scored)),
        "label": [nist.as_reference(segment.text, f"Line {segment.line} of '{path.name}'") for segment in scored],
        "speaker": [segment.speaker for segment in scored],
    }
    return sheet_of(path, columns, [segment.line for segment in scored])
