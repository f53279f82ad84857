"""Makes the published boards. Give it the folder that holds the public corpora, and any steps' names."""

import shlex
import subprocess
import sys
from pathlib import Path

PUBLISHED = Path(__file__).parents[1] / "leaderboards" / "published"
SEEDS = "--seed 1,2,3"
"""Seed 0 chose the designs, so it gives no published figure."""
LEADING = "--fusion gate,mwsp,product,pum"
STEPS = {
    **{name: f"--corpus {name} --fusion all {SEEDS}" for name in ("mfeat", "dsads", "demo")},
    **{words: f"--corpus grid --words {words} --fusion all {SEEDS}" for words in ("digits", "letters")},
    "sentences": f"--corpus grid --task sentences --fusion all {SEEDS}",
    "crowdspeech": f"--corpus crowdspeech --fusion all {SEEDS}",
    **{
        f"{system}-{words}": f"--corpus grid --words {words} --features {system} {LEADING} {SEEDS}"
        for system, words in (("robust", "digits"), ("robust", "letters"), ("neural", "letters"))
    },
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
