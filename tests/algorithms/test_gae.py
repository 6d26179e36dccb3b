import numpy as np
import pytest
import torch
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3.common.buffers import RolloutBuffer

from gaesweep import InputError, gae

fractions = st.one_of(st.sampled_from([0.0, 1.0]), st.floats(0, 1))


@st.composite
def draw_rollouts(draw):
    """Rewards, values, next values and endings, with next values that continue the episode."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    length, chance = draw(st.integers(1, 24)), draw(st.sampled_from([0, 0.1, 0.5]))
    rewards, values, finals = rng.normal(size=(3, length))
    terminated, truncated = rng.random((2, length)) < chance
    following = np.append(values[1:], rng.normal())
    return (
        rewards,
        values,
        np.where(terminated | truncated, finals, following),
        terminated,
        truncated,
    )


def find_last_step(t, terminated, truncated):
    ends = np.flatnonzero(terminated[t:] | truncated[t:])
    return t + ends[0] if len(ends) else len(terminated) - 1


def compute_n_step_estimate(t, end, rollout, gamma):
    """The estimate from the rewards of steps t to `end`, and the critic after that."""
    rewards, values, next_values, terminated, _ = rollout
    earned = sum(gamma**k * reward for k, reward in enumerate(rewards[t : end + 1]))
    return earned + gamma ** (end + 1 - t) * next_values[end] * (not terminated[end]) - values[t]


@pytest.mark.parametrize(
    ("terminated", "truncated", "gamma", "gae_lambda", "expected"),
    [
        (0, 0, 0.5, 0.5, [1.1875, 0.75, 1]),
        (0, 1, 0.5, 0.5, [2, 4, 1]),
        (1, 0, 0.5, 0.5, [0.75, -1, 1]),
        (1, 1, 0.5, 0.5, [0.75, -1, 1]),
        (0, 0, 0.5, 0, [1, 0.5, 1]),
        (0, 0, 1, 1, [8, 6, 4]),
    ],
)
def test_gae_matches_worked_values(terminated, truncated, gamma, gae_lambda, expected):
    next_values = [2, 10 if terminated or truncated else 3, 6]
    steps = [1, 1, 1], [1, 2, 3], next_values, [0, terminated, 0], [0, truncated, 0]
    assert gae(*steps, gamma=gamma, gae_lambda=gae_lambda).tolist() == expected


@given(draw_rollouts(), fractions, fractions)
def test_gae_equals_the_forward_sum_of_residuals(rollout, gamma, gae_lambda):
    steps = range(len(rollout[0]))
    residuals = [compute_n_step_estimate(t, t, rollout, gamma) for t in steps]
    expected = [
        sum(
            (gamma * gae_lambda) ** (k - t) * residuals[k]
            for k in range(t, find_last_step(t, *rollout[3:]) + 1)
        )
        for t in steps
    ]
    assert gae(*rollout, gamma=gamma, gae_lambda=gae_lambda) == pytest.approx(expected, abs=1e-9)


@given(draw_rollouts(), fractions, fractions)
def test_gae_equals_the_weighted_mean_of_n_step_estimates(rollout, gamma, gae_lambda):
    expected = []
    for t in range(len(rollout[0])):
        end = find_last_step(t, *rollout[3:])
        weights = [(1 - gae_lambda) * gae_lambda**n for n in range(end - t)]
        estimates = [compute_n_step_estimate(t, k, rollout, gamma) for k in range(t, end + 1)]
        expected.append(np.dot([*weights, gae_lambda ** (end - t)], estimates))
    assert gae(*rollout, gamma=gamma, gae_lambda=gae_lambda) == pytest.approx(expected, abs=1e-9)


@given(draw_rollouts(), fractions)
def test_gae_limits_are_td_residual_and_monte_carlo_advantage(rollout, gamma):
    steps = range(len(rollout[0]))
    one_step = [compute_n_step_estimate(t, t, rollout, gamma) for t in steps]
    whole = [
        compute_n_step_estimate(t, find_last_step(t, *rollout[3:]), rollout, gamma) for t in steps
    ]
    assert gae(*rollout, gamma=gamma, gae_lambda=0) == pytest.approx(one_step, abs=1e-9)
    assert gae(*rollout, gamma=gamma, gae_lambda=1) == pytest.approx(whole, abs=1e-9)


@given(draw_rollouts(), fractions, fractions)
def test_gae_matches_sb3_buffer(rollout, gamma, gae_lambda):
    rewards, values, next_values, terminated, truncated = rollout
    ended, box = terminated | truncated, spaces.Box(-1, 1, (1,))
    buffer = RolloutBuffer(len(rewards), box, box, gamma=gamma, gae_lambda=gae_lambda)
    buffer.rewards[:, 0] = rewards + gamma * next_values * (truncated & ~terminated)
    buffer.values[:, 0], buffer.episode_starts[1:, 0] = values, ended[:-1]
    buffer.compute_returns_and_advantage(torch.tensor(next_values[-1:]), ended[-1:])
    actual = gae(*rollout, gamma=gamma, gae_lambda=gae_lambda)
    assert actual == pytest.approx(buffer.advantages[:, 0], abs=1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_gae_preserves_dtype_shape_and_inputs(dtype):
    rng = np.random.default_rng(0)
    arrays = [*rng.normal(size=(3, 9, 3, 2)).astype(dtype), *(rng.random((2, 9, 3, 2)) < 0.2)]
    arrays = [array.swapaxes(1, 2) for array in arrays]
    before = [array.copy() for array in arrays]
    advantages = gae(*arrays, gamma=0.9, gae_lambda=0.8)
    assert (advantages.dtype, advantages.shape) == (dtype, (9, 2, 3))
    column = gae(*(array[:, 1, 2] for array in arrays), gamma=0.9, gae_lambda=0.8)
    np.testing.assert_array_equal(advantages[:, 1, 2], column)
    assert all(map(np.array_equal, arrays, before, strict=True))


def test_gae_ignores_nan_beyond_a_termination():
    steps = [1, np.nan], [0, 0], [np.nan, 0], [True, False], [False, False]
    assert gae(*steps, gamma=0.9, gae_lambda=0.9)[0] == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"values": [1.0]}, "values has shape"),
        ({"truncated": [[0], [0]]}, "truncated has shape"),
        ({"rewards": ["a", "b"]}, "rewards must hold real numbers"),
        ({"values": [[1], [2, 3]]}, "values has rows of different lengths"),
        ({"gamma": 1.5}, "gamma must be"),
        ({"gamma": float("nan")}, "gamma must be"),
        ({"gae_lambda": -0.1}, "gae_lambda must be"),
    ],
)
def test_gae_refuses_invalid_input(change, message):
    names = ("rewards", "values", "next_values", "terminated", "truncated")
    arguments = {name: [0, 0] for name in names} | {"gamma": 0.9, "gae_lambda": 0.9}
    with pytest.raises(InputError, match=message):
        gae(**arguments | change)
