"""The distributions over actions: diagonal Gaussian, categorical and Bernoulli."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gaesweep.algorithms.compiled.activations import ZERO, exp_nonpositive
from gaesweep.algorithms.compiled.jit import Kernel
from gaesweep.algorithms.compiled.structs import (
    DoubleMatrix,
    DoubleVector,
    IndexVector,
    Matrix,
    Struct,
)

LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)


class Distribution(Struct):
    """A distribution over actions for each of a chunk of rows, and the kernels that define it.

    The integer argument of each kernel is the number of rows.
    """

    # Derive what the other kernels need from `log_std`, after it has changed.
    prepare: Callable[[Distribution], None]
    # Fill a matrix with noise, of which zero gives the likeliest action.
    draw_noise: Callable[[np.random.Generator, Matrix], None]
    # Fill `actions`, given a row of noise for each row.
    sample_actions: Callable[[Distribution, int, Matrix], None]
    # Fill `log_probs` and `entropies` for `actions`.
    compute_log_probs: Callable[[Distribution, int], None]
    # From `log_prob_gradients` and the loss's gradient by each entropy, set `output_gradients` and
    # add to `log_std_gradients`. It follows `compute_log_probs`.
    backpropagate: Callable[[Distribution, int, float], None]

    outputs: Matrix  # the actor's means or logits
    output_gradients: Matrix
    actions: Matrix
    log_probs: DoubleVector
    entropies: DoubleVector
    log_prob_gradients: DoubleVector
    # What `compute_log_probs` keeps for `backpropagate`, in the shape of `outputs`.
    residuals: DoubleMatrix
    scales: DoubleMatrix

    # Categorical: action j's logits are outputs[:, class_offsets[j] : class_offsets[j + 1]].
    class_offsets: IndexVector
    # Gaussian: one row. gSDE: actions (or one row that they share) × latent features.
    log_std: Matrix
    log_std_gradients: Matrix
    std: Matrix

    # gSDE
    latent_count: int
    latents: Matrix  # the actor's last hidden layer
    squared_latents: Matrix
    variances: Matrix  # std²
    variance_derivatives: Matrix  # by log_std
    uses_expln: bool
    squashes_actions: bool


@Kernel
def prepare_std(distribution: Distribution) -> None:
    """Does nothing for the distributions whose `log_std` is empty."""
    for j in range(distribution.log_std.size):
        distribution.std[0, j] = math.exp(distribution.log_std[0, j])


@Kernel
def draw_normal_noise(rng: np.random.Generator, noise: Matrix) -> None:
    """Marsaglia's polar method. Numba's own normal sampler takes a second to compile."""
    for row in range(noise.shape[0]):
        for j in range(0, noise.shape[1], 2):
            x = y = square = 0.0
            while not 0 < square < 1:
                x, y = 2 * rng.random() - 1, 2 * rng.random() - 1
                square = x * x + y * y
            scale = math.sqrt(-2 * math.log(square) / square)
            noise[row, j] = x * scale
            if j + 1 < noise.shape[1]:
                noise[row, j + 1] = y * scale


@Kernel
def sample_gaussian(distribution: Distribution, row_count: int, noise: Matrix) -> None:
    for j in range(distribution.actions.shape[1]):
        std = distribution.std[0, j]
        for row in range(row_count):
            distribution.actions[row, j] = distribution.outputs[row, j] + std * noise[row, j]


@Kernel
def compute_gaussian_log_probs(distribution: Distribution, row_count: int) -> None:
    for row in range(row_count):
        squares = log_normalizer = 0.0
        for j in range(distribution.actions.shape[1]):
            z = (distribution.actions[row, j] - distribution.outputs[row, j]) / distribution.std[
                0, j
            ]
            distribution.residuals[row, j] = z
            squares += z * z
            log_normalizer += distribution.log_std[0, j] + LOG_SQRT_2PI
        distribution.log_probs[row] = -0.5 * squares - log_normalizer
        distribution.entropies[row] = 0.5 * distribution.actions.shape[1] + log_normalizer


@Kernel
def backpropagate_gaussian(
    distribution: Distribution, row_count: int, entropy_gradient: float
) -> None:
    for j in range(distribution.actions.shape[1]):
        precision, log_std_gradient = 1 / distribution.std[0, j], entropy_gradient * row_count
        for row in range(row_count):
            z, gradient = distribution.residuals[row, j], distribution.log_prob_gradients[row]
            distribution.output_gradients[row, j] = gradient * z * precision
            log_std_gradient += gradient * (z * z - 1)
        distribution.log_std_gradients[0, j] += log_std_gradient


@Kernel
def draw_gumbel_noise(rng: np.random.Generator, noise: Matrix) -> None:
    for row in range(noise.shape[0]):
        for j in range(noise.shape[1]):
            noise[row, j] = -math.log(-math.log(rng.random()))


@Kernel
def sample_categorical(distribution: Distribution, row_count: int, noise: Matrix) -> None:
    offsets = distribution.class_offsets
    for row in range(row_count):
        for j in range(offsets.size - 1):
            best_class, best_score = offsets[j], -math.inf
            for k in range(offsets[j], offsets[j + 1]):
                score = distribution.outputs[row, k] + noise[row, k]
                if score > best_score:
                    best_class, best_score = k, score
            distribution.actions[row, j] = best_class - offsets[j]


@Kernel
def compute_categorical_log_probs(distribution: Distribution, row_count: int) -> None:
    """Keeps each class's probability in `scales`, and its log plus the entropy in `residuals`."""
    offsets, logits = distribution.class_offsets, distribution.outputs
    for row in range(row_count):
        log_prob = entropy = 0.0
        for j in range(offsets.size - 1):
            start, stop = offsets[j], offsets[j + 1]
            max_logit, total, weighted_logits = logits[row, start], 0.0, 0.0
            for k in range(start + 1, stop):
                max_logit = logits[row, k] if logits[row, k] > max_logit else max_logit
            for k in range(start, stop):
                weight: Any = exp_nonpositive(logits[row, k] - max_logit)
                distribution.scales[row, k] = weight
                total += weight
                weighted_logits += weight * (logits[row, k] - max_logit)
            inverse_total, log_total = 1 / total, math.log(total)
            mean_logit = weighted_logits * inverse_total
            for k in range(start, stop):
                distribution.scales[row, k] *= inverse_total
                distribution.residuals[row, k] = logits[row, k] - max_logit - mean_logit
            action = start + int(distribution.actions[row, j])
            log_prob += logits[row, action] - max_logit - log_total
            entropy += log_total - mean_logit
        distribution.log_probs[row], distribution.entropies[row] = log_prob, entropy


@Kernel
def backpropagate_categorical(
    distribution: Distribution, row_count: int, entropy_gradient: float
) -> None:
    offsets = distribution.class_offsets
    for row in range(row_count):
        gradient = distribution.log_prob_gradients[row]
        for j in range(offsets.size - 1):
            action = offsets[j] + int(distribution.actions[row, j])
            for k in range(offsets[j], offsets[j + 1]):
                probability = distribution.scales[row, k]
                distribution.output_gradients[row, k] = (
                    gradient * ((k == action) - probability)
                    - entropy_gradient * probability * distribution.residuals[row, k]
                )


@Kernel
def draw_logistic_noise(rng: np.random.Generator, noise: Matrix) -> None:
    for row in range(noise.shape[0]):
        for j in range(noise.shape[1]):
            noise[row, j] = math.log(1 / rng.random() - 1)


@Kernel
def sample_bernoulli(distribution: Distribution, row_count: int, noise: Matrix) -> None:
    for row in range(row_count):
        for j in range(distribution.actions.shape[1]):
            distribution.actions[row, j] = distribution.outputs[row, j] + noise[row, j] > ZERO


@Kernel
def compute_bernoulli_log_probs(distribution: Distribution, row_count: int) -> None:
    """Keeps the probability of each 1 in `scales`."""
    for row in range(row_count):
        log_prob = entropy = 0.0
        for j in range(distribution.actions.shape[1]):
            logit = distribution.outputs[row, j]
            exponential = math.exp(-abs(float(logit)))
            softplus = (logit if logit > 0 else 0.0) + math.log1p(exponential)
            probability = (1.0 if logit > 0 else exponential) / (1 + exponential)
            distribution.scales[row, j] = probability
            log_prob += distribution.actions[row, j] * logit - softplus
            entropy += softplus - probability * logit
        distribution.log_probs[row], distribution.entropies[row] = log_prob, entropy


@Kernel
def backpropagate_bernoulli(
    distribution: Distribution, row_count: int, entropy_gradient: float
) -> None:
    for row in range(row_count):
        for j in range(distribution.actions.shape[1]):
            probability = distribution.scales[row, j]
            distribution.output_gradients[row, j] = (
                distribution.log_prob_gradients[row] * (distribution.actions[row, j] - probability)
                - entropy_gradient * probability * (1 - probability) * distribution.outputs[row, j]
            )
