"""`run --task sentences`."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import Phrases, rows_of, wers

import harness
from harness import FrameRule, UserError


def run(**options):
    return harness.run(
        **{"corpus": Phrases(), "task": "sentences", "fusion": "product", "leaderboard": None, **options}
    )


def hypotheses(table):
    return harness.predictions(table)["hypothesis"].to_pylist()


def test_the_first_command_works_on_sentences(bench):
    finished = bench(
        "run",
        "--corpus",
        "demo:speakers=6:repeats=2",
        "--task",
        "sentences",
        "--fusion",
        "mwsp,pum",
        "--noise",
        "jitter:level=8",
    )
    (file,) = Path("leaderboards").rglob("*.arrow")
    rows = harness.read_results(file).to_pylist()
    assert all(row["errors"] == row["substitutions"] + row["deletions"] + row["insertions"] for row in rows)
    assert (finished.status, rows[0]["tokens"], rows[0]["wer"] < 30) == (0, 120, True)


def test_no_kind_of_rule_trails_both_streams():
    found = wers(run(fusion="mwsp,rr,gate,stacking,fixed-fit,oracle,mbr,rover", fit_noise="clean"))
    worst = max(found["left-only", "clean"], found["right-only", "clean"])
    assert 0 < worst < 50
    assert max(found.values()) == worst > found["mwsp", "clean"]


def test_moving_the_test_recordings_boundaries_changes_no_hypothesis():
    class Moved(Phrases):
        def recordings(self):
            for recording in super().recordings():
                squeezed = [replace(t, start=t.start / 2, end=t.end / 2) for t in recording.tokens]
                yield replace(recording, tokens=squeezed) if recording.split == "test" else recording

    options = {"noise": "feature-noise:snr=0:burst=0.5", "fusion": "mwsp,rr"}
    assert hypotheses(run(corpus=Moved(), **options)) == hypotheses(run(**options))


def test_a_rules_scale_does_not_change_its_sentences():
    class Scaled(FrameRule):
        factor: float

        def fuse(self, scores):
            return self.factor * scores.sum(axis=0)

    rows = rows_of(run(fusion=[Scaled(factor=1 / 64), Scaled(factor=64)]), "errors")
    assert rows["scaled:factor=0.015625", "clean"] == rows["scaled:factor=64", "clean"]


def test_a_manifest_of_texts_trains_from_a_flat_start():
    corpus, rows = Phrases(), ["text,speaker,split,left,right"]
    for recording in corpus.recordings():
        for name, frames in corpus.load(recording).items():
            np.save(f"{recording.id}-{name}.npy", frames.values)
        text = " ".join(token.word for token in recording.tokens).capitalize() + "."
        rows.append(f"{text},{recording.speaker},{recording.split},{recording.id}-left.npy,{recording.id}-right.npy")
    Path("texts.csv").write_text("\n".join(rows))
    assert wers(run(corpus="texts.csv"))["product", "clean"] < wers(run())["product", "clean"] + 8
    with pytest.raises(UserError, match="--task sentences"):
        run(corpus="texts.csv", task="words")


def test_a_grammar_from_a_file_rules_out_a_word():
    Path("two.arpa").write_text("\\1-grams:\n-99 <s>\n-0.5 </s>\n-0.5 a\n-0.5 b\n-99 c\n\\end\\\n")
    assert "c" in " ".join(hypotheses(run(grammar="loop")))
    assert "c" not in " ".join(hypotheses(run(grammar="two.arpa")))


def test_saved_lists_can_be_fused():
    expected = rows_of(run(fusion="mbr", save_scores="lists.parquet"), "errors")
    assert rows_of(harness.fuse("lists.parquet", fusion="mbr", leaderboard=None), "errors") == expected
