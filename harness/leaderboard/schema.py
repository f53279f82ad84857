"""The format of a result file: one Arrow table, one row for each rule under each condition."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

FORMAT_VERSION = 1
VERSION_KEY = b"streamfuse.format"
PROVENANCE_KEY = b"streamfuse.provenance"

CLEAN = "clean"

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


def result_table(
    rows: Sequence[Mapping[str, Any]],
    vocabulary: Sequence[str],
    test_tokens: Sequence[Mapping[str, Any]],
    provenance: Mapping[str, Any],
) -> pa.Table:
    """A run's table. Each row holds the summary columns and `predictions`."""
    first = {**rows[0], "vocabulary": vocabulary, "test_tokens": test_tokens}
    metadata = {VERSION_KEY: str(FORMAT_VERSION), PROVENANCE_KEY: json.dumps(provenance)}
    return pa.Table.from_pylist([first, *rows[1:]], SCHEMA.with_metadata(metadata))
