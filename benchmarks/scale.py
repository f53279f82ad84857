"""The size of Stewart et al.'s experiment, and a tenth of it, on two cores."""

import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.timing import command, forget, heading, row

RULES = "product,pum,msp,mwsp,oracle,rr,ga-rr"


def measured(folder: Path, corpus: str) -> tuple[float, float]:
    """Seconds, and the peak of the resident memory of all its processes, in GB."""
    arguments = command("run", "--corpus", corpus, "--suite", "stewart2014", "--fusion", RULES, "--jobs", 2)
    env = {**os.environ, "STREAMFUSE_CACHE": str(folder / "cache")}
    started, peak = time.perf_counter(), 0
    process = psutil.Popen(arguments, cwd=folder, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(member.memory_info().rss for member in (process, *process.children(recursive=True))))
        time.sleep(0.1)
    if process.returncode:
        raise RuntimeError(f"{' '.join(arguments)} failed")
    return time.perf_counter() - started, peak / 1e9


def main(scratch: Path, data: Path | None) -> None:
    columns = "Training and test tokens", "Seconds, with generating the corpus", "Peak GB", "Cache GB", "Again, seconds"
    heading(f"The `stewart2014` suite with {RULES}", *columns)
    for speakers, tested in ((30, 10), (295, 95)):
        forget(scratch, keep=())
        corpus = f"demo:speakers={speakers}:test_speakers={tested}:repeats=16"
        seconds, peak = measured(scratch, corpus)
        size = sum(path.stat().st_size for path in scratch.rglob("*.entry")) / 1e9
        tokens = f"{160 * (speakers - tested):,} and {160 * tested:,}"
        row(tokens, f"{seconds:.0f}", f"{peak:.2f}", f"{size:.1f}", f"{measured(scratch, corpus)[0]:.1f}")
