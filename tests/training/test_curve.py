"""Episodes and curves, against step-by-step sums."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toy_envs import Blind

from gaesweep.training.curve import compute_episode_curve
from gaesweep.training.episodes import EpisodeLog


@given(st.integers(0, 2**32), st.integers(1, 4), st.integers(1, 8), st.integers(1, 40))
def test_log_splits_steps_into_episodes(seed, n_envs, rollout_count, last_count):
    rng, log = np.random.default_rng(seed), EpisodeLog([Blind()] * n_envs, [])
    rewards = rng.normal(size=(rollout_count * 13, n_envs))
    dones = rng.random(rewards.shape) < 0.15
    for part in zip(np.split(rewards, rollout_count), np.split(dones, rollout_count), strict=True):
        log.add_steps(*part)
        for _, env_index in np.argwhere(part[1]):
            log.record_info(env_index, {})
        if rng.random() < 0.5:
            log.get_episodes()

    expected, starts = [], [0] * n_envs
    for step, env_index in np.argwhere(dones):
        start, starts[env_index] = starts[env_index], step + 1
        total = rewards[start : step + 1, env_index].sum()
        expected.append((start * n_envs, (step + 1) * n_envs, total))
    for count in (None, last_count):
        episodes = log.get_episodes(count)
        actual = np.column_stack([episodes.starts, episodes.ends, episodes.values["return"]])
        assert actual == pytest.approx(np.reshape(expected, (-1, 3))[-(count or 0) :])


def test_curve_counts_each_episode_once():
    lengths = np.tile([1500, 300, 700, 20], 40)
    ends, returns = lengths.cumsum(), np.random.default_rng(0).normal(size=len(lengths))
    weights = np.repeat(1 / lengths, lengths)[:100_000].reshape(50, -1)
    step_returns = np.repeat(returns, lengths)[:100_000].reshape(50, -1)
    expected = np.average(step_returns, weights=weights, axis=1)
    assert compute_episode_curve(ends - lengths, ends, returns, 100_000) == pytest.approx(expected)


@pytest.mark.parametrize(("steps", "rollout_size"), [(4096, 2048), (20_000, 32), (10**5, 2048)])
def test_curve_estimates_the_mean_when_return_follows_length(steps, rollout_size):
    rng, curves = np.random.default_rng(0), []
    for _ in range(100):
        lengths = rng.geometric(0.06, steps // 10)
        ends = lengths.cumsum()
        curves.append(compute_episode_curve(ends - lengths, ends, lengths, steps, rollout_size))
    assert np.mean(curves) == pytest.approx(1 / 0.06, rel=0.025)
    assert np.mean(curves, axis=0)[-5:].mean() == pytest.approx(1 / 0.06, rel=0.04)


@pytest.mark.parametrize("steps", [500, 30_000, 77_000, 10**6])
def test_final_bins_hold_no_earlier_episode(steps):
    ends = np.arange(1, 101) * steps // 100
    curve = compute_episode_curve(ends - steps // 100, ends, 1.0 * (ends > 0.9 * steps), steps)
    assert curve.tolist() == [0] * 45 + [1] * 5
