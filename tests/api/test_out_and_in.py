"""`export` and `--save-scores`."""

import errno
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import wavfile
from support import Blobs, rows_of

import harness
from harness import Features, Frames, UserError

TINY = "demo:speakers=5:repeats=1"
NOISE = "babble:snr=0,jitter:level=4"


def test_an_export_holds_exactly_what_a_run_sees(bench, tmp_path):
    heard = set()

    class Listening(Features):
        acts_on = harness.Audio

        def extract(self, signal, spans):
            heard.add(signal.values.tobytes())
            return Frames(signal.values[::160, None], 100)

    harness.run(corpus=TINY, features=[Listening(), "dct"], noise=NOISE, fusion="rr", seed=3, cache=tmp_path / "own")
    assert bench("export", "--corpus", TINY, "--noise", NOISE, "--seed", 3, "--out", "out").status == 0
    manifest = pd.read_csv("out/manifest.csv")
    assert {wavfile.read(Path("out", name))[1].tobytes() for name in manifest.audio} == heard
    assert (len(manifest), manifest.audio.nunique(), manifest.video.nunique()) == (150, 10, 10)
    assert manifest.groupby("speaker").fold.nunique().max() == 1
    files = manifest.set_index(["recording", "condition"]).video.to_dict()
    for found in harness.corrupted(TINY, noise=NOISE, seed=3):
        np.testing.assert_array_equal(
            np.load(Path("out", files[found.recording, found.condition])), found.signals["video"].values
        )
    assert "exists already" in bench("export", "--corpus", TINY, "--out", "out").err


def test_a_full_disk_leaves_no_half_of_an_export(monkeypatch):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(wavfile, "write", no_room)
    with pytest.raises(UserError, match="No space left"):
        harness.export_corpus(TINY, "out")
    assert list(Path().iterdir()) == []


def test_the_next_export_removes_what_a_killed_one_left():
    script = (
        "import os, harness\nfrom scipy.io import wavfile\n"
        f"wavfile.write = lambda *_: os._exit(9)\nharness.export_corpus('{TINY}', 'out')"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    assert len(list(Path().iterdir())) == 1
    harness.export_corpus(TINY, "out")
    assert list(Path().iterdir()) == [Path("out")]


def test_saved_scores_give_the_runs_errors_for_every_blind_word_rule():
    rules = "rr,borda,tmc:centre=false,sum:level=word,mwsp:level=word,product:level=word,pum:level=word"
    table = harness.run(corpus=Blobs(split=False), fusion=rules, noise="feature-noise:snr=0", save_scores="s.parquet")
    fused = harness.fuse("s.parquet", fusion=rules)
    assert rows_of(fused, "errors") == rows_of(table, "errors")
    assert fused["synthetic"][0].as_py()


def test_an_unknown_option_is_a_users_mistake():
    with pytest.raises(UserError, match="Did you mean 'noise'"):
        harness.export_corpus(TINY, "out", nosie="white")
