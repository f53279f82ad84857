"""The `core` experiment on mfeat as a plain script on scikit-learn. A view that nothing hits is scored only once."""

from pathlib import Path

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from harness import Array

VIEWS = ("fou", "fac", "kar", "pix", "zer", "mor")
CONDITIONS = [(None, 0), (5, 6), (0, 1), (0, 3), (-10, 1), (-10, 3), (-10, "random"), (None, 1), (None, 2)]
"""The noise's SNR, or None for another item's view; and how many of each item's views are hit."""


def corrupted(view: Array, items: Array, snr: float | None, rng: np.random.Generator) -> Array:
    if snr is None:
        return view[rng.integers(len(view), size=len(items))]
    noise = rng.standard_normal((len(items), view.shape[1]), np.float32)
    return view[items] + noise * view.std(axis=0) * np.float32(10 ** (-snr / 20))


def experiment(folder: Path) -> float:
    """The mean error over the conditions, in per cent, of the sum of the views' scores."""
    views = [np.loadtxt(next(folder.rglob(f"mfeat-{name}")), np.float32) for name in VIEWS]
    labels, rng, errors = np.repeat(np.arange(10), 200), np.random.default_rng(0), 0
    for train, test in KFold(5, shuffle=True, random_state=0).split(labels):
        targets = np.eye(10, dtype=np.float32)[labels[train]]
        models = [
            make_pipeline(StandardScaler(), Nystroem(n_components=1024, random_state=0), RidgeCV((0.01, 0.1, 1)))
            for _ in views
        ]
        clean = [model.fit(view[train], targets).predict(view[test]) for model, view in zip(models, views, strict=True)]
        for snr, hits in CONDITIONS:
            counts = rng.integers(1, len(views), len(test)) if hits == "random" else hits
            scores, victims = np.array(clean), rng.random((len(views), len(test))).argsort(axis=0) < counts
            for of_view, model, view, hit in zip(scores, models, views, victims, strict=True):
                if hit.any():
                    of_view[hit] = model.predict(corrupted(view, test[hit], snr, rng))
            errors += int((scores.sum(axis=0).argmax(axis=1) != labels[test]).sum())
    return 100 * errors / len(labels) / len(CONDITIONS)
