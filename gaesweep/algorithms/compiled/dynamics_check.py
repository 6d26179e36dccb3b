"""Checking compiled dynamics against the environment's own `step`, which defines the task."""

import copy
import pickle
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Env
from numba.core.errors import NumbaError, UnsupportedBytecodeError

from gaesweep.algorithms.compiled.encoder import ObservationLayout
from gaesweep.algorithms.compiled.simulation import (
    make_simulated_env,
    make_step_kernel,
    step_simulated_env,
)
from gaesweep.config.columns import SUCCESS
from gaesweep.envs.dynamics.lookup import Dynamics
from gaesweep.envs.wrapper_stack import get_step_limit

CHECK_STEP_COUNT, _RANDOMIZED_STEP_COUNT = 1000, 256
_RANDOMIZATION_PERIOD = 4
# The chance that an action differs from the last. Held actions reach more distant states.
_ACTION_CHANGE_PROBABILITY = 0.25
_TOLERANCE = {"rtol": 1e-5, "atol": 1e-6}


class _Step(NamedTuple):
    state: np.ndarray
    action: Any
    result: np.ndarray  # the reward, both flags, the observation and the next state
    reset_state: np.ndarray | None  # after the reset that followed an episode's end


def find_dynamics_mismatch(
    env: Env, dynamics: Dynamics, seed: int = 0, actions: Sequence[Any] | None = None
) -> str | None:
    """Return how `dynamics` differ from `env` on the same seed and actions, or None if they agree.

    Each step starts from the environment's own state, so rounding errors do not accumulate.

    Args:
        env: The environment, which this resets and steps.
        dynamics: Its compiled dynamics.
        seed: The seed of the first reset.
        actions: The actions to take. None takes random ones.
    """
    if not isinstance(env.unwrapped.np_random, np.random.Generator):
        return "its np_random is not a numpy.random.Generator"
    layout = ObservationLayout(env.observation_space)
    before = _hash_attributes_after_reset(env, seed)
    env.reset(seed=seed)
    steps, info_keys = _record_steps(env, dynamics, layout, actions)
    after, repeated = (_hash_attributes_after_reset(env, seed) for _ in range(2))
    for name in after:
        # A count of steps, say, may start a curriculum long after the steps of this check. What
        # changes in a repeated reset is the work of `reset`, which always runs in Python.
        has_default = name in before or hasattr(type(env.unwrapped), name)
        if has_default and before.get(name) != after[name] == repeated.get(name):
            return f"step changes the attribute {name}, which reset does not restore"
    if SUCCESS in info_keys:
        return "its info has is_success, which compiled_step cannot report"
    action, observation = np.zeros(np.size(steps[0].action)), np.zeros(layout.width)
    try:
        simulated = make_simulated_env(make_step_kernel(dynamics.step), action, observation)
    except (NumbaError, UnsupportedBytecodeError, TypeError) as error:
        return f"Numba cannot compile compiled_step: {error}"

    env.reset(seed=seed)
    simulated.rng, results = env.unwrapped.np_random, []
    for index, step in enumerate(steps):
        simulated.state, action[:] = step.state.copy(), np.ravel(step.action)
        observation.fill(np.nan)  # every step must write all of it
        if not step_simulated_env(simulated):
            return f"compiled_step raised an exception at step {index}"
        outcome = (simulated.reward, simulated.terminated, simulated.truncated)
        results.append(np.concatenate([outcome, observation, simulated.state]))
        if step.reset_state is not None:
            env.reset()
            simulated.rng = env.unwrapped.np_random
            if not np.array_equal(_get_state(env, dynamics), step.reset_state):
                return f"the reset after step {index} depends on what the Python step does"
    actual, expected = np.concatenate(results), np.concatenate([step.result for step in steps])
    if actual.shape != expected.shape:
        return "the size of its state changes within an episode"
    if len(errors := np.flatnonzero(~np.isclose(actual, expected, **_TOLERANCE))):  # type: ignore[call-overload]
        index = int(np.cumsum(list(map(len, results))).searchsorted(errors[0], side="right"))
        return (
            f"at step {index}, [reward, terminated, truncated, *observation, *state] is "
            f"{_format_values(results[index])} compiled and "
            f"{_format_values(steps[index].result)} in Python"
        )
    return None


def _format_values(values: np.ndarray) -> str:
    return f"[{', '.join(f'{value:.7g}' for value in values)}]"


def _get_state(env: Env, dynamics: Dynamics) -> np.ndarray:
    return np.array(dynamics.get_state(env.unwrapped), np.float64)


def _hash_attributes_after_reset(env: Env, seed: int) -> dict[str, int]:
    env.reset(seed=seed)
    hashes = {}
    for name, value in vars(env.unwrapped).items():
        with suppress(Exception):  # a window or a file cannot be pickled
            hashes[name] = hash(pickle.dumps(value))
    return hashes


def _sample_actions(env: Env, dynamics: Dynamics) -> Iterator[Any]:
    """Yield random actions, and move `env` to random states between them if `dynamics` can."""
    rng, action_space = np.random.default_rng(1), copy.deepcopy(env.action_space)
    action_space.seed(2)
    action = action_space.sample()
    for index in range(_RANDOMIZED_STEP_COUNT if dynamics.randomize_state else CHECK_STEP_COUNT):
        if dynamics.randomize_state and index % _RANDOMIZATION_PERIOD == 1:
            dynamics.randomize_state(env.unwrapped, rng)
        if rng.random() < _ACTION_CHANGE_PROBABILITY:
            action = action_space.sample()
        yield action


def _record_steps(
    env: Env, dynamics: Dynamics, layout: ObservationLayout, actions: Sequence[Any] | None
) -> tuple[list[_Step], set[str]]:
    """Return steps taken beneath the wrappers, and the keys of their `info`."""
    steps, info_keys = list[_Step](), set[str]()
    row, episode_length, step_limit = np.zeros(layout.width), 0, get_step_limit(env)
    for action in actions or _sample_actions(env, dynamics):
        state, reset_state = _get_state(env, dynamics), None
        observation, reward, terminated, truncated, info = env.unwrapped.step(copy.copy(action))
        layout.write_rows(observation, row)
        info_keys.update(info)
        outcome = (float(reward), terminated, truncated)
        result = np.concatenate([outcome, row, _get_state(env, dynamics)])
        episode_length += 1
        if terminated or truncated or episode_length == step_limit:
            env.reset()
            reset_state, episode_length = _get_state(env, dynamics), 0
        steps.append(_Step(state, action, result, reset_state))
    return steps, info_keys
