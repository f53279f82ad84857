"""Whole experiments: against the plain script, again, with one more rule, and on two cores."""

import time
from pathlib import Path

import numpy as np
import soxr

import harness
from benchmarks import plain, plain_sentences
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
    recordings = [found for found in corpus.recordings() if isinstance(found, Recording)]
    signals = [dict(corpus.load(recording)) for recording in recordings]
    plain.audio_tokens(signals[0]["audio"].values, recordings[0], DIGITS, None, np.random.default_rng())  # compiles
    started = time.perf_counter()
    for own in signals:
        own["audio"] = Audio(soxr.resample(own["audio"].values, own["audio"].rate, 16000), 16000)
    theirs = (
        plain.experiment(recordings, signals, DIGITS)
        if "words" in choice
        else plain_sentences.experiment(recordings, signals)
    )
    seconds = time.perf_counter() - started
    ours = {
        found["fusion"]: found["wer_mean"]
        for found in table.group_by("fusion").aggregate([("wer", "mean")]).to_pylist()
    }
    errors = f"{ours['mwsp']:.1f}% and {theirs['mwsp']:.1f}%"
    row(
        name, f"{seconds:.1f}", f"{api:.2f} ({seconds / api:.1f}x)", f"{command:.2f} ({seconds / command:.1f}x)", errors
    )
    # The two draw different folds and noise, and the script doesn't tune the sentences' weights.
    np.testing.assert_allclose(
        [ours[rule] for rule in theirs], list(theirs.values()), atol=2.5, rtol=0.25 * ("task" in choice)
    )


def everyday(scratch: Path, name: str, *arguments: object) -> None:
    folder, compiled = scratch / name, str(scratch / f"{name}-numba")

    def run(*more: object) -> float:
        return bench(folder, "run", *arguments, *more, NUMBA_CACHE_DIR=compiled)

    first, again = run("--fusion", RULES), min(run("--fusion", RULES) for _ in range(3))
    another = run("--fusion", f"{RULES},rr")
    seconds = {1: np.inf, 2: np.inf}
    for jobs in (1, 2):
        forget(folder)
        seconds[jobs] = min(seconds[jobs], run("--fusion", RULES, "--jobs", jobs))
    speed_up = f"{seconds[1]:.1f} / {seconds[2]:.1f} = {seconds[1] / seconds[2]:.2f}x"
    row(name, f"{first:.1f}", f"{again:.2f} ({again / first:.0%})", f"{another:.1f}", speed_up)


def main(scratch: Path, grid: Path | None) -> None:
    columns = "Plain script", "API", "Command", "mwsp's errors, ours and the script's"
    heading("The `core` suite with four rules, from decoded media, in seconds on one core", "Corpus", *columns)
    against_the_script(scratch / "a", "demo", harness.get_plugin("demo", Corpus), "demo", {"words": "digits"})
    if grid:
        corpus = harness.get_plugin({"name": "grid", "path": grid}, Corpus)
        for name, choice in (("GRID digits", {"words": "digits"}), ("GRID sentences", {"task": "sentences"})):
            against_the_script(scratch / name, name, corpus, grid, choice)

    columns = (
        "First run: compiling and decoding too",
        "Again",
        "One more rule",
        "`--jobs 1` / `--jobs 2`, from decoded media",
    )
    heading("Commands with four rules, in seconds", "Run", *columns)
    everyday(scratch, "demo, jitter", "--noise", "jitter")
    everyday(scratch, "demo of 200 speakers, core", "--corpus", "demo:speakers=200", "--suite", "core")
    print(f"\n`bench --help` takes {min(bench(scratch, '--help') for _ in range(5)):.2f} s.")
