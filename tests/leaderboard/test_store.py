"""Result files."""

from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from board_support import fuse, ranking
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import SAMPLES, printed_rows

import harness
from harness import UserError
from harness.leaderboard.schema import VERSION_KEY, provenance_of
from harness.leaderboard.tokens import TestSet

FORMAT_1 = SAMPLES / "format-1.arrow"


def test_bad_files_are_named_and_the_rest_still_shows(bench):
    table = fuse("sum")
    (good,) = Path("leaderboards").rglob("*.arrow")
    (good.parent / "truncated.arrow").write_bytes(good.read_bytes()[:-40])
    (good.parent / "empty.arrow").touch()
    later = table.set_column(
        table.schema.get_field_index("created"), "created", pa.array([2**57] * len(table), table["created"].type)
    )
    variants = {
        "foreign": pa.table({"x": [1]}),
        "newer": table.replace_schema_metadata({**table.schema.metadata, VERSION_KEY: b"99"}),
        "ragged": later.set_column(
            28, table.schema.field(28), pa.array([[0]] * len(table), table.schema.field(28).type)
        ),
        "forged": later.set_column(4, "errors", pa.array([0] * len(table))),
    }
    for name, content in variants.items():
        with pa.ipc.new_file(good.parent / f"{name}.arrow", content.schema) as writer:
            writer.write_table(content)
    finished = bench("show", "--format", "json")
    assert len(printed_rows(finished)) == 3
    assert all(f"{name}.arrow" in finished.err for name in ("truncated", "empty", *variants))
    assert "newer streamfuse" in finished.err


def test_a_file_of_format_1_opens_whole():
    table = harness.read_results(FORMAT_1)
    assert table.schema.metadata[VERSION_KEY] == b"1"
    assert table.shape == (12, 31)
    long = harness.predictions(table).to_pandas()
    recounted = (long.word != long.predicted).groupby([long.fusion, long.condition], sort=False).sum()
    assert recounted.tolist() == table["errors"].to_pylist()
    assert provenance_of(table.schema)["streams"]["audio"]["states"] == 10
    assert {row["status"] for row in ranking(FORMAT_1).values()} == {"ranked", "oracle"}


def test_result_files_open_as_they_are_in_other_tools():
    scores = {name: -np.random.default_rng(seed).random((30, 3)) for seed, name in enumerate("ab")}
    harness.fuse(scores, np.arange(30) % 3, fusion="product")
    for file in (FORMAT_1, next(Path("leaderboards").rglob("*.arrow"))):
        results = pa.ipc.open_file(file).read_all()
        total = sum(results["errors"].to_pylist())
        assert pd.read_feather(file).errors.sum() == pl.read_ipc(file)["errors"].sum() == total > 0
        assert duckdb.sql("select sum(errors) from results").fetchall() == [(total,)]


NAMES = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=12)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(NAMES, min_size=2, max_size=5, unique=True), NAMES, NAMES, st.integers(1, 30))
def test_results_survive_the_round_trip(tmp_path_factory, classes, stream, corpus, items):
    rng, folder = np.random.default_rng(items), tmp_path_factory.mktemp("boards")
    labels = rng.choice(classes, items)
    arrays = {stream + suffix: rng.normal(size=(items, len(classes))) for suffix in "12"}
    table = harness.fuse(arrays, labels, classes=classes, fusion="sum", name=corpus, leaderboard=folder)
    (file,) = folder.glob("*/*.arrow")
    assert harness.read_results(file).equals(table, check_metadata=True)
    assert [classes[label] for label in TestSet.of(table).labels] == labels.tolist()


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 10**6), st.integers(1, 255))
def test_a_flipped_byte_gives_a_ranking_or_a_clear_error(position, mask):
    data = bytearray(FORMAT_1.read_bytes())
    data[position % len(data)] ^= mask
    Path("flipped.arrow").write_bytes(data)
    try:
        assert len(harness.show("flipped.arrow"))
    except UserError as error:
        assert "flipped.arrow" in str(error) or "no readable" in str(error)
