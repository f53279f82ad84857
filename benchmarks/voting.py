"""`vote` against SCTK's ROVER, on one thread."""

import shutil
import time
from pathlib import Path

import jiwer
import numpy as np
import pandas as pd

import harness
from benchmarks.speech_peers import garbled, sctk_rover, write_ctm
from benchmarks.timing import heading, row

SENTENCES = 2620
"""As in LibriSpeech's test-clean. There are as many again to fit on."""
ERROR_RATES = (0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35)


def main(scratch: Path, data: Path | None) -> None:
    """Both read files. The sentences are synthetic, so the errors only show that each did the work."""
    rng = np.random.default_rng(0)
    said = [tuple(f"w{n}" for n in rng.integers(2000, size=20)) for _ in range(2 * SENTENCES)]
    heard, references = [garbled(rng, said, rate) for rate in ERROR_RATES], list(map(" ".join, said))
    cells = [
        (n, f"s{k}", " ".join(output[n]), references[n]) for n in range(len(said)) for k, output in enumerate(heard)
    ]
    table = pd.DataFrame(cells, columns=["id", "stream", "hypothesis", "label"])
    table[table["id"] < SENTENCES].to_csv(scratch / "dev.csv", index=False)
    table[table["id"] >= SENTENCES].drop(columns="label").to_csv(scratch / "new.csv", index=False)
    files = [write_ctm(scratch / f"{k}.ctm", output[SENTENCES:]) for k, output in enumerate(heard)]

    heading(f"Voting on {SENTENCES:,} synthetic sentences of seven streams", "Work", "Seconds", "Word errors, %")
    harness.get_plugin("rover").fuse([[harness.Hypothesis(output[0])] for output in heard])  # compiles the alignment
    started = time.perf_counter()
    model = harness.fit(scratch / "dev.csv", fusion="vote", cache=scratch / "cache", jobs=1)
    row("`vote`: fit and calibrate", f"{time.perf_counter() - started:.1f}", "")
    runs = {"`vote`: run": lambda: model.predict(scratch / "new.csv").tolist()}
    if shutil.which("sctk"):
        runs["SCTK's `rover`"] = lambda: list(map(" ".join, sctk_rover(files, SENTENCES)))
    for name, run in runs.items():
        started, sentences = time.perf_counter(), run()
        seconds = time.perf_counter() - started
        row(name, f"{seconds:.1f}", f"{100 * jiwer.wer(references[SENTENCES:], sentences):.2f}")
