import json

import numpy as np
import pytest
from support import Blobs, rows_of, run

import harness


def test_a_row_does_not_depend_on_its_company_the_order_or_the_workers(small, tmp_path):
    alone = run(
        corpus=small,
        fusion="mwsp,ga-rr",
        noise="white:snr=0+jitter:level=4",
        fit_noise="white:snr=5",
        cache=tmp_path / "a",
    )
    among = run(
        corpus=small,
        fusion="ga-rr,pum,mwsp",
        noise="jitter:level=8,4+white:snr=0,white:snr=0,babble:snr=0",
        fit_noise="white:snr=5",
        cache=tmp_path / "b",
        jobs=2,
    )
    assert all(rows_of(among)[key] == row for key, row in rows_of(alone).items())
    assert rows_of(among)["audio-only", "white:snr=0"] == rows_of(among)["audio-only", "white:snr=0+jitter:level=4"]
    other_seed = run(corpus=small, fusion="mwsp", noise="white:snr=0", seed=1)
    assert rows_of(other_seed)["audio-only", "white:snr=0"] != rows_of(among)["audio-only", "white:snr=0"]
    assert other_seed["board"][0] == among["board"][0] == alone["board"][0]


def test_all_runs_every_rule_that_applies(small):
    everything = set(harness.list_plugins("fusion")["name"].to_pylist()) - {"rover", "mbr", "vote", "fixed"}
    everything -= {"early", "joint", "tmc-net", "ecml-net"}  # joint models come only when they are named
    two = run(corpus=Blobs(), fit_noise="clean")
    three = run(corpus=Blobs(streams=("a", "b", "c")), fit_noise="clean", noise="frame-drop:share=0.5:stream=c")
    assert set(two["fusion"].to_pylist()) == everything - {"median", "mean-evidence"} | {"left-only", "right-only"}
    assert set(three["fusion"].to_pylist()) == everything - {"product-hmm"} | {"a-only", "b-only", "c-only"}
    rows = rows_of(three)
    assert rows["a-only", "clean"] == rows["a-only", "frame-drop:share=0.5:stream=c"]
    assert rows["c-only", "clean"] != rows["c-only", "frame-drop:share=0.5:stream=c"]


def test_results_hold_the_rate_achieved_and_no_local_path(small, tmp_path):
    from support import write_clip

    write_clip(tmp_path / "private" / "hiss.wav", sound=np.random.default_rng(0).normal(0, 0.1, 9000))
    table = run(corpus=small, fusion="mwsp", noise=f"mpeg4:kbps=16,noise-file:path={tmp_path / 'private'}:snr=5")
    assert json.loads(rows_of(table, "measured")["mwsp", "mpeg4:kbps=16"][0])["kb/s"] == pytest.approx(16, rel=0.2)
    everything = str(table.to_pylist()) + str(table.schema.metadata)
    assert "noise-file:path=private@" in everything
    assert str(tmp_path) not in everything
