"""Fuses two scikit-learn classifiers that each see half of a handwritten digit.

The data ships with scikit-learn: the UCI optical digits of E. Alpaydin and C. Kaynak. The models train on
clean images, and their scores go to `digit-scores.csv` for `bench fuse`.
"""

import csv
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

digits, rng = load_digits(), np.random.default_rng(0)
halves = {"top": digits.data[:, :32] / 16, "bottom": digits.data[:, 32:] / 16}
train, dev, test = np.split(rng.permutation(len(digits.target)), [700, 1100])
models = {
    name: LogisticRegression(alpha=0.1, max_iter=1000).fit(x[train], digits.target[train]) for name, x in halves.items()
}

with Path("digit-scores.csv").open("w", newline="") as file:
    table = csv.writer(file)
    table.writerow(["id", "label", "stream", "condition", "split", *range(10)])
    for condition in ("clean", "noisy top", "noisy bottom"):
        for stream, pixels in halves.items():
            seen = pixels + rng.normal(0, 0.6, pixels.shape) * (stream in condition)
            logits = models[stream].decision_function(seen).round(4)
            for split, items in (("dev", dev), ("test", test)):
                table.writerows([item, digits.target[item], stream, condition, split, *logits[item]] for item in items)
