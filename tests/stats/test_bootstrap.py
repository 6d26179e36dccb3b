import numpy as np
import pytest
from scipy import stats

from gaesweep.stats.bootstrap import FLOOR_WEIGHT, PRIOR_DEGREES_OF_FREEDOM, draw_means
from gaesweep.stats.samples import Samples


def draw_from_columns(*columns, baseline=0.0):
    return draw_means(Samples.from_table(np.column_stack(columns)), baseline, 8192)


def test_constant_cell_has_beta_distributed_collapse_rate():
    draws = draw_from_columns(np.ones(10), np.ones(10)).pessimistic[0]
    assert stats.kstest(1 - draws, stats.beta(FLOOR_WEIGHT, 10).cdf).statistic < 0.015


def test_large_sample_has_the_standard_error_of_its_mean():
    scores = np.random.default_rng(0).standard_normal((1000, 2))
    draws = draw_from_columns(*scores.T, baseline=None).central
    assert draws.mean(axis=1) == pytest.approx(scores.mean(axis=0), abs=0.003)
    assert draws.std(axis=1) == pytest.approx(stats.sem(scores), rel=0.04)


def test_small_sample_is_widened_like_students_t():
    scores = stats.norm.ppf((np.arange(8) + 0.5) / 8)
    draws = draw_from_columns(scores, scores, baseline=None).optimistic[0]
    expected = stats.t(7 + PRIOR_DEGREES_OF_FREEDOM, scale=stats.sem(scores)).ppf(0.025)
    assert np.quantile(draws, 0.025) == pytest.approx(expected, rel=0.1)


def test_cells_have_independent_draws():
    scores = np.random.default_rng(0).standard_normal(6)
    correlations = np.corrcoef(draw_from_columns(*[scores] * 5).central)
    assert np.abs(correlations - np.eye(5)).max() < 0.05


def test_collapses_in_other_cells_lower_the_bound_of_a_steady_cell():
    steady, collapsing = np.ones(20), np.repeat([0.0, 1.0], [4, 16])
    bounds = [
        np.quantile(draw_from_columns(steady, *[other] * 5).pessimistic[0], 0.015)
        for other in (0.8 * steady, collapsing)
    ]
    # A cell with 20 clean runs can then still have the others' true mean of 0.8.
    assert bounds[1] < 0.8 < bounds[0]
