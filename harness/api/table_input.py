"""Reads outside systems' output for `fuse`, `fit` and `apply`: as scores of classes, or as sentences."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from harness.api.options import Options
from harness.data.corrections import SIMILARITY
from harness.data.match_scores import by_matcher, read_trials
from harness.data.outside_table import OutsideTable, TableReader
from harness.data.references import with_references
from harness.data.rows import spelling, stream_names
from harness.data.scales import as_log_scores, look_of, refuse_other_look, stream_scales, with_absent_streams
from harness.data.score_arrays import scores_from_arrays
from harness.data.score_tables import scores_from_sheets
from harness.data.speakers_in_ids import with_speakers_from_ids
from harness.data.transcript_corpora import corpus_sheet
from harness.data.transcript_rows import CtcOptions, TranscriptRows, holds_sentences
from harness.errors import UserError
from harness.files import existing_path
from harness.formats.outputs import read_outputs
from harness.formats.saved_marks import read_marks
from harness.formats.sheet import Sheet
from harness.formats.tables import NoSuchColumn
from harness.interfaces.corpus import TranscriptCorpus
from harness.tasks import Classes, Sentences
from harness.tasks.batch import Vocabulary

type Outside = str | Path | Sequence[str | Path] | Mapping[str, Any]
"""A file, one for each stream, `{stream: array}`, or `{condition: {stream: array}}`."""

_KEPT_OPTIONS = ("absent", "blank", "delimiter")
"""The options that a saved rule keeps, and reads new tables with."""


class TableInput:
    """Outside systems' output as the user gave it: in files, in arrays or as a corpus of transcripts."""

    def __init__(
        self,
        scores: Outside | TranscriptCorpus,
        labels: ArrayLike | None,
        options: Options,
        fitted: TableReader | None = None,
    ) -> None:
        """`fitted` is the reader of a saved rule, if these are new data for one."""
        self._arrays = scores if isinstance(scores, Mapping) else None
        self._labels, self._fitted = labels, fitted
        self._options = options.model_copy(update={**fitted.options, **options.given}) if fitted else options
        self.corpus = scores if isinstance(scores, TranscriptCorpus) else None
        self.paths = [] if isinstance(scores, Mapping | TranscriptCorpus) else _existing_paths(scores)
        named = {"reference": options.reference, "alphabet": options.alphabet}
        self.other_files = {key: existing_path(path, key) for key, path in named.items() if path}
        self.classes = options.classes.split(",") if isinstance(options.classes, str) else options.classes
        if self.classes is None and fitted and fitted.classes:
            self.classes = fitted.classes
        self.sheets, self._references = self._read_sheets()
        self._marks = list(map(read_marks, self.paths))
        self.synthetic = options.synthetic or any(source.synthetic for source in (*self._marks, self.corpus) if source)

    def _read_sheets(self) -> tuple[list[Sheet], Sheet | None]:
        """The streams' output, and the references if those come apart."""
        if self.corpus:
            return [corpus_sheet(self.corpus, self._options.limit)], None
        try:
            return read_outputs(self.paths, self.other_files.get("reference"))
        except NoSuchColumn:
            sheet = read_trials(self.paths[0])
            if self.paths[1:] or not by_matcher(sheet, self._class_names):
                raise
            return [sheet], None

    def read(self) -> tuple[OutsideTable, TableReader]:
        """The table, on the natural-log scale, and how it was read."""
        are_sentences = any(map(holds_sentences, self.sheets))
        if self._fitted and are_sentences != isinstance(self._fitted.task, Sentences):
            raise UserError(
                f"The model was fitted on {'scores of classes' if are_sentences else 'sentences'}, and these are not."
            )
        return self._read_sentences() if are_sentences else self._read_scores()

    def _read_scores(self) -> tuple[OutsideTable, TableReader]:
        options, task, matchers = self._options, Classes.of(self._options.given), []
        if self._arrays is None:
            matchers = by_matcher(self.sheets[0], self._class_names) if len(self.sheets) == 1 else []
            streams, sheets = zip(*matchers, strict=True) if matchers else (stream_names(self.paths), self.sheets)
            raw = scores_from_sheets(sheets, streams, self._class_names, self._fitted_streams)
        else:
            parts = None if options.split_by else options.split
            raw = scores_from_arrays(self._arrays, self._labels, self.classes, options.speakers, parts)
        raw = replace(raw, items=with_speakers_from_ids(raw.items, options.speaker_in_id))
        looks = {name: look_of(raw.values[:, n][raw.present[:, n]]) for n, name in enumerate(raw.streams)}
        scales = (dict.fromkeys(raw.streams, SIMILARITY) if matchers else {}) | self._scales(looks)
        table = with_absent_streams(as_log_scores(raw, scales), options.absent)
        vocabulary, columns = Vocabulary.of_classes(table.classes), self._as_given(table.given_order)
        return table, TableReader(task, table.streams, vocabulary, columns, scales, looks, self._kept_options)

    def _read_sentences(self) -> tuple[OutsideTable, TableReader]:
        if mixed := [sheet.name for sheet in self.sheets if not holds_sentences(sheet)]:
            raise UserError(f"'{mixed[0]}' has no column 'hypothesis', unlike the other files.")
        options, sheets, references = self._options, self.sheets, self._references
        if references is not None:
            sheets = with_references(sheets, references, self.paths)
        rows = TranscriptRows(sheets, self.paths or [Path(sheets[0].name)], self._fitted_streams)
        if self._fitted and isinstance(self._fitted.task, Sentences):
            task = self._fitted.task
        else:
            task = Sentences.of(options.given)
        task = replace(task, respells=rows.has_posteriors)
        scales = self._scales(rows.looks)
        blank = None if options.blank is None else str(options.blank)
        table = rows.transcripts(
            task.normaliser, scales, CtcOptions(self.other_files.get("alphabet"), blank, options.delimiter)
        )
        table = replace(table, items=with_speakers_from_ids(table.items, options.speaker_in_id))
        return table, TableReader(
            task, table.streams, Vocabulary.of_classes([]), [], scales, rows.looks, self._kept_options
        )

    def _scales(self, looks: Mapping[str, str]) -> dict[str, str]:
        """Each stream's scale: the user's, or else the file's, or else a saved rule's if the scores look alike."""
        saved = [sheet for sheet, marks in zip(self.sheets, self._marks, strict=False) if marks.log_scale]
        names = (name for sheet in saved for name in sheet.text(sheet.find("stream")).unique().to_pylist())
        scales = {spelling("stream", name): "log" for name in names}
        if self._options.probabilities:
            scales = dict.fromkeys(looks, "probability")
        scales |= stream_scales(self._options.scale, list(looks))
        if self._fitted is None:
            return scales
        for stream in looks.keys() - scales.keys():
            refuse_other_look(stream, self._fitted.looks.get(stream, ""), looks[stream])
        return {**self._fitted.scales, **scales}

    @property
    def _fitted_streams(self) -> Sequence[str]:
        return self._fitted.streams if self._fitted else ()

    @property
    def _class_names(self) -> list[str] | None:
        return None if self.classes is None else list(map(str, self.classes))

    @property
    def _kept_options(self) -> dict[str, Any]:
        return {key: value for key, value in self._options.given.items() if key in _KEPT_OPTIONS}

    def _as_given(self, names: Sequence[str]) -> list[Any]:
        """The classes in the type that they have in the user's arrays, so that predictions equal the labels."""
        if self._arrays is None:
            return list(names)
        classes = list(range(len(names))) if self.classes is None else np.ravel(self.classes).tolist()
        return classes if list(map(str, classes)) == list(names) else list(names)


def _existing_paths(scores: Any) -> list[Path]:
    typed = [scores] if isinstance(scores, str | Path) else scores
    if not isinstance(typed, list | tuple) or not typed or not all(isinstance(path, str | Path) for path in typed):
        raise UserError("Give the scores as files, or as a dict with an (items, classes) array for each stream.")
    return [existing_path(path, "file of scores") for path in typed]
