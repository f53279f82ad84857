"""The format of a result file: one Arrow table, one row for each rule under each condition."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import pyarrow as pa

from harness.arrays import Array
from harness.errors import UserError
from harness.leaderboard.statistics import Clusters

FORMAT_VERSION = 1
VERSION_KEY = b"streamfuse.format"
PROVENANCE_KEY = b"streamfuse.provenance"
NOTES_KEY = b"notes"

TOKEN = pa.struct(
    [
        ("id", pa.string()),
        ("label", pa.int32()),  # index into `vocabulary`
        ("speaker", pa.string()),
        ("recording", pa.string()),
    ]
)

SUMMARY = pa.schema(
    [
        ("fusion", pa.string()),
        ("knowledge", pa.string()),  # blind, fitted or oracle
        ("condition", pa.string()),
        ("tokens", pa.int64()),
        ("errors", pa.int64()),
        ("wer", pa.float64()),
        ("wer_low", pa.float64()),
        ("wer_high", pa.float64()),
        ("single_stream", pa.bool_()),  # a `<stream>-only` row
        ("seconds", pa.float64()),  # the rule's own time, from stream scores to decisions, for all tokens
        ("scoring_seconds", pa.float64()),  # from features to stream scores; all rules share it
        ("fit_noise", pa.string()),  # null unless the rule was fitted on other than the default conditions
        ("parameters", pa.string()),  # JSON object: all of the rule's parameters
        ("fitted", pa.string()),  # JSON array: the plain parameters that each fit chose; null for blind rules
        ("diagnostics", pa.string()),  # JSON object: totals that the rule reported, or null
        ("measured", pa.string()),  # JSON object: means that the corruptions reported, or null
        ("corpus", pa.string()),
        ("synthetic", pa.bool_()),
        ("words", pa.string()),  # as given to --words
        ("split", pa.string()),  # such as "5 folds by speaker"
        ("seed", pa.int64()),
        ("system", pa.string()),  # features, model settings and training noise, as a user would read them
        ("board", pa.string()),  # fingerprint of corpus content, words, folds and seed
        ("system_id", pa.string()),  # these three change with the plugins' source and parameters
        ("fusion_id", pa.string()),
        ("condition_id", pa.string()),
        ("run", pa.string()),
        ("created", pa.timestamp("us", tz="UTC")),
    ]
)

DETAIL = pa.schema(
    [
        ("predictions", pa.list_(pa.int32())),  # indices into `vocabulary`, in the order of `test_tokens`
        # These two are the same for every row, so only a file's first row holds them.
        ("vocabulary", pa.list_(pa.string())),
        ("test_tokens", pa.list_(TOKEN)),
    ]
)

SCHEMA = pa.schema([*SUMMARY, *DETAIL])


@dataclass(frozen=True)
class TestSet:
    """The test tokens of a board, in the order of their ids."""

    __test__ = False  # not a class of tests, whatever pytest makes of its name

    vocabulary: Sequence[str]
    tokens: pa.StructArray

    @classmethod
    def of(cls, results: pa.Table) -> Self:
        """From a table that holds a result file's first row."""
        holders = [row for row, present in enumerate(results["test_tokens"].is_valid().to_pylist()) if present]
        if not holders:
            raise UserError("This table lacks its file's first row, which lists the test tokens.")
        return cls(results["vocabulary"][holders[0]].as_py(), results["test_tokens"][holders[0]].values)

    @cached_property
    def labels(self) -> Array:
        return self.tokens.field("label").to_numpy()

    @cached_property
    def clusters(self) -> Clusters:
        speakers, recordings = (self.tokens.field(name).dictionary_encode() for name in ("speaker", "recording"))
        return Clusters.of(speakers.indices.to_numpy(), recordings.indices.to_numpy())


def result_table(rows: Sequence[Mapping[str, Any]], test_set: TestSet, provenance: Mapping[str, Any]) -> pa.Table:
    """A run's table. Each row holds the summary columns and `predictions`."""
    metadata = {VERSION_KEY: str(FORMAT_VERSION), PROVENANCE_KEY: json.dumps(provenance)}
    table = pa.Table.from_pylist(list(rows), SCHEMA.with_metadata(metadata))
    for name, values in (("vocabulary", pa.array(test_set.vocabulary, pa.string())), ("test_tokens", test_set.tokens)):
        offsets = pa.array([0] + [len(values)] * len(rows), pa.int32())
        column = pa.ListArray.from_arrays(offsets, values, mask=pa.array([row > 0 for row in range(len(rows))]))
        table = table.set_column(SCHEMA.get_field_index(name), SCHEMA.field(name), column)
    return table


def provenance_of(schema: pa.Schema) -> dict[str, Any]:
    return json.loads(schema.metadata[PROVENANCE_KEY])


def with_notes(table: pa.Table, notes: Sequence[str]) -> pa.Table:
    """Attach sentences that a reader needs in order to understand a derived table."""
    return table.replace_schema_metadata({NOTES_KEY: json.dumps(list(notes))})


def notes_of(table: pa.Table) -> list[str]:
    return json.loads((table.schema.metadata or {}).get(NOTES_KEY, "[]"))
