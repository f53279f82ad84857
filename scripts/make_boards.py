"""Makes the published boards. Give it the folder that holds the public corpora, and any steps' names."""

import shlex
import subprocess
import sys
from pathlib import Path

PUBLISHED = Path(__file__).parents[1] / "leaderboards" / "published"
SEEDS = "--seed 1,2,3"
"""Seed 0 chose the designs, so it gives no published figure."""
SUITES = "--suite core,unseen"
JOINT = "early,joint"
LEADING = "product,mwsp,dempster-shafer,stacking,gate,adapt"
HOLDOUT = "--corpus grid --task sentences --split holdout --seed 1"
"""For what is too slow to train in every fold."""
PRETRAINED = (
    f"{HOLDOUT} --fusion product:level=word,rr,stacking,gate --fit-noise white:snr=0 "
    "--noise white:snr=0 --noise babble:snr=0 --noise jitter:level=8"
)
STEPS = {
    "mfeat": f"--corpus mfeat --fusion all,{JOINT},tmc-net,ecml-net {SEEDS} {SUITES}",
    "dsads": f"--corpus dsads --fusion all,{JOINT} {SEEDS} {SUITES}",
    "demo": f"--corpus demo --fusion all,fixed {SEEDS} {SUITES}",
    "digits": f"--corpus grid --words digits --fusion all,{JOINT} {SEEDS} {SUITES}",
    "letters": f"--corpus grid --words letters --fusion all,{JOINT} {SEEDS} {SUITES}",
    "robust-letters": f"--corpus grid --words letters --features robust --fusion {LEADING} --seed 1 {SUITES}",
    "neural-letters": f"--corpus grid --words letters --features neural --fusion mwsp,product,pum --seed 1 {SUITES}",
    "sentences": f"--corpus grid --task sentences --fusion all {SEEDS} {SUITES}",
    "joint-sentences": f"{HOLDOUT} --fusion {LEADING},{JOINT} {SUITES}",
    "robust-sentences": f"{HOLDOUT} --features robust --fusion {LEADING} {SUITES}",
    "neural-sentences": f"{HOLDOUT} --features neural --fusion {LEADING} {SUITES}",
    "wav2vec2": f"{PRETRAINED} --recogniser ctc:model=facebook/wav2vec2-base-960h:stream=audio",
    "whisper": f"{PRETRAINED} --recogniser seq2seq:model=openai/whisper-tiny:stream=audio",
    "crowdspeech": f"--corpus crowdspeech --fusion all {SEEDS}",
}


def command(step: str) -> list[str]:
    return ["run", *shlex.split(STEPS[step])]


if __name__ == "__main__":
    if len(sys.argv) < 2 or not sys.argv[1]:
        sys.exit(__doc__)
    for step in sys.argv[2:] or STEPS:
        print("bench", shlex.join(command(step)), flush=True)
        arguments = [sys.executable, "-m", "harness", *command(step), "--leaderboard", str(PUBLISHED.resolve())]
        subprocess.run(arguments, cwd=sys.argv[1], check=True, stdout=subprocess.DEVNULL)
