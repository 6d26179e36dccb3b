import numpy as np
import pytest
from analysis.synthetic import assign_columns, make_lambda_cells, make_scores, write_sweep

from gaesweep import InputError, load


@pytest.fixture
def sweep_directory(tmp_path):
    """The return prefers λ=1. The info key `cost` and the added column `energy` prefer λ=0."""
    write_sweep(tmp_path, make_lambda_cells({0: make_scores(60), 1: make_scores(100)}), baseline=10)
    return assign_columns(
        tmp_path,
        cost=lambda runs: runs["auc"],
        auc_cost=lambda runs: runs["auc"] + 20,
        eval_cost=lambda runs: runs["auc"] - 20,
        initial_sampled_cost=260,
        initial_cost=300,
        energy=lambda runs: 2 * runs["auc"],
        note="text",
    )


@pytest.mark.parametrize(
    ("metric", "minimize", "baseline"),
    [
        ("auc", False, 10),
        ("final_return", False, 10),
        ("eval_return", False, 3),
        ("cost", True, 260),
        ("auc_cost", True, 260),
        ("eval_cost", True, 300),
    ],
)
def test_metric_has_its_own_baseline(sweep_directory, metric, minimize, baseline):
    [group] = load(sweep_directory, metric=metric, minimize=minimize).comparisons
    assert group.baseline == pytest.approx(baseline)
    assert group.margin == pytest.approx(abs(group.best.mean - baseline) / 10)


def test_minimize_keeps_the_units_of_the_column(sweep_directory):
    summary = load(sweep_directory, metric="cost", minimize=True).summary
    assert list(summary["mean"]) == pytest.approx([60, 100])
    assert list(summary["verdict"]) == ["good", "worse"]
    assert 20 < summary["gap_low"][1] < 40 < summary["gap_high"][1]


def test_minimize_gives_diverged_run_the_highest_score(tmp_path):
    write_sweep(tmp_path, make_lambda_cells({0: [80, 90], 1: [10, 20, "diverged"]}), baseline=100)
    assert list(load(tmp_path, minimize=True).summary["mean"]) == [85, 40]


def test_added_column_has_no_baseline_and_a_margin_from_the_means(sweep_directory):
    [group] = load(sweep_directory, metric="energy", minimize=True).comparisons
    assert np.isnan(group.baseline) and group.learned is None
    assert group.margin == pytest.approx((200 - 120) / 10)
    assert [cell.verdict for cell in group.cells] == ["good", "worse"]


@pytest.mark.parametrize(
    ("metric", "columns", "message"),
    [
        ("best", {}, "Choose from auc, final_return, eval_return"),
        ("gamma", {}, "not a score"),
        ("note", {}, "got 'text' for run"),
        ("energy", {"energy": np.inf}, "got 'inf' for run"),
        ("energy", {"energy": np.nan}, "is empty"),
    ],
)
def test_invalid_metric_is_rejected(sweep_directory, metric, columns, message):
    with pytest.raises(InputError, match=message):
        load(assign_columns(sweep_directory, **columns), metric=metric)
