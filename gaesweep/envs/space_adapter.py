"""A wrapper that presents an environment through spaces that Stable-Baselines3's PPO can train on.

It depends only on Gymnasium and NumPy, so that a copy can accompany an exported policy.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import Space, spaces

MIN_CNN_SIZE = 36
# SB3 keeps a Dict's encoders in a torch.nn.ModuleDict, which rejects its own attributes as keys.
_RESERVED_KEY = re.compile(
    r"|_.*|.*\..*|(named|register|get|set)_\w+|T_destination|add_module|apply|b?float(16)?|buffers"
    r"|call_super_init|children|clear|compile|[cix]pu|cuda|double|dump_patches|eval|extra_repr"
    r"|forward|half|items|keys|(load_)?state_dict|modules|mtia|parameters|pop|requires_grad_"
    r"|share_memory|to(_empty)?|train(ing)?|type|update|values|zero_grad",
    re.DOTALL,
)


class Conversion(NamedTuple):
    """The space that the agent sees, and the function that converts a value."""

    space: Space
    convert: Callable[[Any], Any]


class SpaceAdapter(gymnasium.Wrapper):
    """Flattens, shifts, renames and rounds whatever SB3 cannot take as it is.

    Args:
        env: The environment.
        float_observations: Declare integer Box observations as float32. Use it when the
            environment returns values that its declared dtype cannot hold.
    """

    def __init__(self, env: gymnasium.Env, float_observations: bool = False) -> None:
        super().__init__(env)
        self.float_observations = float_observations
        self.observation_space, self._convert_observation = adapt_observations(
            env.observation_space, float_observations
        )
        self.action_space, self._convert_action = adapt_actions(env.action_space)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        return self._convert_observation(observation), info

    def step(self, action: Any) -> Any:
        observation, *outcome = self.env.step(self._convert_action(action))
        return self._convert_observation(observation), *outcome


def is_image(space: Space) -> bool:
    """Return whether SB3 takes `space` for an image."""
    return (
        isinstance(space, spaces.Box)
        and len(space.shape) == 3
        and space.dtype == np.uint8
        and bool(np.all(space.low == 0) and np.all(space.high == 255))
    )


def is_cnn_image(space: Space) -> bool:
    """Return whether `space` is an image that is large enough for SB3's CNN."""
    if not is_image(space):
        return False
    shape = space.shape or ()
    return min(shape[1:] if np.argmin(shape) == 0 else shape[:2]) >= MIN_CNN_SIZE


def adapt_observations(space: Space, float_observations: bool = False) -> Conversion:
    """Return the conversion of observations in `space`. The arguments are `SpaceAdapter`'s."""
    if not isinstance(space, spaces.Dict):
        return _adapt_observation_part(space, float_observations)
    parts: dict[str, tuple[Any, Conversion]] = {}
    for key, part in space.items():
        name = key
        if not isinstance(key, str) or _RESERVED_KEY.fullmatch(key):
            name = f"key_{key}".replace(".", "_")
            while name in space.spaces or name in parts:
                name += "_"
        if is_image(part) and not is_cnn_image(part):
            pixels = spaces.Box(0, 1, (spaces.flatdim(part),))
            parts[name] = key, Conversion(pixels, _flatten_image)
        else:
            parts[name] = key, _adapt_observation_part(part, float_observations)
    adapted = spaces.Dict([(name, conversion.space) for name, (_, conversion) in parts.items()])
    return Conversion(adapted, partial(_convert_dict, parts))


def adapt_actions(space: Space) -> Conversion:
    """Return the space of the agent's actions, and their conversion to `space`."""
    adapted: Space
    if not isinstance(space, spaces.Box):
        adapted = _flatten_discrete(space)
        return Conversion(adapted, partial(_convert_array, space, getattr(space, "start", 0)))
    if space.dtype in (np.float32, np.float64):
        return Conversion(_copy_box(space, space.dtype), partial(_convert_array, space, 0))
    is_integer = not np.issubdtype(space.dtype, np.floating)
    convert = partial(_round_action, space) if is_integer else partial(_convert_array, space, 0)
    return Conversion(_copy_box(space, np.float32), convert)


def _adapt_observation_part(space: Space, float_observations: bool) -> Conversion:
    adapted: Space
    if isinstance(space, spaces.Box):
        is_widened = float_observations and space.dtype != np.float64 and not is_image(space)
        adapted = _copy_box(space, np.float32 if is_widened else space.dtype)
    elif isinstance(space, spaces.MultiBinary):
        adapted = spaces.MultiBinary(space.n)
    else:
        adapted = _flatten_discrete(space)
    offset = -np.reshape(space.start, adapted.shape or ()) if hasattr(space, "start") else 0
    return Conversion(adapted, partial(_convert_array, adapted, offset))


def _copy_box(space: spaces.Box, dtype: Any) -> spaces.Box:
    low, high = (np.atleast_1d(bound).astype(dtype) for bound in (space.low, space.high))
    return spaces.Box(low, high, dtype=dtype)


def _flatten_discrete(space: Space) -> Space:
    if isinstance(space, spaces.Discrete):
        return spaces.Discrete(space.n, dtype=space.dtype)
    if isinstance(space, spaces.MultiDiscrete):
        return spaces.MultiDiscrete(space.nvec.ravel(), dtype=space.dtype)
    return spaces.MultiBinary(spaces.flatdim(space))


def _convert_array(space: Space, offset: Any, value: Any) -> Any:
    array = np.array(value).reshape(space.shape or ())
    if isinstance(space, spaces.Discrete):
        return int(array) + int(offset)
    if isinstance(space, spaces.MultiDiscrete):
        array = array + offset
    return array.astype(space.dtype, copy=False)


def _round_action(space: spaces.Box, action: Any) -> np.ndarray:
    rounded = np.rint(np.asarray(action, np.float64)).reshape(space.shape)
    return np.asarray(np.clip(rounded, space.low, space.high), space.dtype)


def _flatten_image(image: Any) -> np.ndarray:
    return np.asarray(image, np.float32).ravel() / 255


def _convert_dict(parts: dict[str, tuple[Any, Conversion]], observation: Any) -> dict[str, Any]:
    return {name: conversion.convert(observation[key]) for name, (key, conversion) in parts.items()}
