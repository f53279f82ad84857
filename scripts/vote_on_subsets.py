"""Runs `vote` on every three or more of some systems' transcripts of LibriSpeech, with folds by speaker.

Give it a folder with `reference.txt` and a file of `id words` for each system, and a value of `--normalise`.
"""

import sys
from itertools import combinations
from pathlib import Path
from statistics import fmean

import harness

if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    folder, normalise = Path(sys.argv[1]), sys.argv[2]
    reference = folder / "reference.txt"
    systems, ratios = sorted(set(folder.glob("*.txt")) - {reference}), []
    for chosen in (subset for count in range(3, len(systems) + 1) for subset in combinations(systems, count)):
        options = {"reference": reference, "speaker_in_id": "{speaker}-*", "normalise": normalise, "leaderboard": None}
        table = harness.fuse(list(chosen), fusion="vote,rover", **options)
        wer = {row["fusion"]: row["wer"] for row in table.to_pylist()}
        best = min((rule for rule in wer if rule.endswith("-only")), key=wer.__getitem__)
        verdict = harness.compare("vote", best, board=table)["verdict"][-1]
        ratios.append((wer["vote"] / wer[best], wer["vote"] / wer["rover"]))
        names = " ".join(file.stem for file in chosen)
        print(f"vote {wer['vote']:.2f}  best {wer[best]:.2f}  rover {wer['rover']:.2f}  {verdict}  {names}", flush=True)
    of_best, of_rover = map(fmean, zip(*ratios, strict=True))
    print(f"On average vote makes {of_best:.2f} of the best system's errors, and {of_rover:.2f} of rover's.")
