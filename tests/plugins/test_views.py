"""Corpora of views and of sensors."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.io import savemat
from support import printed_rows, rows_of, wers

import harness
from harness import UserError

rng = np.random.default_rng(0)
LABELS = np.arange(90) % 3
VIEWS = {f"view{n}": (LABELS[:, None] + rng.normal(size=(90, 2 + n))).round(3) for n in (1, 2, 3)}


def run(corpus, **options):
    return harness.run(**{"corpus": corpus, "fusion": "sum", "leaderboard": None, **options})


def mat(turn):
    cells = np.empty((1, 3), object)
    cells[0] = [view.T if turn else view for view in VIEWS.values()]
    savemat("a.mat", {"X": cells, "gt" if turn else "Y": LABELS[:, None] + turn})
    return "a.mat"


def tables():
    Path("views").mkdir()
    for name, view in VIEWS.items():
        pd.DataFrame(view).to_csv(f"views/{name}.csv", index=False, header=name == "view1")
    pd.DataFrame({"label": LABELS}).to_csv("views/labels.csv", index=False)
    return "views"


FORMS = {
    "mat": lambda: mat(False),
    "turned mat": lambda: mat(True),
    "npz": lambda: np.savez("a", **VIEWS, y=LABELS) or "a.npz",
    "tables": tables,
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_rows_of_the_arrays(form):
    assert rows_of(run(FORMS[form]())) == rows_of(run({**VIEWS, "labels": LABELS}))


def test_the_suites_and_the_system_suit_the_data():
    table = run({**VIEWS, "labels": LABELS}, fusion="sum,gate", suite="core,unseen")
    assert set(table["system"].to_pylist()) == {"sensors"}
    assert set(table["condition_kind"].to_pylist()) == {
        "clean",
        "feature-noise",
        "conflict",
        "lost",
        "stuck",
        "gain",
        "spikes",
    }
    found = wers(table)
    assert found["sum", "clean"] < found["view1-only", "clean"] < found["view1-only", "conflict:hits=2"]


def test_sensors_fold_by_subject_and_survive_the_unseen_faults():
    for activity, subject, segment in np.ndindex(2, 3, 4):
        path = Path(f"data/a{activity:02}/p{subject}/s{segment:02}.txt")
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(path, activity + rng.normal(size=(25, 45)), delimiter=",")
    table = run("data", suite="unseen")
    assert (table["split"][0].as_py(), wers(table)["sum", "clean"]) == ("3 folds by speaker", 0)
    assert {"turned", "drift"} < set(table["condition_kind"].to_pylist())


def test_ecml2024_sets_published_figures_beside_handwritten_only(bench, data):
    claims = harness.reproduce("ecml2024:splits=2:epochs=0", "out", corpus=data / "mfeat").to_pylist()
    assert [(claim["published"], claim["published_on"][:11]) for claim in claims] == [
        ("0.60%", "Handwritten"),
        ("1.22%", "Handwritten"),
    ]


def test_ecml2024_has_no_published_figure_or_verdict_for_other_data(bench):
    arguments = "reproduce", "ecml2024:splits=2:epochs=60", "--corpus", mat(False), "--out", "out"
    assert bench(*arguments).status == 0
    assert printed_rows(bench(*arguments, "--format", "json")) == []
    assert set(pd.read_csv("out/errors.csv").source) == {"this run"}
    errors = pd.read_csv("out/errors.csv").set_index("method")
    assert errors.clean["sum"] < errors.conflicting["sum"]
    if find_spec("torch"):
        assert errors.clean[["ecml-net", "tmc-net"]].max() < 45  # chance is 67


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.dictionaries(st.sampled_from(["X", "a", "b", "y", "split"]), st.lists(st.sampled_from([0, 1, 6, 7]), max_size=4))
)
def test_any_arrays_are_checked_or_refused_clearly(shapes):
    np.savez(
        "odd.npz", **{name: np.arange(np.prod(shape, dtype=int)).reshape(shape) % 3 for name, shape in shapes.items()}
    )
    try:
        assert harness.check_corpus("odd.npz").column_names
    except UserError as error:
        assert "Error:" not in str(error)


NOISE = {name: np.random.default_rng(n).normal(size=(120, 4)) for n, name in enumerate("ab")}
SORTED = np.arange(120) // 30


def test_copies_of_an_item_stay_on_one_side_of_a_split():
    twice = {name: np.vstack([view, view]) for name, view in NOISE.items()} | {"labels": np.tile(SORTED, 2)}
    assert wers(run(twice))["sum", "clean"] > 60
    with pytest.raises(UserError, match="the same recording is in 'train'"):
        run(twice | {"split": ["train"] * 120 + ["test"] * 120})


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (SORTED * 3 + 1, "column 5 is a copy of the label"),
        (np.eye(4)[SORTED], "column 5, with 3 more, is a copy of the label"),
        (np.arange(120), "counts the items"),
        (1.7e9 + 600 * np.arange(120), "counts the items"),
        (np.random.default_rng(0).permutation(120), "counts the items"),
    ],
)
def test_a_column_that_gives_the_label_away_is_refused(column, message):
    with pytest.raises(UserError, match=message):
        run({"a": np.column_stack([NOISE["a"], column]), "b": NOISE["b"], "labels": SORTED})


@pytest.mark.parametrize("name", ["subjects", "Subject_ID", "users", "volunteer"])
def test_subjects_are_kept_together_under_any_usual_name(name):
    assert run(NOISE | {"labels": SORTED, name: np.arange(120) % 6})["split"][0].as_py() == "5 folds by speaker"


@pytest.mark.parametrize("name", ["groups", "subject_number", "who"])
def test_an_array_that_may_name_the_subjects_is_never_ignored(name):
    with pytest.raises(UserError, match="'speaker'"):
        run(NOISE | {"labels": SORTED, name: np.arange(120) % 6})


@pytest.mark.parametrize("header", ["label_id", "timestamp", "pid", "row"])
def test_a_table_column_that_measures_nothing_is_refused(header):
    folder = Path(tables())
    pd.read_csv(folder / "view1.csv").assign(**{header: np.arange(90) % 7}).to_csv(folder / "view1.csv", index=False)
    with pytest.raises(UserError, match=f"'{header}', which can't be used as a feature"):
        run(folder)


def streams_of(table):
    return [name for name, _ in rows_of(table) if name.endswith("-only")]


def test_mat_files_as_the_field_writes_them():
    first, second, _ = VIEWS.values()
    parts = {"train": slice(60), "test": slice(60, None)}
    named = {"x1": first, "x2": second, "gt": LABELS[:, None]}
    savemat("split.mat", {f"{name}_{part}": own[rows] for name, own in named.items() for part, rows in parts.items()})
    table = run("split.mat")
    assert (streams_of(table), table["tokens"][0].as_py()) == (["x1-only", "x2-only"], 30)
    cells = np.empty((1, 2), object)
    cells[0] = [first, second]
    savemat("extra.mat", {"X": cells, "Y": LABELS, "Y_onehot": np.eye(3)[LABELS], "folds": np.ones((30, 10))})
    assert streams_of(run("extra.mat")) == ["view1-only", "view2-only"]
    savemat("narrow.mat", {"X1": first, "X2": second, "X3": second[:, :1] + 0.5, "Y": LABELS})
    assert streams_of(run("narrow.mat")) == ["x1-only", "x2-only", "x3-only"]
