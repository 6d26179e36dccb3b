"""Wrappers that `make_env` adds only to the environments that need them."""

import random
from typing import Any

import gymnasium
import numpy as np
from gymnasium import Env

from gaesweep.envs.source import Quirk
from gaesweep.envs.space_adapter import SpaceAdapter, adapt_actions, adapt_observations


class TransparentWrapper(gymnasium.Wrapper):
    """A wrapper that changes no value of a step, and through which attributes can be read."""

    def __getattr__(self, name: str) -> Any:
        if name == "env" or name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.env, name)

    def set_wrapper_attr(self, name: str, value: Any, *, force: bool = True) -> bool:
        return self.env.set_wrapper_attr(name, value, force=force)


class SeedOnReset(TransparentWrapper):
    """Seeds `np_random` and the spaces of an environment whose `reset` does not."""

    @property
    def step(self) -> Any:
        """The wrapped method itself, so that a step costs nothing extra."""
        return self.env.step

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            env = self.env.unwrapped
            generator: Any = env.np_random
            # In place, since the environment may hold the generator under a second name.
            if isinstance(generator, np.random.Generator):
                generator.bit_generator.state = type(generator.bit_generator)(seed).state
            elif isinstance(generator, np.random.RandomState | random.Random):
                generator.seed(seed % 2**32)
            space_seeds = np.random.SeedSequence(seed).spawn(1)[0].generate_state(2).tolist()
            env.observation_space.seed(space_seeds[0])
            env.action_space.seed(space_seeds[1])
        return self.env.reset(seed=seed, options=options)


class CopyObservation(TransparentWrapper):
    """Copies the observations of an environment that overwrites the array that it returned."""

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        return _copy_observation(observation), info

    def step(self, action: Any) -> Any:
        observation, *outcome = self.env.step(action)
        return _copy_observation(observation), *outcome


def add_adapters(env: Env, quirks: frozenset[Quirk]) -> Env:
    """Return `env` under the wrappers that its spaces and `quirks` call for, if any."""
    if Quirk.IGNORES_SEED in quirks:
        env = SeedOnReset(env)
    if (
        quirks & {Quirk.MISLABELS_DTYPE, Quirk.MISSHAPES_OBSERVATIONS}
        or not _is_equal_space(
            adapt_observations(env.observation_space).space, env.observation_space
        )
        or not _is_equal_space(adapt_actions(env.action_space).space, env.action_space)
    ):
        return SpaceAdapter(env, Quirk.MISLABELS_DTYPE in quirks)
    return env


def _is_equal_space(adapted: gymnasium.Space, space: gymnasium.Space) -> bool:
    # MultiBinary([4]) equals MultiBinary(4), but SB3 takes actions only in the second.
    return adapted == space and np.shape(getattr(adapted, "n", 0)) == np.shape(
        getattr(space, "n", 0)
    )


def _copy_observation(observation: Any) -> Any:
    if isinstance(observation, np.ndarray):
        return observation.copy()
    if isinstance(observation, dict):
        return {key: _copy_observation(part) for key, part in observation.items()}
    if type(observation) in (list, tuple):
        return type(observation)(map(_copy_observation, observation))
    return observation
