"""A stream that carries no signal gives flat evidence, and every rule follows the streams that remain."""

import numpy as np
import pytest
from support import Blobs, Phrases, note, noted, rows_of, run, wers

import harness
from harness import Audio, Corruption, FusionRule, UserError, Video

LABELS = np.arange(150) % 3
VIEWS = {name: np.eye(3)[LABELS] + np.random.default_rng(n).normal(0, 0.5, (150, 3)) for n, name in enumerate("abcd")}


class Wipe(Corruption):
    """Its name says nothing of a loss."""

    name = "wipe"
    freeze: bool = False

    def apply(self, signal, context):
        return signal.with_values(
            np.repeat(signal.values[:1], len(signal), axis=0) if self.freeze else 0 * signal.values
        )


class Probe(FusionRule):
    def score(self, evidence):
        note(
            [
                (s.name, float(np.ptp(s.frame_scores)), float(np.ptp(s.word_scores, axis=1).max()))
                for s in evidence.streams
            ]
        )
        return evidence.word_scores.sum(axis=0)


@pytest.mark.parametrize(("stream", "freeze"), [("audio", False), ("video", False), ("video", True)])
def test_silence_and_a_black_or_frozen_picture_give_flat_scores(stream, freeze):
    options = {"corpus": "demo:speakers=6:repeats=1", "folds": 2, "noise": Wipe(stream=stream, freeze=freeze)}
    run(**options, fusion=Probe())
    flat = {name for (streams,) in noted() for name, frames, words in streams if frames == words == 0}
    assert flat == {stream}


@pytest.mark.parametrize(
    ("options", "slack"),
    [({"corpus": Blobs()}, 6), ({"corpus": Phrases(), "task": "sentences"}, 7)],
    ids=["words", "sentences"],
)
def test_every_rule_does_about_as_well_as_the_stream_that_remains(options, slack):
    found = wers(run(**options, noise="lost:stream=left", fit_noise="clean"))
    lost = {rule: wer for (rule, condition), wer in found.items() if condition != "clean" and rule != "left-only"}
    assert {rule: wer for rule, wer in lost.items() if wer > lost["right-only"] + slack} == {}


def test_every_rule_follows_the_last_of_many_views():
    table = run(corpus=VIEWS | {"labels": LABELS}, noise="lost:stream=a+lost:stream=b+lost:stream=c", fit_noise="clean")
    lost = {rule: wer for (rule, condition), wer in wers(table).items() if condition != "clean"}
    assert max(wer for rule, wer in lost.items() if not rule.endswith("-only")) <= lost["d-only"] + 3


def test_a_stuck_sensor_is_not_known_to_be_lost():
    run(corpus=Blobs(), noise="stuck:stream=left", fusion=Probe())
    assert all(frames > 0 for (streams,) in noted() for _, frames, _ in streams)


def test_all_zeros_is_a_reading_where_that_is_usual():
    flags = np.column_stack([LABELS == 1, LABELS == 2]) ^ (np.random.default_rng(0).random((150, 2)) < 0.05)
    assert (
        wers(run(corpus={"flags": flags[:, ::-1], "a": VIEWS["a"], "labels": 2 - LABELS}, fusion="sum"))[
            "flags-only", "clean"
        ]
        < 15
    )


def test_items_that_lack_a_view_are_tested_but_teach_it_nothing():
    holed = VIEWS["a"].copy()
    holed[:20], holed[20:30] = 0, np.nan
    rows = rows_of(run(corpus={"a": holed, "b": VIEWS["b"], "labels": LABELS}, fusion="sum"), "predictions")
    assert rows["sum", "clean"][0][:30] == rows["b-only", "clean"][0][:30]
    with pytest.raises(UserError, match="'a': it is silent, blank or zero in every recording"):
        run(corpus={"a": 0 * VIEWS["a"], "b": VIEWS["b"], "labels": LABELS})


def test_apply_answers_for_every_item():
    model = harness.fit(corpus=VIEWS | {"labels": LABELS}, fusion="sum")
    new = {name: view[:12].copy() for name, view in VIEWS.items()}
    new["a"][3], new["b"][5] = np.nan, 0
    assert len(model.apply(new)) == 12


def test_a_short_repeat_of_a_picture_is_not_a_freeze():
    pictures = np.random.default_rng(0).integers(0, 255, (10, 48, 64), np.uint8).repeat(2, axis=0)
    assert Video(pictures, 25).blank([[0.16, 0.24]]) == [False]
    assert Audio(np.r_[np.zeros(100), np.sin(np.arange(100))], 100).blank([[0, 1], [1, 2]]) == [True, False]
