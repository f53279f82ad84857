"""Stopwatches and tables."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path


def best_of(repeats: int, work: Callable[[], object]) -> float:
    """Seconds."""
    return race(repeats, work)[0]


def race(repeats: int, *contenders: Callable[[], object]) -> list[float]:
    """Each one's best time. They take turns, so that a busy moment hurts them alike."""
    best = [float("inf")] * len(contenders)
    for _ in range(repeats):
        for index, work in enumerate(contenders):
            started = time.perf_counter()
            work()
            best[index] = min(best[index], time.perf_counter() - started)
    return best


def command(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "harness", *map(str, arguments)]


def bench(folder: Path, *arguments: object, **environment: str) -> float:
    """Seconds for one command, with its cache and leaderboard in `folder`."""
    folder.mkdir(exist_ok=True)
    env = {**os.environ, "STREAMFUSE_CACHE": str(folder / "cache"), **environment}
    started = time.perf_counter()
    finished = subprocess.run(command(*arguments), cwd=folder, env=env, capture_output=True, text=True)
    if finished.returncode:
        raise RuntimeError(finished.stdout + finished.stderr)
    return time.perf_counter() - started


def forget(folder: Path, keep: Sequence[str] = ("recording", "inventory", "files")) -> None:
    """Leave only the decoded media in the cache."""
    for entry in (folder / "cache").rglob("*.entry"):
        if not entry.name.startswith(tuple(keep)):
            entry.unlink()


def heading(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    row(*columns)
    print("|" + "---|" * len(columns))


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def compared(work: str, peer: str, ours: float, theirs: float) -> None:
    row(work, f"{1000 * ours:.1f}", peer, f"{1000 * theirs:.1f}", f"{theirs / ours:.2f}x")
