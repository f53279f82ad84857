"""Errors of `gate` and `adapt` on pools that are small, lopsided or mixed, through saved models."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import stats

import harness
from harness import Array, Corpus

RULES = ("gate", "adapt")
TESTED_ITEMS = 1000

type Views = dict[str, Array]


class Comparison(NamedTuple):
    """Errors in per cent."""

    gate: float
    adapt: float
    margin: float
    """Half of the 95% interval of their difference, paired by item."""


def read_halves(name: str, path: Path) -> list[tuple[Views, Array]]:
    """The views and labels to fit on, and those to test on. Where there are subjects, none is in both."""
    corpus = harness.get_plugin({"name": name, "path": path}, Corpus)
    recordings = list(corpus.recordings())
    signals = [corpus.load(recording) for recording in recordings]
    views = {stream: np.array([item[stream].values for item in signals]).squeeze() for stream in signals[0]}
    labels = np.array([recording.tokens[0].word for recording in recordings])
    subjects, units = np.unique([recording.speaker for recording in recordings], return_inverse=True)
    if len(subjects) == 1:
        units = np.arange(len(recordings))
    return [(taken(views, half), labels[half]) for half in (units % 2 == 0, units % 2 == 1)]


def taken(views: Views, items: Array) -> Views:
    return {stream: values[items] for stream, values in views.items()}


def with_fault(views: Views, rng: np.random.Generator) -> Views:
    """Every second stream gets a fixed offset and noise, each as large as its spread."""
    faulty = dict(views)
    for stream in list(views)[::2]:
        values = views[stream]
        spread = values.reshape(-1, values.shape[-1]).std(axis=0)
        faulty[stream] = values + spread * (rng.normal(size=spread.shape) + rng.normal(size=values.shape))
    return faulty


def pools_of(labels: Array, rng: np.random.Generator) -> dict[str, list[Array]]:
    shuffled = rng.permutation(len(labels))[:TESTED_ITEMS]
    classes = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    lopsided = [np.union1d(items, rng.choice(len(labels), len(items) // 9, replace=False)) for items in classes]
    return {
        "10 items": np.split(shuffled, TESTED_ITEMS // 10),
        "50 items": np.split(shuffled, TESTED_ITEMS // 50),
        "One class": classes,
        "90% of one class": lopsided,
    }


def errors(name: str, path: Path) -> dict[tuple[str, str], Comparison]:
    """By kind of pool, and by whether the data are clean or faulty."""
    rng = np.random.default_rng(1)
    (training, training_labels), (clean, labels) = read_halves(name, path)
    models = [harness.fit(corpus=training | {"labels": training_labels}, fusion=rule, seed=1) for rule in RULES]
    faulty = with_fault(clean, rng)

    def compare(views: Views, pools: list[Array]) -> Comparison:
        truth = labels[np.concatenate(pools)]
        decided = (np.concatenate([model.predict(taken(views, pool)) for pool in pools]) for model in models)
        gate, adapt = (100.0 * (answers != truth) for answers in decided)
        return Comparison(gate.mean(), adapt.mean(), stats.t.ppf(0.975, len(truth) - 1) * stats.sem(adapt - gate))

    comparisons = {
        (kind, state): compare(views, pools)
        for kind, pools in pools_of(labels, rng).items()
        for state, views in (("clean", clean), ("faulty", faulty))
    }
    hit = rng.random(len(labels)) < 0.5
    mixed = {stream: values.copy() for stream, values in faulty.items()}
    for stream, values in mixed.items():
        values[~hit] = clean[stream][~hit]
    return comparisons | {("The whole half", "half faulty"): compare(mixed, [np.arange(len(labels))])}
