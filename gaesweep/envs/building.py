"""Building an environment from its settings. This module imports no torch."""

import copy
import importlib
from annotationlib import Format
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from inspect import signature
from operator import attrgetter
from typing import Any

import gymnasium
from gymnasium import Env
from gymnasium.envs.registration import EnvSpec, load_env_creator
from gymnasium.wrappers import TimeLimit

from gaesweep.config.settings import EnvConfig
from gaesweep.envs import mujoco_hooks
from gaesweep.envs.adapters import CopyObservation, add_adapters
from gaesweep.envs.importing import get_definitions
from gaesweep.envs.source import Quirk, Source
from gaesweep.envs.wrapper_stack import lift_time_limits
from gaesweep.errors import InputError

# For each extra, the step that must come before installing it.
_EXTRAS = {
    "mujoco": "",
    "box2d": "build Box2D (pip install setuptools swig; "
    "pip install --no-build-isolation box2d-py), then ",
}


def make_env(config: EnvConfig, source: Source, *, time_limit: bool = True) -> Env:
    """Build an environment as PPO sees it. Call this inside `use_source_snapshot(source)`.

    Args:
        config: The environment, its arguments, its time limit and its wrappers.
        source: The snapshot of its code, with the quirks that need an adapter.
        time_limit: False lifts every time limit below the wrappers.
    """
    return add_adapters(make_unadapted_env(config, source, time_limit=time_limit), source.quirks)


def make_unadapted_env(config: EnvConfig, source: Source, *, time_limit: bool = True) -> Env:
    """Build the environment, then its time limit, then its wrappers. See `make_env`."""
    kwargs = copy.deepcopy(config.kwargs)
    limit = config.max_episode_steps if time_limit else -1
    found = _resolve_target(config.id, source, "env")
    creator = _load_creator(found) if isinstance(found, EnvSpec) else found
    mujoco_hooks.redirect_warnings()
    if isinstance(found, EnvSpec):
        _check_arguments(creator, [], {**found.kwargs, **kwargs}, "env.kwargs", config.id)
        # Gymnasium's checkers only cost time here: the probe has stepped this environment.
        bare = replace(found, order_enforce=False, disable_env_checker=True)
        env = gymnasium.make(bare, max_episode_steps=None if limit is None else -1, **kwargs)
    else:
        _check_arguments(creator, [], kwargs, "env.kwargs", config.id)
        env = _require_env(creator(**kwargs), "env", config.id)
    env = _replace_time_limit(env, limit)
    mujoco_hooks.stop_profiling()

    if Quirk.REUSES_OBSERVATIONS in source.quirks:
        env = CopyObservation(env)  # a wrapper may keep observations, as a frame stack does
    for arguments in copy.deepcopy(config.wrappers):
        target = arguments.pop("_target_")
        wrapper = _resolve_target(target, source, "env.wrappers")
        _check_arguments(wrapper, [env], arguments, "env.wrappers", target)
        env = _require_env(wrapper(env, **arguments), "env.wrappers", target)
    return env


def _replace_time_limit(env: Env, limit: int | None) -> Env:
    """Lift the time limits that a factory applied, and add `limit` unless it is -1."""
    if limit is None:
        return env
    lift_time_limits(env)
    return env if limit == -1 else TimeLimit(env, limit)


def _resolve_target(target: str, source: Source, key: str) -> Any:
    """Return a class or function, or for the key `env` a registered id's spec."""
    if target in (definitions := get_definitions()):
        return definitions[target]
    location, _, name = target.rpartition(":")
    names = []
    if location and location != "__main__":
        try:
            module = importlib.import_module(source.files.get(location, location))
        except ModuleNotFoundError as error:
            if not f"{location}.".startswith(f"{error.name}."):
                raise
            raise InputError(
                f"{key}: there is no module {location}; install it, or name a file as "
                "my_env.py:Class"
            ) from None
        with suppress(AttributeError):
            if callable(found := attrgetter(name)(module)):
                return found
        names += [name for name, value in vars(module).items() if callable(value)]
        names += getattr(module, "__all__", [])
    if key == "env" and name in gymnasium.registry:
        return gymnasium.registry[name]
    matches = get_close_matches(name, [*names, *gymnasium.registry], n=1)
    fix = (
        f"did you mean {matches[0]}?"
        if matches
        else "name a Gymnasium id, module:Id or file.py:Class"
    )
    raise InputError(f"{key}: {location or 'Gymnasium'} has no {name}; {fix}")


def _load_creator(spec: EnvSpec) -> Callable[..., Any]:
    if not isinstance(spec.entry_point, str):
        assert spec.entry_point is not None
        return spec.entry_point
    try:
        return load_env_creator(spec.entry_point)
    except ImportError, gymnasium.error.DependencyNotInstalled:
        for extra, first_step in _EXTRAS.items():
            if spec.entry_point.startswith(f"gymnasium.envs.{extra}"):
                raise InputError(
                    f"env={spec.id} needs the {extra} extra: {first_step}"
                    f"pip install '.[{extra}]' in "
                    f"gaesweep's directory, or pip install 'gymnasium[{extra}]'"
                ) from None
        raise


def _check_arguments(
    function: Callable[..., Any], args: list[Any], kwargs: dict[str, Any], key: str, target: str
) -> None:
    try:
        parameters = signature(function, annotation_format=Format.FORWARDREF)
    except ValueError:  # a compiled class may have no signature
        return
    try:
        parameters.bind(*args, **kwargs)
    except TypeError as error:
        names = ", ".join(list(parameters.parameters)[len(args) :]) or "no arguments"
        raise InputError(f"{key}: {target} {error}; it takes {names}") from None


def _require_env(value: Any, key: str, target: str) -> Env:
    if not isinstance(value, Env):
        raise InputError(
            f"{key}: {target} returned a {type(value).__name__}; it must return a gymnasium.Env"
        )
    return value
