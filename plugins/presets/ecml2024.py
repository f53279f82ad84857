"""The protocol of Xu et al. 2024, for a corpus of views."""

import re
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from itertools import product
from statistics import fmean, stdev
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

import harness
from harness import Array, Claim, Corpus, Findings, Frames, Recording, Reproduction, Runner, UserError

from ..recogniser.networks.extras import Device
from .claims import MARGIN, verdict
from .plots import bars

RULES = ("gate", "stacking", "product", "sum", "median", "tmc", "ecml", "qmf", "mean-evidence")
NETWORKS = ("ecml-net", "tmc-net")
KINDS = ("clean", "conflicting")
TESTED, NOISY, CONFLICTING, DEVIATION = 0.2, 0.1, 0.4, 0.5
OWN = "ECML, own"


class DataSet(NamedTuple):
    """One of the paper's data sets, which is recognised by its number of items and its views' widths."""

    name: str
    items: int
    widths: list[int]
    errors: dict[str, dict[str, float]]
    """Per cent, by kind of test set. `OWN` is from the paper's appendix, and the rest from tables 2 and 3 of the FUML
    paper (ICML 2025)."""


DATA_SETS = (
    DataSet(
        "Handwritten, which is mfeat",
        2000,
        [6, 47, 64, 76, 216, 240],
        {
            "clean": {"TMC": 1.49, "ETMC": 1.25, "ECML": 1.28, "QMF": 1.28, "PDF": 1.60, "FUML": 0.80, OWN: 0.60},
            "conflicting": {"TMC": 7.24, "ETMC": 6.15, "ECML": 5.48, "QMF": 2.48, "PDF": 5.65, "FUML": 1.22},
        },
    ),
    DataSet("Scene15", 4485, [20, 40, 59], {"clean": {OWN: 23.81}}),
    DataSet("PIE", 680, [256, 279, 484], {"clean": {OWN: 5.29}}),
)

Interval = tuple[float, float, float]
"""A mean, with its lower and upper bound."""


class Ecml2024Experiments(Reproduction):
    """Clean and conflicting test sets as in Xu et al., AAAI 2024. The paper's data sets get their published figures.

    Each view is scaled to [0, 1], and a random fifth of the items is tested. In the conflicting set, 10% get
    Gaussian noise in any number of views short of all, and 40% have one view replaced by that of the next class's
    first item. Fitted rules learn on `core`, whose conflicts are random, so they can't learn that pattern.
    `ecml-net` and `tmc-net` train on clean data, as in the papers, if PyTorch is installed.
    """

    name = "ecml2024"

    splits: int = Field(default=10, ge=2, le=100, description="Random splits.")
    epochs: int = Field(default=500, ge=0, description="Of the networks' training. 0 leaves them out.")
    device: Device = "cpu"

    def reproduce(self, run: Runner) -> Findings:
        views, labels = _scaled_views(run.corpus)
        errors: dict[str, dict[str, list[float]]] = {kind: {} for kind in KINDS}
        for number in range(self.splits):
            for kind, rule, rate in self._errors(run, _split(views, labels, np.random.default_rng(number))):
                errors[kind].setdefault(rule, []).append(rate)
        ours = {kind: {rule: _interval(rates) for rule, rates in errors[kind].items()} for kind in KINDS}
        figures = {
            kind: bars(f"The {kind} test sets, over {self.splits} splits", "Rule", "Errors (%)", intervals)
            for kind, intervals in ours.items()
        }
        rows = [
            {"method": rule, "source": "this run", **{kind: ours[kind][rule][0] for kind in KINDS}}
            for rule in ours["clean"]
        ]
        protocol = f"{self.splits} random 80/20 splits. Figures are mean error rates, with 95% intervals"
        protocol += ". tmc, ecml and qmf are the papers' formulas on centred scores, without their training"
        if NETWORKS[0] not in ours["clean"]:
            protocol += ". The papers' networks, which need PyTorch, were not trained"
        shape = len(labels), sorted(view.shape[1] for view in views.values())
        known = next((data_set for data_set in DATA_SETS if (data_set.items, data_set.widths) == shape), None)
        if known is None:
            return Findings(figures, {"errors": rows}, [], f"{protocol}. No figure is published for these data")
        claims = list(_claims(known, ours))
        return Findings(figures, {"errors": rows + _published_rows(known)}, claims, protocol, published_on=known.name)

    def _errors(self, run: Runner, corpus: dict[str, Any]) -> Iterator[tuple[str, str, float]]:
        """The error rate for each kind of test set and each rule."""
        tables = [run(corpus=corpus, fusion=",".join(RULES), leaderboard=None)]
        if self.epochs and find_spec("torch"):
            networks = ",".join(f"{name}:epochs={self.epochs}:device={self.device}" for name in NETWORKS)
            tables.append(run(corpus=corpus, fusion=networks, fit_noise="clean", leaderboard=None))
        for card in map(harness.Scorecard.of, tables):
            kinds = np.array([name.partition("/")[0] for name in card.test_set.tokens.field("id").to_pylist()])
            for rule, kind in product(card.rules, KINDS):
                if not card.rows[rule, "clean"]["baseline"]:
                    rate = 100 * float(card.token_errors(rule, "clean")[kinds == kind].mean())
                    yield kind, re.split("[:@]", rule)[0], rate


def _split(views: Mapping[str, Array], labels: Array, rng: np.random.Generator) -> dict[str, Any]:
    """A corpus whose test part comes twice, clean and conflicting, so that both share their models and fits."""
    # An item that the data hold twice stays on one side of the split.
    _, firsts, copy_of = np.unique(np.hstack(list(views.values())), axis=0, return_index=True, return_inverse=True)
    tested = (rng.permutation(len(labels)) < TESTED * len(labels))[firsts[copy_of]]
    spoiled = _conflicting({name: view[tested] for name, view in views.items()}, labels[tested], rng)
    arrays = {name: np.concatenate([view, spoiled[name]]) for name, view in views.items()}
    parts = [*np.where(tested, "test", "train"), *["test"] * tested.sum()]
    ids = [f"{'clean' if row < len(labels) else 'conflicting'}/{row}" for row in range(len(parts))]
    return arrays | {"labels": np.append(labels, labels[tested]), "split": parts, "id": ids}


def _scaled_views(corpus: Corpus) -> tuple[dict[str, Array], Array]:
    items = [entry for entry in corpus.recordings() if isinstance(entry, Recording)]
    if not items or not all(isinstance(s, Frames) and len(s) == 1 for s in corpus.load(items[0]).values()):
        raise UserError("ecml2024 needs a corpus of views. `bench corpus get mfeat` downloads the paper's.")
    signals = [corpus.load(item) for item in items]
    views = {name: np.concatenate([streams[name].values for streams in signals]) for name in signals[0]}
    scaled = {name: (v - v.min(axis=0)) / np.maximum(np.ptp(v, axis=0), 1e-30) for name, v in views.items()}
    return scaled, np.unique([item.tokens[0].word for item in items], return_inverse=True)[1]


def _conflicting(views: Mapping[str, Array], labels: Array, rng: np.random.Generator) -> dict[str, Array]:
    names, spoiled = list(views), {name: view.copy() for name, view in views.items()}
    classes, firsts = np.unique(labels, return_index=True)
    for item in rng.permutation(len(labels))[: int(CONFLICTING * len(labels))]:
        name = names[rng.integers(len(names))]
        spoiled[name][item] = views[name][firsts[(np.searchsorted(classes, labels[item]) + 1) % len(classes)]]
    for item in rng.permutation(len(labels))[: int(NOISY * len(labels))]:
        for name in rng.permutation(names)[: rng.integers(len(names))]:
            spoiled[name][item] += rng.normal(0, DEVIATION, views[name].shape[1])
    return spoiled


def _interval(rates: list[float]) -> Interval:
    """The mean with its 95% interval. Splits share items, so the variance is corrected (Nadeau and Bengio 2003)."""
    from scipy.special import stdtrit

    half = stdtrit(len(rates) - 1, 0.975) * stdev(rates) * (1 / len(rates) + TESTED / (1 - TESTED)) ** 0.5
    return fmean(rates), max(fmean(rates) - half, 0), fmean(rates) + half


def _published_rows(data: DataSet) -> list[dict[str, Any]]:
    return [
        {"method": method, "source": "published", **{kind: data.errors.get(kind, {}).get(method) for kind in KINDS}}
        for method in data.errors["clean"]
    ]


def _claims(data: DataSet, ours: Mapping[str, Mapping[str, Interval]]) -> Iterator[Claim]:
    def claim(statement: str, published: float, interval: Interval, holds: bool, fails: bool) -> Claim:
        measured = "{:.2f}% ({:.2f} to {:.2f})".format(*interval)
        return Claim(statement, f"{published:.2f}%", measured, verdict(holds, fails))

    for kind, published in data.errors.items():
        (_, low, high), best = ours[kind][RULES[0]], min(published.values())
        statement = f"On the {kind} test sets, `{RULES[0]}` makes fewer errors than the best published method"
        yield claim(statement, best, ours[kind][RULES[0]], high < best, low > best)
    if network := ours["clean"].get(NETWORKS[0]):
        (_, low, high), most = network, data.errors["clean"][OWN] + MARGIN
        statement = f"`{NETWORKS[0]}` makes at most {MARGIN:g} point more errors than its authors report"
        yield claim(statement, most - MARGIN, network, high <= most, low > most)
