"""Each corruption's zero, and the level that it really produces."""

import cv2
import numpy as np
import pytest
from harness_plugins.corruption.gaussian import gaussian
from scipy.ndimage import gaussian_filter
from scipy.signal import welch
from scipy.stats import kstest
from support import write_clip

import harness
from harness import Audio, Context, Corpus, Corruption, Frames, Recording, Token, UserError, Video, get_plugin
from harness.leaderboard.schema import notes_of
from harness.leaderboard.scope import Asked
from harness.report.views import of_run

SPANS = np.array([[0.5, 0.9], [1.4, 1.6], [2.0, 2.8]])
rng = np.random.default_rng(0)
SOUND = Audio(rng.normal(0, 0.1, 48000) * np.linspace(0.05, 1, 48000), 16000)
TEXTURE = np.clip(128 + 1500 * gaussian_filter(rng.normal(size=(75, 80, 96)), (2, 3, 3)), 40, 210)
VIDEO = Video(TEXTURE, 25)
FRAMES = Frames(rng.normal(5, [1, 10], (3000, 2)), 1000)


def tones(count):
    return [
        (Audio(n * np.sin(2 * np.pi * 500 * n * np.arange(16000) / 16000), 16000), np.array([[0, 1]]))
        for n in range(1, count + 1)
    ]


def corrupt(spec, signal, seed=0, measured=None):
    context = Context(SPANS, np.random.default_rng(seed), tones, {} if measured is None else measured)
    return get_plugin(spec, Corruption)(signal, context).values


ZEROS = {
    SOUND: "white:snr=inf coloured:snr=inf babble:snr=inf reverb:rt60=0 clipping:share=0 "
    "packet-loss:share=0 white:snr=0:burst=0",
    VIDEO: "jitter:level=0 mpeg4:kbps=inf occlusion:share=0 blur:sigma=0 pixel-noise:sigma=0 "
    "lighting:depth=0 freeze:share=0",
    FRAMES: "feature-noise:snr=inf frame-drop:share=0 lost:stream=x:chance=0 offset:ms=0",
}


@pytest.mark.parametrize(
    ("spec", "signal"), [(spec, signal) for signal, specs in ZEROS.items() for spec in specs.split()]
)
def test_zero_severity_changes_nothing(spec, signal):
    np.testing.assert_array_equal(corrupt(spec, signal), signal.values)


@pytest.mark.parametrize("name", ["white", "coloured", "babble", "noise-file:path=noise"])
@pytest.mark.parametrize("snr", [30, 0, -20])
def test_the_speech_gets_the_snr_asked_for(name, snr, tmp_path):
    write_clip(tmp_path / "noise/hum.wav", sound=np.pad(np.sin(np.arange(30000)) / 2, (0, 90000)), rate=44100)
    words = [np.arange(*bounds) for bounds in (SPANS * 16000).astype(int)]
    for option, stretches in (("", [np.concatenate(words)]), (":per_word=true", words)):
        noise = corrupt(f"{name}:snr={snr}{option}", SOUND) - SOUND.values
        ratios = [10 * np.log10((SOUND.values[own] ** 2).sum() / (noise[own] ** 2).sum()) for own in stretches]
        assert ratios == pytest.approx([snr] * len(stretches), abs=0.01)


@pytest.mark.parametrize("spec", ["white:snr=-80", "coloured:snr=-80", "babble:snr=-80", "band-noise:snr=-80"])
def test_noise_that_drowns_the_speech_does_not_tell_which_word_was_loud(spec):
    """Swapping two words keeps the recording's power, so it must change nothing."""
    swapped = SOUND.values.copy()
    swapped[8000:11200], swapped[40000:43200] = SOUND.values[40000:43200], SOUND.values[8000:11200]
    one, other = (corrupt(spec, Audio(values, 16000)) for values in (SOUND.values, swapped))
    assert np.abs(one - other).max() < 1e-3 * one.std()


@pytest.mark.parametrize("spec", ["feature-noise:snr=-100", "lost:stream=x", "stuck", "conflict"])
def test_a_stream_with_nothing_left_is_the_same_whatever_it_held(spec):
    other = FRAMES.with_values(FRAMES.values[::-1] + 1)
    results = [
        get_plugin(spec + ":stream=x" * ("stream" not in spec), Corruption)(
            FRAMES.with_values(FRAMES.values * size),
            Context(SPANS, np.random.default_rng(0), lambda _: [(other, SPANS)]),
        ).values
        for size in (1, 3)
    ]
    assert np.abs(results[0] - results[1]).max() <= 2e-3 * results[0].std()


def test_a_turned_sensor_keeps_each_vectors_length_and_turns_by_the_angle():
    axes = corrupt("turned:degrees=60", Frames(np.eye(3), 25))
    np.testing.assert_allclose(axes @ axes.T, np.eye(3), atol=1e-6)
    assert np.degrees(np.arccos((np.trace(axes) - 1) / 2)) == pytest.approx(60, abs=1e-3)


def test_band_noise_stays_in_its_band():
    hertz, power = welch(corrupt("band-noise:snr=0:low=1000:high=2000", SOUND) - SOUND.values, 16000, nperseg=512)
    assert power[(hertz > 900) & (hertz < 2100)].sum() > 0.999 * power.sum()


def test_a_random_number_of_streams_is_hit_and_one_is_always_spared():
    noise, draws = get_plugin("feature-noise:snr=0:hits=random"), np.random.default_rng(0)
    assert set(noise.victims(100, 5, draws).sum(axis=1)) == {1, 2, 3, 4}


def test_a_noise_files_silent_stretches_are_not_amplified(tmp_path):
    dither = np.random.default_rng(0).normal(0, 3e-5, 96000)
    write_clip(tmp_path / "hum.wav", sound=np.concatenate([np.sin(np.arange(16000) / 4) / 2, dither]))
    for seed in range(6):
        hertz, power = welch(corrupt("noise-file:path=hum.wav:snr=0", SOUND, seed) - SOUND.values, 16000)
        assert power[abs(hertz - 637) < 150].sum() > 0.95 * power.sum()


def test_white_noise_is_gaussian_and_independent():
    noise = gaussian(np.random.default_rng(0), 400_001)
    assert (len(noise), kstest(noise, "norm").pvalue > 0.01) == (400_001, True)
    assert 4 < np.abs(noise).max() < 6.7
    cosines, sines = noise[:200_000], noise[200_001:]
    assert max(abs(np.corrcoef(cosines**power, sines**power)[0, 1]) for power in (1, 2)) < 0.01


def test_with_a_gain_for_each_word_the_gaps_take_the_gain_of_the_nearest_word():
    noise = (corrupt("white:snr=0:per_word=true", SOUND) - SOUND.values).reshape(30, -1).std(axis=1)
    np.testing.assert_allclose(noise[:11], noise[6], rtol=0.08)
    np.testing.assert_allclose(noise[18:], noise[24], rtol=0.08)


def test_real_noise_recordings_reach_their_snr(data):
    noise = get_plugin({"name": "noise-file", "path": data / "noise", "snr": 5})
    added = noise(SOUND, Context(SPANS[:1], np.random.default_rng(0))).values - SOUND.values
    assert 20 * np.log10(SOUND.values[8000:14400].std() / added[8000:14400].std()) == pytest.approx(5, abs=0.1)


def test_silent_noise_is_refused(tmp_path):
    write_clip(tmp_path / "silence.wav", sound=np.zeros(8000))
    with pytest.raises(UserError, match="silent"):
        corrupt("noise-file:path=silence.wav:snr=0", SOUND)


@pytest.mark.parametrize(("spec", "slope"), [("white", 0), ("coloured", -1), ("coloured:slope=2", -2)])
def test_noise_has_its_colour(spec, slope):
    hertz, power = welch(corrupt(f"{spec}:snr=0", SOUND) - SOUND.values, 16000, nperseg=512)
    assert np.polyfit(np.log(hertz[8:-8]), np.log(power[8:-8]), 1)[0] == pytest.approx(slope, abs=0.1)


def test_babble_mixes_its_talkers_at_equal_power():
    spectrum = np.abs(np.fft.rfft((corrupt("babble:snr=0:talkers=3", SOUND) - SOUND.values)[:16000]))
    np.testing.assert_allclose(spectrum[[500, 1000, 1500, 2000]] / spectrum[500], [1, 1, 1, 0], atol=0.01)


def test_reverb_decays_in_its_rt60():
    response = corrupt("reverb:rt60=0.6", Audio(np.eye(1, 48000)[0], 16000))
    decay = 10 * np.log10(np.cumsum(response[:0:-1] ** 2)[::-1][:4000])
    assert -60 / np.polyfit(np.arange(4000) / 16000, decay, 1)[0] == pytest.approx(0.6, rel=0.05)
    assert (response**2).sum() == pytest.approx(1, rel=1e-3)


def share_changed(spec, signal, seeds=20):
    inside = np.concatenate([np.arange(*bounds) for bounds in signal.indices(SPANS)])
    changed = [
        (corrupt(spec, signal, seed) != signal.values).reshape(len(signal), -1).any(axis=1) for seed in range(seeds)
    ]
    return np.mean(changed, axis=0)[inside].mean(), np.delete(changed, inside, axis=1).mean()


@pytest.mark.parametrize(
    ("spec", "signal"),
    [
        ("clipping:share=0.3", SOUND),
        ("packet-loss:share=0.3", SOUND),
        ("freeze:share=0.3", VIDEO),
        ("frame-drop:share=0.3", FRAMES),
    ],
)
def test_shares_are_as_asked(spec, signal):
    assert share_changed(spec, signal, 40)[0] == pytest.approx(0.3, abs=0.04)


@pytest.mark.parametrize(
    ("spec", "signal"), [("white:snr=0", SOUND), ("pixel-noise:sigma=9", VIDEO), ("lost:stream=x", FRAMES)]
)
def test_a_burst_covers_its_share_of_each_word_and_nothing_else(spec, signal):
    assert share_changed(f"{spec}:burst=0.4", signal) == pytest.approx((0.4, 0), abs=0.02)


def test_jitter_in_bursts_keeps_the_other_frames_in_place():
    same = (corrupt("jitter:level=8:burst=0.5", VIDEO) == VIDEO.box).all(axis=(1, 2))
    assert 16 <= (~same).sum() <= 19


def test_jitter_draws_fill_their_ranges_and_show_the_real_margin():
    rows, columns = np.indices((80, 96))
    x, y = (corrupt("jitter:level=10", Video(np.tile(2 * ramp, (400, 1, 1)), 25)) / 2 for ramp in (columns, rows))
    across, down = x.mean(axis=(1, 2)) - 47.5, y.mean(axis=(1, 2)) - 39.5
    degrees = np.degrees(np.arcsin((y[:, :, -1] - y[:, :, 0]).mean(axis=1) / 63))
    for draws in (across, down, degrees):
        assert 9.5 < np.abs(draws).max() < 10.3
        assert draws.std() == pytest.approx(10 / np.sqrt(3), rel=0.1)
    assert np.abs(np.corrcoef([across, down, degrees]) - np.eye(3)).max() < 0.15


def test_mpeg4_reaches_its_rate_and_degrades_with_it():
    damage = []
    for kbps in (128, 80, 48):
        measured = {}
        damage.append(np.abs(corrupt(f"mpeg4:kbps={kbps}", VIDEO, measured=measured) - TEXTURE).mean())
        assert measured["kb/s"] == pytest.approx(kbps, rel=0.2)
    assert 0.5 < damage[0] < damage[1] < damage[2]


def test_picture_corruptions_have_their_levels():
    white = Video(np.full((75, 80, 96), 255), 25)
    assert (Video(corrupt("occlusion:share=0.3", white), 25).box != 255).mean() == pytest.approx(0.3, abs=0.01)
    assert (corrupt("pixel-noise:sigma=10", VIDEO) - TEXTURE).std() == pytest.approx(10, rel=0.01)
    blurred = cv2.GaussianBlur(VIDEO.values[0].astype(float), (0, 0), 3)
    np.testing.assert_allclose(corrupt("blur:sigma=3", VIDEO)[0, 16:-16, 16:-16], blurred[16:-16, 16:-16], atol=0.6)
    lit = Video(corrupt("lighting:depth=0.4", Video(np.full((75, 80, 96), 100), 25)), 25).box
    assert (int(lit.min()), int(lit.max())) == pytest.approx((60, 140), abs=1.5)


def test_streams_slip_vanish_and_get_noisy():
    np.testing.assert_array_equal(corrupt("offset:ms=80", VIDEO)[2:], VIDEO.values[:-2])
    np.testing.assert_array_equal(corrupt("offset:ms=-10", SOUND)[:-160], SOUND.values[160:])
    assert not corrupt("lost:stream=video", VIDEO).any()
    context = Context(SPANS, np.random.default_rng(0), spread=lambda: np.array([1, 10]))
    noise = get_plugin("feature-noise:snr=20")(FRAMES, context).values - FRAMES.values
    np.testing.assert_allclose(noise.std(axis=0), [0.1, 1], rtol=0.07)


class Hums(Corpus):
    """One talker hums two notes, which a second stream also shows."""

    revision = 1

    def recordings(self):
        return [Recording(f"r{number}", "ann", [Token("ab"[number % 2])]) for number in range(16)]

    def load(self, recording):
        rng, note = np.random.default_rng(int(recording.id[1:])), 1 + int(recording.id[1:]) % 2
        sound = np.sin(0.2 * note * np.arange(8000)) + rng.normal(0, 0.1, 8000)
        return {"audio": Audio(sound.astype(np.float32), 16000), "lips": Frames(rng.normal(note, 1, (50, 2)), 100)}


def test_babble_of_one_talker_is_called_that_wherever_it_is_reported(bench):
    said = "that talker's other recordings"
    results = harness.run(corpus=Hums(), folds=2, fusion="rr", noise="babble:snr=0")
    assert said in " ".join(notes_of(next(of_run(results, Asked()))))
    for finished in (bench("show"), bench("compare", "rr", "audio-only")):
        assert said in " ".join((finished.out + finished.err).split())
    assert "talker" not in bench("show", "--noise", "clean").out
    for speakers in ({"ann", "bob"}, {"unknown"}):
        assert harness.get_plugin("babble:snr=0").caveat(speakers) is None
