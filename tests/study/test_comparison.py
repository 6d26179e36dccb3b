import numpy as np
import pandas as pd
import pytest
from scipy import stats
from study.synthetic_study import make_scores

from gaesweep.study.comparison import (
    compare_runs,
    estimate_best_lambda_shift,
    estimate_fixed_lambda_loss,
    normalize_scores,
)

RISING = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1)


def test_aggregate_weights_tasks_equally_after_normalization():
    tasks = [
        make_scores(RISING, 0.1, "A", seed_count=10, scale=1),
        make_scores(np.square(RISING[::-1]), 0.2, "B", seed_count=40, scale=1e4),
        make_scores([-1] * 8, task="no learning"),
    ]
    cells = compare_runs(pd.concat(tasks, ignore_index=True), "auc")
    expected = (np.array(RISING) + np.square(RISING[::-1])) / 2
    assert [cell.score.value for cell in cells] == pytest.approx(expected)
    assert [cell.gap.value for cell in cells] == pytest.approx(expected.max() - expected)
    # Both tasks' means have a variance of 0.001.
    half_width = stats.t.ppf(0.975, 4 / (1 / 9 + 1 / 39)) * np.sqrt(0.002) / 2
    assert cells[0].score.high - cells[0].score.value == pytest.approx(half_width)


def test_gap_bounds_have_stated_error_rates():
    # The worst cases: seven cells tie for the best (lower bound), or one leads alone (upper).
    rng, errors = np.random.default_rng(0), []
    for means in ([1] * 7 + [0.9], [1] + [0.5] * 6 + [0.9]):
        runs = pd.concat([make_scores(means, 0, task, 10) for task in "ABC"], ignore_index=True)
        runs = runs.assign(drawdown=-runs["auc"] / 500)  # a metric that is not rescaled
        gaps = [
            compare_runs(
                runs.assign(drawdown=runs["drawdown"] + rng.normal(0, 0.2, len(runs))), "drawdown"
            )[-1].gap
            for _ in range(100)
        ]
        errors.append(np.mean([(gap.low > 0.1, gap.high < 0.1) for gap in gaps], axis=0))
    assert 0 < errors[0][0] <= 0.09
    assert 0 < errors[1][1] <= 0.1


def test_fixed_lambda_loss_is_smallest_worst_case_gap():
    tables = [
        make_scores(RISING),
        make_scores(RISING[::-1], gamma=0.9),
        make_scores(RISING, task="B"),
    ]
    loss = estimate_fixed_lambda_loss(normalize_scores(pd.concat(tables, ignore_index=True), "auc"))
    assert loss.value == pytest.approx((0.4 + 0) / 2)
    assert loss.value - 0.01 < loss.low < loss.value < loss.high < loss.value + 0.01


def test_best_lambda_shift_averages_ties():
    saturated = make_scores([0.5] * 4 + [1] * 4, std=0)
    shift = estimate_best_lambda_shift(make_scores(RISING[::-1]), saturated, "auc")
    assert shift == (5.5, 5.5, 5.5)
