import numpy as np
import pytest
from harness_plugins.fusion.min_entropy import least_entropy_weights
from rule_support import errors, rule
from scipy.special import softmax
from scipy.stats import entropy

from harness import Evidence, Examples

CLASSES = 5


def batch(seed, labels=None, confused=False):
    """If `confused`, the best of four streams names the next class instead, which no fit has met."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(CLASSES, size=600) if labels is None else np.asarray(labels)
    scores = np.reshape([3, 1.8, 1.8, 1.8], (4, 1, 1)) * np.eye(CLASSES)[labels] + rng.normal(
        size=(4, len(labels), CLASSES)
    )
    if confused:
        scores[0] = 0.6 * np.roll(scores[0], 1, axis=1)
    return Evidence.from_scores(scores), labels


@pytest.fixture(scope="module")
def adapt():
    return rule("adapt").fit(Examples([batch(0)]))


def test_adapt_undoes_a_confusion_that_it_never_met(adapt):
    test = [batch(1, confused=True)]
    assert errors(adapt, test) < 0.7 * errors(adapt.gate, test)


def test_with_one_item_adapt_decides_as_the_gate(adapt):
    evidence, _ = batch(1, confused=True)
    for token in range(20):
        assert adapt.score(evidence.take([token])).argmax() == adapt.gate.score(evidence.take([token])).argmax()


@pytest.mark.parametrize("confused", [False, True])
@pytest.mark.parametrize(
    "labels",
    [np.arange(10) % CLASSES, np.arange(50) % CLASSES, [2] * 200, [2] * 180 + [0, 1, 3, 4] * 5],
    ids=["10 items", "50 items", "one class", "90% of one"],
)
def test_adapt_is_no_worse_than_the_gate_on_awkward_pools(adapt, labels, confused):
    rng = np.random.default_rng(0)
    pools = [batch(seed, rng.permutation(labels), confused) for seed in range(1, 1 + 600 // len(labels))]
    assert errors(adapt, pools) <= errors(adapt.gate, pools) + 4


def test_with_shuffled_labels_adapt_gives_chance():
    rng = np.random.default_rng(0)
    (training, labels), (test, truths) = batch(0), batch(1)
    fitted = rule("adapt").fit(Examples([(training, rng.permutation(labels))]))
    assert errors(fitted, [(test, rng.permutation(truths))]) / len(truths) == pytest.approx(0.8, abs=0.05)


def test_min_entropy_finds_the_weights_that_a_grid_does():
    scores = batch(0)[0].word_scores[:2]

    def mean_entropy(weights):
        return entropy(softmax(np.tensordot(weights, scores, 1), axis=1), axis=1).mean()

    best = min(([first, 2 - first] for first in np.linspace(0, 2, 201)), key=mean_entropy)
    assert least_entropy_weights(scores.swapaxes(0, 1)) == pytest.approx(best, abs=0.03)


def test_in_a_mixed_pool_each_condition_adapts_as_if_it_were_alone(adapt):
    (clean, labels), (faulty, more_labels) = batch(1), batch(2, confused=True)
    faint = Evidence.from_scores(0.2 * faulty.word_scores)
    apart = errors(adapt, [(clean, labels), (faint, more_labels)])
    order = np.random.default_rng(0).permutation(len(labels) + len(more_labels))
    mixed = [(clean.followed_by([faint]).take(order), np.append(labels, more_labels)[order])]
    assert errors(adapt, mixed) <= apart + 10 < errors(adapt.gate, mixed)
