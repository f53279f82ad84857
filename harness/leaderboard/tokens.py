"""A run's test tokens, and how errors on them are counted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from harness.arrays import Array
from harness.errors import UserError
from harness.interfaces.metric import ErrorRate, Metric
from harness.leaderboard.schema import COMMON, DETAIL, UNTESTED, provenance_of, upgraded
from harness.leaderboard.statistics import MAX_BLOCKS, Clusters
from harness.leaderboard.wording import Wording
from harness.tasks import TASKS, Classes, Task


@dataclass(frozen=True, eq=False)
class TestSet:
    """In the order of their ids. A token is a word or a whole sentence, and so is each entry of the vocabulary."""

    __test__ = False  # not a class of tests, whatever pytest makes of its name

    vocabulary: Sequence[str]
    tokens: pa.StructArray
    task: Task = Classes()  # noqa: RUF009
    new_speakers: bool = False
    wording: Wording = Wording()  # noqa: RUF009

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
        wording = Wording.of(provenance_of(results.schema), counts)
        return cls(vocabulary, tokens, TASKS[task].of({"count": counts}), new_speakers, wording)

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

    @cached_property
    def class_counts(self) -> Array:
        """`(classes,)` tokens. It is empty for sentences."""
        classes = self.task.class_count(self.vocabulary)
        return np.bincount(self.labels, minlength=classes) if classes else np.empty(0, int)

    def protocol(self, row: Mapping[str, Any]) -> str:
        """The board in one line, from any of its rows."""
        return self.wording.protocol({**row, "tokens": int(self.lengths.sum())})

    @property
    def units_note(self) -> str:
        speakers = self.tokens.field("speaker").unique().to_pylist()
        names_speakers = len(speakers) > 1 or (self.wording.speech and speakers != [""])
        return self.wording.plain(self.clusters.describe(names_speakers))

    def clusters_for(self, metric: Metric) -> Clusters:
        """The error rate has all clusters. Other metrics, which may store a number for each, have fewer blocks."""
        if isinstance(metric, ErrorRate):
            return self.clusters
        return self._balanced_blocks if metric.weighs_classes and len(self.class_counts) else self._blocks

    def clusters_under(self, metric: Metric, tested: Sequence[Array]) -> Clusters:
        """The same, sized as in a mean over conditions that test only the tokens of these masks."""
        if all(mask.all() for mask in tested):
            return self.clusters_for(metric)
        shares = np.mean([np.where(mask, self.lengths, 0) / self.lengths[mask].sum() for mask in tested], axis=0)
        return replace(self.clusters_for(metric), lengths=shares * self.lengths.sum())

    @cached_property
    def _blocks(self) -> Clusters:
        return self.clusters.pooled(MAX_BLOCKS)

    @cached_property
    def _balanced_blocks(self) -> Clusters:
        """A token of a rare class counts for more, so that all classes count equally."""
        even = len(self.labels) / np.count_nonzero(self.class_counts)
        return replace(self._blocks, lengths=even / self.class_counts[self.labels])

    def errors(self, predictions: Array) -> Array:
        """The errors of each of the `(..., tokens)` predictions. An untested token has none."""
        return self.task.errors(self._texts, self.labels, self._without_untested(predictions))

    def lengths_under(self, predictions: Array) -> Array:
        """`(tokens,)` what the error rate divides by. Where references have alternatives, the predictions choose."""
        tested = self._without_untested(predictions)
        lengths = self.lengths if self._has_fixed_lengths else self.task.lengths(self._texts, self.labels, tested)
        return lengths if tested is predictions else np.where(predictions == UNTESTED, 0, lengths)

    def edits(self, predictions: Array) -> tuple[int, int, int]:
        """The substitutions, deletions and insertions in all."""
        return self.task.edits(self._texts, self.labels, self._without_untested(predictions))

    def _without_untested(self, predictions: Array) -> Array:
        return predictions if predictions.min() > UNTESTED else np.where(predictions < 0, self.labels, predictions)

    def same_as(self, other: TestSet) -> bool:
        fields = (self.tokens.field(name).equals(other.tokens.field(name)) for name in ("id", "speaker", "recording"))
        return all(fields) and self.references == other.references
