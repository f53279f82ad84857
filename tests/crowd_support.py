"""A made-up crowd's transcripts."""

import numpy as np
import pandas as pd

import harness


def crowd(count=60, workers=200, seed=0):
    """Three or four workers on each item. The first two are right, and the others drop a word."""
    rng, rows = np.random.default_rng(seed), []
    for n in range(count):
        said = [f"w{word}" for word in rng.permutation(30)[:5]]
        for place, worker in enumerate(rng.choice(workers, 3 + n % 2, replace=False)):
            heard = said if place < 2 else np.delete(said, place)
            rows.append((f"{n:03}", f"p{worker}", " ".join(heard), " ".join(said)))
    return pd.DataFrame(rows, columns=["id", "worker", "text", "label"])


def fuse(source, **options):
    return harness.fuse(source, **{"fusion": "rover", "leaderboard": None, **options})


def errors(table):
    return {(row["fusion"], row["condition"]): row["errors"] for row in table.to_pylist()}
