import numpy as np
import pandas as pd
import pytest
from scipy import stats

from gaesweep.stats.intervals import compute_mean_intervals, compute_t_half_width


def test_half_width_matches_scipy():
    errors, degrees_of_freedom = np.array([1, 2, 0.5]), np.array([9, 2.5, 9])
    expected = stats.t.interval(0.8, degrees_of_freedom, scale=errors)[1]
    assert compute_t_half_width(errors, degrees_of_freedom, 0.2) == pytest.approx(expected)
    assert compute_t_half_width(1, 2) == pytest.approx(4.3027, abs=1e-4)


def test_mean_interval_coverage_is_nominal():
    values = pd.Series(np.random.default_rng(0).standard_normal(30_000))
    table = compute_mean_intervals(values.groupby(values.index // 3))
    assert 0.943 <= ((table["ci_low"] < 0) & (table["ci_high"] > 0)).mean() <= 0.957


def test_mean_interval_is_nan_below_two_values():
    table = compute_mean_intervals(pd.Series([1, np.nan, 2, 4]).groupby(np.array([0, 1, 2, 2])))
    assert table["ci_low"].isna().tolist() == [True, True, False]
