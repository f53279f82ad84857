"""Makes the published boards. Give it the folder that holds `grid`, `dsads` and `mfeat`, and any steps' names."""

import shlex
import subprocess
import sys
from pathlib import Path

PUBLISHED = Path(__file__).parents[1] / "leaderboards" / "published"
SEEDS = "--seed 1,2,3"
"""Seed 0 chose the designs, so it gives no published figure."""
GRID = {"digits": "--words digits", "letters": "--words letters", "sentences": "--task sentences"}
LEADING = "--fusion gate,mwsp,product,pum"
STEPS = {
    **{name: f"--corpus {name} --fusion all {SEEDS}" for name in ("mfeat", "dsads", "demo")},
    **{task: f"--corpus grid {choice} --fusion all {SEEDS}" for task, choice in GRID.items()},
    **{
        f"robust-{task}": f"--corpus grid {GRID[task]} --features robust {LEADING} {SEEDS}"
        for task in ("digits", "letters")
    },
    "neural-letters": f"--corpus grid --words letters --features neural {LEADING} --seed 1",
}


def command(step: str) -> list[str]:
    return ["run", *shlex.split(STEPS[step]), "--suite", "core,unseen"]


if __name__ == "__main__":
    if len(sys.argv) < 2 or not sys.argv[1]:
        sys.exit(__doc__)
    for step in sys.argv[2:] or STEPS:
        print("bench", shlex.join(command(step)), flush=True)
        arguments = [sys.executable, "-m", "harness", *command(step), "--leaderboard", str(PUBLISHED.resolve())]
        subprocess.run(arguments, cwd=sys.argv[1], check=True, stdout=subprocess.DEVNULL)
