"""The protocol, from request to rows."""

import json
from pathlib import Path

import numpy as np
import pytest
from support import Blobs, printed_rows, rows_of, wers

import harness
from harness import Audio, Corruption, Features, Frames, FusionRule, WordRule
from harness.leaderboard.schema import provenance_of

FITTED = "ga-rr,gate,stacking,dispersion,fixed-fit,reliability-map"


def run(**options):
    return harness.run(**{"leaderboard": None, **options})


def test_the_first_command_on_the_default_corpus(bench):
    finished = bench("run", "--fusion", "mwsp,pum", "--noise", "jitter")
    assert "synthetic" in finished.out
    assert "mean" in finished.out
    (file,) = Path("leaderboards").glob("demo-*/*.arrow")
    found = wers(harness.read_results(file))
    assert {rule for rule, _ in found} == {"audio-only", "video-only", "mwsp", "pum"}
    assert {condition for _, condition in found} == {"clean", *(f"jitter:level={n}" for n in (2, 4, 6, 8, 10, 12))}
    assert 0.5 <= found["audio-only", "clean"] <= 3
    assert 8 <= found["video-only", "clean"] <= 20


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
    assert other_seed["board"][0] != among["board"][0] == alone["board"][0]


@pytest.mark.parametrize("dev", [False, True])
def test_changing_the_test_labels_changes_no_prediction_of_a_fitted_rule(dev):
    options = {"fusion": f"{FITTED},oracle,ga-rr:fit=test", "fit_noise": "feature-noise:snr=0"}
    true, shifted = (run(corpus=Blobs(dev=dev, relabel=shift), **options) for shift in (0, 1))
    for one, other in zip(true.to_pylist(), shifted.to_pylist(), strict=True):
        if one["knowledge"] == "oracle":
            assert one["fitted"] != other["fitted"]
        else:
            assert (one["predictions"], one["fitted"]) == (other["predictions"], other["fitted"])
            assert one["errors"] < other["errors"]
    knowledge = {rule: kind for (rule, _), (kind,) in rows_of(true, "knowledge").items()}
    assert [knowledge[r] for r in ("left-only", "ga-rr", "ga-rr:fit=test", "oracle")] == [
        "blind",
        "fitted",
        "oracle",
        "oracle",
    ]


SEEN = []


class Spy(WordRule):
    """Notes the tokens that it fits on and is tested on, by their first feature value."""

    known: frozenset = frozenset()

    def fit(self, examples):
        return Spy(known=frozenset(mark for evidence, _ in examples for mark in marks(evidence)))

    def score(self, evidence):
        SEEN.append((self.known, marks(evidence)))
        return evidence.word_scores[0]


def marks(evidence):
    return frozenset(evidence.streams[0].features[evidence.decoder.bounds[:-1], 0].tolist())


@pytest.mark.parametrize("folds", [2, 5])
def test_under_cross_validation_a_rule_fits_on_exactly_the_other_tokens(folds, tmp_path):
    SEEN.clear()
    run(corpus=Blobs(split=False), fusion=Spy(), fit_noise="clean", folds=folds, cache=tmp_path)
    everything = frozenset().union(*(tested for _, tested in SEEN))
    assert len(everything) == 120
    assert len({known for known, _ in SEEN}) == folds
    assert all(not known & tested and len(known) >= 120 // folds * (folds - 1) - 12 for known, tested in SEEN)


def test_folds_keep_speakers_apart_and_development_data_from_its_models():
    from harness.data.folds import make_split

    units, speakers = [f"r{i}" for i in range(60)], [f"s{i % 6}" for i in range(60)]
    split = make_split(units, speakers, [None] * 60, 5, 0, "recording")
    assert split.description == "5 folds by speaker"
    assert len(set(zip(speakers, split.groups, strict=True))) == 6
    assert sorted(group for fold in split.folds for group in fold.test) == sorted(set(split.groups))
    for fold in split.folds:
        assert not set(fold.train) & set(fold.test)
        assert all({held, *train} == set(fold.train) and held not in train for held, train in fold.development)
    assert make_split(units, ["s"] * 60, [None] * 60, 5, 0, "recording").description == "5 folds by recording"


def test_a_learned_transform_sees_only_the_training_part(tmp_path):
    sizes = []

    class Counting(Features):
        acts_on = Frames

        def extract(self, signal, spans):
            return signal

        def fit(self, frames, lengths, labels):
            sizes.append(len(labels))
            return np.negative

    table = run(corpus=Blobs(), features=Counting(), fusion="product", cache=tmp_path)
    assert sizes == [84, 84]
    assert wers(table)["product", "clean"] < 40


def test_babble_never_draws_on_the_recording_under_test_or_on_test_data(tmp_path):
    pairs = []

    class Listening(Corruption):
        acts_on = Audio

        def apply(self, signal, context):
            pairs.append((signal.values.tobytes(), {other.values.tobytes() for other, _ in context.others(50)}))
            return signal

    run(corpus="demo:speakers=5:repeats=1", fusion="product", noise=Listening(), cache=tmp_path)
    assert [len(others) for own, others in pairs if own not in others] == [4] * 5
    pairs.clear()
    run(corpus="demo:speakers=5:repeats=1:test_speakers=2", fusion="product", noise=Listening(), cache=tmp_path)
    assert [len(others - {own for own, _ in pairs}) for _, others in pairs] == [3, 3]


def test_a_word_without_training_tokens_counts_as_errors(caplog):
    table = run(corpus=Blobs(strangers=3), fusion="rr,oracle,gate", fit_noise="clean")
    assert "3 test token(s) count as errors" in caplog.text
    strangers = [row for row in harness.predictions(table).to_pylist() if row["word"] == "z"]
    assert len(strangers) == 3 * len(table)
    assert all(row["predicted"] != "z" for row in strangers)


def test_a_word_that_only_one_fold_has_is_never_predicted_there(caplog):
    table = run(corpus=Blobs(split=False, strangers=2), fusion="rr,gate", fit_noise="clean")
    assert "2 test token(s) count as errors" in caplog.text
    assert all(row["predicted"] != "z" for row in harness.predictions(table).to_pylist() if row["word"] == "z")


def test_all_runs_every_rule_that_applies(small):
    everything = set(harness.list_plugins("fusion")["name"].to_pylist())
    two = run(corpus=Blobs(), fit_noise="clean")
    three = run(corpus=Blobs(streams=("a", "b", "c")), fit_noise="clean", noise="frame-drop:share=0.5:stream=c")
    assert set(two["fusion"].to_pylist()) == everything | {"left-only", "right-only"}
    assert set(three["fusion"].to_pylist()) == everything - {"product-hmm"} | {"a-only", "b-only", "c-only"}
    rows = rows_of(three)
    assert rows["a-only", "clean"] == rows["a-only", "frame-drop:share=0.5:stream=c"]
    assert rows["c-only", "clean"] != rows["c-only", "frame-drop:share=0.5:stream=c"]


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
    from harness.experiment.extraction import Layout

    times = Layout(100, 6, (1,)).times(np.array([[1.0, 1.03], [2.0, 2.07]]))
    np.testing.assert_allclose(times, [1.005, 1.005, 1.015, 1.015, 1.025, 1.025, *(2.005 + np.arange(7) / 100)])


def test_results_hold_the_rate_achieved_and_no_local_path(small, tmp_path):
    from support import write_clip

    write_clip(tmp_path / "private" / "hiss.wav", sound=np.random.default_rng(0).normal(0, 0.1, 9000))
    table = run(corpus=small, fusion="mwsp", noise=f"mpeg4:kbps=16,noise-file:path={tmp_path / 'private'}:snr=5")
    assert json.loads(rows_of(table, "measured")["mwsp", "mpeg4:kbps=16"][0])["kb/s"] == pytest.approx(16, rel=0.2)
    everything = str(table.to_pylist()) + str(table.schema.metadata)
    assert "noise-file:path=private@" in everything
    assert str(tmp_path) not in everything


def test_evidence_is_read_only():
    class Vandal(FusionRule):
        def score(self, evidence):
            evidence.streams[0].frame_scores[:] = 0

    with pytest.raises(harness.RulesFailed, match="read-only"):
        run(corpus=Blobs(), fusion=Vandal())


MISTAKES = [
    ("--fusion mwps", "Did you mean 'mwsp'"),
    ("--fusion mwsp:wieghts=3", "Did you mean 'weights'"),
    ("--fusion mwsp:weights=1", "greater than or equal to 2"),
    ("--fusion mwsp:11", "mwsp:weights=11"),
    ("--fusion mwsp+pum", "commas"),
    ("--fusion ga-rr:fit=tset", "'dev' or 'test'"),
    ("--noise jiter", "Did you mean 'jitter'"),
    ("--noise jitter:level=-3", "Usual values: 2, 4"),
    ("--noise white:snr=loud", "Usual values: 30, 20"),
    ("--noise white:snr=nan", "not valid"),
    ("--noise noise-file:path=nowhere", "does not exist"),
    ("--suite cor", "Did you mean 'core'"),
    ("--corpus dmeo", "Did you mean 'demo'"),
    ("--corpus data/gird", "Did you mean 'grid'"),
    ("--corpus data", "none of the layouts"),
    ("--features stewart", "Did you mean 'stewart2014'"),
    ("--features rajavel2010 --fusion mwsp", "share no frames or states"),
    ("--words sevn", "Did you mean 'seven'"),
    ("--words letters", "has no letters"),
    ("--folds 1", "from 2"),
    ("--seed -1", "from 0"),
    ("--jobs 0", "from 1"),
    ("--plugin nowhere.py", "does not exist"),
]


@pytest.mark.parametrize(("arguments", "advice"), MISTAKES)
def test_a_mistake_gets_a_short_message_and_writes_nothing(bench, arguments, advice, tmp_path):
    (tmp_path / "data/grid").mkdir(parents=True)
    finished = bench("run", "--cache", "cache", *arguments.split())
    assert (finished.status, finished.out) == (2, "")
    assert advice in finished.err
    assert len(finished.err.splitlines()) <= 4
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


def test_a_config_file_gives_the_rows_of_the_flags(bench, small):
    Path("run.toml").write_text(
        f'\ufeffcorpus = "{small}"\r\nformat = "json"\nseed = 5\n'
        'fusion = ["pum", {name = "mwsp", weights = [3, 6]}]\n'
        'noise = [[{name = "white", snr = 0}, "jitter:level=4"]]\n',
        encoding="utf-8",
    )
    flags = [
        "--corpus",
        small,
        "--fusion",
        "pum,mwsp:weights=3,6",
        "--noise",
        "white:snr=0+jitter:level=4",
        "--format",
        "json",
    ]
    found = [printed_rows(bench("run", *arguments, "--seed", "0")) for arguments in (flags, ["--config", "run.toml"])]
    assert len(found[0]) == 10
    assert len({str([(r["fusion"], r["condition"], r["errors"], r["board"]) for r in rows]) for rows in found}) == 1
    for text, advice in (
        ("fussion = 'pum'", "Did you mean 'fusion'"),
        ("folds = 'five'", "whole number"),
        ("a b", "TOML"),
    ):
        Path("run.toml").write_text(text)
        assert advice in bench("run", "--config", "run.toml").err


@pytest.mark.parametrize("paper", ["stewart2014", "rajavel2010"])
def test_reproduce_writes_plots_tables_and_claims(bench, paper):
    claims = printed_rows(
        bench(
            "reproduce",
            paper,
            "--corpus",
            "demo:speakers=5:repeats=1",
            "--out",
            "out",
            "--image",
            "svg",
            "--format",
            "json",
        )
    )
    plots = {path.stem for path in Path("out").glob("*.svg")}
    numbers = {name[3:5] for name in plots if name.startswith("fig")}
    assert numbers == {f"{n:02}" for n in (range(5, 15) if paper == "stewart2014" else (4, 5))}
    assert plots < {path.stem for path in Path("out").glob("*.csv")}
    assert all("synthetic" in Path(f"out/{name}.svg").read_text() for name in plots)
    assert all(claim["synthetic"] for claim in claims)
    # Five speakers can't make any paired difference significant.
    assert {claim["verdict"] for claim in claims if " beats " in claim["statement"]} == {"too close to call"}


def test_verdicts_follow_the_evidence():
    from harness_plugins.presets.claims import Judge

    labels = np.zeros(2000, int)
    scores = {
        name: 3 * np.eye(2)[(np.arange(2000) < wrong) * 1]
        for name, wrong in {"good": 20, "near": 22, "bad": 200}.items()
    }
    card = harness.Scorecard.of(harness.fuse(scores, labels, fusion="sum", leaderboard=None))
    judge, (good, near, bad) = Judge(card), (card.errors(f"{name}-only", "clean") for name in scores)
    assert [judge.fewer("", good, other).verdict for other in (bad, near)] == ["holds", "too close to call"]
    assert [judge.fewer("", bad, good).verdict, judge.no_more("", bad, good).verdict] == ["does not hold"] * 2
    assert [judge.alike("", good, other).verdict for other in (near, bad)] == ["holds", "does not hold"]
