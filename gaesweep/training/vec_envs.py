"""The SB3 `VecEnv` of a run: its environments, then normalisation, then frame stacking."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import Env, spaces
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecFrameStack, VecNormalize
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from gaesweep.algorithms.compiled.rollout import is_all_finite, make_non_finite_error
from gaesweep.config.settings import Cell
from gaesweep.envs.space_adapter import is_image
from gaesweep.training.global_rng import use_torch_stream


class RecordingVecEnv(DummyVecEnv):
    """Keeps the raw rewards of SB3's own collecting, reports episode ends, and detects NaN.

    Attributes:
        torch_stream: The action noise. While SB3 acts it is swapped with Torch's global generator,
            and this class swaps it back for each step of the environments.
    """

    def __init__(
        self, envs: Sequence[Env], on_episode_end: Callable[[int, Mapping[str, Any]], None]
    ) -> None:
        super().__init__([lambda env=env: env for env in envs])  # type: ignore[misc]
        self.torch_stream = torch.Generator()
        self._on_episode_end = on_episode_end
        self._recorded_steps: list[tuple[np.ndarray, np.ndarray]] = []
        self._step_count = 0

    def step_wait(self) -> VecEnvStepReturn:
        with use_torch_stream(self.torch_stream):
            infos = [self._step_env(index) for index in range(self.num_envs)]
        observations = self._obs_from_buf()
        rewards, dones = self.buf_rews.copy(), self.buf_dones.copy()
        self._step_count += self.num_envs
        bootstrapped = [i["terminal_observation"] for i in infos if i.get("TimeLimit.truncated")]
        if not all(map(is_all_finite, (observations, rewards, *bootstrapped))):
            raise make_non_finite_error(self._step_count)
        self._recorded_steps.append((rewards, dones))
        return observations, rewards.copy(), dones, infos

    def _step_env(self, index: int) -> dict[str, Any]:
        """Unlike SB3's, this copies what `reset` could overwrite before it calls `reset`."""
        env, vec_info = self.envs[index], {}
        observation, reward, terminated, truncated, info = env.step(self.actions[index])
        self.buf_rews[index], self.buf_dones[index] = reward, terminated or truncated
        if terminated or truncated:
            vec_info = {
                "terminal_observation": copy.deepcopy(observation),
                "TimeLimit.truncated": not terminated,
            }
            info = dict(info)
            observation, _ = env.reset()
            self._on_episode_end(index, info)
        self._save_obs(index, observation)
        return vec_info

    def pop_steps(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the raw rewards and episode ends since the last call, with a row per step."""
        rewards, dones = map(np.array, zip(*self._recorded_steps, strict=True))
        self._recorded_steps.clear()
        return rewards, dones


def wrap_vec_env(vec_env: VecEnv, cell: Cell) -> VecEnv:
    """Add to `vec_env` the normalisation and frame stacking of `cell`, in RL Zoo's order."""
    if cell.normalize:
        vec_env = _normalize_vec_env(vec_env, cell)
    return VecFrameStack(vec_env, cell.frame_stack) if cell.frame_stack else vec_env


def _normalize_vec_env(vec_env: VecEnv, cell: Cell) -> VecNormalize:
    """Only Box observations that are no images are normalised: SB3 encodes the rest itself."""

    def is_normalized(space: spaces.Space) -> bool:
        return (
            cell.normalizes_observations and isinstance(space, spaces.Box) and not is_image(space)
        )

    def get_buffer_space(space: spaces.Space) -> spaces.Space:
        """SB3's buffer casts to the space's dtype, which would round normalised integers."""
        if not is_normalized(space) or space.dtype in (np.float32, np.float64):
            return space
        return spaces.Box(-np.inf, np.inf, space.shape, np.float32)

    space, options = vec_env.observation_space, dict[str, Any](gamma=cell.gamma)
    if isinstance(space, spaces.Dict):
        keys = [key for key, part in space.items() if is_normalized(part)]
        options.update(norm_obs=bool(keys), norm_obs_keys=keys or None)
        space = spaces.Dict([(key, get_buffer_space(part)) for key, part in space.items()])
    else:
        options.update(norm_obs=is_normalized(space))
        space = get_buffer_space(space)
    normalizer = VecNormalize(vec_env, norm_reward=cell.normalizes_rewards, **options)
    normalizer.observation_space = space
    return normalizer
