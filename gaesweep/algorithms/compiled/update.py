"""PPO's update (Schulman, Wolski, Dhariwal, Radford and Klimov, 2017), as SB3 computes it.

    loss = −mean(min(r Â, clip(r, 1 − ε, 1 + ε) Â)) + c₁ mean((V − R)²) − c₂ mean(entropy)

where r is the ratio of an action's probability now to its probability when it was taken.
"""

import math

from gaesweep.algorithms.compiled.actor_critic import ActorCritic, RolloutArrays, prepare_policy
from gaesweep.algorithms.compiled.adam import GRADIENTS, Adam, step_adam
from gaesweep.algorithms.compiled.encoder import encode_observations
from gaesweep.algorithms.compiled.jit import Kernel
from gaesweep.algorithms.compiled.mlp import CHUNK_SIZE, backward, forward
from gaesweep.algorithms.compiled.structs import DoubleMatrix, DoubleVector, IndexVector, Struct

# The columns of `Update.statistics`.
STATISTICS = POLICY_LOSS, VALUE_LOSS, ENTROPY, APPROX_KL, CLIP_FRACTION = range(5)


class Objective(Struct):
    clip_range: float  # ε
    clip_range_vf: float  # infinite when off
    vf_coef: float  # c₁
    ent_coef: float  # c₂
    normalize_advantage: bool
    target_kl: float  # infinite when off


class Update(Struct):
    policy: ActorCritic
    adam: Adam
    rollout: RolloutArrays
    objective: Objective
    batch_size: int
    order: IndexVector  # this epoch's permutation of the rollout's rows
    statistics: DoubleMatrix  # a row for each minibatch of every epoch
    minibatch_count: int  # the rows of `statistics` in use
    # Of the current minibatch:
    sample_weight: float  # 1 / its size
    advantage_mean: float
    advantage_scale: float


@Kernel
def compute_advantage_moments(update: Update, rows: IndexVector) -> None:
    """Set the mean and scale in `update` that standardise the advantages of `rows`."""
    advantages, mean, std = update.rollout.advantages, 0.0, 1.0
    if update.objective.normalize_advantage and rows.size > 1:
        squares = 0.0
        for n in range(rows.size):
            mean += advantages[rows[n]]
        mean /= rows.size
        for n in range(rows.size):
            deviation = advantages[rows[n]] - mean
            squares += deviation * deviation
        std = math.sqrt(squares / (rows.size - 1)) + 1e-8
    update.advantage_mean, update.advantage_scale = mean, 1 / std


@Kernel
def add_actor_gradients(update: Update, rows: IndexVector, statistics: DoubleVector) -> None:
    """Backpropagate the clipped surrogate loss and the entropy bonus of `rows`."""
    rollout, distribution = update.rollout, update.policy.distribution
    weight, clip_range = update.sample_weight, update.objective.clip_range
    for n in range(rows.size):
        for j in range(rollout.actions.shape[1]):
            distribution.actions[n, j] = rollout.actions[rows[n], j]
    forward(update.policy.actor, rows.size)
    distribution.compute_log_probs(distribution, rows.size)

    for n in range(rows.size):
        advantage = (rollout.advantages[rows[n]] - update.advantage_mean) * update.advantage_scale
        log_ratio = distribution.log_probs[n] - rollout.log_probs[rows[n]]
        ratio = math.exp(log_ratio)
        clipped_ratio = 1 + clip_range if ratio > 1 + clip_range else ratio
        clipped_ratio = 1 - clip_range if ratio < 1 - clip_range else clipped_ratio
        unclipped, clipped = ratio * advantage, clipped_ratio * advantage
        distribution.log_prob_gradients[n] = 0.0 if clipped < unclipped else -weight * unclipped
        statistics[POLICY_LOSS] -= weight * (clipped if clipped < unclipped else unclipped)
        statistics[ENTROPY] += weight * distribution.entropies[n]
        statistics[APPROX_KL] += weight * (ratio - 1 - log_ratio)
        statistics[CLIP_FRACTION] += weight * (ratio != clipped_ratio)

    distribution.backpropagate(distribution, rows.size, -weight * update.objective.ent_coef)
    backward(update.policy.actor, rows.size)


@Kernel
def add_critic_gradients(update: Update, rows: IndexVector, statistics: DoubleVector) -> None:
    """Backpropagate the value loss of `rows`."""
    rollout, policy = update.rollout, update.policy
    clip_range, scale = update.objective.clip_range_vf, 2 * update.objective.vf_coef
    forward(policy.critic, rows.size)
    weight, squared_errors = update.sample_weight, 0.0
    for n in range(rows.size):
        value, old_value = policy.values[n, 0], rollout.values[rows[n]]
        is_clipped = abs(value - old_value) > clip_range
        clipped_value = old_value + (clip_range if value > old_value else -clip_range)
        error = (clipped_value if is_clipped else value) - rollout.returns[rows[n]]
        policy.value_gradients[n, 0] = 0.0 if is_clipped else weight * scale * error
        squared_errors += error * error
    statistics[VALUE_LOSS] += weight * squared_errors
    backward(policy.critic, rows.size)


@Kernel
def run_epoch(update: Update) -> bool:
    """Take a step on each minibatch. Return False if the policy moved too far for `target_kl`."""
    vectors = update.adam.vectors
    for start in range(0, update.order.size, update.batch_size):
        minibatch = update.order[start : start + update.batch_size]
        statistics = update.statistics[update.minibatch_count]
        update.minibatch_count += 1
        update.sample_weight = 1 / minibatch.size
        compute_advantage_moments(update, minibatch)
        for i in range(vectors.shape[1]):
            vectors[GRADIENTS, i] = 0

        for chunk_start in range(0, minibatch.size, CHUNK_SIZE):
            rows = minibatch[chunk_start : chunk_start + CHUNK_SIZE]
            encode_observations(update.policy.encoder, update.rollout.observations, rows)
            add_actor_gradients(update, rows, statistics)
            add_critic_gradients(update, rows, statistics)

        if statistics[APPROX_KL] > 1.5 * update.objective.target_kl:
            return False
        step_adam(update.adam)
        prepare_policy(update.policy)
    return True
