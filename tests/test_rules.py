"""Each rule against its equation, written literally in float64."""

import random
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import expit, logsumexp, softmax
from scipy.stats import entropy, rankdata
from sklearn.linear_model import LogisticRegression
from support import all_paths, labelled_evidence, normalised, random_decoder, transition_score

from harness import Evidence, Examples, FusionRule, Setting, StreamEvidence, UserError, get_plugin
from harness.registry.discovery import Registry


def rule(spec):
    return get_plugin(spec, FusionRule)


def simplex(streams, steps):
    return [np.array(c) / (steps - 1) for c in product(range(steps), repeat=streams) if sum(c) == steps - 1]


def subsets(scores, size):
    return [sum(chosen) for chosen in combinations(scores, size)]


def mwsp(scores, steps=6):
    return np.max([normalised(np.tensordot(w, scores, 1)) for w in simplex(len(scores), steps)], axis=0)


def msp(scores):
    return np.max([normalised(s) for n in range(1, len(scores) + 1) for s in subsets(scores, n)], axis=0)


def pum(scores):
    return np.max([normalised(logsumexp(subsets(scores, n), axis=0)) for n in range(1, len(scores) + 1)], axis=0)


def inverse_entropy(scores):
    posteriors = softmax(scores, axis=-1)
    trust = 1 / entropy(posteriors, axis=-1, keepdims=True)
    return np.log((trust / trust.sum(axis=0) * posteriors).sum(axis=0))


def dempster_shafer(scores):
    posteriors = softmax(scores, axis=-1)
    alpha = np.sqrt(1 - entropy(posteriors, axis=-1, keepdims=True) / np.log(scores.shape[-1]))
    # A state gets the mass of every choice of "this state" or "anything" by the streams, bar all "anything".
    choices = [c for c in product([True, False], repeat=len(scores)) if any(c)]
    terms = [
        [a * p if names else 1 - a + 0 * p for names, a, p in zip(c, alpha, posteriors, strict=True)] for c in choices
    ]
    return np.log(np.prod(terms, axis=1).sum(axis=0))


def reliability_ratio(scores):
    spread = (scores.max(axis=-1, keepdims=True) - scores).sum(axis=-1, keepdims=True) / (scores.shape[-1] - 1)
    return (spread / spread.sum(axis=0) * scores).sum(axis=0)


LITERAL = {
    "product": lambda s: s.sum(axis=0),
    "fixed": lambda s: s.mean(axis=0),
    "fixed:weight=0.7": lambda s: 0.7 * s[0] + 0.3 * s[1:].mean(axis=0),
    "mwsp": mwsp,
    "mwsp:weights=3": lambda s: mwsp(s, 3),
    "msp": msp,
    "pum": pum,
    "sum": lambda s: np.log(softmax(s, axis=-1).sum(axis=0)),
    "max": lambda s: normalised(s).max(axis=0),
    "min": lambda s: normalised(s).min(axis=0),
    "inverse-entropy": inverse_entropy,
    "dempster-shafer": dempster_shafer,
    "rr": reliability_ratio,
}


@pytest.mark.parametrize("spec", LITERAL)
@pytest.mark.parametrize("streams", [2, 3])
@pytest.mark.parametrize(("offset", "tolerance"), [(-40, 1e-3), (-10_000, 1e-2)])
def test_a_rule_agrees_with_its_equation(spec, streams, offset, tolerance):
    scores = np.random.default_rng(streams).normal(offset, 3, (streams, 40, 37)).astype(np.float32)
    np.testing.assert_allclose(rule(spec)(*scores), LITERAL[spec](scores.astype(float)), atol=tolerance, rtol=0)


def test_msp_is_not_mwsp_with_three_weights():
    scores = np.random.default_rng(0).normal(0, 3, (2, 40, 10))
    assert np.abs(rule("msp")(*scores) - rule("mwsp:weights=3")(*scores)).max() > 0.1


def test_per_dimension_applies_equation_4():
    rng = np.random.default_rng(0)
    plain, _ = labelled_evidence(rng)
    frames, decoder = plain.frame_scores, plain.decoder
    streams = [StreamEvidence(str(d), np.zeros((len(s), d)), s, decoder) for d, s in zip((33, 30), frames, strict=True)]
    expected = decoder.decode(frames[0] / 33 + frames[1] / 30)
    np.testing.assert_allclose(rule("product:per_dimension=true").score(Evidence(streams)), expected, rtol=1e-5)


def test_borda_counts_ranks_and_shares_ties():
    scores = np.random.default_rng(0).integers(0, 4, (3, 50, 6)).astype(float)
    expected = (rankdata(scores, axis=-1) - 1).sum(axis=0) + 0.25 * softmax(scores, axis=-1).mean(axis=0)
    np.testing.assert_allclose(rule("borda")(*scores), expected, atol=1e-5)


def test_rr_weighs_flat_streams_equally_and_clips_the_multiplied_weight():
    np.testing.assert_allclose(rule("rr")([[2, 2]], [[4, 4]]), [[3, 3]])
    np.testing.assert_allclose(rule("rr:multiplier=9")([[0, 1]], [[1, 0]]), [[0, 1]])
    np.testing.assert_allclose(rule("rr:multiplier=0.5")([[0, 1]], [[1, 0]]), [[0.75, 0.25]])


def test_mwsp_reports_the_weights_along_the_best_path():
    evidence, _ = labelled_evidence(np.random.default_rng(0), tokens=8)
    scores, decoder, counts = evidence.frame_scores.astype(float), evidence.decoder, np.zeros(6)
    posteriors = np.array([normalised(w * scores[0] + (1 - w) * scores[1]) for w in np.linspace(0, 1, 6)])
    for start, length in zip(decoder.bounds, decoder.lengths, strict=False):
        frames = np.arange(start, start + length)
        _, columns = max(
            (
                posteriors.max(axis=0)[frames, 3 * w + p].sum()
                + transition_score(p, decoder.stay[w], decoder.leave[w]),
                tuple(3 * w + p),
            )
            for w in range(4)
            for p in all_paths(length, 3)
        )
        np.add.at(counts, posteriors[:, frames, columns].argmax(axis=0), 1)
    assert rule("mwsp").diagnose(evidence) == dict(
        zip(["w=0", "w=0.2", "w=0.4", "w=0.6", "w=0.8", "w=1"], counts, strict=True)
    )


@pytest.mark.parametrize("drift", [0, 1, 2])
def test_the_product_hmm_agrees_with_brute_force_over_pairs_of_paths(drift):
    rng = np.random.default_rng(drift)
    decoder = random_decoder(rng, tokens=3, words=2, longest=8)
    evidence = Evidence.from_scores(rng.normal(0, 3, (2, decoder.bounds[-1], 8)), decoder)
    found = rule(f"product-hmm:drift={drift}:weight=0.7").score(evidence)
    for token, word in np.ndindex(3, 2):
        frames = np.arange(decoder.bounds[token], decoder.bounds[token + 1])
        paths = list(all_paths(len(frames), 4))
        audio, video = (
            np.array(
                [
                    s[frames, 4 * word + p].sum() + transition_score(p, decoder.stay[word], decoder.leave[word])
                    for p in paths
                ]
            )
            for s in evidence.frame_scores
        )
        allowed = np.abs(np.array(paths)[:, None] - paths).max(axis=-1) <= drift
        assert found[token, word] == pytest.approx((0.7 * audio[:, None] + 0.3 * video)[allowed].max(), abs=1e-4)


def errors(fitted, batches):
    return sum((fitted.score(evidence).argmax(axis=1) != labels).sum() for evidence, labels in batches)


@pytest.mark.parametrize("spec", ["oracle", "fixed-fit"])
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


def items(rng, count=600, classes=6):
    """The first stream's sharpness tells how good it is."""
    labels, sharpness = rng.integers(classes, size=count), rng.uniform(0, 3, (count, 1))
    truth = np.eye(classes)[labels]
    return np.array([sharpness * truth + rng.normal(size=truth.shape), truth + rng.normal(size=truth.shape)]), labels


def test_stacking_agrees_with_scikit_learn():
    scores, labels = items(np.random.default_rng(0))
    fitted = rule("stacking:penalty=0.01").fit(Examples([(Evidence.from_scores(scores), labels)]))
    centred = scores - scores.mean(axis=-1, keepdims=True)
    inputs = np.column_stack([*(stream / stream.std() for stream in centred), np.ones(len(labels))])
    peer = LogisticRegression(C=1 / (0.01 * len(labels)), fit_intercept=False, tol=1e-8).fit(inputs, labels)
    np.testing.assert_allclose(softmax(fitted(*scores), axis=1), peer.predict_proba(inputs), atol=5e-3)


def test_dispersion_agrees_with_a_literal_sigmoid_fitted_by_scipy():
    scores, labels = items(np.random.default_rng(0))
    top = -np.sort(-scores, axis=-1)[..., :5]
    difference = np.mean([top[..., 0] - top[..., n] for n in range(1, 5)], axis=0)
    dispersion = np.mean([top[..., n] - top[..., m] for n, m in combinations(range(5), 2)], axis=0)
    indicators = np.vstack([difference, dispersion]).T
    inputs = np.column_stack([(indicators - indicators.mean(axis=0)) / indicators.std(axis=0), np.ones(len(labels))])

    def fused(slopes):
        weight = expit(inputs @ slopes)[:, None]
        return normalised(weight * scores[0] + (1 - weight) * scores[1])

    best = minimize(lambda a: 1e-4 * a @ a / 4 - fused(a)[np.arange(len(labels)), labels].mean(), np.zeros(5)).x
    fitted = rule("dispersion").fit(Examples([(Evidence.from_scores(scores), labels)]))
    np.testing.assert_allclose(np.exp(normalised(fitted(*scores))), np.exp(fused(best)), atol=0.02)


def test_the_reliability_map_agrees_with_its_formula():
    scores, labels = items(np.random.default_rng(0))
    expected = np.zeros(scores.shape[1:])
    for stream in scores:
        entropies, right = entropy(softmax(stream, axis=1), axis=1), stream.argmax(axis=1) == labels
        bins = np.argsort(entropies).reshape(8, -1)
        accuracy = (right[bins].sum(axis=1) + 1) / (bins.shape[1] + 2)
        weights = np.maximum(np.log(5 * accuracy / (1 - accuracy)), 1e-3)
        expected += np.interp(entropies, entropies[bins].mean(axis=1), weights)[:, None] * stream
    fitted = rule("reliability-map").fit(Examples([(Evidence.from_scores(scores), labels)]))
    np.testing.assert_allclose(fitted(*scores), expected, atol=1e-3)


def test_the_gate_undoes_a_confusion_that_no_weighting_can():
    def batch(seed):
        evidence, labels = labelled_evidence(np.random.default_rng(seed), 200, strengths=(2, 0.1, 0.1))
        swapped = evidence.frame_scores.copy()
        swapped[0] = np.roll(swapped[0], 3, axis=1)  # the good stream always names the next word
        return Evidence.from_scores(swapped, evidence.decoder), labels

    training, test = Examples([batch(0), batch(1)]), [batch(2)]
    assert errors(rule("gate").fit(training), test) < 10
    assert errors(rule("gate:recalibrate=false").fit(training), test) > 80


def test_the_gate_ignores_a_stream_that_is_stuck():
    rng = np.random.default_rng(0)
    fitted = rule("gate").fit(Examples([labelled_evidence(rng, 200, strengths=(1, 2)) for _ in range(2)]))
    evidence, labels = labelled_evidence(rng, 200, strengths=(1, 2))
    stuck = Evidence.from_scores(
        [evidence.frame_scores[0], evidence.frame_scores[1, :1] * np.ones((evidence.decoder.bounds[-1], 1))],
        evidence.decoder,
    )
    alone = (evidence.word_scores[0].argmax(axis=1) != labels).sum()
    assert errors(fitted, [(stuck, labels)]) <= alone + 5 < errors(rule("product"), [(stuck, labels)])


def test_the_gates_gradient_agrees_with_finite_differences():
    from harness_plugins.fusion.gate import _gated

    rng = np.random.default_rng(0)
    experts, inputs, weights, upstream, step = (rng.normal(size=s) for s in [(9, 4, 5), (9, 3), (3, 9), (9, 5), (3, 9)])
    change = (
        _gated(experts, inputs, weights + 1e-6 * step)[0] - _gated(experts, inputs, weights - 1e-6 * step)[0]
    ) / 2e-6
    assert (_gated(experts, inputs, weights)[1](upstream) * step).sum() == pytest.approx((change * upstream).sum())


def test_a_rule_that_must_be_fitted_says_so():
    with pytest.raises(UserError, match="fit"):
        rule("gate")([[0, 1]], [[1, 0]])


BLIND = [
    r
    for r in (p() for p in Registry().of_kind(FusionRule))
    if r.knows() == "blind" and not r.objection(Setting(("a", "b"), hmm=False))
]
SCORES = st.builds(
    lambda seed, streams, classes, spread: np.random.default_rng(seed).normal(-50, spread, (streams, 6, classes)),
    st.integers(0, 1000),
    st.integers(2, 4),
    st.integers(2, 20),
    st.sampled_from([0.3, 3, 10]),
)


@given(st.sampled_from(BLIND), SCORES)
def test_blind_rules_treat_streams_and_classes_alike(blind, scores):
    np.testing.assert_allclose(blind(*scores[::-1, :, ::-1])[:, ::-1], blind(*scores), atol=2e-3, rtol=1e-3)


@given(st.sampled_from(BLIND), SCORES)
def test_blind_rules_follow_streams_that_agree_and_ignore_a_flat_one(blind, scores):
    best = scores[0].argmax(axis=1).tolist()
    assert blind(*[scores[0]] * len(scores)).argmax(axis=1).tolist() == best
    assert blind(scores[0], np.full_like(scores[0], -50)).argmax(axis=1).tolist() == best


@given(st.sampled_from(BLIND), SCORES, st.floats(0, 1))
def test_minus_infinity_never_becomes_nan(blind, scores, share):
    scores[np.random.default_rng(0).random(scores.shape) < share] = -np.inf
    assert np.isfinite(blind(*scores)).all()
