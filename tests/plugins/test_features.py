import cv2
import numpy as np
import pytest
from harness_plugins.media.parameter_files import read_htk
from scipy.fft import dctn
from scipy.interpolate import CubicSpline
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from harness import Audio, Features, Video, get_plugin


def extract(spec, signal, spans=None):
    return get_plugin(spec, Features).extract(signal, np.array(spans or [[0, signal.duration]]))


@pytest.fixture
def sound():
    return Audio(np.random.default_rng(0).normal(0, 0.1, 48000) * np.linspace(0.1, 1, 48000), 16000)


@pytest.fixture
def video():
    rng = np.random.default_rng(0)
    return Video(np.kron(rng.integers(0, 200, (30, 10, 12)), np.ones((8, 8))) + rng.integers(0, 50, (30, 80, 96)), 25)


def test_mfcc_tracks_htk(data):
    signal = Audio(np.fromfile(data / "formats/htk/file.raw", "<i2") / 32768, 16000)
    ours = extract("mfcc:bands=26:cepstra=12:energy=c0:low=80:high=7500:normalise=none", signal)
    np.testing.assert_allclose(ours.values, read_htk(data / "formats/htk/file.htk").values, atol=5e-3)


def test_rajavel_mfcc_agrees_with_equations_1_to_6(sound):
    signal = Audio(sound.values, 8000)
    frames = np.lib.stride_tricks.sliding_window_view(signal.values.astype(float) * 32768, 256)[::100]
    mel = 2595 * np.log10(1 + np.arange(129) * 8000 / 256 / 700)
    edges = np.linspace(0, mel[-1], 24)
    filters = np.array([np.interp(mel, edges[k : k + 3], [0, 1, 0]) for k in range(22)])
    bands = np.abs(np.fft.rfft(frames * np.hamming(256))) ** 2 @ filters.T
    cepstra = np.log(bands) @ np.cos(np.pi * np.outer(2 * np.arange(22) + 1, np.arange(1, 13)) / 44) * np.sqrt(2 / 22)
    found = extract("rajavel-mfcc:normalise=none", signal)
    assert (found.values.shape[1], found.rate) == (26, 80)
    np.testing.assert_allclose(found.values[:, :12], cepstra, atol=1e-3)
    np.testing.assert_allclose(found.values[:, 12], np.log((frames**2).sum(axis=1)), atol=1e-3)
    np.testing.assert_allclose(found.values[4:-4, 13:25], cepstra[8:] - cepstra[:-8], atol=1e-3)


def test_the_papers_dimensions_are_normalised_over_the_spoken_part(sound, video):
    for spec, signal, dimensions in (("mfcc", sound, 33), ("dct", video, 30)):
        frames = extract(spec, signal, [[0.4, 0.6], [0.8, 1.0]])
        times = frames.start + (np.arange(len(frames)) + 0.5) / frames.rate
        spoken = frames.values[((times > 0.4) & (times < 0.6)) | ((times > 0.8) & (times < 1))]
        assert (frames.rate, spoken.shape) == (100, (40, dimensions))
        np.testing.assert_allclose(spoken.mean(axis=0), 0, atol=1e-3)
        np.testing.assert_allclose(spoken.std(axis=0), 1, atol=0.1)


def test_skipping_the_silence_changes_no_frame_of_a_word(sound):
    whole, part = (extract("mfcc:normalise=none", sound, spans) for spans in (None, [[1.0, 1.5]]))
    skipped = round((part.start - whole.start) * 100)
    assert 0 < skipped < 100
    np.testing.assert_allclose(part.values[99 - skipped : 150 - skipped], whole.values[99:150], atol=1e-4)


def test_a_sub_band_does_not_hear_a_tone_outside_it(sound):
    tone = sound.with_values(sound.values + 0.3 * np.sin(2 * np.pi * 6000 * np.arange(48000) / 16000))
    low, high = (
        [extract(f"mfcc:{band}:normalise=none", s).values for s in (sound, tone)] for band in ("high=2000", "low=4000")
    )
    assert np.abs(low[0] - low[1])[150:, 10].mean() < 0.2 < 1 < np.abs(high[0] - high[1])[150:, 10].mean()


def thumbnails(video):
    return np.array([cv2.resize(box.astype(float), (16, 16), interpolation=cv2.INTER_AREA) for box in video.box])


def triangle(pictures, side):
    return dctn(pictures, axes=(1, 2), norm="ortho")[:, np.add.outer(np.arange(16), np.arange(16)) < side]


def test_dct_agrees_with_opencv_and_scipy(video):
    spline = CubicSpline(np.arange(30), triangle(thumbnails(video), 5), bc_type="clamped")
    position = np.clip((np.arange(120) + 0.5) / 4 - 0.5, 0, 29)
    found = extract("dct:normalise=none", video).values
    np.testing.assert_allclose(found, np.hstack([spline(position), spline(position, 1)]), atol=5e-3)


def test_rajavels_lip_features_agree_with_equations_8_to_11(video):
    small = thumbnails(video)
    np.testing.assert_allclose(extract("rajavel-dct", video).values, triangle(small, 6)[:, 1:], atol=5e-3)
    moved = np.abs(np.diff(small, axis=0, prepend=small[:1])) >= 40.01
    history = [np.max([moved[t - 4 + k] * (k + 1) for k in range(5) if t - 4 + k >= 0], axis=0) for t in range(30)]
    found = extract("mhi:threshold=40.01", video)
    assert (found.values.shape, found.rate) == ((30, 20), 25)
    np.testing.assert_allclose(found.values, triangle(np.array(history, float), 6)[:, 1:], atol=1e-3)


def test_lda_finds_scikit_learns_direction():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=300)
    frames = (
        (np.repeat(labels, 5)[:, None] + rng.normal(size=(1500, 4))) @ (np.eye(4) + rng.uniform(0, 0.3, (4, 4)))
    ).astype(np.float32)
    ours = get_plugin("mfcc-lda:dimensions=1").fit(frames, np.full(300, 5), labels)(frames)
    peer = LinearDiscriminantAnalysis().fit(frames, np.repeat(labels, 5) * 5 + np.arange(1500) % 5).transform(frames)
    assert abs(np.corrcoef(ours[:, 0], peer[:, 0])[0, 1]) > 0.999
