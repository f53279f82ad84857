"""Manifests and folders of clips."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from corpus_support import write_htk
from support import printed_rows, rows_of, wers, write_clip

import harness
from harness import UserError, get_plugin

WORDS = {"one": "007", "two": "NA", "six": "né"}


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
    found = sorted(line for line in problems("words.csv") if "carries no signal" not in line)
    causes = ["outside", "no sound track", "can't be decoded", "does not exist"]
    for row, (line, cause) in enumerate(zip(found, causes, strict=True), 4):
        assert f"row {row}" in line
        assert cause in line.partition(": ")[2]
    checked = bench("corpus", "check", "words.csv")
    assert (checked.status, "11 speaker(s)" in checked.out, "007 (10)" in checked.out) == (2, True, True)
    finished = bench("run", "--corpus", "words.csv", "--fusion", "mwsp", "--format", "json")
    assert printed_rows(finished)[0]["tokens"] == 32
    assert "4 recording(s) can't be used" in finished.err
    for stream, row in (("audio", 2), ("video", 3)):
        assert f"'{stream}' carries no signal in 1 recording(s), such as words.csv row {row}" in finished.err


def test_what_would_corrupt_a_result_stops_the_run(rows):
    parts = [[*row, "test" if row[1] > "speaker0006" else "Train", f"id{n}"] for n, row in enumerate(rows)]
    header = "label,speaker,audio,video,split,id"
    assert run(manifest(parts, header))["tokens"][0].as_py() == 9
    shutil.copy(rows[0][2], "copy.mkv")
    for extra, message in [
        (["007", "x", "copy.mkv", "copy.mkv", "test", "new"], "the same recording is in"),
        (["007", "x", "copy.mkv", "copy.mkv", "train", "id3"], "row 32: its id 'id3' is a duplicate"),
        (["007", "x", "copy.mkv", "copy.mkv", "later", "new"], "row 32: its split is 'later'"),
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


def test_preview_draws_the_corrupted_signals(bench, small):
    from matplotlib.image import imread

    for name, noise in (("a.png", "white:snr=30"), ("b.png", "white:snr=-20+occlusion:share=0.8")):
        assert bench("corpus", "preview", small, "--out", name, "--noise", noise, "--count", 2).status == 0
    assert np.abs(imread("a.png") - imread("b.png"))[:, 300:].mean() > 0.02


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


def test_the_check_never_passes_what_a_run_refuses(rows, bench):
    checked = bench("corpus", "check", manifest([row for row in rows if row[0] == "007"]))
    assert (checked.status, "No problems" in checked.out + checked.err) == (2, False)
