"""Collecting a sweep's rollouts: environments are stepped directly or through their dynamics."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import Env
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.running_mean_std import RunningMeanStd

from gaesweep.algorithms.compiled.actor_critic import RolloutArrays, compute_values
from gaesweep.algorithms.compiled.encoder import ObservationLayout
from gaesweep.algorithms.compiled.gae_scan import make_gae_scan
from gaesweep.algorithms.compiled.normalization import Moments, share_moments
from gaesweep.algorithms.compiled.policy import CompiledPolicy
from gaesweep.algorithms.compiled.simulation import (
    Simulation,
    make_simulated_env,
    make_step_kernel,
    simulate_steps,
)
from gaesweep.algorithms.compiled.stepping import (
    NON_FINITE_ACTION,
    NON_FINITE_STEP,
    RUNNING,
    Collector,
    Transitions,
    advance_step,
    select_actions,
)
from gaesweep.envs.dynamics.lookup import Dynamics
from gaesweep.envs.wrapper_stack import get_step_limit
from gaesweep.errors import DivergedError

type EpisodeEndHook = Callable[[int, Mapping[str, Any]], None]


def make_non_finite_error(step: int) -> DivergedError:
    return DivergedError(f"the environment returned NaN or infinity by step {step}")


def is_all_finite(values: Any) -> bool:
    """Whether a number, an array or a dict of them holds no NaN or infinity."""
    if isinstance(values, dict):
        return all(map(is_all_finite, values.values()))
    return bool(np.isfinite(values).all())


def _compute_stack_sources(frame: ObservationLayout, stacked: ObservationLayout) -> np.ndarray:
    """Frames are stacked along each part's last axis, as in SB3's VecFrameStack."""
    new_parts = frame.split_rows(np.arange(frame.width) + stacked.width)
    sources = []
    for key, previous in stacked.split_rows(np.arange(stacked.width)).items():
        new, previous = np.atleast_1d(new_parts[key], previous)
        sources.append(np.concatenate([previous[..., new.shape[-1] :], new], axis=-1).ravel())
    return np.concatenate(sources)


class RolloutCollector:
    """Does the work of `model.collect_rollouts` and of the `VecEnv` of `model`.

    Args:
        model: Supplies the settings, the normaliser, which this keeps current, and the observations
            of the last reset. Its `VecEnv` wraps `envs` in at most VecNormalize and VecFrameStack.
        policy: The compiled copy of the model's policy.
        envs: The environments, which have just been reset.
        rng: The source of action noise.
        on_episode_end: Called with an environment's index and last `info`, after its reset.
        dynamics: If given, steps the environments in place of their own `step`.

    Attributes:
        transitions: What `collect_rollout` fills.
        rollout: The part of that which an update reads.
    """

    def __init__(
        self,
        model: OnPolicyAlgorithm,
        policy: CompiledPolicy,
        envs: Sequence[Env],
        rng: np.random.Generator,
        on_episode_end: EpisodeEndHook,
        dynamics: Dynamics | None = None,
    ) -> None:
        self._policy, self._envs, self._on_episode_end = policy, envs, on_episode_end
        self._normalizer = normalizer = model.get_vec_normalize_env()
        self._frame_layout = layout = ObservationLayout(envs[0].observation_space)
        self.transitions = self._make_transitions(model.n_steps)
        self._play_transitions = self._make_transitions(0)
        self.rollout: RolloutArrays = self.transitions.rollout
        self._observations = self.rollout.observations[: len(envs)]
        policy.layout.write_rows(model._last_obs, self._observations)

        self._moments = self._share_moments()
        moments = [moments for _, moments in self._moments]
        noise_period = model.sde_sample_freq if model.sde_sample_freq > 0 else model.n_steps
        self._collector = Collector(
            policy=policy.actor_critic,
            transitions=self.transitions,
            status=RUNNING,
            step=0,
            stop_step=0,
            total_step_count=0,
            rng=rng,
            is_deterministic=False,
            noise_period=noise_period if model.use_sde else 1,
            rollout_length=model.n_steps,
            next_observations=np.zeros((len(envs), layout.width)),
            terminal_observations=np.zeros((len(envs), layout.width)),
            observation_moments=moments[1:],
            return_moments=moments[:1],
            discounted_returns=(normalizer.returns if normalizer else np.zeros(len(envs)))[:, None],
            reward=np.zeros(1),
            updates_moments=False,
            normalizes_rewards=normalizer is not None and normalizer.norm_reward,
            gamma=model.gamma,
            stack_sources=_compute_stack_sources(layout, policy.layout),
        )
        self._advance = advance_step.bind(self._collector)
        self._observation_writers = list(map(layout.make_writer, self._collector.next_observations))
        self._missing_done_count = 0
        self._advantage_scan = self._make_scan(self.rollout.advantages, model.gae_lambda)
        value_lambda = getattr(model, "value_lambda", None)
        self._target_scan = (
            None if value_lambda is None else self._make_scan(self.rollout.returns, value_lambda)
        )
        self._dynamics = dynamics
        if dynamics is not None:
            self._start_simulation(dynamics)

    def collect_rollout(self) -> tuple[np.ndarray, np.ndarray]:
        """Fill `rollout`. Return the raw rewards and episode ends, with a row for each step."""
        rollout, size = self.rollout, len(self.rollout.advantages)
        steps = self._run_steps(self.transitions, size // len(self._envs), size + 1, False)
        compute_values(self._policy.actor_critic, rollout, 0, size + len(self._envs))
        self._policy.check_encoded_observations()
        self._advantage_scan()
        if self._target_scan is not None:
            self._target_scan()
        targets = rollout.advantages if self._target_scan is None else rollout.returns
        np.add(targets, rollout.values[:size], out=rollout.returns)
        return steps

    def play_steps(
        self, max_steps: int, done_count: int, deterministic: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Like `collect_rollout` without filling `rollout`, until `done_count` episodes end."""
        if len(self._play_transitions.dones) < max_steps * len(self._envs):
            self._play_transitions = self._make_transitions(max_steps)
        steps = self._run_steps(self._play_transitions, max_steps, done_count, deterministic)
        self._policy.check_encoded_observations()
        return steps

    def _run_steps(
        self, transitions: Transitions, max_steps: int, done_count: int, deterministic: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        collector, rollout, env_count = self._collector, transitions.rollout, len(self._envs)
        rollout.observations[:env_count] = self._observations
        if transitions is not collector.transitions or deterministic:
            rollout.noise[...] = 0 if deterministic else collector.transitions.rollout.noise
            collector.transitions = transitions
        transitions.dones.fill(0)
        transitions.timeouts.fill(0)
        collector.step, collector.stop_step = 0, max_steps
        collector.is_deterministic, self._missing_done_count = deterministic, done_count
        collector.updates_moments = self._normalizer is not None and self._normalizer.training

        if select_actions(collector) == RUNNING:
            (self._step_envs if self._dynamics is None else self._step_simulation)(transitions)

        if (status := collector.status) == NON_FINITE_STEP:
            raise make_non_finite_error(collector.total_step_count * env_count)
        if status == NON_FINITE_ACTION:
            step = collector.total_step_count * env_count
            raise DivergedError(f"the policy gave NaN or infinity at step {step}")
        for statistics, moments in self._moments:
            statistics.count = moments.count
        size = collector.step * env_count
        self._observations = rollout.observations[size : size + env_count]
        rewards, dones = transitions.raw_rewards[:size].copy(), transitions.dones[:size] > 0
        return rewards.reshape(-1, env_count), dones.reshape(-1, env_count)

    def _step_envs(self, transitions: Transitions) -> None:
        shape, dtype = self._envs[0].action_space.shape or (), self._policy.env_action_dtype
        copy_actions = transitions.rollout.env_actions.reshape(-1, *shape).astype
        rewards, advance, row = transitions.raw_rewards, self._advance, 0
        steppers = [
            (index, env.step, self._observation_writers[index])
            for index, env in enumerate(self._envs)
        ]
        while True:
            actions = copy_actions(dtype)  # an environment may keep the action that it is given
            for index, step, write_observation in steppers:
                observation, rewards[row], terminated, truncated, info = step(actions[index])
                write_observation(..., observation)
                if terminated or truncated:
                    transitions.dones[row], transitions.timeouts[row] = True, not terminated
                    self._reset_env(index, dict(info))
                row += 1
            if advance() != RUNNING:
                return

    def _step_simulation(self, transitions: Transitions) -> None:
        collector, simulation = self._collector, self._simulation
        if simulation.envs[0].action.base is not transitions.rollout.env_actions:
            for env, action in zip(simulation.envs, transitions.rollout.env_actions, strict=True):
                env.action = action
        dones = transitions.dones.reshape(-1, len(self._envs))
        while simulate_steps(simulation):
            if collector.status != RUNNING:
                return
            for index in dones[collector.step].nonzero()[0].tolist():
                self._reset_env(index, {})
                self._copy_env_state(index)
            self._advance()
        raise RuntimeError("The environment's compiled_step raised the exception printed above.")

    def _reset_env(self, index: int, info: Mapping[str, Any]) -> None:
        collector = self._collector
        collector.terminal_observations[index] = collector.next_observations[index]
        self._observation_writers[index](..., self._envs[index].reset()[0])
        self._on_episode_end(index, info)
        self._missing_done_count -= 1
        if self._missing_done_count == 0:
            collector.stop_step = collector.step + 1

    def _start_simulation(self, dynamics: Dynamics) -> None:
        step, self._step_limit = make_step_kernel(dynamics.step), get_step_limit(self._envs[0])
        rows = zip(self.rollout.env_actions, self._collector.next_observations, strict=True)
        envs = [make_simulated_env(step, action, observation) for action, observation in rows]
        self._simulation = Simulation(collector=self._collector, envs=envs)
        for index in range(len(envs)):
            self._copy_env_state(index)

    def _copy_env_state(self, index: int) -> None:
        assert self._dynamics is not None
        env, simulated = self._envs[index].unwrapped, self._simulation.envs[index]
        simulated.state = np.array(self._dynamics.get_state(env), np.float64)
        simulated.remaining_step_count = self._step_limit or -1
        if simulated.rng is not env.np_random:
            simulated.rng = env.np_random

    def _make_transitions(self, step_count: int) -> Transitions:
        size = step_count * len(self._envs)
        return Transitions(
            rollout=self._policy.make_rollout_arrays(step_count, len(self._envs)),
            raw_rewards=np.zeros(size, np.float32),
            dones=np.zeros(size, np.uint8),
            timeouts=np.zeros(size, np.uint8),
            rewards=np.zeros(size, np.float32),
        )

    def _make_scan(self, out: np.ndarray, gae_lambda: float) -> Callable[[], None]:
        transitions, values = self.transitions, self.rollout.values
        env_count, dones = len(self._envs), transitions.dones
        # A timeout's bootstrap is already in its reward, so every episode's end is a termination.
        steps = transitions.rewards, values, values[env_count:], dones, dones
        return make_gae_scan(steps, out, env_count, self._collector.gamma, gae_lambda)

    def _share_moments(self) -> list[tuple[RunningMeanStd, Moments]]:
        """The normaliser's statistics of the return, then of each part of the observation."""
        if (normalizer := self._normalizer) is None:
            return []
        entries = [(normalizer.ret_rms, 0, normalizer.clip_reward)]
        if normalizer.norm_obs:
            by_key = normalizer.obs_rms
            for key, statistics in (by_key if isinstance(by_key, dict) else {None: by_key}).items():
                first_column = self._frame_layout.columns[key].start
                entries.append((statistics, first_column, normalizer.clip_obs))
        return [
            (statistics, share_moments(statistics, first_column, normalizer.epsilon, clip))
            for statistics, first_column, clip in entries
        ]
