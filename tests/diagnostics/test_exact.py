from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

from gaesweep import gae
from gaesweep.diagnostics.tabular import exact
from gaesweep.diagnostics.tabular.tasks import build_task, load_task


def make_random_task(seed, states=3, continuation=0.8):
    """A task with loops, in which every step either continues or terminates."""
    rng = np.random.default_rng(seed)
    table = [
        [
            [
                (continuation, rng.integers(states), rng.normal(), False),
                (1 - continuation, rng.integers(states), rng.normal(), True),
            ]
            for _ in range(2)
        ]
        for _ in range(states)
    ]
    task = build_task("random", table, rng.dirichlet(np.ones(states)))
    return replace(task, policy=softmax(rng.normal(size=(states, 2)), axis=1)), rng


def enumerate_episodes(task, depth):
    """(probability, [(state, action, outcome), ...]) for all episodes of at most `depth` steps."""
    paths = [
        (probability, [], state) for state, probability in enumerate(task.initial_distribution)
    ]
    for _ in range(depth):
        extended = []
        for probability, steps, state in paths:
            for action, outcome in np.ndindex(task.probability.shape[1:]):
                step = state, action, outcome
                path_probability = probability * task.policy[state, action] * task.probability[step]
                if task.terminated[step]:
                    yield path_probability, [*steps, step]
                else:
                    extended.append((path_probability, [*steps, step], task.next_state[step]))
        paths = extended


@pytest.mark.parametrize(
    ("seed", "gamma", "gae_lambda", "step_discount"),
    [(0, 0.9, 0.7, 1), (1, 1, 1, 1), (2, 0.8, 0.9, 0.8)],
)
def test_moments_match_episode_enumeration(seed, gamma, gae_lambda, step_discount):
    task, rng = make_random_task(seed, states=2, continuation=0.1)
    critic = rng.normal(size=2)
    count, first, second, gradient = np.zeros((4, 2, 2))
    norm2 = 0
    for probability, steps in enumerate_episodes(task, depth=9):
        index = states, actions, _ = tuple(np.transpose(steps))
        ends = task.terminated[index]
        estimates = gae(
            *(task.reward[index], critic[states], critic[task.next_state[index]], ends, ends),
            gamma=gamma,
            gae_lambda=gae_lambda,
        )
        episode_gradient = np.zeros((2, 2))
        for t, (state, action, estimate) in enumerate(zip(states, actions, estimates, strict=True)):
            episode_gradient[state] += (
                step_discount**t * estimate * (np.eye(2)[action] - task.policy[state])
            )
            count[state, action] += probability
            first[state, action] += probability * estimate
            second[state, action] += probability * estimate**2
        gradient += probability * episode_gradient
        norm2 += probability * (episode_gradient**2).sum()

    moments = exact.compute_moments(task, critic, gamma, gae_lambda, step_discount)
    assert exact.compute_visit_counts(task) == pytest.approx(count, abs=1e-5)
    assert moments.advantage == pytest.approx(first / count, abs=1e-5)
    variance = second / count - (first / count) ** 2
    assert moments.advantage_variance == pytest.approx(variance, abs=1e-5)
    assert moments.gradient == pytest.approx(gradient, abs=1e-5)
    assert moments.gradient_variance == pytest.approx(norm2 - (gradient**2).sum(), abs=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_gradient_at_lambda_one_matches_finite_differences(seed):
    task, rng = make_random_task(seed)
    gamma = (0.5, 0.9, 0.99, 1)[seed]

    def compute_objective(logits):
        values = np.zeros(3)
        for _ in range(150):
            targets = task.reward + gamma * ~task.terminated * values[task.next_state]
            values = np.einsum("sa,sak,sak->s", softmax(logits, axis=1), task.probability, targets)
        return task.initial_distribution @ values

    logits, offsets = np.log(task.policy), 1e-5 * np.eye(6).reshape(6, 3, 2)
    expected = [
        (compute_objective(logits + offset) - compute_objective(logits - offset)) / 2e-5
        for offset in offsets
    ]
    critic = 10 * rng.normal(size=3)
    unbiased, biased = (
        exact.compute_moments(task, critic, gamma, x, step_discount=gamma) for x in (1, 0.5)
    )
    assert unbiased.gradient.ravel() == pytest.approx(expected, abs=1e-7)
    assert biased.gradient.ravel() != pytest.approx(expected, abs=1e-2)


@pytest.mark.parametrize("seed", range(4))
def test_advantage_bias_matches_closed_form(seed):
    task, rng = make_random_task(seed)
    gamma, gae_lambda = rng.random(2)
    error = rng.normal(size=3)
    transitions = np.einsum(
        "sak,sakx->sax", task.probability * ~task.terminated, np.eye(3)[task.next_state]
    )
    policy_transitions = np.einsum("sa,sax->sx", task.policy, transitions)
    propagated_error = transitions @ np.linalg.solve(
        np.eye(3) - gamma * gae_lambda * policy_transitions, error
    )

    moments = exact.compute_moments(
        task, exact.compute_values(task, gamma) + error, gamma, gae_lambda
    )
    assert moments.advantage - exact.compute_advantages(task, gamma) == pytest.approx(
        gamma * (1 - gae_lambda) * propagated_error - error[:, None]
    )


def test_delayed_task_matches_analytic_values():
    task = load_task()
    # The better action is taken 3 times in 4, so a step scores 0.75·0.8 + 0.25·0.2 points.
    assert exact.compute_values(task, 0.9)[0] == pytest.approx(0.9**19 * 20 * 0.65)
    assert exact.compute_advantages(task, 0.9)[0] == pytest.approx(
        0.9**19 * np.array([-0.45, 0.15])
    )
    assert exact.compute_visit_counts(task).sum() == pytest.approx(20)
