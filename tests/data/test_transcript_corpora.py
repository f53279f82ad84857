"""Corpora of transcripts, and conditions that are separate test sets."""

import shlex
from pathlib import Path

import numpy as np
import pytest
from crowd_support import crowd, errors, fuse
from harness_plugins.corpus.crowdspeech import PARTS
from support import rows_of

import harness
from harness import UserError


@pytest.fixture
def folder():
    """In CrowdSpeech's layout. Its parts have 20, 22, 24 and 26 clips of five words."""
    Path("crowdspeech").mkdir()
    for number, part in enumerate(PARTS):
        rows = crowd(20 + 2 * number, seed=number)
        rows["id"] = [f"https://example.org/{part}/{int(name)}.mp3" for name in rows["id"]]
        rows["text"] = rows["text"].str.capitalize() + ".\n"
        header = ["INPUT:audio", "OUTPUT:transcription", "ASSIGNMENT:worker_id"]
        stem, options = f"crowdspeech/crowdspeech-{part}", {"sep": "\t", "index": False}
        rows[["id", "text", "worker"]].to_csv(f"{stem}-crowd.tsv", header=header, **options)
        rows[["id", "label"]].drop_duplicates().to_csv(f"{stem}-gt.txt", header=False, **options)
    return Path("crowdspeech")


def test_the_dev_parts_fit_and_the_test_parts_are_conditions(folder):
    results = harness.run(corpus="crowdspeech", fusion="vote", leaderboard=None)
    found = rows_of(results, "tokens", "errors", "met")
    assert {condition: row for (rule, condition), row in found.items() if rule == "vote"} == {
        "test-clean": [120, 0, "fitted on dev-clean,dev-other"],
        "test-other": [130, 0, "fitted on dev-clean,dev-other"],
    }
    assert errors(results)["voice3-only", "test-other"] == 26


def test_no_test_reference_reaches_the_fit(folder):
    def answers():
        return harness.predictions(harness.run(corpus=folder, fusion="vote", leaderboard=None))["hypothesis"]

    before = answers()
    for file in folder.glob("*test*gt.txt"):
        file.write_text(file.read_text().replace("w1", "changed"))
    assert answers() == before


def test_a_board_of_transcripts_can_be_joined_and_completed(folder, bench):
    assert bench("run", "--corpus", "crowdspeech", "--fusion", "rover", "--normalise", "none", "--seed", 3).status == 0
    assert "`bench corpus get crowdspeech`" in bench("run", "--board", "crowdspeech", "--fusion", "mbr").err
    joining = "run", "--board", "as-typed", "--corpus", folder, "--fusion"
    joined = bench(*joining, "mbr", "--noise", "test-other")
    assert (joined.status, len(list(Path("leaderboards").iterdir()))) == (0, 1)
    assert "250 test tokens" in bench("show", "as-typed").out
    (command,) = filter(None, harness.show("as-typed")["command"].to_pylist())
    assert bench(*shlex.split(command)[1:]).status == 0
    assert not any(harness.show("as-typed")["command"].to_pylist())
    file = folder / "crowdspeech-dev-other-crowd.tsv"
    file.write_text(file.read_text().replace("w1", "changed"))
    assert "These transcripts are not those of" in bench(*joining, "vote").err


def test_a_corpus_of_transcripts_can_be_checked_and_fitted_on(folder, bench):
    assert "test-other (26)" in (checked := bench("corpus", "check", folder)).out + checked.err
    assert bench("fit", "--corpus", folder, "--fusion", "vote", "--out", "vote.rule").status == 0
    crowd(2).drop(columns="label").to_csv("new.csv", index=False)
    assert harness.apply("vote.rule", "new.csv")["prediction"].to_pylist() == crowd(2)["label"].unique().tolist()
    (folder / "crowdspeech-dev-clean-gt.txt").unlink()
    assert "has no file crowdspeech-dev-clean-gt.txt" in harness.check_corpus(folder)["problem"][0].as_py()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": "robust"}, "no recordings, so --features"),
        ({"task": "words"}, "--task words doesn't apply"),
        ({"noise": "white"}, "no condition 'white'"),
        ({"fit_noise": "test-clean"}, "'test-clean' has no 'dev' items"),
    ],
)
def test_options_that_do_not_suit_it_are_refused(folder, options, message):
    with pytest.raises(UserError, match=message):
        harness.run(corpus=folder, fusion="vote", leaderboard=None, **options)


def test_conditions_may_be_separate_test_sets_only_beside_a_dev_part():
    rows = crowd().assign(condition=lambda own: np.where(own["id"] < "040", "near", "far"))
    rows.to_csv("crowd.csv", index=False)
    with pytest.raises(UserError, match="each needs the same ids"):
        fuse("crowd.csv")
    rows.assign(split=np.where(rows["id"] < "010", "dev", "test")).to_csv("crowd.csv", index=False)
    tokens = rows_of(fuse("crowd.csv"), "tokens")
    assert (tokens["rover", "near"], tokens["rover", "far"]) == ([150], [100])


def test_a_difference_on_one_test_set_has_the_interval_of_that_set_alone():
    rows = crowd(240).assign(condition=lambda own: np.where(own["id"] < "120", "near", "far"))
    rows["split"] = np.where(rows["id"] < "010", "dev", "test")
    intervals = []
    for name, own in (("both", rows), ("alone", rows[rows["condition"] == "near"])):
        own.to_csv(f"{name}.csv", index=False)
        fuse(f"{name}.csv", leaderboard=name)
        compared = harness.compare("rover", "voice4-only", leaderboard=name).to_pylist()
        intervals += [(row["low"], row["high"]) for row in compared if row["condition"] == "near"]
    assert intervals[0] == pytest.approx(intervals[1], abs=1)
