"""SB3's PPO with our advantage step, and with compiled acting and updating."""

import warnings
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3 import PPO
from stable_baselines3.common.buffers import DictRolloutBuffer, RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback, ConvertCallback
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.type_aliases import GymEnv
from stable_baselines3.common.utils import obs_as_tensor
from stable_baselines3.common.vec_env import VecEnv

from gaesweep.algorithms.buffers import (
    GaeRolloutBuffer,
    add_step,
    get_gae_buffer_class,
    read_rollout,
)
from gaesweep.algorithms.compiled.actor import CompiledActor
from gaesweep.algorithms.compiled.eligibility import find_unsupported_feature, is_patched
from gaesweep.algorithms.compiled.learner import CompiledLearner, make_update_error
from gaesweep.algorithms.compiled.policy import CompiledPolicy
from gaesweep.algorithms.torch_actor import TorchActor
from gaesweep.config.numbers import validate_number
from gaesweep.errors import InputError


class GaePPO(PPO):
    """A drop-in for `stable_baselines3.PPO`. It takes PPO's arguments, and two more.

    Args:
        value_lambda: The λ of the critic's target. None follows `gae_lambda`.
        engine: "auto" compiles acting and the update where it can, and warns once where it
            cannot. "sb3" always uses SB3's own loops.
    """

    def __init__(
        self,
        policy: str | type[ActorCriticPolicy],
        env: GymEnv | str,
        *args: Any,
        value_lambda: float | None = None,
        engine: str = "auto",
        **kwargs: Any,
    ) -> None:
        self.value_lambda = value_lambda
        self.engine = engine
        self._compiled_policy: CompiledPolicy | None = None
        self._has_warned = False
        super().__init__(policy, env, *args, **kwargs)

    def _setup_model(self) -> None:
        if self.engine not in ("auto", "sb3"):
            raise InputError(f"engine must be 'auto' or 'sb3', not {self.engine!r}")
        for name in ("gamma", "gae_lambda", "value_lambda"):
            if (value := getattr(self, name)) is not None:
                validate_number(name, value, ge=0, le=1)

        buffer_class = self.rollout_buffer_class
        is_dict = isinstance(self.observation_space, spaces.Dict)
        self.rollout_buffer_class = get_gae_buffer_class(
            buffer_class or (DictRolloutBuffer if is_dict else RolloutBuffer)
        )
        super()._setup_model()
        # The class is saved by reference, and stock SB3 could not import ours.
        self.rollout_buffer_class = buffer_class
        assert isinstance(self.rollout_buffer, GaeRolloutBuffer)
        self.rollout_buffer.value_lambda = self.value_lambda

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_compiled_policy", "_has_warned"]

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_compiled_policy": None}

    @property
    def engine_used(self) -> str:
        """Which loops `learn` takes: "compiled" or "sb3"."""
        return "sb3" if self.engine == "sb3" or self._find_unsupported_feature() else "compiled"

    def _find_unsupported_feature(self) -> str | None:
        buffer, standard_classes = self.rollout_buffer, (RolloutBuffer, DictRolloutBuffer)
        if type(buffer) not in map(get_gae_buffer_class, standard_classes) or is_patched(buffer):
            return "the rollout buffer has a custom class or replaced methods"
        return find_unsupported_feature(self.observation_space, self.policy)

    def _get_compiled_policy(self) -> CompiledPolicy:
        if self._compiled_policy is None or not self._compiled_policy.is_copy_of(self.policy):
            self._compiled_policy = CompiledPolicy(self.policy)
        return self._compiled_policy

    def _refresh_actor(
        self, actor: CompiledActor | TorchActor, env_count: int
    ) -> CompiledActor | TorchActor:
        """Return an actor with whatever changes a callback has made to the policy."""
        if isinstance(actor, CompiledActor) and actor.is_copy_of(self.policy):
            actor.refresh_weights()
            return actor
        return TorchActor(self.policy, env_count)

    def collect_rollouts(
        self,
        env: VecEnv,
        callback: BaseCallback,
        rollout_buffer: RolloutBuffer,
        n_rollout_steps: int,
    ) -> bool:
        """SB3's loop with a compiled policy. Its locals keep their names, for callbacks."""
        if self.engine_used == "sb3" or rollout_buffer is not self.rollout_buffer:
            return super().collect_rollouts(env, callback, rollout_buffer, n_rollout_steps)
        assert self._last_obs is not None, "No previous observation was provided"
        self.policy.set_training_mode(False)
        has_callback = type(callback) is not ConvertCallback or callback.callback is not None
        actor: CompiledActor | TorchActor = CompiledActor(self._get_compiled_policy(), env.num_envs)
        n_steps = 0
        rollout_buffer.reset()
        if self.use_sde:
            actor.reset_sde_noise()
        callback.on_rollout_start()
        actor = self._refresh_actor(actor, env.num_envs)

        while n_steps < n_rollout_steps:
            if self.use_sde and self.sde_sample_freq > 0 and n_steps % self.sde_sample_freq == 0:
                actor.reset_sde_noise()
            actions, clipped_actions, value_array, log_prob_array = actor.select_actions(
                self._last_obs
            )
            new_obs, rewards, dones, infos = env.step(clipped_actions)
            self.num_timesteps += env.num_envs

            if has_callback:
                obs_tensor = obs_as_tensor(self._last_obs, self.device)  # type: ignore[arg-type]
                values = torch.from_numpy(value_array[:, None])
                log_probs = torch.from_numpy(log_prob_array)
                callback.update_locals(locals())
                if not callback.on_step():
                    return False
                actor = self._refresh_actor(actor, env.num_envs)

            self._update_info_buffer(infos, dones)
            n_steps += 1
            for idx, done in enumerate(dones):
                if done and infos[idx].get("TimeLimit.truncated", False):
                    terminal_obs = infos[idx].get("terminal_observation")
                    if terminal_obs is not None:
                        rewards[idx] += self.gamma * actor.predict_values(terminal_obs, 1)[0]
            add_step(
                rollout_buffer,
                self._last_obs,
                actions,
                rewards,
                self._last_episode_starts,
                value_array,
                log_prob_array,
            )
            self._last_obs, self._last_episode_starts = new_obs, dones  # type: ignore[assignment]

        values = torch.from_numpy(actor.predict_values(new_obs, env.num_envs)[:, None])
        rollout_buffer.compute_returns_and_advantage(last_values=values, dones=dones)
        callback.update_locals(locals())
        callback.on_rollout_end()
        return True

    def train(self) -> None:
        if self.value_lambda != getattr(self.rollout_buffer, "value_lambda_used", None):
            raise InputError(
                "value_lambda did not reach the rollout buffer: give it and any buffer class to "
                "the constructor, and have that class call super().compute_returns_and_advantage"
            )
        if self.engine_used == "compiled":
            self._train_compiled()
            return
        if self.engine == "auto" and not self._has_warned:
            self._has_warned, reason = True, self._find_unsupported_feature()
            warnings.warn(f"GaePPO uses SB3's slower loops: {reason}.", stacklevel=2)
        try:
            super().train()
            # Torch checks a distribution's parameters when it builds one, so build the next.
            if self._last_obs is not None:
                self.policy.get_distribution(obs_as_tensor(self._last_obs, self.device))
        except ValueError as error:
            if "to satisfy the constraint" in str(error):  # NaN, or a deviation that underflowed
                raise make_update_error(self.num_timesteps) from None
            raise
        if not all(parameter.isfinite().all() for parameter in self.policy.parameters()):
            raise make_update_error(self.num_timesteps)

    def _train_compiled(self) -> None:
        self.policy.set_training_mode(True)
        self._update_learning_rate(self.policy.optimizer)
        # An update that fails leaves NaN in the padding, which no copy from Torch overwrites.
        policy, self._compiled_policy = self._get_compiled_policy(), None
        policy.copy_from_torch()
        policy.copy_optimizer_from_torch()
        learner = CompiledLearner(self, policy, read_rollout(self.rollout_buffer, policy))
        learner.update_policy(self.policy.optimizer.param_groups[0]["lr"], np.random.shuffle)
        policy.check_encoded_observations()
        policy.copy_to_torch()
        self._compiled_policy = policy
        learner.log_update()
