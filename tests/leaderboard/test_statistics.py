"""Seeded simulations, and agreement with scipy."""

from itertools import product

import numpy as np
import pytest
from scipy import stats

from harness.leaderboard.statistics import Clusters


def clusters_of(speakers, tokens_each, new_speakers=False):
    index = np.repeat(np.arange(speakers), tokens_each)
    return Clusters.of(index, index, new_speakers)


def speaker_rates(rng, rate, shape, correlation=0.05):
    size = 1 / correlation - 1
    return rng.beta(rate * size, (1 - rate) * size, shape)


SIZES = {
    **{
        f"{units} of {size}": np.full(units, size)
        for units, size in [(5, 300), (7, 100), (30, 30), (1000, 1), (200, 6)]
    },
    "one large": np.array([900] + [25] * 14),
    **{f"{units} by 700 / k": np.maximum(700 // np.arange(1, units + 1), 1) for units in (5, 25, 1000)},
}


@pytest.mark.parametrize("design", SIZES)
def test_intervals_cover_clustered_errors(design):
    rng, sizes = np.random.default_rng(0), SIZES[design]
    clusters = clusters_of(len(sizes), sizes, new_speakers=True)
    for rate, correlation in product((0.02, 0.2, 0.5), (0.001, 0.05, 0.2)):
        low, high = clusters.interval(rng.binomial(sizes, speaker_rates(rng, rate, (1000, len(sizes)), correlation)))
        assert np.mean((low <= 100 * rate) & (100 * rate <= high)) >= 0.915, (rate, correlation)


def test_intervals_are_not_needlessly_wide():
    rng = np.random.default_rng(0)
    errors = rng.binomial(100, speaker_rates(rng, 0.2, (1000, 30)))
    low, high = clusters_of(30, 100).interval(errors)
    assert (high - low).mean() < 1.1 * 2 * stats.t.ppf(0.975, 29) * stats.sem(errors, axis=1).mean()


@pytest.mark.parametrize("rate", [0.05, 0.4, 1.2])
def test_intervals_cover_the_errors_of_sentences_even_past_100_per_cent(rate):
    rng = np.random.default_rng(0)
    lengths, speakers = rng.integers(0, 15, 240), np.arange(240) % 12
    clusters = Clusters.of(speakers, np.arange(240), True, lengths)
    low, high = clusters.interval(rng.poisson(rate * rng.gamma(4, 1 / 4, (2000, 12)) * clusters.sizes))
    assert np.mean((low <= 100 * rate) & (100 * rate <= high)) >= 0.92


@pytest.mark.parametrize("design", ["5 of 300", "7 of 100", "one large", "25 by 700 / k"])
def test_unequal_or_few_speakers_give_few_false_differences(design):
    rng, sizes = np.random.default_rng(0), SIZES[design]
    a, b = rng.binomial(sizes, speaker_rates(rng, 0.2, (2, 1500, len(sizes)), 0.2))
    assert np.mean([d.p_value <= 0.05 for d in clusters_of(len(sizes), sizes, True).test(a - b)]) <= 0.06


def test_too_few_new_speakers_are_said_to_be():
    assert "too few" in clusters_of(5, 100, new_speakers=True).describe()


def test_an_interval_has_width_at_zero_errors_and_is_exact_for_independent_tokens():
    clusters = clusters_of(1000, 1)
    for wrong in (0, 100):
        expected = stats.binomtest(wrong, 1000).proportion_ci(method="exact")
        found = clusters.interval(1 * (np.arange(1000) < wrong))
        assert found == pytest.approx((100 * expected.low, 100 * expected.high), abs=0.02)
    (same,) = clusters.test(np.zeros(1000))
    assert (same.p_value, same.sign) == (1, 0)
    assert same.low < 0 < same.high


def test_few_speakers_mean_that_recordings_are_resampled():
    clusters = Clusters.of(np.arange(90) % 9, np.arange(90) // 2)
    assert (clusters.units, clusters.by_speaker) == (45, False)
    assert "these speakers only" in clusters.describe()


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
    for _ in range(200):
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
