"""Seeded simulations, and agreement with scipy."""

import numpy as np
import pytest
from scipy import stats

from harness.leaderboard.statistics import Clusters


def clusters_of(speakers, tokens_each):
    index = np.repeat(np.arange(speakers), tokens_each)
    return Clusters.of(index, index)


def speaker_rates(rng, rate, shape, correlation=0.05):
    size = 1 / correlation - 1
    return rng.beta(rate * size, (1 - rate) * size, shape)


@pytest.mark.parametrize(("speakers", "tokens_each"), [(10, 100), (40, 30), (95, 160), (765, 1), (200, 6)])
@pytest.mark.parametrize("rate", [0.01, 0.03, 0.1, 0.3, 0.5])
def test_intervals_cover_clustered_errors(speakers, tokens_each, rate):
    rng = np.random.default_rng(0)
    errors = rng.binomial(tokens_each, speaker_rates(rng, rate, (4000, speakers)))
    low, high = clusters_of(speakers, tokens_each).interval(errors)
    coverage = np.mean((low <= 100 * rate) & (100 * rate <= high))
    assert 0.93 <= coverage <= (0.97 if rate >= 0.1 else 1)


def test_an_interval_has_width_at_zero_errors_and_is_wilsons_for_independent_tokens():
    clusters = clusters_of(1000, 1)
    for wrong in (0, 100):
        expected = stats.binomtest(wrong, 1000).proportion_ci(method="wilson")
        found = clusters.interval(1 * (np.arange(1000) < wrong))
        assert found == pytest.approx((100 * expected.low, 100 * expected.high), abs=0.01)
    (same,) = clusters.test(np.zeros(1000))
    assert (same.p_value, same.sign) == (1, 0)
    assert same.low < 0 < same.high


def test_few_speakers_mean_that_recordings_are_resampled():
    clusters = Clusters.of(np.arange(90) % 9, np.arange(90) // 2)
    assert (clusters.units, clusters.by_speaker) == (45, False)
    assert "these speakers only" in clusters.description


def test_the_paired_test_agrees_with_scipy():
    rng = np.random.default_rng(0)
    a, b = rng.poisson(9, 12), rng.poisson(6, 12)
    exact = stats.permutation_test((a, b), lambda x, y: np.mean(x - y), permutation_type="samples", vectorized=False)
    assert clusters_of(12, 50).test(a - b)[0].p_value == pytest.approx(exact.pvalue)

    one_token_each = np.repeat([1, -1, 0], [30, 16, 700])
    assert clusters_of(746, 1).test(one_token_each)[0].p_value == pytest.approx(
        stats.binomtest(30, 46).pvalue, abs=0.01
    )

    a, b = rng.poisson(9, 80), rng.poisson(8, 80)
    (found,) = clusters_of(80, 100).test(a - b)
    assert (found.low, found.high) == pytest.approx(tuple(stats.ttest_rel(a, b).confidence_interval()), abs=0.07)


@pytest.mark.parametrize(("speakers", "tokens_each", "rate"), [(10, 60, 0.2), (40, 30, 0.1), (300, 1, 0.02)])
def test_equally_good_rules_are_rarely_called_different(speakers, tokens_each, rate):
    """Each rule suits some speakers better, and a token that is hard is so under all 6 conditions."""
    rng, clusters = np.random.default_rng(0), clusters_of(speakers, tokens_each)
    alarms = []
    for _ in range(500):
        chances = speaker_rates(rng, rate, (4, 1, speakers, 1)) * np.linspace(0.5, 1.5, 6)[:, None, None]
        errors = (rng.random((4, 1, speakers, tokens_each)) < chances).sum(axis=-1)
        overall = errors.mean(axis=1)
        single, each = (clusters.adjusted_p_values(d).min() for d in (overall[:1] - overall[1], errors[0] - errors[1]))
        alarms.append(np.array([single, each, clusters.pairwise_p_values(overall).min()]) <= 0.05)
    assert np.mean(alarms, axis=0).max() <= 0.07


def test_paired_intervals_cover_and_a_real_difference_is_found():
    rng, clusters = np.random.default_rng(0), clusters_of(20, 50)
    a, b = (rng.binomial(50, speaker_rates(rng, rate, (1000, 20))) for rate in (0.3, 0.15))
    found = clusters.test(a - b)
    assert 0.93 <= np.mean([d.low <= 15 <= d.high for d in found]) <= 0.97
    assert np.mean([d.p_value <= 0.05 for d in found]) > 0.9


def test_all_pairs_at_once_equal_the_pairs_one_by_one():
    rng, clusters = np.random.default_rng(0), clusters_of(30, 40)
    errors = rng.binomial(40, np.linspace(0.1, 0.2, 5)[:, None], (5, 30))
    first, second = np.triu_indices(5, 1)
    expected = clusters.adjusted_p_values(errors[first] - errors[second])
    np.testing.assert_allclose(clusters.pairwise_p_values(errors)[first, second], expected, atol=1e-3)
