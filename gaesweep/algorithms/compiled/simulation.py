"""Stepping environments through their compiled dynamics, without returning to Python."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from gaesweep.algorithms.compiled.jit import Kernel, get_kernel
from gaesweep.algorithms.compiled.stepping import RUNNING, Collector, advance_step
from gaesweep.algorithms.compiled.structs import DoubleVector, Struct
from gaesweep.envs.dynamics.fingerprint import compute_function_fingerprint


class SimulatedEnv(Struct):
    # Apply `action` to `state`, and set the fields after them. False if the step raised.
    step: Callable[[SimulatedEnv], bool]
    state: DoubleVector
    action: DoubleVector
    rng: np.random.Generator
    observation: DoubleVector
    reward: float
    terminated: bool
    truncated: bool
    remaining_step_count: int  # until the time limit


class Simulation(Struct):
    collector: Collector
    envs: list[SimulatedEnv]


def make_step_kernel(step: Callable[..., Any]) -> Kernel:
    """Wrap an environment's `compiled_step` as the `step` of a `SimulatedEnv`."""
    function = getattr(step, "py_func", step)
    # It would otherwise inherit the kernels' fused multiply-adds, which round unlike Python.
    compiled_step = numba.njit(function, boundscheck=True, error_model="numpy", fastmath=False)

    def step_env(env: SimulatedEnv) -> bool:
        result = compiled_step(env.state, env.action, env.observation, env.rng)
        env.reward, env.terminated, env.truncated = result
        return True  # Numba prints an exception, and returns False

    step_env.__qualname__ = f"step_env_{compute_function_fingerprint(function)}"
    return get_kernel(step_env)


def make_simulated_env(step: Kernel, action: np.ndarray, observation: np.ndarray) -> SimulatedEnv:
    """An environment that reads `action` and writes `observation`. Set its state before use."""
    return SimulatedEnv(
        step=step,
        state=np.empty(0),
        action=action,
        rng=np.random.default_rng(0),
        observation=observation,
        reward=0,
        terminated=False,
        truncated=False,
        remaining_step_count=0,
    )


@Kernel
def step_simulated_env(env: SimulatedEnv) -> bool:
    return env.step(env)


@Kernel
def simulate_steps(simulation: Simulation) -> bool:
    """Step until the collector stops, or until an episode ends, before that step's `advance_step`.

    Return False if a step raised.
    """
    collector, envs = simulation.collector, simulation.envs
    transitions = collector.transitions
    while collector.status == RUNNING:
        has_ended = False
        for n in range(len(envs)):
            env, row = envs[n], collector.step * len(envs) + n
            if not env.step(env):
                return False
            env.remaining_step_count -= 1
            is_done = env.terminated or env.truncated or env.remaining_step_count == 0
            transitions.raw_rewards[row], transitions.dones[row] = env.reward, is_done
            transitions.timeouts[row] = is_done and not env.terminated
            has_ended |= is_done
        if has_ended:
            break
        advance_step(collector)
    return True
