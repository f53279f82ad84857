"""Metrics against scikit-learn and literal definitions, and through the commands."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from board_support import ranking, scores
from sklearn import metrics as sk
from support import SAMPLES, Blobs, Phrases, printed_rows, rows_of

import harness
from harness import Metric, UserError


def uneven(seed=0, items=2000, rare=0.05):
    rng = np.random.default_rng(seed)
    labels = 1 * (rng.random(items) < rare)
    return {
        name: lead * (lead * (labels - 0.5) + rng.normal(size=items)) for name, lead in (("a", 2), ("b", 1.5))
    }, labels


def values(table, metric):
    return {rule: row["value"] for rule, row in ranking(table, metric=metric).items()}


def literal_aurc(confidence, wrong):
    risks = []
    for kept in range(1, len(wrong) + 1):
        threshold = np.sort(confidence)[-kept]
        above, tied = confidence > threshold, confidence == threshold
        risks.append((wrong[above].sum() + wrong[tied].mean() * (kept - above.sum())) / kept)
    return 100 * np.mean(risks)


def test_metrics_of_classes_agree_with_scikit_learn():
    table = harness.fuse(*scores(conditions=["clean"]), fusion="product", leaderboard=None)
    own = harness.predictions(table).to_pandas().query("fusion == 'product'")
    bins, wrong = np.minimum(own.confidence * 10, 9).astype(int), (own.word != own.predicted).to_numpy()
    expected = {
        "accuracy": 100 * sk.accuracy_score(own.word, own.predicted),
        "balanced-accuracy": 100 * sk.balanced_accuracy_score(own.word, own.predicted),
        "macro-f1": 100 * sk.f1_score(own.word, own.predicted, average="macro"),
        "ece": 100 * (own.confidence - ~wrong).groupby(bins).sum().abs().sum() / len(own),
        "aurc": literal_aurc(own.confidence.to_numpy(), wrong),
    }
    assert {name: values(table, name)["product"] for name in expected} == pytest.approx(expected, abs=0.005)


def test_metrics_of_two_classes_agree_with_scikit_learn():
    arrays, labels = uneven()
    arrays["a"] = arrays["a"].round()  # with ties
    table = harness.fuse(arrays, labels, fusion="product", leaderboard=None)
    own = harness.predictions(table).to_pandas().query("fusion == 'a-only'")
    chances = np.where(own.predicted == "1", own.confidence, 1 - own.confidence)
    alarms, hits, _ = sk.roc_curve(labels, arrays["a"])
    expected = {
        "log-loss": sk.log_loss(labels, chances),
        "brier": 2 * sk.brier_score_loss(labels, chances),
        "auc": 100 * sk.roc_auc_score(labels, arrays["a"]),
        "eer": 100 * np.interp(0, alarms - (1 - hits), alarms),
    }
    assert {name: values(table, name)["a-only"] for name in expected} == pytest.approx(expected, rel=2e-3)


def test_a_third_partys_metric_gets_all_probabilities_and_an_interval():
    class TopTwo(Metric):
        needs = frozenset({"probabilities"})
        higher_is_better = True

        def tally(self, answers):
            return answers.sums(100 * (answers.probabilities.argsort()[:, -2:] == answers.labels[:, None]).any(axis=1))

    arrays, labels = scores(conditions=["plain"])
    row = ranking(harness.fuse(arrays, labels, fusion="sum", metric=TopTwo(), leaderboard=None), metric=TopTwo())[
        "a-only"
    ]
    assert row["low"] < row["value"] < row["high"]
    assert row["value"] == pytest.approx(100 * sk.top_k_accuracy_score(labels, arrays["plain"]["a"], k=2))


def test_no_rule_is_judged_by_the_scale_of_its_scores():
    class Loud(harness.WordRule):
        def fuse(self, scores):
            return 1000 * scores.sum(axis=0)

    losses = values(harness.fuse(*scores(), fusion=["product", Loud()], leaderboard=None), "log-loss")
    assert losses["loud"] == pytest.approx(losses["product"], rel=1e-3)
    table = harness.fuse(*scores(items=6000, conditions=["clean"]), fusion="mwsp,gate,rr", leaderboard=None)
    assert max(values(table, "ece").values()) < 2.5


class OneWrongLabel(Blobs):
    def recordings(self):
        for recording in super().recordings():
            yield (
                harness.Recording("r050", recording.speaker, [harness.Token("a")], details={"n": 50})
                if recording.id == "r050"
                else recording
            )


@pytest.mark.parametrize("rule", ["product", "stacking"])
def test_no_label_affects_its_own_probability(rule):
    options = {"fusion": rule, "fit_noise": "clean", "recogniser": "classifier", "leaderboard": None}
    before, after = (
        harness.predictions(harness.run(corpus=corpus(split=False), **options)).to_pandas().set_index("recording")
        for corpus in (Blobs, OneWrongLabel)
    )
    assert (before.word["r050"] != after.word["r050"]).all()
    assert before.confidence["r050"].tolist() == after.confidence["r050"].tolist()
    assert before.confidence.tolist() != after.confidence.tolist()


def test_a_dev_split_calibrates_and_no_test_label_does():
    tables = [harness.run(corpus=Blobs(dev=True, relabel=n), fusion="product", leaderboard=None) for n in (0, 1)]
    assert harness.predictions(tables[0])["confidence"] == harness.predictions(tables[1])["confidence"]


def test_sentences_have_calibration_of_whole_sentences():
    table = harness.run(corpus=Phrases(), task="sentences", fusion="product", metric="aurc")
    own = harness.predictions(table).to_pandas().query("fusion == 'left-only'")
    expected = literal_aurc(own.confidence.to_numpy(), (own.label != own.hypothesis).to_numpy())
    assert values(None, "aurc")["left-only"] == pytest.approx(expected, abs=0.05)
    with pytest.raises(UserError, match="is for classes"):
        harness.show(metric="macro-f1")


def test_every_command_takes_a_metric(bench):
    arrays, labels = scores()
    table = harness.fuse(arrays, labels, fusion="product,sum", metric="brier")
    rows = {row["fusion"]: row for row in printed_rows(bench("show", "--metric", "brier", "--format", "json"))}
    by_condition = rows_of(table, "value")
    assert rows["sum"]["value"] == pytest.approx(np.mean([by_condition["sum", c] for c in arrays]))
    assert rows["sum"]["wer"] == ranking()["sum"]["wer"]
    overall = printed_rows(bench("compare", "sum", "product", "--metric", "macro-f1", "--format", "json"))[-1]
    f1 = values(None, "macro-f1")
    assert overall["low"] < overall["difference"] == pytest.approx(f1["sum"] - f1["product"])
    assert harness.compare("product", "a-only", metric="macro-f1")["verdict"][-1].as_py() == "A is better"
    assert set(ranking(metric="macro-f1", fusion="sum")) == {"b-only", "sum", "a-only"}
    assert "macro-f1" in bench("show", "--by-condition", "--metric", "macro-f1").out
    losses, overall = values(None, "log-loss"), ranking(leaderboard="leaderboards", overall=True, metric="log-loss")
    assert overall["sum"]["relative_error"] == pytest.approx(losses["sum"] / losses["product"])
    assert "two classes" in bench("show", "--metric", "auc").err
    about = harness.fit(arrays, labels, fusion="sum", metric="accuracy").about
    assert about["held_out_value"] == pytest.approx(100 - about["held_out_wrong_percent"])


def test_sweeps_fits_and_oracles_optimise_the_metric():
    (arrays, labels), rng = uneven(), np.random.default_rng(1)
    arrays["b"] = rng.normal(-4, 0.3, len(labels))  # it always names the common class
    options = {"fusion": "oracle,fixed-fit,ga-rr,fixed:weight=0.3,1", "tune": True}
    harness.fuse(arrays, labels, **options)
    harness.fuse(arrays, labels, **options, metric="balanced-accuracy")
    errors, balanced = values(None, "error"), values(None, "balanced-accuracy")
    for rule in ("oracle", "fixed-fit", "ga-rr", "fixed:weight=0.3,1"):
        assert errors[rule] <= errors[f"{rule}@balanced-accuracy"]
        assert balanced[rule] <= balanced[f"{rule}@balanced-accuracy"]
    assert balanced["oracle"] + 2 < balanced["oracle@balanced-accuracy"]


@pytest.mark.parametrize("name", ["format-1.arrow", "format-2.arrow"])
def test_older_files_give_the_metrics_that_they_can(name):
    table = harness.read_results(SAMPLES / name)
    assert harness.predictions(table)["confidence"].null_count == len(harness.predictions(table))
    if name == "format-1.arrow":
        assert all(0 < value <= 100 for value in values(SAMPLES / name, "macro-f1").values())
    with pytest.raises(UserError, match="can't give ece"):
        harness.show(SAMPLES / name, metric="ece")


def test_a_file_of_format_3_gives_the_metrics_of_its_predictions():
    tokens = harness.predictions(harness.read_results(SAMPLES / "format-3.arrow")).to_pandas().query("fusion == 'sum'")
    assert tokens.confidence.between(0.1, 1).all()
    expected = 100 * (tokens.word == tokens.predicted).groupby(tokens.word).mean().mean()
    assert values(SAMPLES / "format-3.arrow", "balanced-accuracy")["sum"] == pytest.approx(expected)
    assert 0 < values(SAMPLES / "format-3.arrow", "ece")["sum"] < 20


def test_a_large_file_drops_the_confidences_and_keeps_the_metrics(monkeypatch):
    monkeypatch.setattr("harness.leaderboard.store.MOST_CONFIDENCES", 100)
    table = harness.fuse(*scores(), fusion="sum")
    stored = harness.read_results(next(Path("leaderboards").glob("*/*.arrow")))
    assert stored["log_odds"].null_count == len(stored)
    assert values(stored, "aurc") == values(table, "aurc")


def test_uneven_classes_get_the_majority_and_balanced_accuracy(bench):
    class Impostor(harness.WordRule):
        def fuse(self, scores):
            return np.zeros(scores.shape[1:]) + np.array([1, 0])

    harness.fuse(*uneven(), fusion=["product", Impostor()])
    rows = ranking()
    assert rows["impostor"]["wer"] == rows["majority"]["wer"] < rows["a-only"]["wer"]
    assert (rows["impostor"]["beats_both"], rows["impostor"]["beside_value"]) == ("tie", 50)
    assert "far from even" in bench("show").out
    assert "majority" not in ranking(harness.fuse(*scores(), fusion="sum", leaderboard=None))


def test_blind_rules_count_the_prior_once():
    rng = np.random.default_rng(0)
    labels = 1 * (rng.random(1500) < 0.15)
    odds = {f"s{n}": 1.2 * (1.2 * (labels - 0.5) + rng.normal(size=1500)) for n in range(4)}
    prior = np.log(0.15 / 0.85)
    best = 100 * np.mean((sum(odds.values()) + prior > 0) != labels)
    posteriors = {name: 1 / (1 + np.exp(-own - prior)) for name, own in odds.items()}
    table = harness.fuse(posteriors, labels, scale="probability", fusion="product,tmc,qmf", leaderboard=None)
    assert all(abs(values(table, "error")[rule] - best) < 1 for rule in ("product", "tmc", "qmf"))
    views = {name: own[:, None] for name, own in odds.items()}
    table = harness.run(corpus=views | {"labels": labels}, fusion="product", leaderboard=None)
    assert abs(values(table, "error")["product"] - best) < 1.5


def test_match_scores_are_calibrated_and_give_auc_and_eer(bench):
    arrays, labels = uneven()
    cosines, distances = np.tanh(0.3 + arrays["a"] / 12), 40 - 3 * arrays["b"]
    trials = pd.DataFrame({"face": cosines, "label": np.where(labels, "genuine", "impostor"), "voice": distances})
    trials.to_csv("trials.csv", index=False)
    table = harness.fuse("trials.csv", fusion="product")
    auc, errors = values(table, "auc"), values(table, "error")
    assert auc["voice-only"] == pytest.approx(100 * sk.roc_auc_score(labels, -distances), abs=0.2)
    assert auc["product"] > auc["face-only"]
    assert errors["product"] < errors["majority"]
    model = harness.fit("trials.csv", fusion="product")
    trials.drop(columns="label").to_csv("new.csv", index=False)
    assert 100 * np.mean(model.predict("new.csv") != trials.label) == pytest.approx(errors["product"], abs=0.5)
    with pytest.raises(UserError, match="--scale face=similarity"):
        harness.fuse({"face": cosines, "voice": arrays["b"]}, labels)
    assert bench("plot", "--diagram", "det", "--out", "det.png").status == 0


@pytest.mark.parametrize("label", ["comedy|drama", "comedy, drama", "['comedy', 'drama']"])
def test_a_multi_label_table_is_refused_as_such(label):
    rows = [{"id": 1, "stream": stream, "label": label, "comedy": -1.0, "drama": -2.0} for stream in "ab"]
    pd.DataFrame(rows).to_csv("films.csv", index=False)
    with pytest.raises(UserError, match="Multi-label"):
        harness.fuse("films.csv")


def test_output_outside_speech_has_plain_nouns(bench):
    harness.run(corpus=Blobs(split=False), recogniser="classifier", fusion="all", fit_noise="clean")
    printed = " ".join(bench("show", *more).out for more in ([], ["--by-condition"], ["--by-speaker"])).lower()
    assert not [word for word in ("word", "speaker", "wer", "token", "light", "att.") if word in printed]
    assert "test items" in printed
    assert not {"fixed", "median"} & ranking().keys()


def test_a_limit_makes_a_seeded_sample_on_a_board_of_its_own():
    whole = harness.run(corpus=Blobs(split=False), fusion="product")
    sample = harness.run(corpus=Blobs(split=False), fusion="product", limit=60, seed="0,1")
    assert set(sample["tokens"].to_pylist()) == {60}
    assert sample["board"][0] != whole["board"][0]
    assert "--limit" in json.loads(sample.schema.metadata[b"streamfuse.provenance"])["command"]
    assert ranking(sample["board"][0].as_py())["product"]["seeds"] == "0,1"
