"""What `fit` saves and `apply` loads decides as the fold of `run` or `fuse` that it stands for."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import Blobs, Phrases

import harness
from harness import FusionRule, UserError
from harness.registry.discovery import Registry

RULES = [rule.name for rule in Registry().of_kind(FusionRule) if rule.knowledge != "oracle"]
LABELS = [" ", "a", "b", "c", "<blank>"]


def parts(count):
    return np.where(np.arange(count) < count // 2, "dev", "test")


def class_scores():
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=160)
    streams = [
        pd.DataFrame(np.exp(np.eye(3)[labels] * gain + rng.normal(size=(160, 3))), columns=["z", "m", "a"])
        .pipe(lambda frame: frame.div(frame.sum(axis=1), axis=0))
        .assign(id=range(160), stream=name, label=np.take(["z", "m", "a"], labels), split=parts(160))
        for name, gain in (("ear", 1.5), ("eye", 1))
    ]
    pd.concat(streams).to_csv("scores.csv", index=False)
    return {"scores": "scores.csv", "scale": "probability"}


def sentences(count=40):
    rng = np.random.default_rng(0)
    return rng, [" ".join(rng.choice(list("abc"), 4)) for _ in range(count)]


def nbest_lists():
    rng, references = sentences()
    rows = [
        {
            "id": f"u{number:02}",
            "stream": stream,
            "split": part,
            "label": reference,
            "hypothesis": " ".join(w if rng.random() > 0.3 else rng.choice(list("abcd")) for w in reference.split()),
            "score": 1 + rank + rng.random(),
        }
        for number, (reference, part) in enumerate(zip(references, parts(40), strict=True))
        for stream in "xyz"
        for rank in range(3)
    ]
    pd.DataFrame(rows).to_csv("lists.csv", index=False)
    return {"scores": "lists.csv", "scale": "cost"}


def ctc_posteriors():
    rng, references = sentences()
    ids = [f"u{number:02}" for number in range(40)]
    pd.DataFrame({"id": ids, "label": references, "split": parts(40)}).to_csv("references.csv", index=False)
    Path("vocab.json").write_text(json.dumps({label: n for n, label in enumerate(LABELS)}))
    for stream in "xy":
        paths = [np.ravel([(LABELS.index(letter), 4) for letter in reference]) for reference in references]
        logits = [4 * np.eye(5)[path] + rng.normal(0, 1.2, (len(path), 5)) for path in paths]
        np.savez(stream, **dict(zip(ids, logits, strict=True)))
    return {"scores": ["x.npz", "y.npz"], "reference": "references.csv", "alphabet": "vocab.json"}


INPUTS = {
    "class scores": class_scores,
    "n-best lists": nbest_lists,
    "ctc posteriors": ctc_posteriors,
    "words": lambda: {"corpus": Blobs(), "fit_noise": "feature-noise:snr=0:hits=1"},
    "items": lambda: {"corpus": Blobs(dev=True), "recogniser": "classifier", "fit_noise": "clean"},
    "sentences": lambda: {"corpus": Phrases(), "task": "sentences", "fit_noise": "clean"},
}


@pytest.mark.parametrize("kind", INPUTS)
def test_a_saved_fit_decides_the_test_part_as_the_benchmark_does(kind):
    options = INPUTS[kind]()
    benchmark, new_data = (harness.fuse, options["scores"]) if "scores" in options else (harness.run, options["corpus"])
    expected = harness.predictions(benchmark(**options, leaderboard=None)).to_pandas()
    rules = [rule for rule in RULES if rule in set(expected.fusion)]
    assert len(rules) > 1
    for rule in rules:
        harness.fit(**options, fusion=rule, out="saved")
        reading = {key: options[key] for key in ("alphabet",) if key in options}
        found = harness.apply("saved", new_data, **reading).to_pandas().set_index("id").prediction
        tested = expected[expected.fusion == rule]
        assert found[tested.id].tolist() == tested.get("hypothesis", tested.get("predicted")).tolist(), rule


def test_a_sweep_is_not_judged_on_the_items_that_picked_its_member():
    sweep = "fixed:weight=" + ",".join(f"{weight:.2f}" for weight in np.linspace(0, 1, 41))
    wrong = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        noise = {name: rng.normal(size=(60, 2)) for name in "ab"}
        wrong.append(harness.fit(noise, rng.integers(2, size=60), fusion=sweep).about["held_out_wrong_percent"])
    assert 46 < np.mean(wrong) < 56


def test_a_saved_system_reads_new_views_as_it_read_the_old():
    rng = np.random.default_rng(0)
    labels = np.arange(90) % 3
    waves = np.sin(np.linspace(0, 3, 20) * (1 + labels[:, None]))[:, :, None]
    np.savez("views", left=waves + rng.normal(0, 0.1, (90, 20, 2)), right=rng.normal(size=(90, 20, 2)), labels=labels)
    harness.fit(corpus="views:path=views.npz:rate=25", recogniser="gmm-hmm", fusion="product", out="a.model")
    assert (harness.load("a.model").predict("views.npz") == labels.astype(str)).all()


def test_named_columns_of_views_are_matched_by_name():
    rng = np.random.default_rng(0)
    labels = np.arange(90) % 2
    left = pd.DataFrame({"size": 5.0 * labels, "tilt": -5.0 * labels}) + rng.normal(size=(90, 2))
    right = pd.DataFrame(rng.normal(size=(90, 2)), columns=["x", "y"])
    model = harness.fit(corpus={"left": left, "right": right, "labels": labels}, fusion="product")
    assert (model.predict({"left": left[["tilt", "size"]], "right": right}) == labels.astype(str)).all()
    with pytest.raises(UserError, match="tilt"):
        model.predict({"left": left.rename(columns={"tilt": "turn"}), "right": right})


def test_a_saved_rule_keeps_the_scale_of_its_scores_and_refuses_another():
    options = nbest_lists()
    table = pd.read_csv("lists.csv")
    model = harness.fit(**options, fusion="mbr")
    assert model.predict("lists.csv").tolist() == model.predict("lists.csv", scale="cost").tolist()
    table.assign(score=-table.score).to_csv("logs.csv", index=False)
    with pytest.raises(UserError, match="--scale"):
        model.predict("logs.csv")
    assert model.predict("logs.csv", scale="log").tolist() == model.predict("lists.csv").tolist()


def test_items_and_classes_keep_the_order_of_the_file():
    model, table = harness.fit(**class_scores(), fusion="sum"), pd.read_csv("scores.csv")
    assert model.classes == ["z", "m", "a"]
    ear, eye = (table[table.stream == name] for name in ("ear", "eye"))
    arrays = {"ear": ear[model.classes].to_numpy(), "eye": eye[model.classes].to_numpy()}
    by_hand = np.take(model.classes, (arrays["ear"] + arrays["eye"]).argmax(axis=1))
    assert model.predict(arrays).tolist() == model.predict("scores.csv").tolist() == by_hand.tolist()
    assert model.apply("scores.csv")["id"].to_pylist() == list(map(str, range(160)))


def test_tuning_counts_what_the_board_counts():
    # The first stream has two words slightly wrong, and the second has one word wholly wrong.
    heard = {"a": "alphas betas gamma", "b": "alpha beta xxxxx"}
    rows = [
        {"id": n, "stream": stream, "label": "alpha beta gamma", "hypothesis": text}
        for n in range(20)
        for stream, text in heard.items()
    ]
    pd.DataFrame(rows).to_csv("t.csv", index=False)
    Path("follow.py").write_text(
        "from harness import TranscriptRule\n"
        "class Follow(TranscriptRule):\n"
        "    name = 'follow'\n"
        "    place: int\n"
        "    def fuse(self, lists):\n"
        "        return lists[self.place][0].words\n"
    )
    chosen = {
        count: harness.fit("t.csv", fusion="follow:place=0,1", count=count, plugins="follow.py").about["rule"]
        for count in ("words", "characters")
    }
    assert chosen == {"words": "follow:place=1", "characters": "follow:place=0"}


def test_a_blind_rules_confidence_is_calibrated_under_the_fit_noise():
    options = {"corpus": Blobs(), "recogniser": "classifier", "fusion": "product"}
    clean, noisy = harness.fit(**options), harness.fit(**options, fit_noise="feature-noise:snr=-10")
    assert noisy.about["conditions"] == ["clean", "feature-noise:snr=-10"]
    assert noisy.about["held_out_wrong_percent"] > clean.about["held_out_wrong_percent"] + 5
    assert noisy.apply(Blobs())["confidence"] != clean.apply(Blobs())["confidence"]


def test_a_fit_by_recording_is_not_taken_from_the_cached_fit_by_speaker():
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=240)
    arrays = {name: np.eye(3)[labels] + rng.normal(size=(240, 3)) for name in "ab"}
    options = {"speakers": np.arange(240) // 30, "fusion": "gate"}
    harness.fit(arrays, labels, **options, cache="shared")
    after, alone = (harness.fit(arrays, labels, **options, split="recording", cache=c) for c in ("shared", "new"))
    np.testing.assert_array_equal(after.predict_proba(arrays), alone.predict_proba(arrays))


def test_saved_scores_give_fuse_the_intervals_of_the_run():
    options = {"fusion": "rr", "split": "recording", "leaderboard": None}
    ran = harness.run(corpus="demo:speakers=3:repeats=4", **options, save_scores="s.parquet")
    columns = ["fusion", "wer", "wer_low", "wer_high"]
    assert harness.fuse("s.parquet", **options).select(columns).to_pylist() == ran.select(columns).to_pylist()


def test_no_command_overwrites_its_input(bench):
    class_scores()
    np.savez("v.npz", a=np.random.default_rng(0).normal(size=(40, 3)), b=np.eye(40), labels=np.arange(40) % 2)
    before = {name: Path(name).read_bytes() for name in ("scores.csv", "v.npz")}
    for command in (
        ["scores.csv", "--probabilities", "--out", "scores.csv"],
        ["--corpus", "v.npz", "--out", "./v.npz"],
    ):
        assert "would be overwritten" in bench("fit", "--fusion", "sum", *command).err
    assert before == {name: Path(name).read_bytes() for name in before}


def test_a_rule_that_ends_its_process_is_named_by_fit():
    Path("exits.py").write_text(
        "import os\nfrom harness import WordRule\n"
        "class Exits(WordRule):\n    name = 'exits'\n    def fuse(self, scores):\n        os._exit(3)\n"
    )
    with pytest.raises(UserError, match="exits failed: it ended its process"):
        harness.fit(**class_scores(), fusion="exits", plugins="exits.py")


def test_a_fit_of_a_single_stream_saves_that_stream():
    rng = np.random.default_rng(0)
    labels, scores = rng.integers(3, size=90), {name: rng.normal(size=(90, 3)) for name in ("audio", "video")}
    for name, own in scores.items():
        assert (harness.fit(scores, labels, fusion=f"{name}-only").predict(scores) == own.argmax(axis=1)).all()
