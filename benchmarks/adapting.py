"""What `adapt` costs beside `gate`, by the times that one run records."""

from pathlib import Path

import harness
from benchmarks.timing import heading, row


def main(scratch: Path, data: Path | None) -> None:
    heading("`adapt` over `gate` on `unseen`, in seconds", "Corpus", "Deciding", "Fitting and deciding")
    corpora = {"demo": "demo:speakers=10"} | ({"mfeat": data / "mfeat"} if data else {})
    harness.run(corpus="demo:speakers=5:repeats=1", fusion="adapt", cache=scratch, leaderboard=None, jobs=1)  # compiles
    for name, corpus in corpora.items():
        table = harness.run(corpus=corpus, fusion="gate,adapt", suite="unseen", cache=scratch, leaderboard=None, jobs=1)
        rules = table.select(["fusion", "seconds", "fit_seconds"]).to_pandas().groupby("fusion")
        deciding = rules["seconds"].sum()
        costs = deciding, deciding + rules["fit_seconds"].max()
        row(
            name, *(f"{cost['adapt']:.1f} / {cost['gate']:.1f} = {cost['adapt'] / cost['gate']:.1f}x" for cost in costs)
        )
