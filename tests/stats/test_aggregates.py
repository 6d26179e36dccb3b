import numpy as np
import pytest
from scipy import stats

from gaesweep.stats.aggregates import (
    compute_iqm,
    estimate_improvement,
    estimate_iqm,
    estimate_stratified_difference,
    estimate_stratified_mean,
    rank_settings,
)


def test_iqm_equals_trimmed_mean():
    strata = np.random.default_rng(0).lognormal(size=(3, 8))
    assert compute_iqm(*strata) == pytest.approx(stats.trim_mean(strata.ravel(), 0.25))


def test_iqm_weights_environments_equally():
    a, b = np.array([0.0, 1, 2, 9]), np.array([3.0, 5, 6, 20])
    assert compute_iqm(np.tile(a, 5), b) == pytest.approx(stats.trim_mean([*a, *b], 0.25))


def test_iqm_bootstrap_is_stratified():
    noise = np.linspace(-0.01, 0.01, 6)
    value, low, high = estimate_iqm([noise, 1 + noise])
    assert low < value < high < low + 0.05  # pooling the strata would give a width near 1


def test_iqm_interval_coverage_is_nominal_at_three_seeds():
    rng = np.random.default_rng(0)
    estimates = np.array([estimate_iqm(list(rng.standard_normal((2, 3)))) for _ in range(400)])
    assert 0.92 <= np.mean((estimates[:, 1] < 0) & (estimates[:, 2] > 0)) <= 0.98


def test_improvement_equals_mean_mann_whitney_fraction():
    rng = np.random.default_rng(0)
    strata = [rng.integers(0, 5, size) for size in (5, 9)]
    reference = [rng.integers(0, 4, size) for size in (7, 4)]
    expected = [
        stats.mannwhitneyu(a, b).statistic / a.size / b.size
        for a, b in zip(strata, reference, strict=True)
    ]
    assert estimate_improvement(strata, reference).value == pytest.approx(np.mean(expected))


def test_improvement_interval_is_nonzero_at_probability_one():
    wilson = stats.binomtest(6, 6).proportion_ci(method="wilson")
    assert estimate_improvement([np.ones(3)] * 2, [np.zeros(3)] * 2) == pytest.approx((1, *wilson))


def test_stratified_difference_equals_welch_interval_for_one_environment():
    rng = np.random.default_rng(0)
    a, b = rng.normal(1, 3, 4), rng.normal(0, 1, 9)
    expected = stats.ttest_ind(a, b, equal_var=False).confidence_interval(0.9)
    assert estimate_stratified_difference([a], [b], 0.1)[1:] == pytest.approx(expected)


def test_stratified_mean_coverage_is_nominal_with_unequal_strata():
    rng = np.random.default_rng(0)
    strata_parameters = [(0, 1, 5), (3, 0.3, 3), (6, 2, 12)]  # mean, standard deviation, size
    estimates = np.array(
        [estimate_stratified_mean([rng.normal(*p) for p in strata_parameters]) for _ in range(2000)]
    )
    assert 0.935 <= np.mean((estimates[:, 1] < 3) & (estimates[:, 2] > 3)) <= 0.965


def test_ranking_weights_environments_equally():
    first = [np.full(50, 1.0), np.array([0.0, 0.2])]
    second = [np.array([0.7, 0.9]), np.array([0.5, 0.7])]
    ranking = rank_settings([first, second])
    assert ranking.best_index == 1
    assert [mean.value for mean in ranking.means] == pytest.approx([0.55, 0.7])
    assert [shortfall.value for shortfall in ranking.shortfalls] == pytest.approx([0.15, 0])
    assert ranking.shortfalls[0].low < 0 < 0.15 < ranking.shortfalls[0].high
