"""Joint models as entries of a run: what they learn from, and how they are saved."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from support import Blobs, Phrases, rows_of, run, wers

import harness
from harness import UserError

EXAMPLE = Path(__file__).parents[2] / "examples" / "own_joint_model.py"
NETWORKS = [
    "joint:epochs=60:channels=16",
    "tmc-net:epochs=60:hidden=16:learning_rate=0.05",
    "ecml-net:epochs=60:hidden=16:learning_rate=0.05",
]


def views(count=400, crossed=False):
    """If `crossed`, the class is whether the views' signs agree, which neither tells alone."""
    rng = np.random.default_rng(0)
    signs = rng.choice([-1, 1], (2, count, 1))
    signs[1] = signs[1] if crossed else signs[0]
    left, right = 2 * signs + rng.normal(size=(2, count, 3))
    labels = (signs[0] == signs[1] if crossed else signs[0] > 0).ravel().astype(int)
    return {"left": left, "right": right, "labels": labels, "split": np.repeat(["train", "test"], count // 2)}


def test_early_fusion_finds_what_no_single_stream_tells_as_an_svc_does():
    data = views(crossed=True)
    found, both = (
        wers(run(corpus=data, fusion="early,product", fit_noise="clean")),
        np.hstack([data["left"], data["right"]]),
    )
    svc = make_pipeline(StandardScaler(), SVC()).fit(both[:200], data["labels"][:200])
    assert found["early", "clean"] <= 100 * (1 - svc.score(both[200:], data["labels"][200:])) + 1
    assert found["product", "clean"] > 35


def test_the_example_network_learns_across_streams_and_is_marked_as_joint():
    pytest.importorskip("torch")
    table = run(corpus=views(crossed=True), plugins=EXAMPLE, fusion="concat-mlp", fit_noise="clean")
    wer, joint, seconds, met = rows_of(table, "wer", "joint", "fit_seconds", "met")["concat-mlp", "clean"]
    assert (wer < 5, joint, seconds > 0, "clean" in met) == (True, True, True, True)
    assert len(EXAMPLE.read_text().splitlines()) <= 32


@pytest.mark.parametrize("model", ["early", *NETWORKS])
def test_each_learns_the_labels_and_gives_chance_on_shuffled_ones(model):
    if model != "early":
        pytest.importorskip("torch")
    data = views()
    shuffled = data | {"labels": np.random.default_rng(1).permutation(data["labels"])}
    real, chance = (run(corpus=own, fusion=model, fit_noise="clean")["wer"][-1].as_py() for own in (data, shuffled))
    assert real < 5
    assert 39 < chance < 61


@pytest.mark.parametrize("model", ["early", NETWORKS[0]])
@pytest.mark.parametrize(
    "options", [{"corpus": Blobs()}, {"corpus": Phrases(), "task": "sentences"}], ids=["words", "sentences"]
)
def test_a_saved_joint_model_decides_as_its_fold_did(model, options):
    if model != "early":
        pytest.importorskip("torch")
    options = options | {"fusion": model, "fit_noise": "feature-noise:snr=0:hits=1"}
    table = run(**options)
    tested = harness.predictions(table).to_pandas().query("not fusion.str.endswith('-only')")
    harness.fit(**options, out="saved")
    found = harness.apply("saved", options["corpus"]).to_pandas().set_index("id").prediction
    assert found[tested.id].tolist() == tested.get("hypothesis", tested.get("predicted")).tolist()
    assert table["wer"][-1].as_py() < 45


def test_no_test_label_reaches_a_joint_model():
    tables = [run(corpus=Blobs(relabel=shift), fusion="early", fit_noise="clean") for shift in (0, 1)]
    assert rows_of(tables[0], "predictions") == rows_of(tables[1], "predictions")


def test_outside_scores_have_no_features_to_train_on():
    data = views()
    with pytest.raises(UserError, match=r"early.*features"):
        harness.fuse({"a": -np.abs(data["left"]), "b": -np.abs(data["right"])}, data["labels"], fusion="early")


def test_the_evidential_losses_use_the_dirichlets_divergence():
    torch = pytest.importorskip("torch")
    from harness_plugins.joint.evidential_networks import divergence_from_uniform

    alphas = 1 + 5 * torch.rand(7, 4, generator=torch.Generator().manual_seed(0))
    dirichlets = map(torch.distributions.Dirichlet, (alphas, torch.ones(7, 4)))
    assert divergence_from_uniform(alphas) == pytest.approx(torch.distributions.kl_divergence(*dirichlets), abs=1e-4)
