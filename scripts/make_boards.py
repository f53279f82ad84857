"""Makes the published boards. Give it the folder that holds the public corpora, and any steps' names."""

import shlex
import subprocess
import sys
from pathlib import Path

PUBLISHED = Path(__file__).parents[1] / "leaderboards" / "published"
SEEDS = "--seed 1,2,3"
"""Seed 0 chose the designs, so it gives no published figure."""
JOINT = "early,joint"
STEPS = {
    "mfeat": f"--corpus mfeat --fusion all,{JOINT},tmc-net,ecml-net {SEEDS}",
    "dsads": f"--corpus dsads --fusion all,{JOINT} {SEEDS}",
    "demo": f"--corpus demo --fusion all,fixed {SEEDS}",
    "digits": f"--corpus grid --words digits --fusion all {SEEDS}",
    "letters": f"--corpus grid --words letters --fusion all,{JOINT} {SEEDS}",
    "sentences": "--corpus grid --task sentences --fusion all --seed 1",
    "neural-letters": "--corpus grid --words letters --features neural --fusion mwsp,product,pum --seed 1",
    "crowdspeech": f"--corpus crowdspeech --fusion all {SEEDS}",
}


def command(step: str) -> list[str]:
    suites = [] if step == "crowdspeech" else ["--suite", "core,unseen"]  # transcripts can't be corrupted
    return ["run", *shlex.split(STEPS[step]), *suites]


if __name__ == "__main__":
    if len(sys.argv) < 2 or not sys.argv[1]:
        sys.exit(__doc__)
    for step in sys.argv[2:] or STEPS:
        print("bench", shlex.join(command(step)), flush=True)
        arguments = [sys.executable, "-m", "harness", *command(step), "--leaderboard", str(PUBLISHED.resolve())]
        subprocess.run(arguments, cwd=sys.argv[1], check=True, stdout=subprocess.DEVNULL)
