"""Acting through the Torch policy, for a rollout in which a callback has restructured it."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy


class TorchActor:
    """Has the acting methods of `CompiledActor`, for `policy` in `env_count` environments."""

    def __init__(self, policy: ActorCriticPolicy, env_count: int) -> None:
        self._policy, self._env_count = policy, env_count

    def reset_sde_noise(self) -> None:
        """Draw gSDE's noise."""
        self._policy.reset_noise(self._env_count)

    @torch.no_grad()
    def select_actions(
        self, observations: Any
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Return actions, clipped actions, values and log-probabilities for `observations`."""
        policy, space = self._policy, self._policy.action_space
        outputs = policy(policy.obs_to_tensor(observations)[0])
        actions, values, log_probs = (output.cpu().numpy() for output in outputs)
        env_actions = actions
        if policy.squash_output:
            env_actions = policy.unscale_action(actions)
        elif isinstance(space, spaces.Box):
            env_actions = actions.clip(space.low, space.high)
        return actions, env_actions, values.ravel(), log_probs

    @torch.no_grad()
    def predict_values(self, observations: Any, row_count: int) -> np.ndarray:
        """Return the values of `row_count` observations."""
        values = self._policy.predict_values(self._policy.obs_to_tensor(observations)[0])
        return values.cpu().numpy().reshape(row_count)
