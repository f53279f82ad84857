import shlex
import shutil
from pathlib import Path

import pytest
from board_support import RULE, fuse, ranking, scores
from support import Blobs, printed_rows

import harness
from harness import WordRule


class Backwards(WordRule):
    def fuse(self, scores):
        return -scores.sum(axis=0)


def test_ranks_separate_only_what_the_data_can():
    fuse(["product,fixed,oracle", Backwards()])
    rows = ranking()
    assert [rows[r]["rank"] for r in ("b-only", "product", "fixed", "a-only", "backwards")] == [1, 2, 2, 4, 5]
    assert (rows["oracle"]["status"], rows["oracle"]["rank"]) == ("oracle", None)
    product = rows["product"]
    assert product["oracle_gap"] == pytest.approx(product["wer"] - rows["oracle"]["wer"])
    assert product["wer_low"] < product["wer"] < product["wer_high"] < product["worst_wer"]
    assert [product[k] for k in ("worst_condition", "beats_both", "keeps_up", "attenuating")] == [
        "noisy",
        "yes",
        "no",
        1,
    ]
    assert [rows["oracle"][k] for k in ("keeps_up", "attenuating")] == ["yes", 0]
    assert rows["backwards"]["beats_both"] == "no"


def test_an_incomplete_rule_is_not_ranked_and_its_command_completes_it(bench, small):
    bench("run", "--corpus", small, "--fusion", "mwsp", "--suite", "rajavel2010", "--seed", "3")
    bench("run", "--corpus", small, "--fusion", "pum", "--noise", "white:snr=0", "--seed", "3")
    assert (ranking()["mwsp"]["conditions"], ranking()["pum"]["status"]) == (7, "incomplete")
    pum = ranking(suite="rajavel2010")["pum"]
    assert (pum["status"], pum["rank"], pum["wer"]) == ("incomplete", None, None)
    assert pum["command"] in bench("show", "--suite", "rajavel2010").out
    assert bench(*shlex.split(pum["command"])[1:]).status == 0
    assert {(row["status"], row["conditions"]) for row in ranking(suite="rajavel2010").values()} == {("ranked", 7)}


def test_a_rerun_or_a_changed_plugin_never_counts_twice():
    options = {"corpus": Blobs(), "fusion": "mine,rr", "plugins": ["mine.py"]}
    Path("mine.py").write_text(RULE.format(0))
    for _ in range(2):
        harness.run(**options, noise="feature-noise:snr=0")
    assert len(harness.show()) == 4
    assert ranking()["mine"]["wer"] == ranking()["left-only"]["wer"]
    Path("mine.py").write_text(RULE.replace("scores[", "-scores[").format(0))
    harness.run(**options)
    assert ranking()["mine"]["status"] == "incomplete"  # its old row under noise must not fill the gap
    harness.run(**options, noise="feature-noise:snr=0")
    assert ranking()["mine"]["wer"] > 70 > ranking()["left-only"]["wer"]


def test_other_data_is_another_board_even_in_the_same_folder(bench):
    fuse("sum", name="first")
    fuse("sum", seed=1, name="second")
    (stray,) = Path("leaderboards").glob("second-*/*.arrow")
    shutil.move(stray, next(Path("leaderboards").glob("first-*")))
    assert sorted(row["corpus"] for row in printed_rows(bench("show", "--format", "json"))) == ["first", "second"]
    assert {row["corpus"] for row in ranking("sec").values()} == {"second"}
    assert "--board" in bench("compare", "sum", "a-only").err
    assert "Did you mean 'first-" in bench("show", "frist-").err


def test_a_board_keeps_its_name_and_its_own_conditions_can_be_chosen(bench):
    for name in ("first", "second"):
        harness.fuse(*scores(conditions=("clean", "SNR 0, babble", "-5")), fusion="sum", name=name)
    (folder,) = Path("leaderboards").iterdir()
    assert harness.boards()["board"].to_pylist() == [folder.name]
    for typed in ("SNR 0, babble", "-5"):
        rows = printed_rows(bench("show", folder.name, f"--noise={typed}", "--format", "json"))
        assert {(row["worst_condition"], row["conditions"]) for row in rows} == {(typed, 2)}
