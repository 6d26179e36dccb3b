"""The compiled policy, and acting and valuing with it on the rows of a rollout."""

import math

from gaesweep.algorithms.compiled.distributions import Distribution
from gaesweep.algorithms.compiled.encoder import Encoder, encode_observations
from gaesweep.algorithms.compiled.jit import Kernel
from gaesweep.algorithms.compiled.mlp import CHUNK_SIZE, Network, forward, transpose_weights
from gaesweep.algorithms.compiled.structs import (
    DoubleMatrix,
    DoubleVector,
    IndexVector,
    Matrix,
    Struct,
    Vector,
)


class ActorCritic(Struct):
    encoder: Encoder
    actor: Network
    critic: Network
    distribution: Distribution
    values: Matrix  # the critic's outputs
    value_gradients: Matrix
    action_low: DoubleVector
    action_high: DoubleVector


class RolloutArrays(Struct):
    """A row for each step of each environment. Observations and values may have further rows."""

    rows: IndexVector  # 0, 1, 2, ...
    observations: Matrix
    values: Vector
    actions: Matrix
    log_probs: Vector
    advantages: Vector
    returns: Vector
    # For the current step only, with a row for each environment:
    env_actions: DoubleMatrix  # as the environments take them
    noise: Matrix


@Kernel
def prepare_policy(policy: ActorCritic) -> None:
    """Recompute whatever is derived from the parameters, after they have changed."""
    transpose_weights(policy.actor)
    transpose_weights(policy.critic)
    policy.distribution.prepare(policy.distribution)


@Kernel
def sample_actions(policy: ActorCritic, rollout: RolloutArrays, first_row: int) -> bool:
    """Fill one step's actions and log-probabilities from `first_row`. Return if they are finite.

    Args:
        policy: The policy.
        rollout: Has the step's observations and noise, and receives the results.
        first_row: The row of the step's first environment.
    """
    is_finite = True
    distribution, env_count = policy.distribution, rollout.env_actions.shape[0]
    for start in range(0, env_count, CHUNK_SIZE):
        rows = rollout.rows[first_row + start : first_row + env_count][:CHUNK_SIZE]
        encode_observations(policy.encoder, rollout.observations, rows)
        forward(policy.actor, rows.size)
        distribution.sample_actions(distribution, rows.size, rollout.noise[start:])
        distribution.compute_log_probs(distribution, rows.size)
        for n in range(rows.size):
            rollout.log_probs[rows[n]] = distribution.log_probs[n]
            is_finite &= math.isfinite(distribution.log_probs[n])
            for j in range(policy.action_low.size):
                action = rollout.actions[rows[n], j] = distribution.actions[n, j]
                low, high = policy.action_low[j], policy.action_high[j]
                if distribution.squashes_actions:
                    rollout.env_actions[start + n, j] = low + 0.5 * (action + 1) * (high - low)
                else:
                    clipped = low if action < low else high if action > high else action
                    rollout.env_actions[start + n, j] = clipped
    return is_finite


@Kernel
def compute_values(
    policy: ActorCritic, rollout: RolloutArrays, first_row: int, row_count: int
) -> None:
    """Fill the values of `row_count` observations, which start at `first_row`."""
    for start in range(first_row, first_row + row_count, CHUNK_SIZE):
        rows = rollout.rows[start : first_row + row_count][:CHUNK_SIZE]
        encode_observations(policy.encoder, rollout.observations, rows)
        forward(policy.critic, rows.size)
        for n in range(rows.size):
            rollout.values[rows[n]] = policy.values[n, 0]
