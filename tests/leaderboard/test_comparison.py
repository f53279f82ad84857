from pathlib import Path

import pytest
from board_support import fuse
from support import printed_rows

import harness
from harness.leaderboard.schema import notes_of


def test_compare_pairs_two_rules(bench):
    table = fuse("product,mwsp")
    rows = {row["condition"]: row for row in printed_rows(bench("compare", "product", "b-only", "--format", "json"))}
    wer = {(r["fusion"], r["condition"]): r["wer"] for r in table.to_pylist()}
    assert rows["noisy"]["difference"] == pytest.approx(wer["product", "noisy"] - wer["b-only", "noisy"])
    assert [row["verdict"] for row in rows.values()] == ["A is better", "A is worse", "A is worse"]
    assert all(
        row["low"] < row["difference"] < row["high"] and row["p_adjusted"] >= row["p_value"] for row in rows.values()
    )
    assert [
        bench("compare", *pair, "--fail-if-worse").status for pair in (("product", "b-only"), ("product", "a-only"))
    ] == [1, 0]
    assert "Did you mean 'mwsp'" in bench("compare", "mwps", "product").err


def test_compare_pairs_a_colleagues_results_or_says_what_differs(bench):
    fuse("product,sum", leaderboard="mine")
    fuse("product,max", leaderboard="theirs")
    fuse("product", seed=1, folds=3, leaderboard="other")
    same = harness.compare("mine", next(Path("theirs").rglob("*.arrow")))
    differences = {row["a"]: row["difference"] for row in same.to_pylist()}
    assert differences == {"a-only": 0, "b-only": 0, "product": 0, "sum": None, "max": None}
    different = harness.compare("mine", "other")
    assert "5 folds by item against 3 folds by item" in notes_of(different)[0]
    assert set(different["paired"].to_pylist()) == {False}
    assert different["p_value"].null_count == len(different)
    finished = bench("compare", "mine", "other", "--fail-if-worse")
    assert (finished.status, finished.out.startswith("The protocols differ")) == (2, True)
