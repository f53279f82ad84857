"""The protocol of Xu et al. 2024, for a corpus of views."""

from collections.abc import Mapping
from statistics import fmean, stdev
from typing import Any

import numpy as np
from pydantic import Field

import harness
from harness import Array, Claim, Corpus, Findings, Frames, Recording, Reproduction, Runner, UserError

from .claims import verdict
from .plots import bars

RULES = ("gate", "stacking", "product", "sum", "median", "tmc", "ecml", "qmf", "mean-evidence")
HANDWRITTEN_DIMENSIONS = [6, 47, 64, 76, 216, 240]
TESTED, NOISY, CONFLICTING, DEVIATION = 0.2, 0.1, 0.4, 0.5
PUBLISHED = {
    "clean": {"TMC": 1.49, "ETMC": 1.25, "ECML": 1.28, "QMF": 1.28, "PDF": 1.60, "FUML": 0.80, "ECML, own": 0.60},
    "conflicting": {"TMC": 7.24, "ETMC": 6.15, "ECML": 5.48, "QMF": 2.48, "PDF": 5.65, "FUML": 1.22},
}
"""Errors in per cent on `mfeat`: from tables 2 and 3 of the FUML paper (ICML 2025), and from ECML's own paper."""


class Ecml2024Experiments(Reproduction):
    """Clean and conflicting test sets as in Xu et al., AAAI 2024. Only `mfeat` has published figures beside it.

    Each view is scaled to [0, 1], and a random fifth of the items is tested. In the conflicting set, 10% get
    Gaussian noise in any number of views short of all, and 40% have one view replaced by that of the next class's
    first item. Fitted rules learn on `core`, whose conflicts are random, so they can't learn that pattern.
    """

    name = "ecml2024"

    splits: int = Field(default=10, ge=2, le=100, description="Random splits.")

    def reproduce(self, run: Runner) -> Findings:
        views, labels = _scaled_views(run.corpus)
        # An item that the data hold twice stays on one side of the split.
        _, firsts, copy_of = np.unique(np.hstack(list(views.values())), axis=0, return_index=True, return_inverse=True)
        originals = firsts[copy_of]
        errors: dict[str, dict[str, list[float]]] = {kind: {rule: [] for rule in RULES} for kind in PUBLISHED}
        for number in range(self.splits):
            rng = np.random.default_rng(number)
            tested = (rng.permutation(len(labels)) < TESTED * len(labels))[originals]
            spoiled = _conflicting({name: view[tested] for name, view in views.items()}, labels[tested], rng)
            # Both test sets share one run, and so its models and fits.
            arrays = {name: np.concatenate([view, spoiled[name]]) for name, view in views.items()}
            parts = [*np.where(tested, "test", "train"), *["test"] * tested.sum()]
            ids = [f"{'clean' if row < len(labels) else 'conflicting'}/{row}" for row in range(len(parts))]
            corpus = arrays | {"labels": np.append(labels, labels[tested]), "split": parts, "id": ids}
            card = harness.Scorecard.of(run(corpus=corpus, fusion=",".join(RULES), leaderboard=None))
            kinds = np.array([name.partition("/")[0] for name in card.test_set.tokens.field("id").to_pylist()])
            for kind, rule in ((kind, rule) for kind in PUBLISHED for rule in RULES):
                errors[kind][rule].append(100 * float(card.token_errors(rule, "clean")[kinds == kind].mean()))
        ours = {kind: {rule: _interval(rates) for rule, rates in own.items()} for kind, own in errors.items()}
        figures = {
            kind: bars(f"The {kind} test sets, over {self.splits} splits", "Rule", "Errors (%)", own)
            for kind, own in ours.items()
        }
        is_handwritten = _is_handwritten(views, labels)
        claims = [_claim(kind, ours[kind]) for kind in ours] if is_handwritten else []
        protocol = f"{self.splits} random 80/20 splits. Figures are mean error rates, with 95% intervals"
        protocol += ". tmc, ecml and qmf are the papers' formulas on centred scores, without their training"
        if not is_handwritten:
            protocol += ". The published figures are those of Handwritten, so there is none to compare with"
        rows = [{"method": r, "source": "this run", **{kind: own[r][0] for kind, own in ours.items()}} for r in RULES]
        rows += _published_rows() if is_handwritten else []
        return Findings(figures, {"errors": rows}, claims, protocol, published_on="Handwritten, which is mfeat")


def _is_handwritten(views: Mapping[str, Array], labels: Array) -> bool:
    sizes = sorted(view.shape[1] for view in views.values())
    return sizes == HANDWRITTEN_DIMENSIONS and np.bincount(labels).tolist() == [200] * 10


def _scaled_views(corpus: Corpus) -> tuple[dict[str, Array], Array]:
    items = [found for found in corpus.recordings() if isinstance(found, Recording)]
    if not items or not all(isinstance(s, Frames) and len(s) == 1 for s in corpus.load(items[0]).values()):
        raise UserError("ecml2024 needs a corpus of views. `bench corpus get mfeat` downloads the paper's.")
    signals = [corpus.load(item) for item in items]
    views = {name: np.concatenate([own[name].values for own in signals]) for name in signals[0]}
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


def _interval(rates: list[float]) -> tuple[float, float, float]:
    """Splits share items, so the variance is corrected as by Nadeau and Bengio 2003."""
    from scipy.special import stdtrit

    half = stdtrit(len(rates) - 1, 0.975) * stdev(rates) * (1 / len(rates) + TESTED / (1 - TESTED)) ** 0.5
    return fmean(rates), max(fmean(rates) - half, 0), fmean(rates) + half


def _published_rows() -> list[dict[str, Any]]:
    return [
        {"method": method, "source": "published", **{kind: own.get(method) for kind, own in PUBLISHED.items()}}
        for method in PUBLISHED["clean"]
    ]


def _claim(kind: str, ours: Mapping[str, tuple[float, float, float]]) -> Claim:
    (mean, low, high), best = ours[RULES[0]], min(PUBLISHED[kind].values())
    statement = f"On the {kind} test sets, `{RULES[0]}` makes fewer errors than the best published method"
    return Claim(statement, f"{best:.2f}%", f"{mean:.2f}% ({low:.2f} to {high:.2f})", verdict(high < best, low > best))
