"""Finding an environment's compiled dynamics."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Env
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit
from numpy.typing import ArrayLike

from gaesweep.envs.adapters import CopyObservation, SeedOnReset
from gaesweep.envs.wrapper_stack import get_step_limit, list_wrappers
from gaesweep.errors import InputError
lazy from gaesweep.envs.dynamics.classic_control import CLASSIC_CONTROL, is_modified

_COVERED_WRAPPERS = (TimeLimit, OrderEnforcing, PassiveEnvChecker, SeedOnReset, CopyObservation)


class Dynamics(NamedTuple):
    """An environment's `step`, in a form that Numba can compile.

    Attributes:
        step: `step(state, action, observation, rng)` updates `state`, fills `observation`, and
            returns the reward, `terminated` and `truncated`. The arrays are flat and float64.
        get_state: Returns the state of an unwrapped environment, with any parameters `step` needs.
        randomize_state: Moves an unwrapped environment to a random state, so that a short check
            reaches the walls and goals that random actions would not.
    """

    step: Callable[..., Any]
    get_state: Callable[[Any], ArrayLike]
    randomize_state: Callable[[Any, np.random.Generator], None] | None = None


def find_dynamics(env: Env) -> Dynamics | None:
    """Return the unchecked dynamics of `env`, or None if it has none that cover its wrappers."""
    unwrapped: Any = env.unwrapped
    wrappers = list_wrappers(env)
    if (
        any(type(wrapper) not in _COVERED_WRAPPERS for wrapper in wrappers)
        or any("step" in vars(layer) for layer in (*wrappers, unwrapped))
        or unwrapped.render_mode == "human"
    ):
        return None
    env_class = type(unwrapped)
    if hasattr(env_class, "compiled_step"):
        if not hasattr(env_class, "get_compiled_state"):
            raise InputError(f"{env_class.__name__} has compiled_step, but no get_compiled_state.")
        return Dynamics(env_class.compiled_step, env_class.get_compiled_state)
    if env_class.__module__.startswith("gymnasium.envs.classic_control."):
        entry = CLASSIC_CONTROL.get(env_class.__name__)
        return Dynamics(*entry) if entry and not is_modified(unwrapped) else None
    return None


def find_shared_dynamics(envs: Sequence[Env]) -> Dynamics | None:
    """Like `find_dynamics`, but None if a factory gave `envs` different classes or time limits."""
    variants = {(find_dynamics(env), type(env.unwrapped), get_step_limit(env)) for env in envs}
    return variants.pop()[0] if len(variants) == 1 else None
