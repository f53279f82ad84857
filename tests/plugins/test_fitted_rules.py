"""Each fitted rule against its formula or a peer."""

import random
from itertools import combinations

import numpy as np
import pytest
from rule_support import errors, items, rule
from scipy.optimize import minimize
from scipy.special import expit, softmax
from scipy.stats import entropy
from sklearn.linear_model import LogisticRegression
from support import labelled_evidence, normalised

from harness import Evidence, Examples, UserError, fuse


@pytest.mark.parametrize("spec", ["oracle", "fixed-fit:rescale=false"])
def test_the_fitted_weight_is_the_best_of_the_grid(spec):
    rng = np.random.default_rng(0)
    batches = [labelled_evidence(rng, strengths=(0.3, 0.8)) for _ in range(3)]
    grid = [errors(rule(f"fixed:weight={w}"), batches) for w in np.linspace(0, 1, 21)]
    assert errors(rule(spec).fit(Examples(batches)), batches) == min(grid) < grid[10]


@pytest.mark.parametrize("seed", range(6))
def test_the_ga_reaches_the_optimum_of_an_exhaustive_search(seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(8, size=300)
    scores = (np.eye(8)[labels] * [[[0.6]], [[1.5]]] + rng.normal(size=(2, 300, 8))) * [[[4 ** (seed - 2)]], [[1]]]
    batches = [(Evidence.from_scores(scores), labels)]
    spread = (scores.max(axis=-1, keepdims=True) - scores).sum(axis=-1, keepdims=True)
    weights = np.minimum(np.logspace(-3, 1, 2000)[:, None, None] * spread[0] / spread.sum(axis=0), 1)
    exhaustive = ((weights * scores[0] + (1 - weights) * scores[1]).argmax(axis=-1) != labels).sum(axis=1).min()
    before = random.getstate()
    fitted = rule("ga-rr").fit(Examples(batches, seed))
    assert errors(fitted, batches) <= exhaustive
    assert random.getstate() == before
    assert rule("ga-rr").fit(Examples(batches, seed)).multiplier == fitted.multiplier


def scaled_gaps(scores):
    gaps = scores.max(axis=-1, keepdims=True) - scores
    return np.array([own / np.median(own[own > 0]) for own in gaps])


def test_stacking_agrees_with_scikit_learn():
    scores, labels = items(np.random.default_rng(0))
    fitted = rule("stacking:penalty=1e-5").fit(Examples([(Evidence.from_scores(scores), labels)]))
    logs = np.log1p(4 * scaled_gaps(scores))
    inputs = np.column_stack([*(logs.mean(axis=-1, keepdims=True) - logs), np.ones(len(labels))])
    peer = LogisticRegression(alpha=1e-5 * len(labels), fit_intercept=False, tol=1e-8).fit(inputs, labels)
    np.testing.assert_allclose(softmax(fitted(*scores), axis=1), peer.predict_proba(inputs), atol=0.03)


def test_dispersion_agrees_with_a_literal_sigmoid_fitted_by_scipy():
    given, labels = items(np.random.default_rng(0))
    fitted = rule("dispersion").fit(Examples([(Evidence.from_scores(given), labels)]))
    scores = -np.minimum(scaled_gaps(given), 3)
    top = -np.sort(-scores, axis=-1)[..., :5]
    difference = np.mean([top[..., 0] - top[..., n] for n in range(1, 5)], axis=0)
    dispersion = np.mean([top[..., n] - top[..., m] for n, m in combinations(range(5), 2)], axis=0)
    indicators = np.vstack([difference, dispersion]).T
    indicators = np.clip(indicators, *np.quantile(indicators, [0.005, 0.995], axis=0))
    inputs = (indicators - indicators.mean(axis=0)) / indicators.std(axis=0)

    def fused(a):
        weight = expit(inputs @ a[:4] + a[4])[:, None]
        return normalised(np.exp(a[5]) * (weight * scores[0] + (1 - weight) * scores[1]))

    def loss(a):
        return fitted.penalty * a[:4] @ a[:4] / 4 - fused(a)[np.arange(len(labels)), labels].mean()

    np.testing.assert_allclose(softmax(fitted(*given), axis=1), np.exp(fused(minimize(loss, np.zeros(6)).x)), atol=0.02)


def test_the_reliability_map_agrees_with_its_formula():
    scores, labels = items(np.random.default_rng(0))
    expected = np.zeros(scores.shape[1:])
    for gaps in scaled_gaps(scores):
        entropies, right = entropy(softmax(-5 * gaps, axis=1), axis=1), gaps.argmin(axis=1) == labels
        bins = np.argsort(entropies).reshape(8, -1)
        accuracy = (right[bins].sum(axis=1) + 1) / (bins.shape[1] + 2)
        weights = np.maximum(np.log(5 * accuracy / (1 - accuracy)), 1e-3)
        expected -= np.interp(entropies, entropies[bins].mean(axis=1), weights)[:, None] * np.minimum(gaps, 2)
    fitted = rule("reliability-map:bins=8").fit(Examples([(Evidence.from_scores(scores), labels)]))
    np.testing.assert_allclose(fitted(*scores), expected, atol=2e-3)


@pytest.mark.parametrize("spec", ["stacking", "dispersion", "reliability-map", "fixed-fit", "gate"])
def test_a_fitted_rule_withstands_a_streams_scale_and_outliers(spec):
    (scores, labels), (test, truth) = (items(np.random.default_rng(seed)) for seed in (0, 1))
    scores[0] *= 1000
    test[0] *= 1000
    scores[1, :6] *= 1e4
    fitted = rule(spec).fit(Examples([(Evidence.from_scores(scores), labels)]))
    assert (fitted(*test).argmax(axis=1) != truth).mean() < min((own.argmax(axis=1) != truth).mean() for own in test)


def test_a_fitted_rule_matches_streams_by_name_and_is_marked_in_a_run():
    scores, labels = items(np.random.default_rng(0))
    named = {"a": scores[0], "b": scores[1]}
    fitted = rule("stacking").fit(Examples([(Evidence.from_scores(named), labels)]))
    np.testing.assert_array_equal(fitted(b=scores[1], a=scores[0]), fitted(**named))
    with pytest.raises(UserError, match="fitted on the streams a, b"):
        fitted(scores[0])
    assert fuse(named, labels, fusion=fitted, leaderboard=None)["knowledge"][-1].as_py() == "prefitted"


def test_a_rule_that_must_be_fitted_says_so():
    with pytest.raises(UserError, match="fit"):
        rule("gate")([[0, 1]], [[1, 0]])
