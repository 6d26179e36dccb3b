"""Independent folds of experience from a frozen policy, with returns that never bootstrap.

Each fold has its own environment. They step in lockstep, so one forward pass serves them all.
"""

import math
from array import array
from collections.abc import Callable, Generator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import Env
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.vec_env import VecNormalize

from gaesweep.algorithms.gae import gae
from gaesweep.diagnostics.trained_policy.estimate import BatchSettings, Fold
from gaesweep.diagnostics.trained_policy.frozen_policy import (
    FrozenPolicy,
    ObservationBatch,
    count_bytes,
    select_rows,
    stack_frames,
    stack_observations,
)
from gaesweep.envs.wrapper_stack import lift_time_limits
from gaesweep.errors import InputError
from gaesweep.training.global_rng import preserve_rng_state
from gaesweep.training.seeding import seed_global_generators

FOLD_COUNT = 32
MIN_DISCOUNT = 0.001  # a return ends where γ^k falls below this
# Every fold needs one batch, so a sample can exceed --steps, up to this many steps.
MAX_IMPLICIT_STEPS = 5_000_000
MAX_BYTES = 2 * 10**9
_STEP_BYTES = 100  # the memory of a step, other than its observation


def compute_horizon(gamma: float) -> float:
    """Return the smallest k with `gamma`^k < `MIN_DISCOUNT`, or infinity if `gamma` is 1."""
    if gamma == 1:
        return math.inf
    return math.floor(math.log(MIN_DISCOUNT, gamma)) + 1 if gamma else 1


@dataclass(frozen=True)
class _Budget:
    settings: BatchSettings
    horizon: float
    fold_steps: float  # the target number of steps in one fold
    max_batch_steps: float  # the limit on one batch's steps, including those that complete returns
    max_total_steps: int  # the number of steps that fit in MAX_BYTES


class _VectorStep(NamedTuple):
    """One step of all environments, with a row for each."""

    observations: ObservationBatch
    actions: np.ndarray


def sample_folds(
    policy: ActorCriticPolicy,
    normalizer: VecNormalize | None,
    make_env: Callable[[], Env],
    settings: BatchSettings,
    steps: int,
    seed: int,
    frame_stack: int | None = None,
) -> tuple[list[Fold], int]:
    """Return `FOLD_COUNT` folds, and the number of environment steps that they took.

    Args:
        policy: The actor and the critic.
        normalizer: The `VecNormalize` that the policy was trained with, if any.
        make_env: Builds one environment.
        settings: The discount and the batch size.
        steps: The target number of environment steps. Every fold has at least one batch.
        seed: Seeds the actions and the environments.
        frame_stack: How many consecutive observations the policy takes, if more than one.
    """
    sequence = np.random.SeedSequence([seed, *b"diagnose"])
    action_seed, *env_seeds = sequence.generate_state(FOLD_COUNT + 1).tolist()
    global_sequence, *space_sequences = sequence.spawn(FOLD_COUNT + 1)
    with ExitStack() as stack, preserve_rng_state():
        frozen = FrozenPolicy(policy, normalizer)
        seed_global_generators(global_sequence)
        torch.default_generator.manual_seed(action_seed)
        envs = [_UntimedEnv(stack.enter_context(make_env()))]
        space = envs[0].env.observation_space
        step_bytes = count_bytes(frozen.normalize_observations([space.sample()], space))
        budget = _plan_budget(settings, steps, step_bytes * (frame_stack or 1) + _STEP_BYTES)
        _seed_spaces(envs[0].env, space_sequences[0])
        # One episode of one environment comes first, so that a refusal is quick.
        trial = _Trajectory(envs[0], budget, env_seeds[0], max_episodes=1)
        _collect_steps(frozen, [trial], frame_stack)

        for space_sequence in space_sequences[1:]:
            envs.append(_UntimedEnv(stack.enter_context(_make_extra_env(make_env))))
            _seed_spaces(envs[-1].env, space_sequence)
        trajectories = [
            _Trajectory(env, budget, env_seed)
            for env, env_seed in zip(envs, env_seeds, strict=True)
        ]
        vector_steps = _collect_steps(frozen, trajectories, frame_stack)
    folds = [
        _build_fold(frozen, trajectory, vector_steps, env_index)
        for env_index, trajectory in enumerate(trajectories)
    ]
    return folds, sum(len(trajectory.rewards) for trajectory in trajectories)


def _make_extra_env(make_env: Callable[[], Env]) -> Env:
    try:
        return make_env()
    except Exception as error:
        raise InputError(
            f"`gaesweep diagnose` needs {FOLD_COUNT} instances of the environment at once, but "
            f"building another raised {type(error).__name__}: {error}"
        ) from error


def _seed_spaces(env: Env, sequence: np.random.SeedSequence) -> None:
    """An environment may sample its own spaces."""
    observation_seed, action_seed = sequence.generate_state(2, np.uint64).tolist()
    env.unwrapped.observation_space.seed(observation_seed)
    env.unwrapped.action_space.seed(action_seed)


def _plan_budget(settings: BatchSettings, steps: int, step_bytes: int) -> _Budget:
    max_total_steps = MAX_BYTES // step_bytes
    if steps > max_total_steps:
        raise InputError(
            f"--steps {steps:,} needs over 2 GB of memory; the limit is {max_total_steps:,}."
        )
    max_batch_steps = min(max(steps, MAX_IMPLICIT_STEPS), max_total_steps) / FOLD_COUNT
    horizon = compute_horizon(settings.gamma)
    return _Budget(settings, horizon, steps / FOLD_COUNT, max_batch_steps, max_total_steps)


class _UntimedEnv:
    """An environment whose time limits still count steps, but no longer truncate episodes."""

    def __init__(self, env: Env) -> None:
        self.env, self.has_timed_out = env, lift_time_limits(env)


class _Trajectory:
    """One environment's steps.

    `in_batch` marks the steps that training would collect. The others follow a time limit or the
    last batch, and only complete the returns.
    """

    def __init__(
        self, env: _UntimedEnv, budget: _Budget, seed: int, max_episodes: float = math.inf
    ) -> None:
        self.untimed, self.budget = env, budget
        self.rewards, self.in_batch = array("d"), array("b")
        self.episode_ends: list[tuple[int, bool]] = []  # the last step's index, and `terminated`
        self._seed, self._max_episodes = seed, max_episodes
        self._batch_step_count, self._needs_batch = 0, True

    @property
    def is_at_episode_start(self) -> bool:
        return len(self.rewards) == (self.episode_ends[-1][0] + 1 if self.episode_ends else 0)

    def run_episodes(self) -> Generator[Any, Any]:
        """A coroutine that yields observations and receives actions."""
        env, budget, batch_size = self.untimed.env, self.budget, self.budget.settings.size
        while self._needs_batch and len(self.episode_ends) < self._max_episodes:
            observation, _ = env.reset(seed=None if self.episode_ends else self._seed)
            extra_steps, terminated = 0, False
            while not terminated and extra_steps < budget.horizon:
                in_batch = self._needs_batch and not self.untimed.has_timed_out()
                observation, reward, terminated, truncated, _ = env.step((yield observation))
                if truncated and not terminated:
                    raise InputError(
                        "The environment truncates its own episodes, so their returns cannot be "
                        "completed. Set the time limit with env.max_episode_steps instead."
                    )
                self.rewards.append(np.asarray(reward).item())
                self.in_batch.append(in_batch)
                self._batch_step_count += in_batch
                extra_steps += not in_batch
                steps_per_batch = len(self.rewards) * batch_size / self._batch_step_count
                if steps_per_batch > budget.max_batch_steps:
                    raise InputError(self._describe_excess_steps())
                if in_batch and self._batch_step_count % batch_size == 0:
                    self._needs_batch = len(self.rewards) + steps_per_batch <= budget.fold_steps
            self.episode_ends.append((len(self.rewards) - 1, bool(terminated)))

    def _describe_excess_steps(self) -> str:
        budget, batch_size = self.budget, self.budget.settings.size
        if budget.horizon == math.inf and batch_size <= budget.max_batch_steps:
            return (
                "With gamma=1 a return ends only at termination, which this policy does not reach "
                "within the step limit. Select a run with gamma < 1 with --run, or raise --steps."
            )
        # Assumes that episodes stay as short as so far, and that each needs the whole horizon.
        episode_count = batch_size * (len(self.episode_ends) + 1) / self._batch_step_count + 1
        extra_steps = episode_count * budget.horizon if budget.horizon < math.inf else 0
        required = FOLD_COUNT * (batch_size + extra_steps)
        return (
            f"{FOLD_COUNT} batches of {batch_size:,} steps and their returns at "
            f"gamma={budget.settings.gamma:g} need about {required:,.0f} steps. "
            "Select another run with --run"
            + (f", or pass --steps {required:.0f}" if required <= budget.max_total_steps else ".")
        )


def _collect_steps(
    frozen: FrozenPolicy, trajectories: list[_Trajectory], frame_stack: int | None
) -> list[_VectorStep]:
    """Run all `trajectories` to their ends."""
    running = {index: trajectory.run_episodes() for index, trajectory in enumerate(trajectories)}
    observations = [next(coroutine) for coroutine in running.values()]
    space = trajectories[0].untimed.env.observation_space
    stacker = (
        frozen.make_frame_stacker(len(trajectories), frame_stack, space) if frame_stack else None
    )
    vector_steps = []
    while running:
        batch = frozen.normalize_observations(observations, space)
        if stacker:
            is_first = np.array([trajectory.is_at_episode_start for trajectory in trajectories])
            batch = stack_frames(stacker, batch, is_first)
        actions, env_actions = frozen.sample_actions(batch)
        vector_steps.append(_VectorStep(batch, actions))
        for index, coroutine in list(running.items()):
            try:
                observations[index] = coroutine.send(env_actions[index])
            except StopIteration:
                del running[index]
    return vector_steps


def _build_fold(
    frozen: FrozenPolicy, trajectory: _Trajectory, vector_steps: list[_VectorStep], env_index: int
) -> Fold:
    rewards = frozen.normalize_rewards(np.array(trajectory.rewards))
    in_batch = np.array(trajectory.in_batch, bool)
    ended, terminated, zeros = np.zeros((3, len(rewards)), bool)
    last_steps, is_terminal = np.transpose(trajectory.episode_ends)
    ended[last_steps], terminated[last_steps] = True, is_terminal
    gamma = trajectory.budget.settings.gamma
    returns = gae(rewards, zeros, zeros, ended, zeros, gamma=gamma, gae_lambda=1)

    def gather_observations(times: np.ndarray) -> ObservationBatch:
        return stack_observations(
            [select_rows(vector_steps[time].observations, env_index) for time in times]
        )

    # A nonterminal step of a batch is always followed by another step of the same episode.
    batch_times = np.flatnonzero(in_batch)
    truncated = in_batch & ~terminated & ~np.roll(in_batch, -1)
    value_times = np.flatnonzero(in_batch | np.roll(truncated, 1))
    values = np.zeros(len(rewards) + 1)
    values[value_times] = frozen.predict_values(gather_observations(value_times))

    def compute_gradients(indices: np.ndarray, weights: np.ndarray) -> np.ndarray:
        times = batch_times[indices]
        actions = np.array([vector_steps[time].actions[env_index] for time in times])
        return frozen.compute_gradients(gather_observations(times), actions, weights)

    return Fold(
        rewards=rewards[batch_times],
        values=values[batch_times],
        next_values=values[batch_times + 1],
        terminated=terminated[batch_times],
        truncated=truncated[batch_times],
        returns=returns[batch_times],
        compute_gradients=compute_gradients,
    )
