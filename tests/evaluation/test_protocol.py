"""No test label or token reaches what is fitted."""

import numpy as np
import pytest
from support import Blobs, note, noted, rows_of, run, wers

import harness
from harness import Audio, Corruption, Features, Frames, FusionRule, WordRule

FITTED = "ga-rr,gate,stacking,dispersion,fixed-fit,reliability-map"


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


class Spy(WordRule):
    """Notes the tokens that it fits on and is tested on, by their first feature value."""

    known: frozenset = frozenset()

    def fit(self, examples):
        return Spy(known=frozenset(mark for evidence, _ in examples for mark in marks(evidence)))

    def score(self, evidence):
        note(self.known, marks(evidence))
        return evidence.word_scores[0]


def marks(evidence):
    return frozenset(evidence.streams[0].features[evidence.decoder.bounds[:-1], 0].tolist())


@pytest.mark.parametrize("folds", [2, 5])
def test_under_cross_validation_a_rule_fits_on_exactly_the_other_tokens(folds, tmp_path):
    run(corpus=Blobs(split=False), fusion=Spy(), fit_noise="clean", folds=folds, cache=tmp_path)
    seen = noted()
    everything = frozenset().union(*(tested for _, tested in seen))
    assert len(everything) == 120
    assert len({known for known, _ in seen}) == folds
    assert all(not known & tested and len(known) >= 120 // folds * (folds - 1) - 12 for known, tested in seen)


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


def test_evidence_is_read_only():
    class Vandal(FusionRule):
        def score(self, evidence):
            evidence.streams[0].frame_scores[:] = 0

    with pytest.raises(harness.RulesFailed, match="read-only"):
        run(corpus=Blobs(), fusion=Vandal())


class Marked(Blobs):
    """The last dimension of every frame holds the number of its speaker."""

    def load(self, recording):
        mark = np.full((24, 1), int(recording.speaker[1:]))
        return {name: s.with_values(np.hstack([s.values, mark])) for name, s in super().load(recording).items()}


class Listener(harness.Recogniser):
    name = "listener"

    def fit(self, data, seed):
        heard = {True: set(), False: set()}
        for batch in data:
            heard[batch.clean] |= set(batch.frames[data.streams[0]][:, -1].tolist())
        note(heard[True], heard[False])
        return harness.get_plugin("classifier").fit(data, seed)


def test_corrupted_training_data_holds_nothing_of_a_test_speaker():
    harness.run(
        corpus=Marked(split=False), recogniser=Listener(), train_noise="conflict", fusion="sum", leaderboard=None
    )
    assert all(len(trained_on) == 8 and borrowed == trained_on for trained_on, borrowed in noted())
