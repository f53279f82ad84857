"""Commands as a user repeats them: the first time, again, with one more rule, and on two cores."""

from pathlib import Path

import numpy as np

from benchmarks.timing import bench, forget, heading, row

RULES = "product,pum,msp,mwsp"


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


def main(scratch: Path, data: Path | None) -> None:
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
