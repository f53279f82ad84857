"""The networks on a GPU, where there is one, and the refusal of a device that is not there."""

import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from support import Blobs, Phrases, run, small_speech_model

import harness
from harness import UserError

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
on_a_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")

DEMO = {"corpus": "demo:speakers=2:repeats=1", "words": "one,two,three"}


def small_ctc_model(folder):
    folder.mkdir()
    labels = ["<pad>", "<s>", "</s>", "<unk>", "|", *"ONETWHR"]
    (folder / "vocab.json").write_text(json.dumps({label: number for number, label in enumerate(labels)}))
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    torch.manual_seed(0)
    model = transformers.Wav2Vec2ForCTC(transformers.Wav2Vec2Config(vocab_size=len(labels), conv_dim=[16] * 7, **sizes))
    for part in (
        model,
        transformers.Wav2Vec2FeatureExtractor(),
        transformers.Wav2Vec2CTCTokenizer(folder / "vocab.json"),
    ):
        part.save_pretrained(folder)


@pytest.fixture
def entries(tmp_path):
    """By plugin, the options that use it on a device."""
    small_ctc_model(tmp_path / "letters")
    small_speech_model("moonshine", tmp_path / "pieces")
    (tmp_path / "spellings").write_text("one a\nthree b")

    def on(device):
        sound = f"device={device}:stream=audio"
        return {
            "joint": {"fusion": f"joint:epochs=3:channels=8:device={device}", "fit_noise": "clean"},
            "neural": {"fusion": "product", "recogniser": f"neural:epochs=3:channels=8:device={device}"},
            "ctc": {"fusion": "rr", "recogniser": f"ctc:model=letters:{sound}"},
            "seq2seq": {"fusion": "rr", "recogniser": f"seq2seq:model=pieces:lexicon=spellings:{sound}"},
        }

    return on


@pytest.mark.parametrize("plugin", ["joint", "neural", "ctc", "seq2seq"])
def test_a_device_that_is_not_there_is_refused(entries, plugin):
    with pytest.raises(UserError, match="can't use the device 'quantum'"):
        harness.fit(**DEMO, **entries("quantum")[plugin], out="saved")


@on_a_gpu
@pytest.mark.parametrize(
    "options", [{"corpus": Blobs()}, {"corpus": Phrases(), "task": "sentences"}], ids=["words", "sentences"]
)
@pytest.mark.parametrize(
    "entry",
    [
        {"fusion": "joint:epochs=60:channels=16:device=cuda", "fit_noise": "clean"},
        {"fusion": "product", "recogniser": "neural:epochs=25:channels=16:device=cuda0"},
    ],
    ids=["joint", "neural"],
)
def test_a_network_learns_on_a_gpu(entry, options):
    assert run(**options, **entry)["wer"][-1].as_py() < 45


@on_a_gpu
@pytest.mark.parametrize("plugin", ["ctc", "seq2seq"])
def test_a_pretrained_model_scores_alike_on_both_devices(entries, plugin):
    for device in ("cpu", "cuda"):
        run(**DEMO, **entries(device)[plugin], folds=2, save_scores=f"{device}.parquet")
    cpu, gpu = (pd.read_parquet(f"{device}.parquet")[["one", "two", "three"]] for device in ("cpu", "cuda"))
    np.testing.assert_allclose(gpu, cpu, rtol=0.01, atol=0.01)


@on_a_gpu
@pytest.mark.parametrize("plugin", ["joint", "neural", "ctc", "seq2seq"])
def test_a_model_from_a_gpu_decides_alike_on_a_machine_without_one(entries, plugin):
    harness.fit(**DEMO, **entries("cuda")[plugin], out="saved")
    elsewhere = os.environ | {"CUDA_VISIBLE_DEVICES": "", "STREAMFUSE_CACHE": "another-cache"}
    code = f"import harness; print(*harness.apply('saved', '{DEMO['corpus']}')['prediction'])"
    printed = subprocess.run([sys.executable, "-c", code], env=elsewhere, capture_output=True, text=True, check=True)
    assert printed.stdout.split() == harness.apply("saved", DEMO["corpus"])["prediction"].to_pylist()
