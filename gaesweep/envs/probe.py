"""Trying an environment before anything trains. This module imports no torch.

Each function holds one instance at a time, since a simulator may allow no second.
"""

import copy
import hashlib
import os
import random
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import combinations
from typing import Any

import gymnasium
import numpy as np
from gymnasium import Env, Space
from gymnasium.envs.registration import EnvSpec

from gaesweep.config.settings import EnvConfig
from gaesweep.envs.building import make_env, make_unadapted_env
from gaesweep.envs.importing import find_local_modules, use_source_snapshot
from gaesweep.envs.records import MAX_EPISODE_STEPS, ProbeResult, get_info_number
from gaesweep.envs.simulators import find_simulator_versions
from gaesweep.envs.source import DataFile, Quirk, Source
from gaesweep.envs.space_adapter import adapt_actions, adapt_observations
from gaesweep.envs.spaces import describe_untrainable_spaces
from gaesweep.envs.tracking import FileTracker, track_native_reads
from gaesweep.envs.validation import check_observation, check_reset, check_step, get_space
from gaesweep.envs.wrapper_stack import get_step_limit
from gaesweep.errors import InputError

_SEED, _STEP_COUNT = 0, 3
_TRAJECTORY_STEPS, _PLAY_SECONDS = 1000, 1.0
_ACTION_POOL_SIZE = 1000


def probe_env(config: EnvConfig, source: Source) -> ProbeResult:
    """Build the environment, and take a few steps from the same seed twice.

    Args:
        config: The environment's settings.
        source: A draft snapshot, which reading its code gave.
    """
    modules, roots = set(sys.modules), {*sys.path, *source.roots}
    _seed_global_generators()
    with use_source_snapshot(source, is_draft=True):
        with (
            FileTracker(config, source, is_probe=True) as tracker,
            track_native_reads(tracker),
            closing(make_unadapted_env(config, source)) as env,
        ):
            observations, actions = (get_space(env, role) for role in ("observation", "action"))
            if problem := describe_untrainable_spaces(observations, actions):
                raise InputError(f"{config}: {problem}")
            quirks, is_repeatable = _find_quirks(env, config)
            time_limit = get_step_limit(env)
            has_action_masks = env.has_wrapper_attr("action_masks")
        return ProbeResult(
            adapt_observations(observations, Quirk.MISLABELS_DTYPE in quirks).space,
            adapt_actions(actions).space,
            time_limit=time_limit,
            is_repeatable=is_repeatable,
            has_action_masks=has_action_masks,
            quirks=frozenset(quirks),
            data_files=tracker.collect_new_files(),
            versions=find_simulator_versions(env, source),
            modules=find_local_modules(set(sys.modules) - modules),
            roots=[os.path.abspath(entry) for entry in sys.path if entry not in roots],
        )


def play_random_episode(config: EnvConfig, source: Source) -> bool:
    """Return whether an episode ends within MAX_EPISODE_STEPS, and check its `env.info_keys`."""
    _seed_global_generators()
    with use_source_snapshot(source), closing(make_env(config, source)) as env:
        env.reset(seed=_SEED)
        for action in _sample_actions(env.action_space, MAX_EPISODE_STEPS):
            _, _, terminated, truncated, info = env.step(action)
            if terminated or truncated:
                for key in config.info_keys:
                    get_info_number(info, key)
                return True
    return False


def reclassify_data_files(
    config: EnvConfig, source: Source, probed: dict[str, DataFile]
) -> dict[str, DataFile]:
    """Return the `probed` files as a second instance, which plays an episode, uses them.

    A log that is written when an episode ends turns out to be an output, and a file that is only
    written if it is missing, an input. `config` and `source` are those of `probe_env`.
    """
    _seed_global_generators()
    with use_source_snapshot(source, is_draft=True):
        with (
            FileTracker(config, source, is_probe=True) as tracker,
            track_native_reads(tracker),
            closing(make_unadapted_env(config, source)) as env,
            suppress(Exception),  # the runs report it
        ):
            env.reset(seed=_SEED)
            for action in _limit_time(_sample_actions(env.action_space, MAX_EPISODE_STEPS)):
                if check_step(env.step(action), config)[2]:
                    env.reset()
                    break
        found = tracker.collect_new_files()
    return {reference: found.get(reference, file) for reference, file in probed.items()}


def compute_step_digests(config: EnvConfig, source: Source) -> list[bytes]:
    """Return a hash of each of the first steps of a new instance that is seeded as in a run."""
    _seed_global_generators()
    with use_source_snapshot(source), closing(make_env(config, source)) as env:
        steps = _limit_time(_generate_steps(env, config, _TRAJECTORY_STEPS))
        return [_hash_step(env.observation_space, *step) for step in steps]


def list_builtin_specs() -> dict[str, EnvSpec]:
    """Return the ids that Gymnasium itself registers, when called in a new process."""
    return dict(gymnasium.registry)


def _find_quirks(env: Env, config: EnvConfig) -> tuple[set[Quirk], bool]:
    """Return the quirks of `env`, and whether the same seed gave the same steps."""
    observations, digests = _play_steps(env, config)
    is_repeatable = _play_steps(env, config)[1] == digests
    quirks = {
        *check_observation(observation, env.observation_space, config)
        for observation in observations
    }
    if not is_repeatable or env.unwrapped.np_random_seed != _SEED:
        quirks.add(Quirk.IGNORES_SEED)
    if config.wrappers and _reuses_observations(env.unwrapped):
        quirks.add(Quirk.REUSES_OBSERVATIONS)
    return quirks, is_repeatable


def _play_steps(env: Env, config: EnvConfig) -> tuple[list[Any], list[bytes]]:
    """Return the observations of a few seeded steps, and a hash of each step."""
    _seed_global_generators()
    observations, digests = [], []
    for observation, reward in _generate_steps(env, config, _STEP_COUNT):
        check_observation(observation, env.observation_space, config)
        observations.append(observation)
        digests.append(_hash_step(env.observation_space, observation, reward))
    return observations, digests


def _hash_step(space: Space, observation: Any, reward: Any) -> bytes:
    keys = getattr(space, "spaces", None)
    parts = (reward, *([observation[key] for key in keys] if keys else [observation]))
    return hashlib.sha256(b"".join(np.asarray(part).tobytes() for part in parts)).digest()


def _limit_time[Item](items: Iterable[Item]) -> Iterator[Item]:
    deadline = time.monotonic() + _PLAY_SECONDS
    for index, item in enumerate(items):
        yield item
        if index >= _STEP_COUNT and time.monotonic() > deadline:
            return


def _generate_steps(env: Env, config: EnvConfig, step_count: int) -> Iterator[tuple[Any, Any]]:
    yield check_reset(env.reset(seed=_SEED), config), 0.0
    for action in _sample_actions(env.action_space, step_count):
        observation, reward, is_done = check_step(env.step(action), config)
        yield observation, reward
        if is_done:
            yield check_reset(env.reset(), config), 0.0


def _sample_actions(space: Space, count: int) -> Iterator[Any]:
    space = copy.deepcopy(space)  # seeding the original would hide that the environment does not
    space.seed(_SEED)
    pool = []
    for _ in range(min(count, _ACTION_POOL_SIZE)):
        pool.append(space.sample())
        yield pool[-1]
    # Sampling costs more than a step. Repeating the pool in order could trap an agent in a loop.
    yield from random.Random(_SEED).choices(pool, k=count - len(pool))


def _reuses_observations(env: Env) -> bool:
    observations = [env.reset()[0]]
    for action in _sample_actions(env.action_space, 2):
        observation, _, terminated, truncated, _ = env.step(action)
        observations += [observation, *([env.reset()[0]] if terminated or truncated else [])]
    return any(_shares_memory(*pair) for pair in combinations(observations, 2))


def _shares_memory(first: Any, second: Any) -> bool:
    if isinstance(first, dict) and isinstance(second, dict):
        return first is second or any(_shares_memory(first[key], second.get(key)) for key in first)
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        return np.may_share_memory(first, second)
    return first is second and isinstance(first, list)


def _seed_global_generators() -> None:
    random.seed(_SEED)
    np.random.seed(_SEED)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(_SEED)
