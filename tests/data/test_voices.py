"""Many streams with a few items each."""

import logging
from pathlib import Path

import pytest
from crowd_support import crowd, errors, fuse

import harness
from harness import UserError


def test_hundreds_of_streams_become_voices_with_one_note(caplog):
    crowd().to_csv("crowd.csv", index=False)
    with caplog.at_level(logging.INFO, "harness"):
        found = errors(fuse("crowd.csv"))
    assert [found[f"voice{n}-only", "clean"] for n in (1, 2, 3, 4)] == [0, 0, 60, 30 + 30 * 5]
    assert (found["rover", "clean"], len(caplog.records)) == (0, 1)


def test_so_do_hundreds_of_files(caplog):
    rows = crowd()
    for worker, own in rows.groupby("worker"):
        Path(f"{worker}.txt").write_text("".join(own["id"] + " " + own["text"] + "\n"))
    Path("truth.ref").write_text("".join((rows["id"] + " " + rows["label"] + "\n").unique()))
    with caplog.at_level(logging.INFO, "harness"):
        found = errors(fuse(sorted(Path().glob("*.txt")), reference="truth.ref"))
    assert len(caplog.records) == 1
    rows.sort_values("worker").to_csv("crowd.csv", index=False)
    assert found == errors(fuse("crowd.csv"))
    with Path("truth.ref").open("a") as file:
        file.write("999 nobody wrote this\n")
    with pytest.raises(UserError, match=r"No file has 1 id.*'999'"):
        fuse(sorted(Path().glob("*.txt")), reference="truth.ref")


def test_a_rule_that_was_fitted_on_voices_takes_any_few_workers():
    crowd().to_csv("crowd.csv", index=False)
    model, new = harness.fit("crowd.csv", fusion="rover"), crowd(1, seed=1)
    new.drop(columns="label").to_csv("new.csv", index=False)
    assert model.predict("new.csv").tolist() == [new["label"][0]]
    crowd(2).drop(columns="label").assign(id="x").to_csv("new.csv", index=False)
    with pytest.raises(UserError, match="'x' has 7 streams, and the model takes 4"):
        model.predict("new.csv")
