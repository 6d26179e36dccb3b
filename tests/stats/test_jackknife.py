import numpy as np
import pytest
from scipy import stats

from gaesweep.stats import jackknife


def test_standard_error_of_mean_equals_classical_one():
    values = np.random.default_rng(0).standard_normal(9)
    replicates = jackknife.estimate_mean(values, np.ones(9))
    assert replicates[0] == pytest.approx(values.mean())
    assert jackknife.compute_standard_error(replicates) == pytest.approx(stats.sem(values))


def test_squared_norm_is_unbiased_with_null_standard_error():
    sizes, samples = np.ones(20), np.random.default_rng(0).standard_normal((1000, 20, 5))
    estimates = [jackknife.estimate_dot_product(x, x, sizes)[0] for x in samples]
    errors = [jackknife.compute_null_standard_error(x, sizes) for x in samples]
    assert abs(np.mean(estimates)) < 3 * stats.sem(estimates)
    assert np.mean(errors) == pytest.approx(np.std(estimates), rel=0.12)
