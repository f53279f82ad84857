"""The format of a result file: one Arrow table, one row for each rule under each condition."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from harness.interfaces.corruption import CLEAN

FORMAT_VERSION = 3
VERSION_KEY = b"streamfuse.format"
PROVENANCE_KEY = b"streamfuse.provenance"
NOTES_KEY = b"notes"
CAPTIONS_KEY = b"captions"
RANKED = ("blind", "fitted", "adaptive")
"""The kinds of knowledge that hold no test label."""
UNTESTED = -1
"""The prediction for a token that is not among a condition's own, where conditions are different test sets."""

TOKEN = pa.struct(
    [
        ("id", pa.string()),
        ("label", pa.int32()),  # index into `vocabulary`
        ("speaker", pa.string()),
        ("recording", pa.string()),
    ]
)

COMMON = pa.schema(
    [
        ("fusion", pa.string()),
        ("knowledge", pa.string()),  # blind, fitted, adaptive, oracle or prefitted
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
        ("board", pa.string()),  # fingerprint of corpus content, task, words and way of splitting
        ("system_id", pa.string()),  # these three change with the plugins' revisions and parameters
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

SINCE_FORMAT_2 = pa.schema(
    [
        ("task", pa.string()),  # words or sentences
        ("counts", pa.string()),  # what `tokens` and `errors` count: words or characters
        ("new_speakers", pa.bool_()),  # no test speaker was trained or fitted on
        ("substitutions", pa.int64()),
        ("deletions", pa.int64()),
        ("insertions", pa.int64()),
        ("condition_kind", pa.string()),  # the corruptions without their parameters
        ("condition_level", pa.float64()),  # the last corruption's first number, or null
        ("met", pa.string()),  # what the rule was fitted on and its models trained on, in a few words
        ("met_conditions", pa.string()),  # JSON array: those conditions
        ("revision", pa.string()),  # the rule's
    ]
)

SINCE_FORMAT_3 = pa.schema(
    [
        ("note", pa.string()),  # what every ranking must say of the rule, or null
        ("baseline", pa.bool_()),  # a single stream, or the commonest class: what fusion has to beat
        ("joint", pa.bool_()),  # a model that was trained on all streams' features
        ("fit_seconds", pa.float64()),  # the time to fit, train or adapt the entry, over all folds
        ("tuned_for", pa.string()),  # the metric that the fit optimised; null for the error rate
        ("metric", pa.string()),  # that of --metric, with its value and 95% interval
        ("value", pa.float64()),
        ("low", pa.float64()),
        ("high", pa.float64()),
    ]
)

MEASUREMENT = pa.struct(
    [
        ("metric", pa.string()),
        ("revision", pa.string()),
        ("value", pa.float64()),
        ("bias", pa.float32()),
        ("deviations", pa.list_(pa.float32())),  # how much each block of units moves the value
        ("curve", pa.list_(pa.float32())),  # for the metric's diagram
    ]
)
DETAIL_SINCE_FORMAT_3 = pa.schema(
    [
        ("measurements", pa.list_(MEASUREMENT)),  # by each metric that needs more than the predictions
        ("log_odds", pa.list_(pa.float32())),  # of each prediction's being right; null in the file of a large run
    ]
)
SUMMARY = pa.schema([*COMMON, *SINCE_FORMAT_2, *SINCE_FORMAT_3])
SCHEMAS = {
    1: pa.schema([*COMMON, *DETAIL]),
    2: pa.schema([*COMMON, *DETAIL, *SINCE_FORMAT_2]),
    3: pa.schema([*COMMON, *DETAIL, *SINCE_FORMAT_2, *SINCE_FORMAT_3, *DETAIL_SINCE_FORMAT_3]),
}
SCHEMA = SCHEMAS[FORMAT_VERSION]


def result_table(
    rows: Sequence[Mapping[str, Any]], vocabulary: Sequence[str], tokens: pa.StructArray, provenance: Mapping[str, Any]
) -> pa.Table:
    """A run's table. Each row holds the summary columns and `predictions`."""
    metadata = {VERSION_KEY: str(FORMAT_VERSION), PROVENANCE_KEY: json.dumps(provenance)}
    table = pa.Table.from_pylist(list(rows), SCHEMA.with_metadata(metadata))
    for name, values in (("vocabulary", pa.array(vocabulary, pa.string())), ("test_tokens", tokens)):
        offsets = pa.array([0] + [len(values)] * len(rows), pa.int32())
        column = pa.ListArray.from_arrays(offsets, values, mask=pa.array([row > 0 for row in range(len(rows))]))
        table = table.set_column(SCHEMA.get_field_index(name), SCHEMA.field(name), column)
    return table


def condition_columns(label: str) -> dict[str, Any]:
    steps = re.split(r"\+(?!\.?\d)", label)
    level = re.search(r"(?<!burst)=(-?\d+(?:\.\d+)?(?:e[-+]\d+)?|inf)(?=$|:)", steps[-1])
    kind = "+".join(step.partition(":")[0] for step in steps)
    return {"condition_kind": kind, "condition_level": float(level[1]) if level else None}


def upgraded(table: pa.Table) -> pa.Table:
    """A table of any format, with the columns of the newest."""
    table = table if "task" in table.column_names else _as_format_2(table)
    if "baseline" in table.column_names:
        return table
    known = {
        "baseline": table["single_stream"],
        "joint": pa.repeat(False, len(table)),
        "metric": pa.repeat("error", len(table)),
        **{"value": table["wer"], "low": table["wer_low"], "high": table["wer_high"]},
    }
    for field in (*SINCE_FORMAT_3, *DETAIL_SINCE_FORMAT_3):
        table = table.append_column(field, known.get(field.name, pa.nulls(len(table), field.type)))
    return table


def _as_format_2(table: pa.Table) -> pa.Table:
    provenance = provenance_of(table.schema)
    trained = provenance.get("train_conditions", [])

    def added(row: Mapping[str, Any]) -> dict[str, Any]:
        fitted_on = {"fitted": provenance.get("fit_conditions", []), "oracle": [row["condition"]]}
        fitted = fitted_on.get(row["knowledge"], [])
        return {
            "task": "words",
            "counts": "words",
            "new_speakers": row["split"].endswith("by speaker"),
            "substitutions": row["errors"],
            "deletions": 0,
            "insertions": 0,
            **condition_columns(row["condition"]),
            **met_columns(row["knowledge"], (row["fit_noise"], fitted), (None, trained)),
            "revision": "0.1.0",
        }

    more = pa.Table.from_pylist([added(row) for row in table.select(COMMON.names).to_pylist()], SINCE_FORMAT_2)
    return pa.table(
        [*table.columns, *more.columns], [*table.column_names, *more.column_names], metadata=table.schema.metadata
    )


def met_columns(
    knowledge: str,
    fitted: tuple[str | None, Sequence[str]],
    trained: tuple[str | None, Sequence[str]],
    tuned_for: str | None = None,
    joint: bool = False,
) -> dict[str, str]:
    """The columns `met` and `met_conditions`, which say what an entry saw before the test.

    `fitted` and `trained` are each a short name for some conditions, if they have one, and their labels.
    """

    def brief(name: str | None, labels: Sequence[str]) -> str:
        if name and len(name) <= 24:
            return name
        return labels[0] if len(labels) == 1 else f"{len(labels)} conditions"

    phrases = [f"trained on {brief(*trained)}"] if set(trained[1]) - {CLEAN} else []
    if joint:
        phrases.append(f"trained jointly on the whole training part under {brief(*fitted)}")
    elif knowledge != "blind" and (knowledge != "adaptive" or fitted[1]):
        unknown = {"oracle": "the test labels", "prefitted": "data that may hold the test labels"}
        phrases.append(f"fitted on {unknown.get(knowledge) or brief(*fitted)}")
    if tuned_for:
        phrases.append(f"for {tuned_for}")
    if knowledge == "adaptive":
        phrases.append("adapted to the unlabelled test items of each fold and condition")
    return {"met": ", ".join(phrases), "met_conditions": json.dumps(list(dict.fromkeys([*trained[1], *fitted[1]])))}


def provenance_of(schema: pa.Schema) -> dict[str, Any]:
    return json.loads((schema.metadata or {}).get(PROVENANCE_KEY, "{}"))


def with_notes(table: pa.Table, notes: Sequence[str], captions: Mapping[str, Any] | None = None) -> pa.Table:
    """Attach sentences that a reader needs in order to understand a derived table, and `Wording.captions`."""
    return table.replace_schema_metadata({NOTES_KEY: json.dumps(list(notes)), CAPTIONS_KEY: json.dumps(captions or {})})


def captions_of(table: pa.Table) -> dict[str, Any]:
    return json.loads((table.schema.metadata or {}).get(CAPTIONS_KEY, "{}"))


def notes_of(table: pa.Table) -> list[str]:
    return json.loads((table.schema.metadata or {}).get(NOTES_KEY, "[]"))
