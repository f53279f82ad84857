"""Each rule against its equation, written literally in float64."""

from itertools import combinations, product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rule_support import rule
from scipy.special import logsumexp, softmax
from scipy.stats import entropy, rankdata
from support import all_paths, labelled_evidence, normalised, random_decoder, transition_score

import harness
from harness import Evidence, FusionRule, Setting, StreamEvidence
from harness.interfaces.rule_calls import why_unsuitable
from harness.registry.discovery import Registry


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


def opinions(scores):
    evidence = np.logaddexp(0, scores - scores.mean(axis=-1, keepdims=True))
    strength = evidence.sum(axis=-1, keepdims=True) + scores.shape[-1]
    return list(zip(evidence / strength, scores.shape[-1] / strength, strict=True))


def tmc(scores):
    (b, u), *rest = opinions(scores)
    for b2, u2 in rest:
        conflict = (b.sum(axis=-1) * b2.sum(axis=-1) - (b * b2).sum(axis=-1))[:, None]
        b, u = (b * b2 + b * u2 + b2 * u) / (1 - conflict), u * u2 / (1 - conflict)
    return np.log1p(b / u)


def ecml(scores):
    (b, u), *rest = opinions(scores)
    for b2, u2 in rest:
        b, u = (b * u2 + b2 * u) / (u + u2), 2 * u * u2 / (u + u2)
    return np.log1p(scores.shape[-1] * b / u)


def mean_evidence(scores):
    beliefs, doubts = map(np.array, zip(*opinions(scores), strict=True))
    others = doubts.prod(axis=0) / doubts
    belief, doubt = (beliefs * others).sum(axis=0), len(scores) * doubts.prod(axis=0)
    return np.log1p(scores.shape[-1] * belief / doubt)


def qmf(scores):
    logits = scores - scores.mean(axis=-1, keepdims=True)
    return (logsumexp(logits, axis=-1, keepdims=True) / 10 * logits).sum(axis=0)


LITERAL = {
    "tmc": tmc,
    "ecml": ecml,
    "mean-evidence": mean_evidence,
    "qmf": qmf,
    "median": lambda s: np.log(np.median(softmax(s, axis=-1), axis=0)),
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


BLIND = [
    r
    for r in (p() for p in Registry().of_kind(FusionRule))
    if r.knows() == "blind" and not why_unsuitable(r, Setting(("a", "b"), hmm=False))
]


SCORES = st.builds(
    lambda seed, streams, classes, spread: np.random.default_rng(seed).normal(-50, spread, (streams, 6, classes)),
    st.integers(0, 1000),
    st.integers(2, 4),
    st.integers(2, 20),
    st.sampled_from([0.3, 3, 10]),
)


@given(st.sampled_from([r for r in BLIND if r.name != "ecml"]), SCORES)  # its last view counts for half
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


def test_qmf_refuses_log_probabilities_as_logits():
    logits = np.random.default_rng(0).normal(size=(2, 5, 3))
    assert rule("qmf:centre=false")(*logits).shape == (5, 3)
    with pytest.raises(harness.UserError, match="log probabilities"):
        rule("qmf:centre=false")(*normalised(logits))


def test_every_ranking_says_what_a_borrowed_name_stands_for(bench):
    labels = np.arange(40) % 2
    scores = {name: np.eye(2)[labels] + np.random.default_rng(n).normal(size=(40, 2)) for n, name in enumerate("ab")}
    harness.fuse(scores, labels, fusion="product,tmc,ecml,qmf,mean-evidence")
    bench("report", "--out", "page.html")
    commands = ("show", "show --overall --leaderboard leaderboards", "show --format latex", "compare ecml product")
    for text in (*(bench(*command.split()).out for command in commands), Path("page.html").read_text()):
        assert "formula on centred scores, without the" in " ".join(text.split())
