"""Revisions, seeds, tuning, and joining a board."""

import json
import shlex
import subprocess
from pathlib import Path

import jiwer
import numpy as np
import pandas as pd
import pytest
from board_support import RULE, fuse, ranking, scores
from support import SAMPLES, Blobs, printed_rows, rows_of

import harness
from harness import UserError
from harness.leaderboard.board import find_boards
from harness.leaderboard.ranking import rank_board
from harness.leaderboard.scope import Asked

TINY = "demo:speakers=6:repeats=1"


@pytest.mark.parametrize(
    ("declared", "edit", "kept"),
    [
        ("", ("def", "# a note\n\n    def"), True),
        ("", ("[0]", "[1]"), False),
        ("revision = 1", ("[0]", "[0] + 0"), True),
        ("revision = 1", ("= 1", "= 2"), False),
    ],
)
def test_a_rule_counts_by_its_code_or_by_its_declared_revision(declared, edit, kept):
    text = RULE.format(0).replace("    def", f"    {declared}\n    def")
    for version in (text, text.replace(*edit)):
        Path("mine.py").write_text(version)
        fuse("mine", plugins=["mine.py"])
    older = [row for row in harness.show().to_pylist() if row["status"] == "older"]
    assert len(older) == (not kept)
    for row in older:
        assert row["reason"]
        assert len(harness.compare(row["fusion"], "mine")) == 3


def test_two_files_with_one_name_are_two_systems():
    (first, labels), second = scores(), scores()[0]
    second["clean"]["a"] = second["noisy"]["a"]
    for arrays in (first, second):
        harness.fuse(arrays, labels, fusion="sum", name="model")
    assert len(set(harness.show()["system"].to_pylist())) == 2


def test_seeds_are_pooled_and_are_no_new_units(bench):
    options = {"corpus": Blobs(split=False), "fusion": "product", "noise": "feature-noise:snr=0"}
    one = ranking(harness.run(**options, leaderboard=None))["product"]
    table = harness.run(**options, seed="0,1,2").to_pandas()
    by_seed, pooled = table[table.fusion == "product"].groupby("seed").wer.mean(), ranking()["product"]
    assert (pooled["wer"], pooled["seed_spread"]) == pytest.approx((by_seed.mean(), by_seed.std()))
    assert pooled["wer_high"] - pooled["wer_low"] > 0.6 * (one["wer_high"] - one["wer_low"])
    assert len({row["speaker"] for row in printed_rows(bench("show", "--by-speaker", "--format", "json"))}) == 10


def test_a_tuned_sweep_chooses_without_the_test_labels():
    arrays, labels = scores(conditions=["noisy"])
    split = np.repeat(["dev", "test"], 300)
    for shift in (0, 1):
        shown = np.where(split == "dev", labels, (labels + shift) % 4)
        row = harness.fuse(arrays, shown, split=split, fusion="fixed:weight=0,0.5,1", tune=True).to_pylist()[-1]
        assert (row["knowledge"], json.loads(row["fitted"])[0]["choice"]) == ("fitted", "fixed:weight=0")


def test_each_view_says_what_a_rule_has_met(bench):
    wer = rows_of(fuse("gate,rr:multiplier=1", fit_noise="clean"), "wer")
    row = ranking()["gate"]
    assert [row["wer_met"], row["wer_unmet"]] == pytest.approx(wer["gate", "clean"] + wer["gate", "noisy"])
    assert "fitted on clean" in bench("compare", "gate", "rr:multiplier=1").out


def test_ranks_never_go_back_up():
    fuse("all")
    ranks = [row["rank"] for row in harness.show().to_pylist() if row["rank"]]
    assert ranks == sorted(ranks)
    assert len(set(ranks)) > 2


def test_a_rule_that_one_side_lacks_fails_the_check(bench):
    fuse("sum,max", leaderboard="before")
    fuse("sum", leaderboard="after")
    finished = bench("compare", "after", "before", "--fail-if-worse")
    assert (finished.status, "max" in finished.err) == (1, True)


def test_a_run_joins_a_board_or_says_how_its_data_differ(bench):
    rng, labels = np.random.default_rng(0), np.arange(60) % 3
    views = {name: labels[:, None] + rng.normal(size=(60, 3)) for name in "ab"}
    for name, own in (("theirs", labels), ("mine", labels), ("other", np.append(labels[:-1], 0))):
        np.savez(name, **views, labels=own)
    harness.run(
        corpus="theirs.npz", fusion="sum", noise="conflict:hits=1", folds=3, seed="1,2", leaderboard="published"
    )
    (board,) = Path("published").iterdir()
    assert bench("run", "--board", board, "--corpus", "mine.npz", "--fusion", "max").status == 0
    assert {(ranking()[rule]["status"], ranking()[rule]["conditions"]) for rule in ("sum", "max")} == {("ranked", 2)}
    assert (
        "1 tokens have another label" in bench("run", "--board", board, "--corpus", "other.npz", "--fusion", "max").err
    )
    assert "--corpus" in bench("run", "--board", board, "--fusion", "max").err


def test_a_published_board_says_how_to_get_its_data():
    with pytest.raises(UserError, match="bench corpus get mfeat"):
        harness.run(board="mfeat", fusion="sum")


def test_the_overall_ranking_is_relative_and_leaves_synthetic_boards_out():
    tables = [
        harness.fuse(*scores(seed), fusion="product,sum", name=f"real{seed}", leaderboard="own") for seed in (1, 2)
    ]
    fuse("product,sum,max", leaderboard="own")
    means = [table.to_pandas().groupby("fusion").wer.mean() for table in tables]
    found = ranking(leaderboard="own", overall=True)
    assert "max" not in found
    assert found["sum"]["relative_error"] == pytest.approx(np.sqrt(np.prod([m["sum"] / m["product"] for m in means])))


def test_the_overall_ranking_does_not_count_a_part_of_a_board_again():
    given, labels = scores()
    harness.fuse(given, labels, fusion="product,sum", name="whole", leaderboard="own")
    alone = ranking(leaderboard="own", overall=True)
    first = {condition: {name: own[:150] for name, own in streams.items()} for condition, streams in given.items()}
    harness.fuse(first, labels[:150], fusion="product", name="part", leaderboard="own")
    assert ranking(leaderboard="own", overall=True) == alone


def test_a_board_under_the_home_folder_is_joined_and_shown(bench, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    corpus = ("--corpus", "demo:speakers=5:repeats=1", "--words", "one,two", "--leaderboard", "~/boards")
    assert bench("run", *corpus, "--fusion", "product").status == 0
    (folder,) = Path("boards").iterdir()
    joined = bench("run", "--board", folder.name, "--leaderboard", "~/boards", "--fusion", "sum")
    assert joined.status == 0, joined.err
    assert {"product", "sum"} <= ranking(f"~/boards/{folder.name}").keys()


def test_the_boards_of_release_0_1_open_whole():
    git = ["git", "-C", str(SAMPLES.parents[1])]
    listing = subprocess.run(
        [*git, "ls-tree", "-r", "--name-only", "774a464", "leaderboards/published"], capture_output=True, text=True
    )
    if listing.returncode:
        pytest.skip("needs the repository's history")
    for name in listing.stdout.split():
        Path("old.arrow").write_bytes(subprocess.check_output([*git, "show", f"774a464:{name}"]))
        assert harness.read_results("old.arrow").num_rows == len(pd.read_feather("old.arrow"))
        assert len(harness.show("old.arrow")) == 22


def test_a_file_of_format_2_opens_whole():
    table = harness.read_results(SAMPLES / "format-2.arrow")
    long = harness.predictions(table).to_pandas()
    rows = long.groupby(["seed", "fusion", "condition"], sort=False)
    recounted = [100 * jiwer.wer(list(own.label), list(own.hypothesis)) for _, own in rows]
    assert recounted == pytest.approx(table["wer"].to_pylist())
    assert ranking(SAMPLES / "format-2.arrow")["mwsp"]["seed_spread"] > 0


def test_the_command_for_a_ranking_gives_its_numbers(bench):
    options = {"noise": "white:snr=0,-5", "fit_noise": "white:snr=5", "seed": "1,2", "metric": "macro-f1"}
    table = harness.run(corpus=TINY, fusion="mwsp,ga-rr", **options)
    (made,) = rank_board(find_boards(table, None)[0], Asked())
    Path("leaderboards").rename("first")
    command = made.command(made.fusions, made.conditions, made.seeds)
    assert [bench(*shlex.split(part)[1:]).status for part in command.split(" && ")] == [0, 0]
    assert {rule: row["wer"] for rule, row in ranking().items()} == {r: row["wer"] for r, row in ranking(table).items()}
