import numpy as np
import pytest
from harness_plugins.fusion.gate.pooling import Pooling, pool_sizes
from rule_support import errors, items, rule
from support import labelled_evidence

from harness import Decoder, Evidence, Examples


def test_the_gate_outvotes_a_stream_that_is_confident_and_wrong():
    def batch(seed):
        rng = np.random.default_rng(seed)
        labels = rng.integers(6, size=800)
        scores = 3 * np.eye(6)[labels] + rng.normal(size=(4, 800, 6))
        scores[rng.integers(4, size=800), np.arange(800)] = 12 * np.eye(6)[rng.integers(6, size=800)] + rng.normal(
            size=(800, 6)
        )
        return Evidence.from_scores(scores), labels

    test = [batch(1)]
    assert errors(rule("gate").fit(Examples([batch(0)])), test) < 20 < errors(rule("mwsp"), test) / 10


def test_with_few_examples_the_gate_stays_near_the_product():
    (scores, labels), (test, truth) = items(np.random.default_rng(0), 12), items(np.random.default_rng(1))
    fitted, batches = (
        rule("gate").fit(Examples([(Evidence.from_scores(scores), labels)])),
        [(Evidence.from_scores(test), truth)],
    )
    assert errors(fitted, batches) < 1.25 * errors(rule("product"), batches)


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
    from harness_plugins.fusion.gate.weigher import _weighed

    rng = np.random.default_rng(0)
    experts, inputs, weights, upstream, step = (rng.normal(size=s) for s in [(9, 4, 5), (9, 3), (3, 9), (9, 5), (3, 9)])
    design = experts, inputs / 2, rng.random((9, 4)), rng.random((9, 4))
    change = (_weighed(weights + 1e-6 * step, *design)[0] - _weighed(weights - 1e-6 * step, *design)[0]) / 2e-6
    assert (_weighed(weights, *design)[1](upstream) * step).sum() == pytest.approx((change * upstream).sum())


def test_long_tokens_are_pooled_to_three_frames_for_each_state():
    moves = np.log(np.full((2, 4, 2), 0.5))
    scores = np.random.default_rng(0).normal(size=(2, 26 + 24 + 5, 8))
    fine = Evidence.from_scores(scores, Decoder([26, 24, 5], *moves))
    pooled = Pooling(pool_sizes(fine))(fine)
    assert pooled.decoder.lengths.tolist() == [6, 6, 2]
    assert pooled.frame_scores[:, 6:12] == pytest.approx(scores[:, 26:50].reshape(2, 6, 4, 8).sum(axis=2), abs=1e-5)


def test_the_gate_learns_from_long_tokens():
    def batch(seed):
        rng = np.random.default_rng(seed)
        labels, decoder = (
            rng.integers(3, size=150),
            Decoder(rng.integers(30, 50, 150), *np.log(np.full((2, 3, 2), 0.5))),
        )
        own = np.repeat(labels, decoder.lengths)[:, None] == np.arange(6) // 2
        return Evidence.from_scores([own + rng.normal(size=own.shape), rng.normal(0, 30, own.shape)], decoder), labels

    fitted, test = rule("gate").fit(Examples([batch(0)])), [batch(1)]
    assert min(fitted.pools) > 1
    assert errors(fitted, test) < 8 < errors(rule("product"), test) / 5


def test_with_one_stream_left_the_gate_does_about_as_well_as_that_stream():
    def batch(seed, turn):
        rng = np.random.default_rng(seed)
        labels = rng.integers(6, size=600)
        scores = 4 * np.eye(6)[labels] + rng.normal(size=(2, 600, 6))
        return np.stack([np.roll(scores[0], turn, axis=1), scores[1]]), labels

    (scores, labels), (test, truths) = batch(0, turn=1), batch(1, turn=0)  # it learns a correction that no longer holds
    fitted = rule("gate").fit(Examples([(Evidence.from_scores(scores), labels)]))
    test[1] = 0
    assert errors(fitted, [(Evidence.from_scores(test), truths)]) < 60
