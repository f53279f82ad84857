"""A run's test tokens, and how errors on them are counted."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from harness.arrays import Array
from harness.errors import UserError
from harness.leaderboard.schema import COMMON, DETAIL, upgraded
from harness.leaderboard.statistics import Clusters
from harness.transcripts import as_symbols, distances, edits


@dataclass(frozen=True, eq=False)
class TestSet:
    """In the order of their ids. A token is a word or a whole sentence, and so is each entry of the vocabulary."""

    __test__ = False  # not a class of tests, whatever pytest makes of its name

    vocabulary: Sequence[str]
    tokens: pa.StructArray
    task: str = "words"
    counts: str = "words"
    new_speakers: bool = False

    @classmethod
    def of(cls, results: pa.Table) -> Self:
        """From a table that holds a result file's first row."""
        if not isinstance(results, pa.Table) or not {*COMMON.names, *DETAIL.names} <= set(results.column_names):
            raise UserError("That is not a table of results with all of its columns, as `run` and `fuse` return.")
        holders = np.flatnonzero(results["test_tokens"].is_valid().to_numpy())
        if not len(holders):
            raise UserError("This table lacks its file's first row, which lists the test tokens.")
        first = upgraded(results.slice(holders[0], 1))
        columns = (first[name][0].as_py() for name in ("task", "counts", "new_speakers"))
        return cls(first["vocabulary"][0].as_py(), first["test_tokens"][0].values, *columns)

    @cached_property
    def labels(self) -> Array:
        return self.tokens.field("label").to_numpy()

    @cached_property
    def references(self) -> list[str]:
        return [self.vocabulary[label] for label in self.labels.tolist()]

    @cached_property
    def lengths(self) -> Array:
        """`(tokens,)` how much each counts."""
        return np.array(list(map(len, self._symbols[self.labels])))

    @cached_property
    def clusters(self) -> Clusters:
        speakers, recordings = (self.tokens.field(name).dictionary_encode() for name in ("speaker", "recording"))
        lengths = self.lengths if self.task == "sentences" else None
        return Clusters.of(speakers.indices.to_numpy(), recordings.indices.to_numpy(), self.new_speakers, lengths)

    @cached_property
    def _symbols(self) -> Array:
        whole = self.task == "words"  # even a label of several words
        return np.array(["-"] * len(self.vocabulary) if whole else as_symbols(self.vocabulary, self.counts), object)

    def errors(self, predictions: Array) -> Array:
        """`(tokens,)`"""
        errors = (predictions != self.labels).astype(np.int32)
        if self.task == "sentences" and len(wrong := np.flatnonzero(errors)):
            errors[wrong] = distances(
                self._symbols[self.labels[wrong]].tolist(), self._symbols[predictions[wrong]].tolist()
            )
        return errors

    def edits(self, predictions: Array) -> tuple[int, int, int]:
        """The substitutions, deletions and insertions in all."""
        if self.task == "words":
            return int(self.errors(predictions).sum()), 0, 0
        return edits(self._symbols[self.labels].tolist(), self._symbols[predictions].tolist())

    def same_as(self, other: "TestSet") -> bool:
        fields = (self.tokens.field(name).equals(other.tokens.field(name)) for name in ("id", "speaker", "recording"))
        return all(fields) and self.references == other.references
