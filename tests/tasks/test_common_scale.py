"""Blind rules get different recognisers' scores, and outside systems' N-best lists, on one scale."""

import itertools
import json
from dataclasses import dataclass

import jiwer
import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from support import Blobs, rows_of, wers

import harness
from harness import Recogniser, StreamEvidence, UserError
from harness.search.candidates import ListDecoder
from harness.tasks.common_scale import fitted_factor

BLIND = ["product:level=word", "rr", "sum:level=word"]


def test_the_factor_is_that_under_which_the_answers_were_drawn():
    rng = np.random.default_rng(0)
    lists = [rng.normal(0, 40, rng.integers(2, 9)) - 1000 for _ in range(4000)]
    labels = [rng.choice(len(own), p=softmax(0.05 * own)) for own in lists]
    assert fitted_factor(lists, labels) == pytest.approx(0.05, rel=0.07)
    assert 0 < fitted_factor(lists, [own.argmin() for own in lists]) < 0.001
    assert fitted_factor([], []) == 1


@dataclass
class Amplified:
    model: object
    gain: float

    def score(self, stream, frames, segments):
        return StreamEvidence.of_items(stream, self.gain * self.model.score(stream, frames, segments).word_scores)


class Loud(Recogniser):
    gain: float

    def fit(self, data, seed):
        return Amplified(harness.get_plugin("classifier").fit(data, seed), self.gain)


def test_a_recognisers_own_scale_does_not_sway_a_blind_rule():
    rules = ["product", "mwsp", "rr"]
    quiet, loud = (
        harness.run(
            corpus=Blobs(), recogniser=[Loud(gain=gain, stream="left"), "classifier"], fusion=rules, leaderboard=None
        )
        for gain in (1 / 64, 64)
    )
    assert rows_of(quiet, "predictions") == rows_of(loud, "predictions")
    factors = [json.loads(rows_of(run, "fitted")[rules[0], "clean"][0])[0]["scale_left"] for run in (quiet, loud)]
    assert factors[0] == pytest.approx(64 * 64 * factors[1], rel=1e-3)


def test_streams_of_one_recogniser_are_left_as_they_are():
    results = harness.run(corpus=Blobs(), recogniser="gmm-hmm:streams=separate", fusion="rr", leaderboard=None)
    assert rows_of(results, "fitted")["rr", "clean"] == [None]


def write_lists(gains, sentences=200):
    """Each system sees four words of a, b and c through noise, and lists its eight likeliest sentences."""
    rng, every, rows = np.random.default_rng(0), np.array(list(itertools.product(range(3), repeat=4))), []
    for number in range(sentences):
        truth = every[rng.integers(len(every))]
        for stream, gain in gains.items():
            scores = (1.6 * np.eye(3)[truth] + rng.normal(size=(4, 3)))[range(4), every].sum(axis=1)
            for best in np.argsort(-scores)[:8]:
                said, heard = (" ".join("abc"[word] for word in own) for own in (truth, every[best]))
                rows.append((f"u{number}", said, stream, heard, gain * (scores[best] - 30)))
    pd.DataFrame(rows, columns=["id", "label", "stream", "hypothesis", "score"]).to_csv("lists.csv", index=False)


def fuse(rules):
    return harness.fuse("lists.csv", fusion=rules, folds=2, leaderboard=None)


def test_word_rules_fuse_scored_lists_whatever_their_scales():
    write_lists({"x": 1, "y": 1})
    even = fuse([*BLIND, "gate"])
    found = wers(even)
    for rule in (*BLIND, "gate"):
        assert found[rule, "clean"] < 0.8 * min(found["x-only", "clean"], found["y-only", "clean"]), rule
    write_lists({"x": 1 / 32, "y": 128})
    assert rows_of(fuse(BLIND), "predictions").items() <= rows_of(even, "predictions").items()


def test_what_a_list_lacks_scores_below_all_that_it_has():
    lists = [[(("a",), -3.0), (("b",), -4.0), (("a",), -5.0), (("c",), -9.0)], [(("b",), 0.0)], []]
    decoder = ListDecoder(np.ones(3), lists, listing=lambda: [[("a",), ("b",), ("c",), ("d",)]] * 3)
    listed, lone, missing = decoder.decode(np.empty((3, 0)))
    assert listed.tolist() == [-3, -4, -9, -12]
    assert lone[1] > lone[0] == lone[2] == lone[3]
    assert np.ptp(missing) == 0


def test_lists_without_scores_allow_no_word_rule():
    write_lists({"x": 1, "y": 0})
    with pytest.raises(UserError, match="give only transcripts"):
        fuse("rr")


def test_every_rule_that_comes_unasked_runs_on_scored_lists():
    write_lists({"x": 1, "y": 50}, sentences=60)
    found = wers(fuse("all"))
    assert {"gate", "reliability-map", "rr", "rover"} <= {rule for rule, _ in found}
    assert max(found.values()) < 50  # guessing gives about 60


@pytest.mark.parametrize("rule", ["product:level=word", "gate"])
def test_a_rule_that_is_saved_for_lists_keeps_their_scales(rule):
    write_lists({"x": 1 / 32, "y": 128})
    harness.fit("lists.csv", fusion=rule, out="saved")
    lists = pd.read_csv("lists.csv")
    said, alone = lists.groupby("id").label.first(), lists.query("stream == 'y'").groupby("id").hypothesis.first()
    lists.drop(columns="label").to_csv("new.csv", index=False)
    fused = harness.apply("saved", "new.csv").to_pandas().set_index("id").prediction[said.index]
    assert jiwer.wer(list(said), list(fused)) < 0.8 * jiwer.wer(list(said), list(alone))

    lists.drop(columns="score").to_csv("new.csv", index=False)
    with pytest.raises(UserError, match="give only transcripts"):
        harness.apply("saved", "new.csv")
