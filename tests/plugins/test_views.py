"""Corpora of views and of sensors."""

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


def test_ecml2024_sets_its_figures_beside_the_published_ones(bench):
    claims = printed_rows(
        bench("reproduce", "ecml2024:splits=2", "--corpus", mat(False), "--out", "out", "--format", "json")
    )
    assert [claim["published"] for claim in claims] == ["0.60%", "1.22%"]
    errors = pd.read_csv("out/errors.csv").set_index("method")
    assert errors.clean["sum"] < errors.conflicting["sum"]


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
