"""SB3's rollout buffers, with their advantages from `gae`."""

from functools import cache
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.buffers import DictRolloutBuffer, RolloutBuffer

from gaesweep.algorithms.compiled.actor_critic import RolloutArrays
from gaesweep.algorithms.compiled.encoder import list_class_counts
from gaesweep.algorithms.compiled.policy import CompiledPolicy
from gaesweep.algorithms.gae import gae


class GaeRolloutBuffer(RolloutBuffer):
    value_lambda: float | None = None
    value_lambda_used: float | None = None

    def compute_returns_and_advantage(self, last_values: torch.Tensor, dones: np.ndarray) -> None:
        next_values = np.vstack([self.values[1:], last_values.detach().cpu().numpy().ravel()])
        dones_by_step = np.vstack([self.episode_starts[1:], dones]).astype(bool)
        # SB3 has already added a time-out's bootstrap to its reward, so every end is final here.
        steps = (
            self.rewards,
            self.values,
            next_values,
            dones_by_step,
            np.zeros_like(dones_by_step),
        )

        self.advantages = targets = gae(*steps, gamma=self.gamma, gae_lambda=self.gae_lambda)
        if self.value_lambda is not None:
            targets = gae(*steps, gamma=self.gamma, gae_lambda=self.value_lambda)
        self.returns, self.value_lambda_used = targets + self.values, self.value_lambda


class GaeDictRolloutBuffer(DictRolloutBuffer, GaeRolloutBuffer):
    pass


@cache
def get_gae_buffer_class(buffer_class: type[RolloutBuffer]) -> type[RolloutBuffer]:
    """`buffer_class` with `gae` in place of the advantage step that it inherits from SB3."""
    if issubclass(buffer_class, GaeRolloutBuffer):
        return buffer_class
    if buffer_class is RolloutBuffer:
        return GaeRolloutBuffer
    if buffer_class is DictRolloutBuffer:
        return GaeDictRolloutBuffer
    return type(f"Gae{buffer_class.__name__}", (buffer_class, GaeRolloutBuffer), {})


def add_step(
    buffer: RolloutBuffer,
    observations: Any,
    actions: np.ndarray,
    rewards: np.ndarray,
    episode_starts: Any,
    values: np.ndarray,
    log_probs: np.ndarray,
) -> None:
    """Like `buffer.add`, but it takes no tensors and makes no intermediate copies."""
    position = buffer.pos
    if isinstance(buffer.observations, dict):
        for key, part in buffer.observations.items():
            part[position] = observations[key].reshape(part.shape[1:])
    else:
        buffer.observations[position] = observations.reshape(buffer.observations.shape[1:])
    buffer.actions[position] = actions.reshape(buffer.n_envs, -1)
    buffer.rewards[position], buffer.episode_starts[position] = rewards, episode_starts
    buffer.values[position], buffer.log_probs[position] = values, log_probs
    buffer.pos = position + 1
    buffer.full = buffer.pos == buffer.buffer_size


def read_rollout(buffer: RolloutBuffer, policy: CompiledPolicy) -> RolloutArrays:
    """Copy `buffer` into arrays for `policy`."""
    if not buffer.full:
        raise ValueError(f"the rollout buffer holds {buffer.pos} of its {buffer.buffer_size} steps")

    def flatten_steps(values: Any) -> Any:
        if isinstance(values, dict):
            return {key: flatten_steps(part) for key, part in values.items()}
        if buffer.generator_ready:  # SB3 has regrouped the steps by environment
            values = values.reshape(buffer.n_envs, buffer.buffer_size, -1).swapaxes(0, 1)
        return values.reshape(size, -1)

    size = buffer.buffer_size * buffer.n_envs
    rollout = policy.make_rollout_arrays(buffer.buffer_size, buffer.n_envs)
    policy.layout.write_rows(flatten_steps(buffer.observations), rollout.observations[:size])
    for name in ("actions", "values", "log_probs", "advantages", "returns"):
        getattr(rollout, name)[:size].reshape(size, -1)[...] = flatten_steps(getattr(buffer, name))
    # The kernels index by these without checking bounds, and a callback may have changed them.
    if class_counts := list_class_counts(space := policy.torch_policy.action_space):
        is_valid = (rollout.actions >= 0) & (rollout.actions < class_counts)
        if not is_valid.all():
            action = rollout.actions[~is_valid][0]
            raise ValueError(f"the rollout buffer holds the action {action:g}, outside {space}")
    return rollout
