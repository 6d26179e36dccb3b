"""Carrying the running statistics of an environment's wrappers out of training."""

import io
from collections import Counter
from numbers import Real
from typing import Any

import numpy as np
from gymnasium import Env

from gaesweep.envs.wrapper_stack import list_wrappers


def serialize_wrapper_statistics(env: Env) -> bytes | None:
    """Return the statistics as an `.npz` file, or None if no wrapper of `env` has any.

    An array's name is its path, such as `NormalizeObservation.obs_rms.mean`.
    """
    arrays: dict[str, Any] = {
        f"{path}.{name}": value
        for path, owner in _list_owners(env).items()
        if _has_mean(owner)
        for name, value in _get_numeric_attributes(owner).items()
    }
    if not arrays:
        return None
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


def restore_wrapper_statistics(env: Env, content: bytes | None) -> Env:
    """Give the wrappers of `env` the frozen statistics in `content`, if any, and return `env`."""
    if content is None:
        return env
    arrays = np.load(io.BytesIO(content))
    owners = _list_owners(env)
    if not all(_has_mean(owners.get(key.rpartition(".")[0])) for key in arrays):
        _step_once(env)  # a wrapper may create its statistics from the first observation
        owners = _list_owners(env)
    for key, array in arrays.items():
        path, _, name = key.rpartition(".")
        setattr(owners[path], name, array if array.ndim else array.item())
    freeze_wrapper_statistics(env)
    return env


def freeze_wrapper_statistics(env: Env) -> None:
    """Stop the wrappers of `env` that have Gymnasium's switch from updating their statistics."""
    for wrapper in list_wrappers(env):
        if hasattr(wrapper, "update_running_mean"):
            wrapper.update_running_mean = False


def _step_once(env: Env) -> None:
    env.reset(seed=0)
    env.step(env.action_space.sample())


def _list_owners(env: Env) -> dict[str, object]:
    """Return, by path, each wrapper, its attributes, and the items of its dicts and lists."""
    owners: dict[str, object] = {}
    class_counts: Counter[str] = Counter()
    for wrapper in list_wrappers(env):
        name = type(wrapper).__name__
        class_counts[name] += 1
        path = name if class_counts[name] == 1 else f"{name}_{class_counts[name]}"
        owners[path] = wrapper
        for key, value in vars(wrapper).items():
            if isinstance(value, dict | list | tuple):
                items = value.items() if isinstance(value, dict) else enumerate(value)
                owners |= {f"{path}.{key}.{index}": item for index, item in items}
            elif key != "env":
                owners[f"{path}.{key}"] = value
    return owners


def _has_mean(owner: object) -> bool:
    words = {word for key in _get_numeric_attributes(owner) for word in key.split("_")}
    return bool(words & {"mean", "mu"})


def _get_numeric_attributes(owner: object) -> dict[str, Any]:
    return {
        name: value
        for name, value in getattr(owner, "__dict__", {}).items()
        if isinstance(value, Real | np.ndarray) and np.asarray(value).dtype.kind in "iuf"
    }
