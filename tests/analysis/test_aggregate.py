import pytest
from analysis.synthetic import make_lambda_cells, make_peaked_cells, write_sweep

from gaesweep import load


def test_aggregate_is_independent_of_reward_scale(tmp_path):
    cells = [
        *make_lambda_cells({0.5: [9990, 10_010], 0.95: [8000, 8000]}, env="Large"),
        *make_lambda_cells({0.5: [-9, -9], 0.95: [-0.1, 0.1]}, env="Small"),
    ]
    aggregate = load(write_sweep(tmp_path, cells, baseline={"Large": 0, "Small": -10})).aggregate
    # The middle halves of (0.999, 1.001, 0.1, 0.1) and of (0.8, 0.8, 0.99, 1.01).
    assert [row.iqm.value for row in aggregate.rows] == pytest.approx([0.5495, 0.895])
    assert (
        aggregate.best.settings["gae_lambda"] == aggregate.reference.settings["gae_lambda"] == 0.95
    )
    assert aggregate.rows[0].improvement.value == 0.5


def test_aggregate_uses_shared_settings_and_one_budget_per_environment(tmp_path):
    cells = [
        *make_peaked_cells({"gae_lambda": (0, 0.5, 0.9)}, env="A"),
        *make_peaked_cells({"gae_lambda": (0.5, 0.9, 1), "steps": (1000, 2000)}, env="B"),
        *make_peaked_cells({"gae_lambda": (0.5, 0.9)}, env="Flat", height=0),
    ]
    directory = write_sweep(tmp_path, cells)
    aggregate = load(directory).aggregate
    assert aggregate.environments == ["A", "B (steps=2000)"]
    assert set(aggregate.left_out) == {"Flat", "B (steps=1000)"}
    assert [row.settings["gae_lambda"] for row in aggregate.rows] == [0.5, 0.9]
    assert load(directory, only=["env=B"]).aggregate is None


def test_aggregate_best_has_highest_mean_and_shortfalls_are_from_it(tmp_path):
    cells = [
        *make_lambda_cells({0.5: [99, 100, 101], 0.9: [89, 90, 91]}, env="A"),
        *make_lambda_cells({0.5: [5.9, 6, 6.1], 0.9: [9.9, 10, 10.1]}, env="B"),
    ]
    aggregate = load(write_sweep(tmp_path, cells)).aggregate
    assert aggregate.best.settings["gae_lambda"] == 0.9
    assert [row.mean.value for row in aggregate.rows] == pytest.approx([0.8, 0.95])
    # Four means, each with a standard error of 0.01/√3 and weight 1/2; t(0.975, 8) = 2.306.
    half_width = 2.306 * 0.01 / 3**0.5
    expected = (0.15, 0.15 - half_width, 0.15 + half_width)
    assert aggregate.rows[0].shortfall == pytest.approx(expected, abs=1e-5)


def test_aggregate_normalizes_a_minimized_metric(tmp_path):
    cells = [
        cell
        for env in "AB"
        for cell in make_lambda_cells({0.5: [59, 60, 61], 0.9: [19, 20, 21]}, env=env)
    ]
    aggregate = load(write_sweep(tmp_path, cells, baseline=100), minimize=True).aggregate
    assert [row.mean.value for row in aggregate.rows] == pytest.approx([0.5, 1])
