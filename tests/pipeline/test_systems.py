import json

import numpy as np
from support import rows_of, run, wers

import harness
from harness.leaderboard.schema import provenance_of


def test_rajavels_system_trains_each_stream_at_its_own_rate(small):
    table = run(corpus=small, features="rajavel2010", fusion="rr,ga-rr:fit=test,sum:level=word", noise="white:snr=0")
    streams = provenance_of(table.schema)["streams"]
    assert [(s["frame_rate"], s["states"]) for s in streams.values()] == [(80, 10), (25, 4)]
    assert wers(table)["rr", "clean"] < 15
    assert 0.001 <= json.loads(rows_of(table, "fitted")["ga-rr:fit=test", "white:snr=0"][0])[0]["multiplier"] <= 10


def test_features_of_the_two_papers_mix_and_sub_bands_need_no_video(small):
    mixed = run(corpus=small, features="rajavel-mfcc,dct+mhi", fusion="mwsp")
    assert wers(mixed)["mwsp", "clean"] < 15
    bands = run(
        corpus=small, features="mfcc:high=1500:output=low,mfcc:low=1500:output=high", fusion="pum", noise="white:snr=10"
    )
    assert set(bands["fusion"].to_pylist()) == {"low-only", "high-only", "pum"}


def test_training_noise_makes_another_system_that_withstands_it(small):
    clean, noisy = (
        run(corpus=small, fusion="product", noise="white:snr=0", train_noise=t) for t in (None, "white:snr=0")
    )
    assert noisy["system"][0].as_py() == "stewart2014 trained on white:snr=0"
    assert noisy["board"][0] == clean["board"][0]
    assert wers(noisy)["audio-only", "white:snr=0"] < wers(clean)["audio-only", "white:snr=0"] / 2


def test_short_tokens_are_stretched_by_repeating_frames():
    from harness.pipeline.layout import Layout

    times = Layout(harness.Framing(100, 6), (1,)).times(np.array([[1.0, 1.03], [2.0, 2.07]]))
    np.testing.assert_allclose(times, [1.005, 1.005, 1.015, 1.015, 1.025, 1.025, *(2.005 + np.arange(7) / 100)])
