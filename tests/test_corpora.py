"""Manifests, folders, media files and the download."""

import hashlib
import io
import json
import shutil
import struct
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from harness_plugins.media.labels import read_labels
from harness_plugins.media.mouth import read_mouth
from harness_plugins.media.parameter_files import read_parameters
from harness_plugins.media.sound import read_audio
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import printed_rows, rows_of, wers, write_clip

import harness
from harness import UserError, get_plugin

WORDS = {"one": "007", "two": "NA", "six": "né"}
in_a_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    """WORD/SPEAKER/take.mkv, cut from the demo corpus and cropped to the mouth."""
    root, demo = tmp_path_factory.mktemp("clips"), get_plugin("demo:speakers=10:repeats=1")
    for recording in demo.recordings():
        audio, video = demo.load(recording).values()
        for token in (token for token in recording.tokens if token.word in WORDS):
            first, last = video.indices([token.start, token.end])[0]
            path = root / WORDS[token.word] / recording.speaker / "take.mkv"
            write_clip(path, video.box[first:last], audio.values[first * 640 : last * 640])
    return root


@pytest.fixture
def rows(clips):
    shutil.copytree(clips, "clips")
    return [
        [path.parts[1], path.parts[2], path.as_posix(), path.as_posix()]
        for path in sorted(Path("clips").rglob("*.mkv"))
    ]


def manifest(rows, header="label,speaker,audio,video", name="words.csv"):
    Path(name).write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]), encoding="utf-8")
    return name


def run(corpus, **options):
    return harness.run(**{"corpus": corpus, "fusion": "mwsp", "leaderboard": None, **options})


def problems(corpus):
    return [f"{row['where']}: {row['problem']}" for row in harness.check_corpus(corpus).to_pylist()]


def test_a_folder_of_words_and_its_manifest_agree(rows):
    Path("clips/007/.DS_Store").touch()
    Path("clips/README.txt").touch()
    folder, listed = run("clips"), run(manifest(rows))
    assert rows_of(folder) == rows_of(listed)
    assert folder["vocabulary"][0].as_py() == ["007", "NA", "né"]
    assert folder["split"][0].as_py() == "5 folds by speaker"
    assert wers(folder)["mwsp", "clean"] < 20
    assert run("words.csv", words="007,na")["tokens"][0].as_py() == 20


def test_a_manifest_from_a_spreadsheet_gives_the_same_board(rows):
    clean = run(manifest([[*row, 0.04] for row in rows], "label,speaker,audio,video,start"))
    lines = [
        f"{video};{speaker};{label}; {Path(audio).resolve()} ;0,04;x;".replace("clips/", "clips\\")
        for label, speaker, audio, video in rows
    ]
    text = "\r\n".join(["Our words;;;;;;", "", " Video ;Speaker;LABEL;Audio;Start;Notes;", *lines[::-1], ";;;;;;", ""])
    Path("sheet.csv").write_text(text, encoding="utf-8-sig", newline="")
    pd.read_csv("words.csv", dtype={"label": str}, keep_default_na=False).to_parquet("words.parquet")
    for saved in ("sheet.csv", "words.parquet"):
        assert rows_of(run(saved), "predictions", "board") == rows_of(clean, "predictions", "board")


def test_every_problem_is_listed_at_once_and_a_run_counts_them(rows, bench):
    picture, sound = np.random.default_rng(0).integers(0, 255, (10, 48, 64), np.uint8), np.sin(np.arange(6400)) / 4
    write_clip(Path("silent.mkv"), picture, 0 * sound)
    write_clip(Path("blank.mkv"), 0 * picture, sound)
    write_clip(Path("short.mkv"), picture, sound)
    write_clip(Path("mute.mkv"), picture)
    Path("broken.mkv").write_text("not a film")
    bad = [
        ["NA", "x", f"{name}.mkv", f"{name}.mkv", end]
        for name, end in [("silent", ""), ("blank", ""), ("short", 9), ("mute", ""), ("broken", ""), ("gone", "")]
    ]
    manifest([*bad, *([*row, ""] for row in rows)], "label,speaker,audio,video,end")
    found = sorted(problems("words.csv"))
    for row, (line, cause) in enumerate(
        zip(found, ["silent", "blank", "outside", "no sound track", "can't be decoded", "does not exist"], strict=True),
        2,
    ):
        assert f"row {row}" in line
        assert cause in line.partition(": ")[2]
    checked = bench("corpus", "check", "words.csv")
    assert (checked.status, "10 speaker(s)" in checked.out, "007 (10)" in checked.out) == (2, True, True)
    finished = bench("run", "--corpus", "words.csv", "--fusion", "mwsp", "--format", "json")
    assert printed_rows(finished)[0]["tokens"] == 30
    assert "6 recording(s) can't be used" in finished.err


def test_what_would_corrupt_a_result_stops_the_run(rows):
    parts = [[*row, "test" if row[1] > "speaker0006" else "Train", f"id{n}"] for n, row in enumerate(rows)]
    header = "label,speaker,audio,video,split,id"
    assert run(manifest(parts, header))["tokens"][0].as_py() == 9
    shutil.copy(rows[0][2], "copy.mkv")
    for extra, message in [
        (["007", "x", "copy.mkv", "copy.mkv", "test", "new"], "the same recording is in"),
        (["007", "x", "copy.mkv", "copy.mkv", "train", "id3"], "row 32: its id 'id3' is a duplicate"),
        (["007", "x", "copy.mkv", "copy.mkv", "valid", "new"], "row 32: its split is 'valid'"),
        (["007", "", "copy.mkv", "copy.mkv", "train", "new"], "row 32: its speaker is empty"),
        ([*parts[0][:5], "new"], "same span of the same recording as row 2"),
    ]:
        with pytest.raises(UserError, match=message):
            run(manifest([*parts, extra], header))
    with pytest.raises(UserError, match="Did you mean 'split'"):
        run(manifest(parts, header.replace("split", "spilt")))


def test_a_file_changed_between_runs_makes_a_new_board(rows):
    before = run(manifest(rows))
    shutil.copy(rows[15][2], rows[0][2])
    after, fresh = run("words.csv"), run("words.csv", cache="fresh")
    assert after["board"][0] != before["board"][0]
    assert rows_of(after) == rows_of(fresh) != rows_of(before)


def write_htk(path, values, period=100_000, compressed=False):
    if compressed:
        scale, offset = (
            2 * 32767 / np.ptp(values, axis=0),
            (values.max(axis=0) + values.min(axis=0)) * 32767 / np.ptp(values, axis=0),
        )
        body = np.array([scale, offset], ">f4").tobytes() + np.rint(values * scale - offset).astype(">i2").tobytes()
    else:
        body = values.astype(">f4").tobytes()
    size = values.shape[1] * (2 if compressed else 4)
    Path(path).write_bytes(
        struct.pack(">iihH", len(values) + 4 * compressed, period, size, 9 + 0o2000 * compressed) + body
    )


def test_three_streams_of_precomputed_features_with_label_files():
    rng, rows = np.random.default_rng(0), []
    for n in range(20):
        shape = np.repeat(rng.permutation([0, 1]), 40)[:, None]
        np.save(f"{n}-a.npy", shape + rng.normal(size=(80, 3)))
        np.save(f"{n}-b.npy", shape[::4] + rng.normal(size=(20, 2)))
        write_htk(f"{n}.htk", shape[::2] + rng.normal(size=(40, 4)), 200_000, compressed=n % 2)
        Path(f"{n}.lab").write_text(f"0 4000000 w{shape[0, 0]}\r\n4000000 8000000 w{shape[-1, 0]} -31.5\r\n")
        rows.append([f"{n}.lab", n, f"{n}-a.npy", f"{n}-b.npy", f"{n}.htk", 25])
    table = run(
        manifest(rows, "labels,speaker,ear,eye,skin,eye_rate"),
        noise="feature-noise:snr=-20:stream=ear,frame-drop:share=0.5",
    )
    found = wers(table)
    assert table["tokens"][0].as_py() == 40
    assert max(found[f"{name}-only", "clean"] for name in ("ear", "eye", "skin")) < 10
    assert found["mwsp", "feature-noise:snr=-20:stream=ear"] < found["ear-only", "feature-noise:snr=-20:stream=ear"]
    assert "STREAM_rate" in problems(manifest([row[:5] for row in rows], "labels,speaker,ear,eye,skin"))[0]


def test_compressed_htk_files_decode():
    values = np.random.default_rng(0).normal(3, 5, (30, 4))
    write_htk("c.htk", values, compressed=True)
    np.testing.assert_allclose(read_parameters(Path("c.htk")).values, values, atol=1e-3)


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
    from harness_plugins.media import containers

    path = write_clip(Path("long.mkv"), np.zeros((2, 48, 64), np.uint8), times=[0, 4000])
    with pytest.raises(UserError, match="limit of 60 minutes"):
        read_mouth(path, "whole")
    monkeypatch.setattr(containers, "MAX_PIXELS", 100)
    with pytest.raises(UserError, match="is 64x48"):
        read_mouth(write_clip(path, np.zeros((2, 48, 64), np.uint8)), "whole")


def test_preview_draws_the_corrupted_signals(bench, small):
    from matplotlib.image import imread

    for name, noise in (("a.png", "white:snr=30"), ("b.png", "white:snr=-20+occlusion:share=0.8")):
        assert bench("corpus", "preview", small, "--out", name, "--noise", noise, "--count", 2).status == 0
    assert np.abs(imread("a.png") - imread("b.png"))[:, 300:].mean() > 0.02


LINES = st.lists(
    st.lists(st.sampled_from(["0", "25000", "-1", "1e400", "nan", "two", "sil", "#", '"', "é", "."]), max_size=4).map(
        " ".join
    )
)
TEXTGRID = (
    'File type = "ooTextFile"\nObject class = "TextGrid"\n\n0\n2\n<exists>\n1\n'
    '"IntervalTier"\n"words"\n0\n2\n2\n0\n1\n""\n1\n2\n"two"\n'
)
SPLICED = st.builds(
    lambda a, b, text: TEXTGRID[:a] + text + TEXTGRID[a + b :],
    st.integers(0, 120),
    st.integers(0, 9),
    st.text(max_size=3),
)


@in_a_folder
@given(st.sampled_from([".align", ".lab", ".TextGrid"]), st.binary() | (LINES.map("\n".join) | SPLICED).map(str.encode))
def test_any_label_file_gives_tokens_or_a_clear_error(suffix, content):
    path = Path(f"labels{suffix}")
    path.write_bytes(content)
    try:
        assert all(token.word and token.start <= token.end for token in read_labels(path))
    except UserError as error:
        assert path.name in str(error)


HEADERS = st.builds(
    partial(struct.pack, ">iihH"),
    st.integers(-1, 6),
    st.integers(-1, 9),
    st.integers(-1, 8),
    st.sampled_from([0, 6, 0o2006, 0o12006]),
)


@settings(in_a_folder, max_examples=300)
@given(st.sampled_from([".htk", ".npy"]), HEADERS | st.binary(max_size=12), st.integers(0, 12))
def test_any_parameter_file_gives_frames_or_a_clear_error(suffix, header, words):
    path = Path(f"features{suffix}")
    path.write_bytes(header + b"\x3f\x80\0\0" * words)
    try:
        assert read_parameters(path).values.size <= 2 * words
    except UserError as error:
        assert path.name in str(error)


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """Serves, on loopback, archives with the layout and the defects of the public ones."""
    served = tmp_path / "served"
    served.mkdir()
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served))
    url = f"http://127.0.0.1:{server.server_port}"
    archives = {
        "s1.zip": ["s1/bbaf2n.mpg", "s1/Thumbs.db", "s1/._bbaf2n.mpg", "__MACOSX/s1/._bbaf2n.mpg"],
        "s2.zip": ["s2/lgaz1a.mpg", "../../escape.mpg"],
        "alignments.zip": ["alignments/s1/bbaf2n.align", "alignments/s7/lgaz1a.align", "alignments/s2/other.align"],
    }
    files = []
    for name, members in archives.items():
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            for member in members:
                archive.writestr(member, "0 25000 two")
        (served / name).write_bytes(buffer.getvalue())
        files.append(
            {
                "key": name,
                "checksum": f"md5:{hashlib.md5(buffer.getvalue()).hexdigest()}",
                "links": {"self": f"{url}/{name}"},
            }
        )
    (served / "record").write_text(json.dumps({"files": files}))
    monkeypatch.setenv("STREAMFUSE_GRID_RECORD", f"{url}/record")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    threading.Thread(target=partial(server.serve_forever, 0.01), daemon=True).start()
    yield served
    server.shutdown()
    server.server_close()


def test_the_download_mends_the_archives_defects(mirror, bench):
    finished = bench("corpus", "get", "grid", "--talkers", "1,2")
    assert (finished.status, "CC BY 4.0" in finished.err) == (0, True)
    files = {path.as_posix() for path in Path("grid").glob("[!.]*/**/*") if path.is_file()}
    assert files == {
        "grid/s1/bbaf2n.mpg",
        "grid/s2/lgaz1a.mpg",
        "grid/s2/escape.mpg",
        "grid/alignments/s1/bbaf2n.align",
        "grid/alignments/s2/lgaz1a.align",
    }
    assert len(problems("grid")) == 3  # none of these is a video, and each is named
    (mirror / "s1.zip").unlink()
    assert bench("corpus", "get", "grid", "--talkers", "1").status == 0  # it is not fetched again


def test_the_download_refuses_a_wrong_checksum_and_talker_21(mirror, bench):
    (mirror / "s1.zip").write_bytes(b"tampered")
    finished = bench("corpus", "get", "grid", "--talkers", "1")
    assert (finished.status, "does not match" in finished.err, Path("grid/s1").exists()) == (2, True, False)
    assert "no video of talker '21'" in bench("corpus", "get", "grid", "--talkers", "21").err


@pytest.mark.parametrize("speaker", ["s", "s{take}", "s{take}-{view}"])
def test_views_that_share_a_sound_track_never_straddle_training_and_test(speaker):
    """The features are pure noise, so anything much better than chance is a leak."""
    rng, rows = np.random.default_rng(0), []
    for take in range(40):
        np.save(f"sound{take}.npy", rng.normal(size=(20, 20)))
        for view in range(2):
            np.save(f"view{take}-{view}.npy", rng.normal(size=(20, 2)))
            who = speaker.format(take=take, view=view)
            rows.append([f"w{take % 8}", who, f"sound{take}.npy", f"view{take}-{view}.npy", ["train", "test"][view]])
    table = run(manifest([row[:4] for row in rows], "label,speaker,ear,eye"))
    assert wers(table)["ear-only", "clean"] > 70
    assert not any("/" in token["id"] for token in table["test_tokens"][0].as_py())
    with pytest.raises(UserError, match="the same recording is in 'train'"):
        run(manifest(rows, "label,speaker,ear,eye,split"))


def test_an_array_with_one_axis_is_ambiguous():
    np.save("vector.npy", np.zeros(64))
    with pytest.raises(UserError, match=r"\(1, 64\).*\(64, 1\)"):
        read_parameters(Path("vector.npy"))
