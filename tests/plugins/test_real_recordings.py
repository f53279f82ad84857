"""These need STREAMFUSE_DATA. See CONTRIBUTING.md for its layout."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from harness_plugins.media.labels import read_labels
from harness_plugins.media.mouth import read_mouth
from harness_plugins.media.pictures import Pictures
from harness_plugins.media.sound import read_audio
from support import wers, write_clip

import harness
from harness import Context, get_plugin

HARSH = "white:snr=0,-20,jitter:level=12,white:snr=0+jitter:level=12"


def test_grid_digits_behave_as_the_paper_says_and_the_gate_beats_mwsp(data):
    table = harness.run(
        corpus=data / "grid-s1", words="digits", noise=HARSH, fit_noise=HARSH, fusion="product,mwsp,oracle,gate"
    )
    wer = wers(table)
    assert table["tokens"][0].as_py() == 765
    assert wer["audio-only", "clean"] <= 1
    assert wer["video-only", "clean"] <= 5
    assert wer["mwsp", "white:snr=-20"] <= wer["video-only", "clean"] + 2 < wer["product", "white:snr=-20"] - 5
    assert wer["mwsp", "jitter:level=12"] <= wer["audio-only", "clean"] + 1
    rows = {row["fusion"]: row for row in harness.show().to_pylist()}
    assert rows["gate"]["wer"] < min(0.45 * rows["mwsp"]["wer"], rows["oracle"]["wer"])


def test_all_19_original_clips_show_a_mouth(data):
    corpus = get_plugin({"name": "grid", "path": data / "grid-original"})
    recordings = list(corpus.recordings())
    assert (len(recordings), len({recording.speaker for recording in recordings})) == (19, 10)
    for recording in recordings:
        audio, video = corpus.load(recording).values()
        assert video.rate == 25
        assert audio.duration == pytest.approx(video.duration, abs=0.06)
        # What moves during speech must lie in the middle of the box.
        first, last = video.indices([recording.tokens[0].start, recording.tokens[-1].end])[0]
        motion = cv2.blur(video.box[first:last].std(axis=0), (21, 11))
        assert np.unravel_index(motion.argmax(), motion.shape) == pytest.approx((24, 32), abs=12), recording.id


def test_a_face_that_moves_is_followed(data):
    source = data / "grid-original/s1/bbaf3s.mpg"
    frames = [picture for _, picture in Pictures(source)]
    moves = [np.array([[2, 0, 60 + 50 * np.sin(t / 9)], [0, 2, 2.0 * t - 60]]) for t in range(len(frames))]
    moved = [
        cv2.warpAffine(frame, move, (880, 720), borderMode=cv2.BORDER_REPLICATE)
        for frame, move in zip(frames, moves, strict=True)
    ]
    still, followed = read_mouth(source), read_mouth(write_clip(Path("moving.mkv"), moved))
    found = [
        cv2.matchTemplate(a, b, cv2.TM_CCOEFF_NORMED).argmax() for a, b in zip(still.values, followed.box, strict=True)
    ]
    assert np.abs(np.array(np.unravel_index(found, (33, 33))) - 16).max() <= 3


def test_a_small_face_in_a_large_picture_is_found(data):
    source = data / "grid-original/s1/bbaf3s.mpg"
    frames = [picture for _, picture in Pictures(source)][:25]
    far = [cv2.warpAffine(frame, np.array([[0.6, 0, 900], [0, 0.6, 300.0]]), (1920, 1080)) for frame in frames]
    near, found = read_mouth(source).values[10], read_mouth(write_clip(Path("far.mkv"), far)).box[10]
    assert cv2.matchTemplate(near, found, cv2.TM_CCOEFF_NORMED)[12:21, 12:21].max() > 0.85


def test_a_faceless_clip_among_faces_is_a_problem_and_not_a_mouth(data):
    write_clip(
        Path("aa.mkv"), np.random.default_rng(0).integers(0, 255, (5, 288, 360), np.uint8), np.sin(np.arange(3200)) / 3
    )
    files = [*sorted((data / "grid-original/s1").glob("*.mpg"))[:5], "aa.mkv"]
    Path("m.csv").write_text(
        "label,speaker,audio,video\n" + "".join(f"w{n % 2},s,{f},{f}\n" for n, f in enumerate(files))
    )
    (problem,) = harness.check_corpus("m.csv").to_pylist()
    assert ("aa.mkv" in problem["where"], "no face was found" in problem["problem"]) == (True, True)


@pytest.mark.parametrize("kbps", [16, 64])
def test_mpeg4_rate_control_works_on_a_real_mouth(data, kbps):
    context = Context(np.array([[1, 2]]), np.random.default_rng(0))
    get_plugin(f"mpeg4:kbps={kbps}")(read_mouth(data / "grid-original/s1/bbaf3s.mpg"), context)
    assert context.measured["kb/s"] == pytest.approx(kbps, rel=0.1)


def test_the_format_samples_are_read(data):
    folder = data / "formats"
    words = {path.stem: [token.word for token in read_labels(path)] for path in folder.glob("textgrid/*.TextGrid")}
    assert words["bobby_words"] == ["BOBBY", "RIPPED", "THE", "LEDGER"]
    assert words["mary"] == ["mary", "rolled", "the", "barrel"]
    assert words["bobby_words_with_newlines_longfile_elan"][1] == "RIPPED Verb"
    assert read_audio(folder / "textgrid/bobby.wav").duration == pytest.approx(1.1946, abs=1e-3)
    raw = read_audio(folder / "htk/file.raw", 16000)
    np.testing.assert_array_equal(raw.values * 32768, np.fromfile(folder / "htk/file.raw", "<i2"))
