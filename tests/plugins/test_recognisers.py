import os
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import Blobs, Phrases, note, noted, rows_of, wers

import harness
from harness import Features, Frames, Recogniser, Segments, StreamEvidence, UserError
from harness.execution.cache import Cache
from harness.pipeline.stored_scores import ScoreStore

QUICK = "neural:epochs=25:channels=16"


def run(recogniser, **options):
    if "neural" in str(recogniser):
        pytest.importorskip("torch")
    return harness.run(**{"corpus": Blobs(), "recogniser": recogniser, "fusion": "rr", "leaderboard": None, **options})


@pytest.mark.parametrize("recogniser", ["gmm-hmm", "classifier", "classifier:estimator=LogisticRegression", QUICK])
def test_a_recogniser_learns_and_never_sees_a_test_label(recogniser):
    true, shifted = (run(recogniser, corpus=Blobs(relabel=n), save_scores=f"{n}.parquet") for n in (0, 1))
    assert wers(true)["rr", "clean"] < 50 < wers(shifted)["rr", "clean"]
    assert pd.read_parquet("0.parquet")[list("abc")].equals(pd.read_parquet("1.parquet")[list("abc")])


def test_networks_share_their_states_in_sentences_too():
    assert wers(run(QUICK, corpus=Phrases(), task="sentences", fusion="mwsp"))["mwsp", "clean"] < 35


def test_each_stream_can_have_its_own():
    same_hmms = "rajavel2010:gaussians=4:training=viterbi:scoring=viterbi"
    mixed, plain = (
        rows_of(table, "predictions") for table in (run("classifier:stream=left"), run(None, features=same_hmms))
    )
    assert mixed["right-only", "clean"] == plain["right-only", "clean"]
    assert mixed["left-only", "clean"] != plain["left-only", "clean"]
    with pytest.raises(UserError, match="share no frames or states"):
        run("classifier:stream=left", fusion="mwsp")


def test_without_pytorch_the_message_says_how_to_install_it(bench, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert ".[neural]" in bench("run", "--corpus", "demo:speakers=5:repeats=1", "--features", "neural").err


@dataclass(frozen=True)
class Faulty:
    fault: str

    def score(self, stream, frames, segments):
        if self.fault == "exit":
            os._exit(0)
        if self.fault == "memory":
            raise MemoryError
        return StreamEvidence.of_items(
            stream, np.full((len(segments), 2 + (self.fault == "nan")), np.nan if self.fault == "nan" else 0)
        )


class Broken(Recogniser):
    fault: str

    def fit(self, data, seed):
        return Faulty(self.fault)


@pytest.mark.parametrize(
    ("fault", "cause"), [("nan", "NaN"), ("shape", "shape"), ("memory", "MemoryError"), ("exit", "process")]
)
def test_a_faulty_recogniser_is_named_and_nothing_saved_is_lost(fault, cause):
    run(None, leaderboard="boards")
    with pytest.raises(UserError, match=cause) as failure:
        run(Broken(fault=fault), leaderboard="boards")
    assert f"broken:fault={fault}" in str(failure.value)
    assert len(harness.show(leaderboard="boards")) == 3


class Costly(Features):
    def extract(self, signal, spans):
        note("ran")
        return Frames(signal.values[:: round(signal.rate / 100), None], 100)


class Pretrained(Recogniser):
    acts_on = harness.Audio

    def front_end(self):
        return Costly()

    def fit(self, data, seed):
        return harness.get_plugin("classifier").fit(data, seed)


def test_a_front_end_never_runs_again_on_an_unchanged_signal():
    options = {"corpus": "demo:speakers=5:repeats=1", "cache": "cache"}
    run(Pretrained(), **options)
    count = len(noted())
    for change in ({"seed": 1}, {"words": "one,two"}, {"noise": "jitter:level=2"}, {"fusion": "borda"}):
        run(Pretrained(), **options, **change)
    assert 5 <= count == len(noted())


def test_wav2vec2_fuses_with_our_lip_models_under_babble(data):
    pytest.importorskip("transformers")
    clips = sorted((data / "grid-s1").rglob("*.align"))
    videos = {path.stem: path for path in (data / "grid-s1").rglob("*") if path.suffix in (".mp4", ".mpg", ".mkv")}
    rows = [
        f"{label},s1,{'test' if n % 6 == 0 else 'train'},{videos[label.stem]},{videos[label.stem]}"
        for n, label in enumerate(clips[::12])
    ]
    Path("few.csv").write_text("\n".join(["labels,speaker,split,audio,video", *rows]))
    found = wers(run("ctc:stream=audio", corpus="few.csv", words="digits", noise="babble:snr=0", fusion="rr"))
    assert found["audio-only", "clean"] < 30
    assert found["rr", "babble:snr=0"] < found["audio-only", "babble:snr=0"] - 10


def test_stored_scores_keep_the_tokens_that_a_pretrained_model_marks_as_missing():
    def scorer(frames, segments):
        return StreamEvidence.of_items("audio", frames)

    frames = np.array([[0, 0], [0, 1]], np.float32)
    store = ScoreStore(Cache("cache"), "model", pretrained=True)
    assert store.by_recording(scorer, frames, Segments([1, 1]), np.arange(2)).missing.tolist() == [True, False]
