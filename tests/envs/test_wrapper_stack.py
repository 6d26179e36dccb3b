"""Pins the uses of `TimeLimit`'s private attributes."""

import gymnasium
import numpy as np
from gymnasium.wrappers import TimeLimit

from gaesweep.envs.wrapper_stack import get_step_limit, lift_time_limits


def test_step_limit_is_the_shortest_time_limit():
    env = gymnasium.make("Pendulum-v1", max_episode_steps=3)
    assert get_step_limit(TimeLimit(env, 5)) == 3
    assert get_step_limit(TimeLimit(env, 2)) == 2
    assert get_step_limit(env.unwrapped) is None


def test_lifted_time_limit_counts_steps_without_truncating():
    env = gymnasium.make("Pendulum-v1", max_episode_steps=3)
    has_timed_out = lift_time_limits(env)
    for _ in range(2):
        env.reset()
        steps = [(env.step(np.zeros(1, np.float32))[3], has_timed_out()) for _ in range(4)]
        assert steps == [(False, False), (False, False), (False, True), (False, True)]
