"""GaePPO as a sweep runs it: built from a cell's settings, and keeping a record of training."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from gymnasium import Env
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecNormalize

from gaesweep.algorithms.compiled.rollout import (
    is_all_finite,
    make_non_finite_error,
)
from gaesweep.algorithms.ppo import GaePPO
from gaesweep.config.settings import ACTIVATIONS, LINEAR, POLICY_KWARGS, Run
from gaesweep.envs.dynamics.lookup import Dynamics
from gaesweep.envs.records import MAX_EPISODE_STEPS, describe_endless_episode
from gaesweep.envs.spaces import choose_policy_name
from gaesweep.envs.wrapper_stack import get_step_limit
from gaesweep.errors import InputError
from gaesweep.training.episodes import EpisodeLog
from gaesweep.training.loops import CompiledLoops, Loops, Sb3Loops
from gaesweep.training.seeding import (
    Phase,
    Stream,
    derive_env_seed,
    derive_seed_sequence,
    seed_global_generators,
)
from gaesweep.training.vec_envs import RecordingVecEnv, wrap_vec_env
from gaesweep.training.wrapper_statistics import freeze_wrapper_statistics

_PLAY_CHUNK_STEPS = 2048


def _convert_schedule(value: Any) -> Any:
    if isinstance(value, str) and value.startswith(LINEAR):
        # Stays at 0 where the last rollout overshoots the budget.
        return LinearSchedule(float(value.removeprefix(LINEAR)), 0.0, 1.0)
    return value


class SweepPPO(GaePPO):
    """The model of `run`, acting in `envs`. Its initial weights depend on the run's seed alone.

    Attributes:
        envs: The environments, without SB3's wrappers.
        dynamics: Their checked dynamics, if the compiled engine is to step them through these.
        loops: The engine, from `start_phase` on.
        episode_log: The episodes since `start_phase`.
        diagnostics: A row for each update, in the order of `DIAGNOSTICS`.
    """

    def __init__(self, run: Run, envs: list[Env], dynamics: Dynamics | None = None) -> None:
        cell, self.dynamics = run.cell, dynamics
        self.envs, self.episode_log = envs, EpisodeLog(envs, cell.env.info_keys)
        self.diagnostics: list[list[float]] = []
        self._run, self.recording_env = run, RecordingVecEnv(envs, self.episode_log.record_info)
        settings = {name: _convert_schedule(value) for name, value in vars(cell.ppo).items()}
        settings["activation_fn"] = getattr(torch.nn, ACTIVATIONS[cell.ppo.activation_fn])
        if len(envs) != cell.n_envs:
            # This model only evaluates, and SB3 would check the minibatch against its rollout.
            settings.update(batch_size=1, normalize_advantage=False)
        policy_kwargs = {name: settings.pop(name) for name in POLICY_KWARGS}
        seed_global_generators(derive_seed_sequence(run.seed, Phase.TRAINING, Stream.WEIGHTS))
        super().__init__(
            choose_policy_name(envs[0].observation_space),
            wrap_vec_env(self.recording_env, cell),
            gamma=cell.gamma,
            gae_lambda=cell.gae_lambda,
            value_lambda=cell.value_lambda,
            engine="auto" if cell.is_compiled else "sb3",
            policy_kwargs=policy_kwargs,
            device="cpu",
            **settings,
        )
        assert self.engine_used == cell.engine
        self.seed = run.seed  # only for the saved model: SB3 would seed every stream alike
        self.set_logger(Logger(None, []))

    def _excluded_save_params(self) -> list[str]:
        own = ["envs", "dynamics", "episode_log", "diagnostics", "recording_env", "loops", "_run"]
        return [*super()._excluded_save_params(), *own]

    def copy_policy(self, policy: ActorCriticPolicy, normalizer: VecNormalize | None) -> None:
        """Take the weights of `policy` and the observation statistics of `normalizer`."""
        self.policy.load_state_dict(policy.state_dict())
        own = self.get_vec_normalize_env()
        if own is not None and normalizer is not None and own.norm_obs:
            own.obs_rms = copy.deepcopy(normalizer.obs_rms)

    def freeze_statistics(self) -> None:
        """Stop the normaliser and the environments' wrappers from updating their statistics."""
        if (normalizer := self.get_vec_normalize_env()) is not None:
            normalizer.training = False
        for env in self.envs:
            freeze_wrapper_statistics(env)

    def start_phase(self, phase: Phase) -> None:
        """Seed every stream for `phase`, reset the environments and clear `episode_log`."""
        assert self.env is not None
        seed = self._run.seed
        seed_global_generators(derive_seed_sequence(seed, phase, Stream.ENVIRONMENT))
        space_entropy = derive_seed_sequence(seed, phase, Stream.SPACES)
        for env, sequence in zip(self.envs, space_entropy.spawn(self.n_envs), strict=True):
            observation_seed, action_seed = sequence.generate_state(2, np.uint64).tolist()
            env.observation_space.seed(observation_seed | 2**63)
            env.action_space.seed(action_seed | 2**63)
        self.env.seed(derive_env_seed(seed, phase, self.n_envs))
        self._last_obs = self.env.reset()  # type: ignore[assignment]
        self._last_episode_starts = np.ones(self.n_envs, bool)
        if not is_all_finite(self._last_obs):
            raise make_non_finite_error(0)
        self.episode_log.reset()
        actions = derive_seed_sequence(seed, phase, Stream.ACTIONS)
        minibatches = np.random.MT19937(derive_seed_sequence(seed, phase, Stream.MINIBATCHES))
        loops_class = CompiledLoops if self._run.cell.is_compiled else Sb3Loops
        self.loops: Loops = loops_class(self, actions, minibatches)

    def fit(self, on_rollout_end: Callable[[], None] | None = None) -> None:
        """Train for the cell's steps, and call `on_rollout_end` after each update.

        The episodes that the last rollout leaves unfinished are played to their ends before the
        last update, so that the curve covers only policies that acted within the budget.
        """
        self.start_phase(Phase.TRAINING)
        steps, _ = self._setup_learn(self._run.cell.steps, reset_num_timesteps=False)
        while self.num_timesteps < steps:
            self.episode_log.add_steps(*self.loops.collect_rollout())
            if self.num_timesteps >= steps:
                self.freeze_statistics()
                self.play_episodes(1, self.episode_log.step_count)
            self._update_current_progress_remaining(self.num_timesteps, steps)
            self.diagnostics.append(self.loops.update_policy())
            if on_rollout_end is not None:
                on_rollout_end()
        self.loops.store_policy()

    def play_episodes(
        self, episode_count: int, step_count: int = 0, *, deterministic: bool = False
    ) -> None:
        """Act without learning, adding to `episode_log`.

        Args:
            episode_count: Each environment plays until the log has this many of its episodes,
            step_count: and the episode that holds its step with this number.
            deterministic: Take the likeliest actions instead of sampling them as in training.
        """
        log, chunk_size = self.episode_log, max(_PLAY_CHUNK_STEPS // self.n_envs, 1)
        # A time limit may end one life without ending the episode that is scored.
        max_length = MAX_EPISODE_STEPS + (get_step_limit(self.envs[0]) or 0)
        while done_count := log.count_missing(episode_count, step_count):
            if log.get_longest_unfinished_length() >= max_length:
                raise InputError(describe_endless_episode(MAX_EPISODE_STEPS))
            max_steps = chunk_size
            if log.step_count < step_count:  # no number of episodes would be enough yet
                max_steps = min(chunk_size, step_count - log.step_count)
                done_count = max_steps * self.n_envs
            log.add_steps(*self.loops.play_steps(max_steps, done_count, deterministic))
