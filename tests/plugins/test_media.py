"""Sound and pictures are read as a player shows them."""

from pathlib import Path

import av
import numpy as np
import pytest
from harness_plugins.media.mouth import read_mouth
from harness_plugins.media.sound import read_audio
from support import write_clip

from harness import UserError


def flash_time(video):
    return (video.box.mean(axis=(1, 2)) > 128).argmax() / video.rate


@pytest.mark.parametrize(
    ("name", "codecs", "rate", "channels", "delays"),
    [
        ("a.mkv", ("ffv1", "flac"), 44100, 2, (0, 0.3)),
        ("b.mp4", ("libx264", "aac"), 48000, 6, (0, 0)),
        ("c.mov", ("mpeg4", "pcm_s16le"), 8000, 1, (0.2, 0)),
        ("d.ts", ("libx264", "mp2"), 32000, 2, (1.4, 1.5)),
    ],
)
def test_sound_and_picture_stay_in_step(name, codecs, rate, channels, delays):
    """A flash and a beep start together, in video of a varying frame rate and streams that start apart."""
    event = max(delays) + 1
    times = delays[0] + np.cumsum([0, *np.tile([0.02, 0.04, 0.03], 20)])
    pictures = np.where(times >= event - 1e-6, 250, 5).astype(np.uint8)[:, None, None] * np.ones((96, 128), np.uint8)
    clock = delays[1] + np.arange(2 * rate) / rate
    sound = np.tile(0.5 * np.sin(2 * np.pi * 800 * clock) * (clock >= event), (channels, 1))
    path = write_clip(Path(name), pictures, sound, rate=rate, times=times, sound_start=delays[1], codecs=codecs)
    audio, video = read_audio(path), read_mouth(path, "whole")
    beep = (np.abs(audio.values) > 0.2).argmax() / audio.rate
    assert beep == pytest.approx(event - min(delays), abs=0.03)
    assert flash_time(video) == pytest.approx(beep, abs=0.05)


@pytest.mark.skipif(not hasattr(av.VideoStream, "set_display_rotation"), reason="this PyAV can't write such a clip")
@pytest.mark.parametrize("rotation", [90, 180, -90])
def test_a_phones_rotated_video_is_read_upright(rotation):
    upright = np.full((96, 128), 20, np.uint8)
    upright[24:72, 32:64] = 230
    stored = np.rot90(upright, -rotation // 90)
    path = write_clip(Path("phone.mp4"), [stored] * 3, rotation=rotation, codecs=("libx264", None))
    np.testing.assert_allclose(
        read_mouth(path, (32, 24, 64, 48)).box[0, 4:-4, [10, 50]].mean(axis=1), [230, 20], atol=5
    )


def test_limits_are_refused(monkeypatch):
    from harness_plugins.media import pictures

    path = write_clip(Path("long.mkv"), np.zeros((2, 48, 64), np.uint8), times=[0, 4000])
    with pytest.raises(UserError, match="limit of 60 minutes"):
        read_mouth(path, "whole")
    monkeypatch.setattr(pictures, "MAX_PIXELS", 100)
    with pytest.raises(UserError, match="is 64x48"):
        read_mouth(write_clip(path, np.zeros((2, 48, 64), np.uint8)), "whole")


def test_channels_in_opposite_phase_do_not_cancel():
    tone = 0.8 * np.sin(np.arange(8000) / 5)
    assert read_audio(write_clip(Path("a.wav"), sound=[tone, -tone])).values.max() > 0.7


def test_pictures_with_stamps_out_of_order_keep_their_rate():
    pictures = (
        np.random.default_rng(0).integers(0, 9, (50, 48, 64), np.uint8) + np.arange(0, 200, 4, np.uint8)[:, None, None]
    )
    video = read_mouth(write_clip(Path("b.avi"), pictures, codecs=("libx264", None), time_base=25), "whole")
    assert (video.rate, len(video)) == pytest.approx((25, 50), rel=0.03)
    assert (np.diff(video.box[-50:].mean(axis=(1, 2))) > 0).all()


def test_a_stream_that_was_joined_from_two_plays_both():
    clip = write_clip(
        Path("a.ts"),
        np.zeros((25, 48, 64), np.uint8) + np.arange(25, dtype=np.uint8)[:, None, None],
        np.sin(np.arange(16000)) / 2,
        codecs=("libx264", "mp2"),
    )
    clip.write_bytes(2 * clip.read_bytes())
    assert (read_mouth(clip, "whole").duration, read_audio(clip).duration) == pytest.approx((2, 2), abs=0.2)
