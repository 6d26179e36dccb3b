import gymnasium
import mujoco
import numpy as np
import pytest

from gaesweep.config.grid import expand_grid
from gaesweep.envs.building import make_env
from gaesweep.envs.source import Source


@pytest.fixture(autouse=True)
def default_clock():
    mujoco.set_mjcb_time(None)
    yield
    mujoco.set_mjcb_time(None)


def make_hopper():
    return make_env(expand_grid(["env=Hopper-v5"]).cells[0].env, Source())


def play_steps(env):
    """Return the results of 200 seeded steps, and the time that MuJoCo recorded for them."""
    env.reset(seed=0)
    actions = np.random.default_rng(0).uniform(-1, 1, (200, 3))
    steps = [np.hstack(env.step(action)[:4]) for action in actions]
    return np.array(steps), env.unwrapped.data.timer[mujoco.mjtTimer.mjTIMER_STEP].duration


def test_profiling_is_off_and_steps_are_unchanged():
    expected, profiled = play_steps(gymnasium.make("Hopper-v5"))
    steps, recorded = play_steps(make_hopper())
    np.testing.assert_array_equal(steps, expected)
    assert profiled > 0
    assert recorded == 0


def test_user_clock_keeps_running():
    ticks = iter(range(10**9))
    mujoco.set_mjcb_time(lambda: float(next(ticks)))
    assert play_steps(make_hopper())[1] > 0
