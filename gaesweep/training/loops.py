"""The two engines of a sweep's run: the compiled kernels, and SB3's own loops."""

from typing import Any, Protocol

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.utils import obs_as_tensor

from gaesweep.algorithms.compiled.gae_scan import scan_single
from gaesweep.algorithms.compiled.jit import load_kernels
from gaesweep.algorithms.compiled.learner import CompiledLearner
from gaesweep.algorithms.compiled.policy import CompiledPolicy, list_policy_kernels
from gaesweep.algorithms.compiled.rollout import RolloutCollector
from gaesweep.algorithms.compiled.stepping import advance_step
from gaesweep.algorithms.compiled.update import APPROX_KL, ENTROPY, VALUE_LOSS, run_epoch
from gaesweep.training.global_rng import use_numpy_stream, use_torch_stream
from gaesweep.training.seeding import derive_torch_seed
lazy from gaesweep.training.sweep_ppo import SweepPPO

# Raw rewards and episode ends, with a row for each step and a column for each environment.
type Steps = tuple[np.ndarray, np.ndarray]


class Loops(Protocol):
    """Acting and learning for a model whose environments have just been reset."""

    def collect_rollout(self) -> Steps:
        """Collect the rollout for the next update, and add it to the model's step count."""

    def play_steps(self, max_steps: int, done_count: int, deterministic: bool) -> Steps:
        """Act without learning, until `done_count` episodes have ended or for `max_steps`.

        Args:
            max_steps: The limit on the steps of each environment.
            done_count: The number of episode ends, over all environments, at which to stop.
            deterministic: Whether to take the likeliest actions instead of sampling.
        """

    def update_policy(self) -> list[float]:
        """Learn from the last rollout, and return the values of `config.columns.DIAGNOSTICS`."""

    def log_update(self) -> None:
        """Bring the model's logger up to date with the last update."""

    def store_policy(self) -> None:
        """Bring the model's Torch policy and optimiser up to date."""


class CompiledLoops:
    """The weights and Adam's state stay in the compiled arrays until `store_policy`."""

    def __init__(
        self, model: SweepPPO, actions: np.random.SeedSequence, minibatches: np.random.BitGenerator
    ) -> None:
        # All at once, so that workers with an empty cache can divide the compiling between them.
        load_kernels([run_epoch, advance_step, scan_single, *list_policy_kernels(model.policy)])
        self._model, self._policy = model, CompiledPolicy(model.policy)
        self._policy.copy_optimizer_from_torch()
        self.collector = RolloutCollector(
            model,
            self._policy,
            model.envs,
            np.random.default_rng(actions),
            model.episode_log.record_info,
            model.dynamics,
        )
        self._learner = CompiledLearner(model, self._policy, self.collector.rollout)
        self._shuffle = np.random.RandomState(minibatches).shuffle

    def collect_rollout(self) -> Steps:
        rewards, dones = self.collector.collect_rollout()
        self._model.num_timesteps += dones.size
        return rewards, dones

    def play_steps(self, max_steps: int, done_count: int, deterministic: bool) -> Steps:
        return self.collector.play_steps(max_steps, done_count, deterministic)

    def update_policy(self) -> list[float]:
        learning_rate = self._model.lr_schedule(self._model._current_progress_remaining)
        self._learner.update_policy(learning_rate, self._shuffle)
        means = self._learner.compute_mean_statistics()
        advantage_std = self.collector.rollout.advantages.std(dtype=np.float64)
        return [means[APPROX_KL], means[VALUE_LOSS], means[ENTROPY], advantage_std]

    def log_update(self) -> None:
        self._model._update_learning_rate(self._model.policy.optimizer)
        self._learner.log_update()

    def store_policy(self) -> None:
        self.log_update()
        self._policy.copy_to_torch()


class Sb3Loops:
    """SB3 draws from the global generators, so these are swapped for the run's own streams."""

    def __init__(
        self, model: SweepPPO, actions: np.random.SeedSequence, minibatches: np.random.BitGenerator
    ) -> None:
        self._model: Any = model
        self._recording_env, self._minibatch_stream = model.recording_env, minibatches
        self._recording_env.torch_stream.manual_seed(derive_torch_seed(actions))
        self._played_step_count = 0

    def collect_rollout(self) -> Steps:
        model = self._model
        with use_torch_stream(self._recording_env.torch_stream):
            callback = model._init_callback(None)
            model.collect_rollouts(model.env, callback, model.rollout_buffer, model.n_steps)
        return self._recording_env.pop_steps()

    def play_steps(self, max_steps: int, done_count: int, deterministic: bool) -> Steps:
        model, space = self._model, self._model.action_space
        model.policy.set_training_mode(False)
        noise_period = model.sde_sample_freq if model.sde_sample_freq > 0 else model.n_steps
        with use_torch_stream(self._recording_env.torch_stream), torch.no_grad():
            for _ in range(max_steps):
                if model.use_sde and self._played_step_count % model.n_steps % noise_period == 0:
                    model.policy.reset_noise(model.n_envs)
                self._played_step_count += 1
                observations = obs_as_tensor(model._last_obs, model.device)
                actions = model.policy.get_distribution(observations).get_actions(deterministic)
                actions = actions.numpy().reshape(-1, *(space.shape or ()))
                if isinstance(space, spaces.Box):
                    actions = actions.clip(space.low, space.high)
                model._last_obs, _, dones, _ = model.env.step(actions)
                if (done_count := done_count - int(dones.sum())) <= 0:
                    break
        return self._recording_env.pop_steps()

    def update_policy(self) -> list[float]:
        with use_numpy_stream(self._minibatch_stream):
            self._model.train()
        logged = self._model.logger.name_to_value
        return [
            logged["train/approx_kl"],
            logged["train/value_loss"],
            -logged["train/entropy_loss"],
            self._model.rollout_buffer.advantages.std(dtype=np.float64),
        ]

    def log_update(self) -> None:
        """SB3 has already logged."""

    def store_policy(self) -> None:
        """SB3 trains the Torch policy itself."""
