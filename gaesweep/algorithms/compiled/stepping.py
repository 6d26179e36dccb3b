"""The compiled work between two steps of the environments.

That is the work of SB3's VecNormalize, VecFrameStack and `collect_rollouts`.
"""

import math

import numpy as np

from gaesweep.algorithms.compiled.actor_critic import (
    ActorCritic,
    RolloutArrays,
    compute_values,
    sample_actions,
)
from gaesweep.algorithms.compiled.jit import Kernel
from gaesweep.algorithms.compiled.normalization import (
    Moments,
    normalize_columns,
    update_running_mean_std,
)
from gaesweep.algorithms.compiled.structs import (
    DoubleMatrix,
    DoubleVector,
    FlagVector,
    IndexVector,
    Struct,
    Vector,
)

# The values of `Collector.status`.
RUNNING, FINISHED, NON_FINITE_STEP, NON_FINITE_ACTION = range(4)


class Transitions(Struct):
    """What the environments returned, with an element for each row of `rollout`."""

    rollout: RolloutArrays
    raw_rewards: Vector
    dones: FlagVector
    timeouts: FlagVector
    rewards: Vector  # normalised, and with the discounted value of the observation at a timeout


class Collector(Struct):
    policy: ActorCritic
    transitions: Transitions
    status: int
    step: int  # the index in `transitions` of the current step
    stop_step: int
    total_step_count: int

    rng: np.random.Generator
    is_deterministic: bool
    # Noise is drawn every `noise_period` steps, counted from every `rollout_length`-th step.
    noise_period: int
    rollout_length: int

    # A row for each environment, which is normalised in place.
    next_observations: DoubleMatrix  # after the step, or after the reset that followed it
    terminal_observations: DoubleMatrix
    observation_moments: list[Moments]
    return_moments: list[Moments]  # one, or none without a normaliser
    discounted_returns: DoubleMatrix  # one column
    reward: DoubleVector  # one element
    updates_moments: bool
    normalizes_rewards: bool
    gamma: float
    # For each column of a stacked observation, its source: a column of the previous stacked
    # observation, or that observation's width plus a column of the new frame.
    stack_sources: IndexVector


@Kernel
def select_actions(collector: Collector) -> int:
    """Choose the current step's actions, unless it is `stop_step`. Return the new status."""
    rollout = collector.transitions.rollout
    collector.status = FINISHED
    if collector.step < collector.stop_step:
        noise_age = collector.total_step_count % collector.rollout_length % collector.noise_period
        if noise_age == 0 and not collector.is_deterministic:
            collector.policy.distribution.draw_noise(collector.rng, rollout.noise)
        first_row = collector.step * rollout.env_actions.shape[0]
        is_finite = sample_actions(collector.policy, rollout, first_row)
        collector.status = RUNNING if is_finite else NON_FINITE_ACTION
    return collector.status


@Kernel
def store_observation(
    collector: Collector, frame: DoubleVector, previous_row: int, row: int
) -> bool:
    """Normalise `frame` and stack it on `previous_row`, or on zeros if that is negative.

    Return whether `frame` was finite.
    """
    observations, is_finite = collector.transitions.rollout.observations, True
    for j in range(frame.size):
        is_finite &= math.isfinite(frame[j])
    for moments in collector.observation_moments:
        normalize_columns(moments, frame, True)
    width = observations.shape[1]
    for j in range(width):
        source = collector.stack_sources[j]
        if source >= width:
            observations[row, j] = frame[source - width]
        else:
            observations[row, j] = observations[previous_row, source] if previous_row >= 0 else 0
    return is_finite


@Kernel
def store_rewards(collector: Collector, first_row: int) -> None:
    """Divide the step's rewards by the standard deviation of the discounted return."""
    transitions, returns = collector.transitions, collector.discounted_returns
    if collector.updates_moments:
        for n in range(returns.shape[0]):
            returns[n, 0] = returns[n, 0] * collector.gamma + transitions.raw_rewards[first_row + n]
        update_running_mean_std(collector.return_moments[0], returns)
    for n in range(returns.shape[0]):
        collector.reward[0] = transitions.raw_rewards[first_row + n]
        if collector.normalizes_rewards:
            normalize_columns(collector.return_moments[0], collector.reward, False)
        transitions.rewards[first_row + n] = collector.reward[0]
        if transitions.dones[first_row + n]:
            returns[n, 0] = 0


@Kernel
def advance_step(collector: Collector) -> int:
    """Record what the environments returned, and choose the next actions. Return the new status."""
    transitions, env_count = collector.transitions, collector.next_observations.shape[0]
    rollout, first_row, is_finite = transitions.rollout, collector.step * env_count, True
    if collector.updates_moments:
        for moments in collector.observation_moments:
            update_running_mean_std(moments, collector.next_observations)
    store_rewards(collector, first_row)

    for n in range(env_count):
        row, spare_row = first_row + n, rollout.values.size - 1
        previous_row = -1 if transitions.dones[row] else row
        frame = collector.next_observations[n]
        is_finite &= store_observation(collector, frame, previous_row, row + env_count)
        is_finite &= math.isfinite(transitions.raw_rewards[row])
        if transitions.timeouts[row]:
            frame = collector.terminal_observations[n]
            is_finite &= store_observation(collector, frame, row, spare_row)
            compute_values(collector.policy, rollout, spare_row, 1)
            transitions.rewards[row] += collector.gamma * rollout.values[spare_row]

    collector.step += 1
    collector.total_step_count += 1
    collector.status = select_actions(collector) if is_finite else NON_FINITE_STEP
    return collector.status
