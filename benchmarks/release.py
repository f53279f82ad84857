"""What a user waits for, against release 0.2.0, which is installed from git. Both get one core."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from benchmarks.timing import heading, row

RELEASE = "deb1d33"
ITS_RULES = (
    "borda,dempster-shafer,dispersion,ecml,fixed-fit,ga-rr,gate,inverse-entropy,max,mbr,median,min,msp,mwsp,oracle,"
    "product,pum,qmf,reliability-map,rover,rr,stacking,sum,tmc"
)
JOINS = {
    "mfeat": ("mfeat", {"A first join": "rr", "A first fitted rule": "gate"}),
    "dsads": ("dsads", {"A first join": "rr", "A second blind rule": "borda"}),
    "grid-letters": ("grid", {"A first join": "rr"}),
}
"""By board: its corpus, and the rules that join it one after the other, from an empty cache."""


class Cost(NamedTuple):
    seconds: float
    cache_megabytes: float
    memory_megabytes: float


@dataclass(frozen=True)
class Installation:
    python: Path
    folder: Path
    """Holds its cache and its leaderboards."""

    def run(self, *arguments: object) -> Cost:
        self.folder.mkdir(exist_ok=True)
        command = [self.python, "-m", "harness", "run", *map(str, arguments), "--jobs", "1"]
        environment = os.environ | {"STREAMFUSE_CACHE": str(self.folder / "cache")}
        with (self.folder / "log").open("w") as log:
            process = subprocess.Popen(command, cwd=self.folder, env=environment, stdout=log, stderr=log)
            _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            raise RuntimeError((self.folder / "log").read_text())
        seconds, entries = usage.ru_utime + usage.ru_stime, self.folder.rglob("*.entry")
        return Cost(seconds, sum(entry.stat().st_size for entry in entries) / 1e6, usage.ru_maxrss / 1000)

    def empty(self) -> None:
        shutil.rmtree(self.folder)


def install_release(environment: Path) -> Path:
    """Its Python."""
    root, python, uv = Path(__file__).parents[1], environment / "bin" / "python", [sys.executable, "-m", "uv", "-q"]
    subprocess.run([*uv, "venv", "--python", sys.executable, environment], check=True)
    source = f"git+{root.as_uri()}@{RELEASE}"
    subprocess.run([*uv, "pip", "install", "--compile-bytecode", "--python", python, source], check=True)
    return python


def compare(work: str, both: list[Installation], *arguments: object) -> None:
    then, now = (installation.run(*arguments) for installation in both)
    row(work, *(f"{old:,.0f} / {new:,.0f} = {old / new:.1f}x" for old, new in zip(then, now, strict=True)))


def main(scratch: Path, data: Path | None) -> None:
    if not data:
        return
    both = [
        Installation(install_release(scratch / "release"), scratch / "then"),
        Installation(Path(sys.executable), scratch / "now"),
    ]
    for installation in both:  # compiles the kernels
        for options in ([], ["--recogniser", "classifier"], ["--task", "sentences"]):
            installation.run("--corpus", "demo:speakers=5", "--fusion", "rr,gate", *options)
        installation.empty()
    heading("Release 0.2.0 over this one", "Work", "Processor seconds", "Cache, MB", "Memory, MB")
    for board, (corpus, rules) in JOINS.items():
        for work, rule in rules.items():
            compare(f"{work} of `{board}`", both, "--board", board, "--corpus", data / corpus, "--fusion", rule)
        for installation in both:
            installation.empty()
    sentences = ["--corpus", data / "grid", "--task", "sentences", "--suite", "core,unseen", "--seed", 1]
    compare("Its rules on GRID's sentences", both, *sentences, "--fusion", ITS_RULES)
