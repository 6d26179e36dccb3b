"""Generalised state-dependent exploration (Raffin, Kober and Stulp, 2020), as SB3 computes it.

An action is the mean plus latents @ (std * noise), with the noise held for several steps. It is
therefore Gaussian with variance latents² @ std². No gradient flows into the latent features.
"""

import math

import numpy as np

from gaesweep.algorithms.compiled.distributions import LOG_SQRT_2PI, Distribution
from gaesweep.algorithms.compiled.jit import Kernel
from gaesweep.algorithms.compiled.matmul import dot_rows
from gaesweep.algorithms.compiled.structs import Matrix

_EPSILON = 1e-6
_MAX_SQUASHED_ACTION = 1 - float(np.finfo(np.float32).eps)


@Kernel
def prepare_gsde(distribution: Distribution) -> None:
    for j in range(distribution.actions.shape[1]):
        for k in range(distribution.latent_count):
            log_std = distribution.log_std[j % distribution.log_std.shape[0], k]
            if distribution.uses_expln and log_std > 0:
                std, derivative = math.log1p(log_std + _EPSILON) + 1, 1 / (1 + log_std + _EPSILON)
            else:
                std = derivative = math.exp(log_std)
            distribution.std[j, k], distribution.variances[j, k] = std, std * std
            distribution.variance_derivatives[j, k] = 2 * std * derivative


@Kernel
def sample_gsde(distribution: Distribution, row_count: int, noise: Matrix) -> None:
    """Each row of `noise` is a standard normal matrix of latent features × actions, flattened."""
    action_count = distribution.actions.shape[1]
    for row in range(row_count):
        for j in range(action_count):
            action = distribution.outputs[row, j]
            for k in range(distribution.latent_count):
                weight = distribution.std[j, k] * noise[row, k * action_count + j]
                action += distribution.latents[row, k] * weight
            if distribution.squashes_actions:
                action = math.tanh(action)
            distribution.actions[row, j] = action


@Kernel
def compute_gsde_log_probs(distribution: Distribution, row_count: int) -> None:
    """Keeps each action's offset from its mean in `residuals`, and its precision in `scales`."""
    latents, squared_latents = distribution.latents, distribution.squared_latents
    for row in range(row_count):
        for k in range(latents.shape[1]):
            squared_latents[row, k] = latents[row, k] * latents[row, k]
    for row in range(row_count):
        log_prob = entropy = 0.0
        for j in range(distribution.actions.shape[1]):
            action: float = np.float64(distribution.actions[row, j])
            if distribution.squashes_actions:
                if abs(action) > _MAX_SQUASHED_ACTION:
                    action = math.copysign(_MAX_SQUASHED_ACTION, action)
                log_prob -= math.log(1 - action * action + _EPSILON)
                action = math.atanh(action)
            variance = dot_rows(squared_latents, row, distribution.variances, j) + _EPSILON
            residual, precision = action - distribution.outputs[row, j], 1 / variance
            distribution.residuals[row, j], distribution.scales[row, j] = residual, precision
            log_normalizer = 0.5 * math.log(variance) + LOG_SQRT_2PI
            log_prob -= 0.5 * residual * residual * precision + log_normalizer
            entropy += 0.5 + log_normalizer
        distribution.log_probs[row] = log_prob
        # A squashed Gaussian's entropy has no closed form, so SB3 estimates it from the sample.
        distribution.entropies[row] = -log_prob if distribution.squashes_actions else entropy


@Kernel
def backpropagate_gsde(distribution: Distribution, row_count: int, entropy_gradient: float) -> None:
    gradients, squared_latents = distribution.log_std_gradients, distribution.squared_latents
    for j in range(distribution.actions.shape[1]):
        parameter_row = j % gradients.shape[0]
        for row in range(row_count):
            gradient, bonus = distribution.log_prob_gradients[row], entropy_gradient
            if distribution.squashes_actions:
                gradient, bonus = gradient - entropy_gradient, 0.0
            residual, precision = distribution.residuals[row, j], distribution.scales[row, j]
            distribution.output_gradients[row, j] = gradient * residual * precision
            variance_gradient = np.float32(
                0.5 * precision * (gradient * (residual * residual * precision - 1) + bonus)
            )
            for k in range(gradients.shape[1]):
                derivative = squared_latents[row, k] * distribution.variance_derivatives[j, k]
                gradients[parameter_row, k] += variance_gradient * derivative
