"""`fit`, `apply` and the saved file."""

import errno
import json
import pickle
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import SAMPLES, Blobs, Phrases, printed_rows, write_clip

import harness
from harness import UserError, WordRule
from harness.registry.discovery import Registry
from harness.saving import DECLARED
from harness.storage.forms import implicit_name
from harness.tasks.calibration import calibration_error

MODELS = SAMPLES / "models"
CLASSES = ["up", "down", "left", "right"]


def scores(seed, count=400):
    rng = np.random.default_rng(seed)
    labels = rng.integers(4, size=count)
    return {s: k * (np.eye(4)[labels] * k + rng.normal(size=(count, 4))) for s, k in (("ear", 2), ("eye", 1))}, labels


def save(name, arrays, labels=None, order=slice(None)):
    frames = [
        pd.DataFrame(own, columns=CLASSES).assign(id=range(1000, 1000 + len(own)), stream=s)
        for s, own in arrays.items()
    ]
    frames = frames if labels is None else [frame.assign(label=np.take(CLASSES, labels)) for frame in frames]
    pd.concat(frames).iloc[:, order].to_csv(name, index=False)
    return name


@pytest.mark.parametrize(
    "rule", "gate stacking dispersion reliability-map fixed-fit ga-rr mwsp fixed:weight=0.2,0.5".split()
)
def test_a_loaded_rule_decides_exactly_as_the_saved_one(rule):
    model, (new, labels) = harness.fit(*scores(0), fusion=rule, out="a.rule"), scores(1)
    loaded = harness.load("a.rule")
    np.testing.assert_array_equal(loaded.predict_proba(new), model.predict_proba(new))
    assert (loaded.predict(new) == labels).mean() > 0.75
    assert loaded.about == model.about


def test_the_confidence_is_calibrated_on_new_items():
    new, labels = scores(1, 4000)
    for rule in ("gate", "rr"):
        found = harness.fit(*scores(0, 2000), fusion=rule).apply(new)
        right = np.array(found["prediction"]) == labels
        assert calibration_error(np.array(found["confidence"]), right) < 0.03
    assert calibration_error(np.array([0.95, 0.95, 0.55, 0.55]), np.array([1, 0, 1, 1])) == pytest.approx(0.45)


def test_the_commands_match_streams_and_classes_by_name(bench):
    fitted, (new, labels) = (
        bench("fit", save("old.csv", *scores(0)), "--fusion", "stacking", "--out", "a.rule"),
        scores(1),
    )
    assert "held-out" in fitted.err
    printed = bench("apply", "a.rule", save("new.csv", new)).out
    assert printed.startswith("id,prediction,confidence\n1000,")
    assert (
        bench("apply", "a.rule", save("turned.csv", dict(reversed(new.items())), order=slice(None, None, -1))).out
        == printed
    )
    rows = printed_rows(bench("apply", "a.rule", "new.csv", "--format", "json"))
    assert np.mean([row["prediction"] == CLASSES[label] for row, label in zip(rows, labels, strict=True)]) > 0.8
    model = harness.load("a.rule")
    assert model.predict(new, classes=CLASSES).tolist() == [row["prediction"] for row in rows]
    for wrong in ({"ear": new["ear"]}, {**new, "nose": new["eye"]}):
        with pytest.raises(UserError, match="has the streams ear, eye"):
            model.predict(wrong)


def test_a_test_split_is_never_fitted_on():
    arrays, labels = scores(0)
    split = np.repeat(["dev", "test"], 200)
    models = [
        harness.fit(arrays, np.where(split == "dev", labels, (labels + n) % 4), split=split, fusion="gate")
        for n in (0, 1)
    ]
    np.testing.assert_array_equal(*(model.predict_proba(arrays) for model in models))
    with pytest.raises(UserError, match="--split recording"):
        harness.fit(arrays, labels, split=["test"] * 400, fusion="gate")
    with pytest.raises(UserError, match="oracle"):
        harness.fit(arrays, labels, fusion="oracle")


MINE = """
import numpy as np
from harness import WordRule

class Mine(WordRule):
    name = "mine"
    weights: np.ndarray | None = None

    def fit(self, examples):
        scores, labels = examples.word_scores()
        return Mine(weights=(scores.argmax(axis=2) == labels).mean(axis=1))

    def fuse(self, scores):
        return np.tensordot(self.weights, scores, 1)
"""


def test_a_third_partys_arrays_are_saved_and_its_code_is_not():
    Path("mine.py").write_text(MINE)
    model = harness.fit(*scores(0), fusion="mine", plugins=["mine.py"], out="a.rule")
    command = [sys.executable, "-m", "harness", "apply", "a.rule", save("new.csv", scores(1)[0])]
    pd.read_csv("new.csv").rename(columns=dict(zip(CLASSES, "0123", strict=True))).to_csv("new.csv", index=False)
    assert "--plugin" in subprocess.run(command, capture_output=True, text=True).stderr
    printed = subprocess.run([*command, "--plugin", "mine.py"], capture_output=True, text=True, check=True).stdout
    assert [int(line.split(",")[1]) for line in printed.splitlines()[1:]] == model.predict(scores(1)[0]).tolist()


def test_what_would_need_pickle_is_refused():
    class Holding(WordRule):
        held: object = None

        def fit(self, examples):
            return Holding(held=np.random.default_rng())

        def fuse(self, scores):
            return scores[0]

    with pytest.raises(UserError, match="Generator, which can't be saved without pickle"):
        harness.fit(*scores(0), fusion=Holding(), out="a.rule")
    assert not Path("a.rule").exists()


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (
            {"format": 1, "about": {}, "content": {"class": "pathlib.PosixPath", "id": 0, "fields": {}}},
            "needs the class",
        ),
        ({"format": 1, "about": {}, "content": {"array": 0}}, "allow_pickle"),
        ({"format": 99}, "Upgrade streamfuse"),
    ],
)
def test_a_file_can_bring_only_arrays_and_known_classes(document, message):
    with zipfile.ZipFile("odd.rule", "w") as archive:
        archive.writestr("model.json", json.dumps(document))
        with archive.open("0.npy", "w") as member:
            np.save(member, np.array([{}]), allow_pickle=True)
    with pytest.raises(UserError, match=message):
        harness.load("odd.rule")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 10**6), st.integers(1, 255))
def test_a_flipped_byte_gives_the_same_model_or_a_clear_error(position, mask):
    data = bytearray((MODELS / "gate-1.rule").read_bytes())
    data[position % len(data)] ^= mask
    Path("flipped.rule").write_bytes(data)
    try:
        assert harness.load("flipped.rule").about == harness.load(MODELS / "gate-1.rule").about
    except UserError as error:
        assert "flipped.rule" in str(error)


def test_a_full_disk_keeps_the_older_file(monkeypatch):
    def no_room(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    model = harness.fit(*scores(0), fusion="stacking", out="a.rule")
    before = Path("a.rule").read_bytes()
    monkeypatch.setattr(np, "save", no_room)
    with pytest.raises(UserError, match="No space left"):
        model.save("a.rule")
    assert [path.read_bytes() for path in Path().iterdir()] == [before]


NEW_DATA = {
    "words": Blobs,
    "classifier": Blobs,
    "neural": Blobs,
    "sentences": Phrases,
    "speech": lambda: "demo:speakers=2:repeats=1:seed=1",
    "rover": lambda: MODELS / "transcripts.csv",
    "vote": lambda: MODELS / "transcripts.csv",
    "adapt": Blobs,
    "early": Blobs,
    "neural-joint": Blobs,
}


def new_data(name):
    return NEW_DATA.get(name.rpartition("-")[0], lambda: scores(1, 40)[0])()


@pytest.mark.parametrize("name", sorted(path.name for path in MODELS.iterdir() if path.suffix != ".csv"))
def test_a_file_that_a_release_wrote_decides_as_it_did_then(name):
    """The number in a file's name is its format."""
    if name.startswith("neural"):
        pytest.importorskip("torch")
    found, expected = harness.apply(MODELS / name, new_data(name)).to_pandas(), pd.read_csv(MODELS / f"{name}.csv")
    assert found.prediction.tolist() == expected.prediction.tolist()
    np.testing.assert_allclose(found.confidence, expected.confidence, atol=2e-3)


def test_a_saved_network_decides_its_test_part_as_a_run_does():
    pytest.importorskip("torch")
    options = {"corpus": Blobs(), "recogniser": "neural:epochs=8:channels=8", "fusion": "mwsp"}
    expected = harness.predictions(harness.run(**options)).to_pandas().query("fusion == 'mwsp'")
    harness.fit(**options, out="a.model")
    found = harness.apply("a.model", Blobs()).to_pandas().set_index("id").prediction
    assert found[expected.id].tolist() == expected.predicted.tolist()


HOLDERS = """
import numpy as np
from harness import WordRule

class Forest(WordRule):
    name = "forest"
    model: object = None

    def fit(self, examples):
        from sklearn.ensemble import RandomForestClassifier

        scores, labels = examples.word_scores()
        return Forest(model=RandomForestClassifier(5, random_state=0).fit(np.hstack(scores), labels))

    def fuse(self, scores):
        return self.model.predict_proba(np.hstack(scores))

class Network(WordRule):
    name = "network"
    model: object = None

    def fit(self, examples):
        from torch import nn

        return Network(model=nn.Sequential(nn.Linear(8, 6), nn.BatchNorm1d(6), nn.ReLU(), nn.Linear(6, 4)).eval())

    def fuse(self, scores):
        import torch

        return self.model(torch.tensor(np.hstack(scores), dtype=torch.float32)).detach().numpy()
"""


@pytest.mark.parametrize(("rule", "library"), [("forest", "sklearn"), ("network", "torch")])
def test_estimators_and_modules_are_saved_without_pickle(rule, library, monkeypatch):
    pytest.importorskip(library)
    Path("holders.py").write_text(HOLDERS)
    model, new = harness.fit(*scores(0), fusion=rule, plugins=["holders.py"], out="a.rule"), scores(1)[0]
    for name in ("load", "loads", "Unpickler"):
        monkeypatch.delattr(pickle, name)
    loaded = harness.load("a.rule", plugins=["holders.py"])
    monkeypatch.undo()
    np.testing.assert_array_equal(loaded.predict_proba(new), model.predict_proba(new))


def test_a_renamed_field_breaks_no_file():
    def write_plugin(field):
        source = MINE.replace("weights", field).replace("import WordRule", "import WordRule, saved_as")
        source = source.replace("class Mine(WordRule):", "@saved_as('mine', 'weights')\nclass Mine(WordRule):")
        Path("mine.py").write_text(source + "    revision = 1\n")

    write_plugin("weights")
    model, new = harness.fit(*scores(0), fusion="mine", plugins=["mine.py"], out="a.rule"), scores(1)[0]
    write_plugin("shares")
    command = [sys.executable, "-m", "harness", "apply", "a.rule", save("new.csv", new), "--plugin", "mine.py"]
    pd.read_csv("new.csv").rename(columns=dict(zip(CLASSES, "0123", strict=True))).to_csv("new.csv", index=False)
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert [int(line.split(",")[1]) for line in printed.splitlines()[1:]] == model.predict(new).tolist()


def test_what_built_in_plugins_learn_is_saved_under_declared_names():
    """A plugin's parameters are public, and so they keep their names anyway."""
    saved = set()
    for rule in ("gate", "stacking", "dispersion", "reliability-map", "ga-rr", "fixed-fit"):
        recogniser = "classifier" if rule == "stacking" else "gmm-hmm"
        harness.fit(corpus=Blobs(), recogniser=recogniser, fit_noise="clean", fusion=rule, out="a.model")
        with zipfile.ZipFile("a.model") as archive:
            saved |= set(re.findall(r'"class": "(.+?)"', archive.read("model.json").decode()))
    plugins = {implicit_name(entry.plugin) for entry in Registry().entries}
    assert len(saved) > 25
    assert saved - plugins - {form.name for form in DECLARED.values()} == set()


def test_a_saved_system_takes_clips(bench, small):
    assert (
        bench("fit", "--corpus", small, "--features", "mfcc-lda,dct", "--fusion", "mwsp", "--out", "a.model").status
        == 0
    )
    demo = harness.get_plugin("demo:speakers=2:repeats=1:seed=1")
    recording = next(demo.recordings())
    audio, video = demo.load(recording).values()
    for token in recording.tokens:
        first, last = video.indices([token.start, token.end])[0]
        write_clip(Path(f"clips/{token.word}.mkv"), video.box[first:last], audio.values[first * 640 : last * 640])
    rows = printed_rows(bench("apply", "a.model", "clips/one.mkv", "clips", "--format", "json"))
    assert [row["id"] for row in rows] == ["one", *sorted(token.word for token in recording.tokens)]
    assert rows[0] == next(row for row in rows[1:] if row["id"] == "one")
    write_clip(Path("sound.wav"), sound=audio.values)
    assert "needs the stream 'video'" in bench("apply", "a.model", "sound.wav").err


def places_in(node):
    """Each container of a JSON document with each of its keys."""
    keys = list(node) if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else []
    for key in keys:
        yield node, key
        yield from places_in(node[key])


@pytest.mark.parametrize("name", ["gate-1.rule", "gate-2.rule", "vote-2.rule"])
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(place=st.integers(0, 10_000), value=st.sampled_from([None, True, -1, 0.5, "x", [], [1], {}, {"x": 1}]))
def test_an_edited_file_gives_decisions_or_a_clear_error(name, place, value):
    with zipfile.ZipFile(MODELS / name) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    document = json.loads(members["model.json"])
    places = list(places_in(document))
    container, key = places[place % len(places)]
    container[key] = value
    with zipfile.ZipFile("edited.rule", "w") as archive:
        for member, content in (members | {"model.json": json.dumps(document)}).items():
            archive.writestr(member, content)
    try:
        decided = harness.load("edited.rule").predict(new_data(name))
    except UserError as error:
        assert len(str(error)) < 600
    else:
        assert len(decided) == len(pd.read_csv(MODELS / f"{name}.csv"))


def test_a_new_process_knows_every_class_of_the_core_that_a_file_can_name():
    program = """
import importlib, pkgutil, harness.api.model
from harness.saving import DECLARED
known = set(DECLARED)
for module in pkgutil.walk_packages(harness.__path__, "harness."):
    if module.name != "harness.__main__":
        importlib.import_module(module.name)
print(len(known) > 10, [cls.__name__ for cls in DECLARED if cls not in known])
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "True []\n"
