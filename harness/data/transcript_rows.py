"""Reads transcripts from tables, with a row for each hypothesis or for each array of posteriors."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from harness.arrays import Array
from harness.data.ctc_streams import CtcStream
from harness.data.rows import ROLES, Rows, stream_names
from harness.data.scales import TO_LOG, check_range, look_of
from harness.data.transcripts import Transcripts
from harness.errors import UserError
from harness.formats.alphabets import read_alphabet
from harness.formats.headers import column_key, means
from harness.formats.sheet import Sheet
from harness.interfaces.evidence import Hypothesis
from harness.search.ctc import CtcLexicon
from harness.segments import Segments
from harness.text.normalising import Normaliser

OUTPUTS = ("hypothesis", "score", "confidences", "posteriors", "rank")
MAX_LIST = 1000


class CtcOptions(NamedTuple):
    """What the user says about posteriors whose own files don't."""

    alphabet: Path | None = None
    blank: str | None = None
    delimiter: str | None = None


def holds_sentences(sheet: Sheet) -> bool:
    """Whether a sheet holds transcripts or posteriors. Beside columns of scores, a column `text` is only a note."""
    if _columns_of(sheet, "hypothesis", "posteriors"):
        return True
    others = set(range(len(sheet.headers))) - _columns_of(sheet, *ROLES, *OUTPUTS, "text", "start", "end", "duration")
    return bool(_columns_of(sheet, "text")) and not any(map(sheet.holds_numbers, others))


def _columns_of(sheet: Sheet, *roles: str) -> set[int]:
    return {n for n, header in enumerate(sheet.headers) if any(means(column_key(header), role) for role in roles)}


def transcript_roles(sheet: Sheet) -> dict[str, int]:
    wanted = [*ROLES, *OUTPUTS]
    if not _columns_of(sheet, "hypothesis"):
        wanted.append("text")
    roles = sheet.roles(wanted)
    return {"hypothesis" if role == "text" else role: column for role, column in roles.items()}


class TranscriptRows:
    """The rows of all sheets, end to end. Those of one id, stream and condition are an N-best list."""

    def __init__(self, sheets: Sequence[Sheet], paths: Sequence[Path], fitted_streams: Sequence[str] = ()) -> None:
        if empty := [sheet.name for sheet in sheets if not len(sheet)]:
            raise UserError(f"'{empty[0]}' holds no transcripts. With --reference, it counts as having heard nothing.")
        self._roles, self._paths = list(map(transcript_roles, sheets)), paths
        self._rows = Rows.of(sheets, self._roles, stream_names(paths), ["label"], fitted_streams)
        _refuse_unknown_distinctions(self._rows, self._roles)
        self.streams = self._rows.names["stream"]
        self.has_posteriors = any("posteriors" in roles for roles in self._roles)
        self._scores, self._ranks = self._numbers("score"), self._numbers("rank")
        self._in_a_list = np.bincount(self._rows.cells)[self._rows.cells] > 1

    @property
    def looks(self) -> dict[str, str]:
        """What each stream's scores are like."""
        return {name: look_of(self._scores[self._listed(name), None]) for name in self.streams}

    def transcripts(self, normaliser: Normaliser, scales: Mapping[str, str], ctc: CtcOptions) -> Transcripts:
        """The rows as a table. If some stream has posteriors, all sentences stay in the spelling that models use."""
        spelling = normaliser.for_models if self.has_posteriors else normaliser
        items, outputs = self._rows.items(), self._outputs(spelling, self._log_scores(scales))
        references = list(map(spelling, items.labels))
        lexicons: dict[str, CtcLexicon] = {}
        for stream, stream_outputs in zip(self.streams, outputs.swapaxes(0, 1), strict=True):
            cells = list(stream_outputs.flat)
            is_place = [isinstance(cell, str) for cell in cells]
            if not any(is_place):
                continue
            if not all(is_place):
                lacking = items.ids[is_place.index(False) % len(items)]
                raise UserError(f"The stream '{stream}' lacks posteriors for '{lacking}'.")
            ctc_stream = CtcStream(stream, cells, read_alphabet(cells[0], ctc.alphabet))
            lexicons[stream] = ctc_stream.lexicon(ctc.blank, ctc.delimiter, normaliser)
            if not lexicons[stream].writes_spaces and any(" " in reference for reference in references):
                raise UserError(f"No label of '{stream}' stands between words. Name that label with --delimiter.")
        labels = references if spelling == normaliser else list(map(normaliser, items.labels))
        items = replace(items, labels=labels, references=references)
        return Transcripts(items, self.streams, self._rows.names["condition"], outputs, lexicons)

    def _outputs(self, spelling: Normaliser, scores: Sequence[float]) -> Array:
        """`(conditions, streams, items)` of an N-best list, the place of posteriors, or None."""
        rows, cells, authors = self._rows, self._rows.cells.tolist(), self._rows.authors
        texts, confidences, places = map(self._texts, ("hypothesis", "confidences", "posteriors"))
        folders = [path.parent for path, sheet in zip(self._paths, rows.sheets, strict=True) for _ in range(len(sheet))]
        lists: dict[int, list[Hypothesis]] = defaultdict(list)
        outputs = np.full(rows.shape, None, object)
        for row in np.argsort(self._ranks, kind="stable").tolist():
            if places[row]:
                if outputs.flat[cells[row]] is not None:
                    rows.problems.append((row, "it is a duplicate of an earlier row"))
                outputs.flat[cells[row]] = str(folders[row] / places[row].replace("\\", "/"))
                continue
            try:
                words, word_confidences = _words_and_confidences(texts[row], confidences[row], spelling)
                lists[cells[row]].append(Hypothesis(words, scores[row], word_confidences, authors[row]))
            except ValueError:
                rows.problems.append((row, "its confidences are not a number from 0 to 1 for each word"))
        rows.refuse_problems("transcripts")
        for cell, hypotheses in lists.items():
            if len(hypotheses) > MAX_LIST:
                raise UserError(f"An N-best list has {len(hypotheses):,} entries; the limit is {MAX_LIST:,}.")
            outputs.flat[cell] = sorted(hypotheses, key=lambda hypothesis: -hypothesis.score)
        return outputs

    def _texts(self, role: str) -> list[str]:
        sheets = zip(self._rows.sheets, self._roles, strict=True)
        return [cell for sheet, roles in sheets for cell in sheet.text(roles.get(role)).to_pylist()]

    def _numbers(self, role: str) -> Array:
        """`(rows,)` the numbers in a role's column, with NaN for a row that has none."""
        columns, start = [], 0
        for sheet, roles in zip(self._rows.sheets, self._roles, strict=True):
            values, _, problems = sheet.numbers([roles[role]] if role in roles else [])
            columns.append(values[:, 0] if role in roles else np.full(len(sheet), np.nan))
            self._rows.problems += [(start + row, message) for row, message in problems]
            start += len(sheet)
        return np.concatenate(columns)

    def _listed(self, stream: str) -> Array:
        """A mask of the stream's rows that are in lists of several. A lone hypothesis's score says nothing."""
        return (self._rows.codes["stream"] == self.streams.index(stream)) & self._in_a_list

    def _log_scores(self, scales: Mapping[str, str]) -> list[float]:
        """Each row's score as a natural log, or 0 for a row without one."""
        scores = self._scores.copy()
        for stream in self.streams:
            listed, scale = self._listed(stream), scales.get(stream, "log")
            stream_scores = scores[listed & ~np.isnan(scores)]
            if not len(stream_scores):
                continue
            self._rows.complain(listed & ~(scores < np.inf), "its score is empty or infinite, unlike others in lists")
            if stream not in scales and stream_scores.min() >= 0 and np.ptp(stream_scores):
                raise UserError(
                    f"The scores of '{stream}' are never negative, so they may be costs or probabilities. "
                    f"Give their scale, as in --scale {stream}=cost. The scales: {', '.join(TO_LOG)}."
                )
            check_range(stream_scores, scale, stream)
            with np.errstate(divide="ignore"):
                scores[listed] = TO_LOG[scale](scores[listed])
        return np.where(self._in_a_list, np.nan_to_num(scores, neginf=-1e30), 0).tolist()


def _refuse_unknown_distinctions(rows: Rows, roles: Sequence[Mapping[str, int]]) -> None:
    """Refuses an unknown column that tells apart rows of one id, stream and condition. They may be no N-best list."""
    cells_by_sheet = Segments(list(map(len, rows.sheets))).split(rows.cells)
    for sheet, column_of, cells in zip(rows.sheets, roles, cells_by_sheet, strict=True):
        for column in set(range(len(sheet.headers))) - set(column_of.values()):
            codes = sheet.text(column).dictionary_encode().indices.to_numpy()
            if len(np.unique(np.column_stack([cells, codes]), axis=0)) > len(np.unique(cells)):
                raise UserError(
                    f"In '{sheet.name}', the column '{sheet.headers[column]}' tells apart rows of one id and stream. "
                    "Call it 'score', 'condition' or 'rank', whichever it is, or delete it."
                )


def _words_and_confidences(
    text: str, confidences: str, normaliser: Normaliser
) -> tuple[tuple[str, ...], list[float] | None]:
    """The normalised words, and a confidence for each if any were given.

    Raises `ValueError` unless there is no confidence, or one from 0 to 1 for each word as it was typed.
    """
    from rapidfuzz.distance import Levenshtein

    words = tuple(normaliser(text).split())
    if not confidences:
        return words, None
    typed = list(zip(text.split(), map(float, confidences.split()), strict=True))
    if not all(0 <= confidence <= 1.001 for _, confidence in typed):
        raise ValueError
    if list(words) == text.lower().split():
        return words, [confidence for _, confidence in typed]
    # Normalising may split, drop or join words. Each character keeps the confidence of the word that it came from.
    sources = [(character, confidence) for word, confidence in typed for character in word.lower()]
    letters = np.full(sum(map(len, words)), np.mean([confidence for _, confidence in typed]))
    typed_text = "".join(character for character, _ in sources)
    for block in Levenshtein.opcodes(typed_text, "".join(words).lower()[: len(letters)]):
        if block.tag in ("equal", "replace"):
            matched = sources[block.src_start : block.src_end]
            letters[block.dest_start : block.dest_end] = [confidence for _, confidence in matched]
    return words, Segments(list(map(len, words))).means(letters).round(9).tolist() if words else []
