from dataclasses import replace

import numpy as np
import pytest
from benchmarks.diagnose import (
    LAMBDAS,
    MEASURES,
    compute_coverage,
    compute_expected_measures,
    run_trials,
    sample_tabular_folds,
)

from gaesweep.diagnostics.tabular import exact
from gaesweep.diagnostics.tabular.bias_variance import make_critic
from gaesweep.diagnostics.tabular.tasks import load_task
from gaesweep.diagnostics.trained_policy.estimate import BatchSettings, compare_lambdas


@pytest.fixture(scope="module")
def task():
    return load_task()


def assert_near(table, name, expected):
    """Within twice the interval's half-width, which is about four standard errors."""
    half_width = table[f"{name}_high"] - table[name]
    assert (abs(table[name] - expected) <= 2 * half_width + 1e-9).all(), name


def test_estimates_match_closed_forms(task):
    # Each batch is 50 whole episodes of 20 steps.
    values, settings = (
        make_critic(task, 0.99, 1, seed=0),
        BatchSettings(0.99, 500, 2, centred=False),
    )
    [table] = run_trials(task, values, settings, 6, np.random.default_rng(0), count=1)
    truth = exact.compute_gradient(task, 0.99) / 20
    moments = [exact.compute_moments(task, values, 0.99, gae_lambda) for gae_lambda in LAMBDAS]
    variance = np.array([x.gradient_variance / 20**2 / 50 for x in moments])
    bias2 = np.array([((x.gradient / 20 - truth) ** 2).sum() for x in moments])
    exact_values = {"variance": variance, "bias2": bias2, "mse": bias2 + variance}
    for name, expected in (exact_values | {"truth2": (truth**2).sum()}).items():
        assert_near(table, name, expected)
    assert table.variance.to_numpy() == pytest.approx(variance, rel=0.1)
    assert table.bias2[0] == pytest.approx(bias2[0], rel=0.1)


def test_intervals_cover_with_truncated_rollouts_and_centring():
    task, rng = load_task("FrozenLake-v1"), np.random.default_rng(0)
    values, settings = (
        make_critic(task, 0.99, 1, seed=0) + 0.3,
        BatchSettings(0.99, 16, 16, centred=True),
    )
    expected = compute_expected_measures(task, values, settings, 4, rng, folds=500)
    tables = run_trials(task, values, settings, 4, rng, count=30)
    assert sum(table.cosine.notna().all() for table in tables) > 20
    for name in MEASURES:
        assert compute_coverage(tables, expected, name) > 0.85, name
    # Intervals that were too wide would always cover.
    assert np.mean([compute_coverage(tables, expected, name) for name in MEASURES]) < 0.96
    assert np.mean([table.could_be_best[expected.cosine.idxmax()] for table in tables]) > 0.9


def test_cosine_is_not_attenuated_by_reference_noise(task):
    values, settings = (
        make_critic(task, 0.99, 1, seed=0),
        BatchSettings(0.99, 1000, 1, centred=True),
    )
    rng = np.random.default_rng(1)
    expected = compute_expected_measures(task, values, settings, 5, rng, folds=60)
    # Uncorrected, a reference of 32 batches would be over a quarter too long.
    assert expected.variance.iloc[-1] / 32 > 0.57 * expected.truth2[0]
    tables = run_trials(task, values, settings, 1, rng, count=15)
    cosines = np.nanmedian([table.cosine for table in tables], axis=0)
    assert cosines == pytest.approx(expected.cosine.to_numpy(), rel=0.12)
    assert np.mean([table.could_be_best.iloc[-1] for table in tables]) < 0.5


def test_zero_expected_gradient_has_no_cosine(task):
    unrewarded, rng = replace(task, reward=0 * task.reward), np.random.default_rng(0)
    tables = run_trials(
        unrewarded, rng.normal(size=210), BatchSettings(0.99, 200, 1, True), 1, rng, count=10
    )
    assert all(table.cosine.isna().all() and table.could_be_best.all() for table in tables)
    assert all((table.variance_low > 0).all() for table in tables)


@pytest.mark.filterwarnings("error")
def test_zero_sampled_gradients_have_no_cosine(task):
    noiseless = replace(task, reward=0 * task.reward, reward_noise=0)
    settings = BatchSettings(0.99, 40, 1, True)
    folds = sample_tabular_folds(noiseless, np.zeros(210), settings, 1, np.random.default_rng(0))
    table = compare_lambdas(list(folds), settings, [0.5])
    assert table.cosine.isna().all()
    assert table.mse_high[0] == 0
