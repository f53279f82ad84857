"""Fuses pretrained recognisers with our lips on a sample of GRID's sentences. Give it the folder of talker 1.

The lips train on 840 sentences, rules are fitted on 60, and 100 are tested. `--limit` would starve the lips, which need
more than a few tokens of each letter.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import harness

RECOGNISERS = ("seq2seq:model=openai/whisper-tiny", "ctc:model=facebook/wav2vec2-base-960h")
DEVELOPMENT, TEST = 60, 100


def manifest(grid: Path) -> pd.DataFrame:
    alignments = {file.stem: file for file in grid.rglob("*.align")}
    clips = np.random.default_rng(1).permutation(sorted(grid.rglob("*.mpg")))
    splits = ["test"] * TEST + ["dev"] * DEVELOPMENT + ["train"] * (len(clips) - TEST - DEVELOPMENT)
    labels = [alignments[clip.stem] for clip in clips]
    return pd.DataFrame({"labels": labels, "speaker": "s1", "audio": clips, "video": clips, "split": splits})


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        manifest(Path(sys.argv[1]).resolve()).to_csv(path := Path(scratch, "grid.csv"), index=False)
        for recogniser in RECOGNISERS:
            table = harness.run(
                corpus=path,
                task="sentences",
                recogniser=f"{recogniser}:stream=audio",
                fusion="product:level=word,rr,gate",
                noise="babble:snr=0",
                fit_noise="white:snr=0",
                seed=1,
                leaderboard=None,
            )
            wer = table.to_pandas().pivot(index="condition", columns="fusion", values="wer")
            print(recogniser, wer.round(1).to_string(), sep="\n", flush=True)
