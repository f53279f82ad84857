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
from harness.tasks import TASKS, Classes, Task


@dataclass(frozen=True, eq=False)
class TestSet:
    """In the order of their ids. A token is a word or a whole sentence, and so is each entry of the vocabulary."""

    __test__ = False  # not a class of tests, whatever pytest makes of its name

    vocabulary: Sequence[str]
    tokens: pa.StructArray
    task: Task = Classes()  # noqa: RUF009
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
        task, counts, new_speakers = (first[name][0].as_py() for name in ("task", "counts", "new_speakers"))
        vocabulary, tokens = first["vocabulary"][0].as_py(), first["test_tokens"][0].values
        return cls(vocabulary, tokens, TASKS[task].of({"count": counts}), new_speakers)

    @cached_property
    def labels(self) -> Array:
        return self.tokens.field("label").to_numpy()

    @cached_property
    def references(self) -> list[str]:
        return [self.vocabulary[label] for label in self.labels.tolist()]

    @cached_property
    def lengths(self) -> Array:
        """`(tokens,)` how much each counts."""
        return self.task.lengths(self._texts, self.labels)

    @cached_property
    def clusters(self) -> Clusters:
        speakers, recordings = (self.tokens.field(name).dictionary_encode() for name in ("speaker", "recording"))
        lengths = None if self.task.fixed_classes else self.lengths
        return Clusters.of(speakers.indices.to_numpy(), recordings.indices.to_numpy(), self.new_speakers, lengths)

    @cached_property
    def _texts(self) -> Array:
        return np.array(self.vocabulary, object)

    @cached_property
    def _has_fixed_lengths(self) -> bool:
        return self.task.has_fixed_lengths(self.references)

    def errors(self, predictions: Array) -> Array:
        """`(tokens,)`"""
        return self.task.errors(self._texts, self.labels, predictions)

    def total_length(self, predictions: Array) -> int:
        """The words that the error rate divides by. Where references have alternatives, the predictions choose."""
        lengths = self.lengths if self._has_fixed_lengths else self.task.lengths(self._texts, self.labels, predictions)
        return int(lengths.sum())

    def comparable_errors(self, predictions: Array) -> Array:
        """`errors`, scaled so that their sum over that of `lengths` is the error rate."""
        return self.errors(predictions) * (self.lengths.sum() / max(self.total_length(predictions), 1))

    def edits(self, predictions: Array) -> tuple[int, int, int]:
        """The substitutions, deletions and insertions in all."""
        return self.task.edits(self._texts, self.labels, predictions)

    def same_as(self, other: "TestSet") -> bool:
        fields = (self.tokens.field(name).equals(other.tokens.field(name)) for name in ("id", "speaker", "recording"))
        return all(fields) and self.references == other.references
