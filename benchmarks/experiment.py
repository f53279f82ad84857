"""Whole experiments against plain scripts on the fastest existing tools."""

import time
from pathlib import Path

import numpy as np
import soxr

import harness
from benchmarks import plain, plain_sentences, plain_views
from benchmarks.timing import bench, best_of, forget, heading, row
from harness import Audio, Corpus, Recording

DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
RULES = ",".join(plain.RULES)


def against_the_script(folder: Path, name: str, corpus: Corpus, typed: object, choice: dict[str, str]) -> None:
    options = {"fusion": RULES, "suite": "core", **choice}
    folder.mkdir()
    table = harness.run(corpus=corpus, cache=folder / "cache", leaderboard=None, **options)

    def by_api() -> float:
        forget(folder)
        return best_of(
            1, lambda: harness.run(corpus=corpus, cache=folder / "cache", leaderboard=None, jobs=1, **options)
        )

    def by_command() -> float:
        forget(folder)
        return bench(
            folder, "run", "--corpus", typed, *(f"--{key}={value}" for key, value in options.items()), "--jobs=1"
        )

    api, command = by_api(), by_command()
    recordings = [entry for entry in corpus.recordings() if isinstance(entry, Recording)]
    signals = [dict(corpus.load(recording)) for recording in recordings]
    plain.audio_tokens(signals[0]["audio"].values, recordings[0], DIGITS, None, np.random.default_rng())  # compiles
    started = time.perf_counter()
    for streams in signals:
        streams["audio"] = Audio(soxr.resample(streams["audio"].values, streams["audio"].rate, 16000), 16000)
    theirs = (
        plain.experiment(recordings, signals, DIGITS)
        if "words" in choice
        else plain_sentences.experiment(recordings, signals)
    )
    seconds = time.perf_counter() - started
    ours = {
        entry["fusion"]: entry["wer_mean"]
        for entry in table.group_by("fusion").aggregate([("wer", "mean")]).to_pylist()
    }
    report(name, seconds, api, command, ours["mwsp"], theirs["mwsp"])
    # The two draw different folds and noise, and the script doesn't tune the sentences' weights.
    np.testing.assert_allclose(
        [ours[rule] for rule in theirs], list(theirs.values()), atol=2.5, rtol=0.25 * ("task" in choice)
    )


def views_against_the_script(folder: Path, path: Path) -> None:
    options = {"corpus": path, "fusion": "product", "suite": "core", "jobs": 1}
    table = harness.run(**options, cache=folder / "cache", leaderboard=None)
    forget(folder)
    api = best_of(1, lambda: harness.run(**options, cache=folder / "cache", leaderboard=None))
    forget(folder)
    command = bench(folder, "run", *(f"--{key}={value}" for key, value in options.items()))
    started, theirs = time.perf_counter(), plain_views.experiment(path)
    seconds = time.perf_counter() - started
    ours = np.mean([entry["wer"] for entry in table.to_pylist() if entry["fusion"] == "product"])
    report("mfeat", seconds, api, command, ours, theirs)
    np.testing.assert_allclose(ours, theirs, atol=1)


def report(name: str, script: float, api: float, command: float, our_errors: float, its_errors: float) -> None:
    ratios = (f"{seconds:.2f} ({script / seconds:.1f}x)" for seconds in (api, command))
    row(name, f"{script:.1f}", *ratios, f"{our_errors:.1f}% and {its_errors:.1f}%")


def main(scratch: Path, data: Path | None) -> None:
    columns = "Plain script", "API", "Command", "The last rule's errors, ours and the script's"
    heading("The `core` suite, from decoded media, in seconds on one core", "Corpus", *columns)
    against_the_script(scratch / "a", "demo", harness.get_plugin("demo", Corpus), "demo", {"words": "digits"})
    if data:
        views_against_the_script(scratch / "mfeat", data / "mfeat")
        corpus = harness.get_plugin({"name": "grid", "path": data / "grid"}, Corpus)
        for name, choice in (("GRID digits", {"words": "digits"}), ("GRID sentences", {"task": "sentences"})):
            against_the_script(scratch / name, name, corpus, data / "grid", choice)
