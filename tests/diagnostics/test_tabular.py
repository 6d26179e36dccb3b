import numpy as np
import pytest
from scipy.stats import binom

from gaesweep import InputError
from gaesweep.diagnostics.tabular import exact, simulation
from gaesweep.diagnostics.tabular.bias_variance import (
    compute_bias_variance,
    make_critic,
    select_best_lambdas,
)
from gaesweep.diagnostics.tabular.tasks import build_task, load_task

MEASURES = ("bias2", "variance", "mse")
SMALL = {"lambdas": [0, 0.5, 0.9, 1], "critic_errors": [0, 0.3, 1], "batches": [1, 100]}


@pytest.fixture(scope="module")
def table():
    return compute_bias_variance(gammas=[0.9, 1], steps=50_000, **SMALL)


def compute_z_scores(table, measure):
    difference = table[f"sampled_{measure}"] - table[measure]
    return difference / (table[f"sampled_{measure}_se"] + 1e-9)


# The cliff's episodes are long and their returns heavy-tailed, so it needs more steps.
@pytest.mark.parametrize(
    ("name", "steps"), [("delayed", 1e5), ("FrozenLake-v1", 1e5), ("CliffWalking-v1", 4e5)]
)
@pytest.mark.parametrize("discount_steps", [False, True])
def test_sampled_columns_match_closed_forms(name, steps, discount_steps):
    table = compute_bias_variance(
        name, gammas=[0.95], steps=steps, discount_steps=discount_steps, **SMALL
    )
    for measure in MEASURES:
        assert compute_z_scores(table, measure).abs().max() < 4
    assert (table.sampled_mse_se / table.mse).median() < 0.1


def test_standard_errors_are_calibrated():
    task = load_task("FrozenLake-v1")
    setting = {"gammas": [0.99], "lambdas": [0.3], "critic_errors": [1], "batches": [1]}
    tables = [compute_bias_variance(task, steps=20_000, seed=seed, **setting) for seed in range(40)]
    for measure in MEASURES:
        scores = np.array([compute_z_scores(x[x.estimator == "gae"], measure) for x in tables])
        assert scores.mean(0) == pytest.approx([0, 0], abs=0.6)
        assert scores.std(0) == pytest.approx([1, 1], abs=0.35)


def test_sampled_columns_detect_faulty_gae(monkeypatch):
    gae = simulation.gae

    def compute_faulty_gae(*arrays, gamma, gae_lambda):
        return gae(*arrays, gamma=gamma, gae_lambda=gae_lambda * gamma)

    monkeypatch.setattr(simulation, "gae", compute_faulty_gae)
    table = compute_bias_variance(gammas=[0.95], steps=50_000, **SMALL)
    assert compute_z_scores(table, "variance").abs().max() > 10


def test_perfect_critic_is_unbiased(table):
    rows = table[table.estimator == "gae"]
    assert rows.query("critic_error == 0").bias2.max() < 1e-20
    assert rows.query("critic_error > 0 and gae_lambda < 1").bias2.min() > 1e-7


def test_lambda_one_biases_advantages_but_not_gradient(table):
    rows = table.query("critic_error > 0 and (gae_lambda == 1 or estimator != 'gae')")
    assert rows.query("quantity == 'gradient'").bias2.max() < 1e-20
    assert rows.query("quantity == 'advantage'").action_bias2.max() < 1e-20
    assert rows.query("quantity == 'advantage'").bias2.min() > 1e-3


def compute_delayed_gradient(advantage_difference):
    """The gradient in action 1's logit, given Â(action 1) − Â(action 0) in each state."""
    steps, points = np.tril_indices(20)
    return binom.pmf(points, steps, 0.65) * 0.25 * 0.75 * advantage_difference


def test_gamma_bias_matches_analytic_values(table):
    # At step t, discounting scales the advantages −0.45 and 0.15 by γ^(19 − t).
    advantage_bias2 = np.mean((1 - 0.9 ** np.arange(20)) ** 2) * (0.25 * 0.45**2 + 0.75 * 0.15**2)
    steps, _ = np.tril_indices(20)
    gradient_bias2 = 2 * (compute_delayed_gradient(0.6 * (1 - 0.9 ** (19 - steps))) ** 2).sum()

    # With a perfect critic, the bias due to γ is the only bias at every λ.
    rows = table.query("gamma == 0.9 and critic_error == 0 and estimator == 'gae'")
    expected = rows.quantity.map({"advantage": advantage_bias2, "gradient": gradient_bias2})
    assert rows.gamma_bias2.to_numpy() == pytest.approx(expected.to_numpy())
    assert (rows.total_mse - rows.variance).to_numpy() == pytest.approx(expected.to_numpy())


def test_total_mse_combines_gamma_and_critic_bias(table):
    # At λ=0, action 1 adds 0.6 to the probability of the next state with one more point.
    steps, points = np.tril_indices(20)
    critic = np.zeros((21, 21))
    critic[steps, points] = make_critic(load_task(), 0.9, 1, seed=0)
    value_difference = 0.9 * (critic[steps + 1, points + 1] - critic[steps + 1, points])
    estimate = compute_delayed_gradient(0.6 * np.where(steps == 19, 1, value_difference))
    expected = 2 * ((estimate - compute_delayed_gradient(0.6)) ** 2).sum()

    row = table.query("gamma == 0.9 and critic_error == 1 and gae_lambda == 0 and batch == 1")
    assert (row.total_mse - row.variance).item() == pytest.approx(expected)
    assert (row.bias2 + row.gamma_bias2).item() != pytest.approx(expected, rel=1e-3)


def test_best_lambda_rises_with_critic_error_and_batch(table):
    best = select_best_lambdas(table).set_index(["gamma", "critic_error", "batch"]).gae_lambda
    assert best[1, 0, 100] < best[1, 1, 100]
    assert best[1, 0.3, 1] < best[1, 0.3, 100]


def test_critic_error_has_requested_size():
    task = load_task()
    # At γ=1, V^π is 13 plus the deviations of the steps so far, each with variance 0.65·0.35.
    value_std = np.sqrt(0.65 * 0.35 * np.mean(range(20)))
    error = make_critic(task, 1, 0.3, seed=5) - exact.compute_values(task, 1)
    size = np.sqrt(np.average(error**2, weights=exact.compute_visit_counts(task).sum(1)))
    assert size == pytest.approx(0.3 * value_std)


def test_nonterminating_task_is_refused():
    with pytest.raises(InputError, match="terminate"):
        build_task("loop", [[[(1.0, 0, 1.0, False)]]], [1.0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"task": "CartPole-v1"}, "no transition table"),
        ({"task": "Nowhere-v0"}, "--task Nowhere-v0"),
        ({"task": "no_such_module:Lake-v0"}, "--task"),
        ({"gammas": [1.5]}, "--gamma"),
        ({"lambdas": ["nan"]}, "--lambda"),
        ({"lambdas": []}, "--lambda"),
        ({"critic_errors": ["some"]}, "--critic-error"),
        ({"batches": [2.5]}, "--batch"),
        ({"steps": 1e12}, "--steps"),
        ({"seed": -1}, "--seed"),
        ({"gammas": np.linspace(0, 1, 50)}, "combinations"),
    ],
)
def test_invalid_input_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        compute_bias_variance(**arguments)
