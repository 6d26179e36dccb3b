"""Checking what an environment returns against Gymnasium's API and its own spaces."""

from typing import Any

import numpy as np
from gymnasium import Env, Space, spaces

from gaesweep.config.settings import EnvConfig
from gaesweep.envs.source import Quirk
from gaesweep.envs.space_adapter import is_image
from gaesweep.errors import InputError

_NUMERIC_KINDS = "biuf"


def get_space(env: Env, role: str) -> Space:
    """Return the space of `env` for the `role` "observation" or "action"."""
    if not isinstance(space := getattr(env, f"{role}_space", None), Space):
        raise InputError(
            f"env: {type(env.unwrapped).__name__} must set {role}_space to a Gymnasium space"
        )
    return space


def check_reset(result: Any, config: EnvConfig) -> Any:
    """Return the observation in the `result` of a reset. Errors name `config`."""
    _check_length(result, config, "reset", "observation, info")
    return result[0]


def check_step(result: Any, config: EnvConfig) -> tuple[Any, Any, bool]:
    """Return the observation, reward and `done` of a step's `result`. Errors name `config`."""
    _check_length(result, config, "step", "observation, reward, terminated, truncated, info")
    observation, reward, terminated, truncated, _ = result
    if np.ndim(reward) != 0 or np.asarray(reward).dtype.kind not in _NUMERIC_KINDS:
        raise InputError(f"{config}: step must return its reward as a number, not {reward!r}")
    return observation, reward, bool(terminated or truncated)


def check_observation(observation: Any, space: Space, config: EnvConfig) -> set[Quirk]:
    """Return the ways in which `observation` departs from `space`, if an adapter can fix them.

    Raises InputError, naming `config`, if none can.
    """
    if isinstance(space, spaces.Dict):
        if not isinstance(observation, dict) or not set(space) <= set(observation):
            raise InputError(f"{config}: an observation must be a dict with the keys {list(space)}")
        quirks = {*check_observation(observation[k], part, config) for k, part in space.items()}
        return quirks | ({Quirk.MISSHAPES_OBSERVATIONS} if len(observation) > len(space) else set())
    if (array := np.asarray(observation)).dtype.kind not in _NUMERIC_KINDS:
        raise InputError(f"{config}: an observation must hold numbers, not {observation!r:.60}")
    if array.size != np.prod(space.shape or ()):
        raise InputError(
            f"{config}: an observation has shape {array.shape}; make observation_space, "
            f"which says {space.shape}, agree"
        )
    quirks = set()
    if array.shape != space.shape or not isinstance(observation, np.ndarray | np.generic | int):
        quirks.add(Quirk.MISSHAPES_OBSERVATIONS)
    if _loses_values(array.dtype, np.dtype(space.dtype)):
        if isinstance(space, spaces.Box) and not is_image(space):
            quirks.add(Quirk.MISLABELS_DTYPE)
        elif np.any(array % 1 > 0):
            raise InputError(
                f"{config}: an observation has fractions, but observation_space is {space}; "
                "declare a Box with dtype float32"
            )
        elif array.dtype.kind == "f":
            quirks.add(Quirk.MISSHAPES_OBSERVATIONS)
    return quirks


def _loses_values(actual: np.dtype, declared: np.dtype) -> bool:
    """A cast to 32 bits within one kind is taken as intended: NumPy's defaults have 64."""
    is_narrow = declared.itemsize < 4 or (actual.kind == "f" and declared.kind != "f")
    return is_narrow and not np.can_cast(actual, declared)


def _check_length(result: Any, config: EnvConfig, method: str, names: str) -> None:
    if (
        not isinstance(result, tuple | list)
        or len(result) != len(names.split())
        or not isinstance(result[-1], dict)
    ):
        raise InputError(f"{config}: {method} must return ({names}), as Gymnasium's API has it")
