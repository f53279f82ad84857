"""Matches a stream's arrays of CTC posteriors with their alphabet, and settles which column is the blank."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from harness.errors import UserError, suggest
from harness.formats.alphabets import Alphabet
from harness.formats.posteriors import read_matrix, read_posteriors
from harness.search.ctc import CtcLexicon, is_mark, named_blank
from harness.text.normalising import Normaliser

UNLISTED = "<unlisted>"
MOST_UNLISTED = 8
"""Columns past the alphabet's end, such as NeMo's blank or Hugging Face's added tokens."""
SAMPLE = 20
"""How many of a stream's arrays are looked at."""

log = logging.getLogger("harness")


@dataclass(frozen=True)
class CtcStream:
    name: str
    places: Sequence[str]
    """Where its arrays are: each a `.npy` file, or `FILE.npz::NAME`."""
    alphabet: Alphabet

    def lexicon(self, blank: str | None, delimiter: str | None, normaliser: Normaliser) -> CtcLexicon:
        """How the stream spells words. `blank` and `delimiter` are the user's: each a label, or a column's number."""
        labels = self._labels(blank)
        blank, delimiter = blank or self.alphabet.blank, delimiter or self.alphabet.delimiter
        column = named_blank(labels) if blank is None else self._column(labels, blank, "--blank")
        separator = None if delimiter is None else self._column(labels, delimiter, "--delimiter")
        column = self._unnamed_blank(labels) if column is None else column
        return CtcLexicon.of(labels, blank=column, separator=separator, normaliser=normaliser)

    def _labels(self, blank: str | None) -> list[str]:
        """A label for each column of the arrays."""
        listed = self.alphabet.labels
        shapes = np.array([read_matrix(place).shape for place in self.places[:SAMPLE]])
        steady = [int(shapes[0, axis]) for axis in (1, 0) if not np.ptp(shapes[:, axis])]
        fitting = [size for size in steady if -1 <= size - len(listed) <= MOST_UNLISTED]
        labels = [listed.get(column, UNLISTED) for column in range(max(listed) + 1)]
        for columns in fitting:
            if columns == len(labels) - 1 and labels[0] in (UNLISTED, "<eps>"):  # as Kaldi's tables number them
                return labels[1:]
            if columns == len(labels) + 1 and blank and blank.isdecimal() and blank not in labels:
                return [*labels[: int(blank)], UNLISTED, *labels[int(blank) :]]
            if columns >= len(labels):
                return labels + [UNLISTED] * (columns - len(labels))
        raise UserError(
            f"The alphabet of '{self.name}' has {len(listed)} labels, but its arrays have shapes such as "
            f"{tuple(shapes[0].tolist())}. They must be (frames, labels)."
        )

    def _column(self, labels: Sequence[str], typed: str, option: str) -> int:
        if typed in labels:
            return labels.index(typed)
        if typed.isdecimal() and int(typed) < len(labels):
            return int(typed)
        raise UserError(f"{option}: the alphabet of '{self.name}' has no '{typed}'. {suggest(typed, labels)}")

    def _unnamed_blank(self, labels: Sequence[str]) -> int:
        """The first or last column, if it is no letter and wins the most frames, as only a blank does."""
        winners = [read_posteriors(place, len(labels)).argmax(axis=1) for place in self.places[:SAMPLE]]
        column = int(np.bincount(np.concatenate(winners)).argmax())
        label, shifted = labels[column], labels[-1] == UNLISTED and column == 0
        if shifted or column not in (0, len(labels) - 1) or not (is_mark(label) or label in ("_", "-")):
            raise UserError(
                f"It is unclear which column of '{self.name}' is the blank, as no label is called <blank>. "
                f"Give its label or its column with --blank. Column {column} wins the most frames."
            )
        log.info("The blank of '%s' is column %d, %s, which wins the most frames.", self.name, column, label)
        return column
