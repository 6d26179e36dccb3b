"""Adam (Kingma and Ba, 2015) after clipping the gradient's norm, as Torch computes them."""

import math

import numpy as np

from gaesweep.algorithms.compiled.activations import ZERO
from gaesweep.algorithms.compiled.jit import Kernel
from gaesweep.algorithms.compiled.matmul import dot_long_rows
from gaesweep.algorithms.compiled.structs import Matrix, Struct

# The rows of `Adam.vectors`.
PARAMETERS, GRADIENTS, EXP_AVG, EXP_AVG_SQ = range(4)
# A dead unit's moments decay into subnormal numbers, which many CPUs handle very slowly.
_MIN_MOMENT = np.float32(1e-35)


class Adam(Struct):
    vectors: Matrix  # all parameters, their gradients and their two moments, as four rows
    step_count: int
    learning_rate: float
    beta1: float
    beta2: float
    eps: float
    max_grad_norm: float
    gradient_scale: float  # the factor that clipped the last gradient


@Kernel
def step_adam(adam: Adam) -> None:
    """Clip the gradients in `adam`, and update its moments and parameters."""
    vectors = adam.vectors
    norm = math.sqrt(dot_long_rows(vectors, GRADIENTS, vectors, GRADIENTS))
    adam.gradient_scale = adam.max_grad_norm / (norm + 1e-6)
    if adam.gradient_scale > 1:
        adam.gradient_scale = 1.0
    adam.step_count += 1

    first_correction = 1 - adam.beta1 ** float(adam.step_count)
    second_correction = math.sqrt(1 - adam.beta2 ** float(adam.step_count))
    step_size = np.float32(adam.learning_rate * second_correction / first_correction)
    eps, scale = np.float32(adam.eps * second_correction), np.float32(adam.gradient_scale)
    first_rate, second_rate = np.float32(1 - adam.beta1), np.float32(1 - adam.beta2)
    for i in range(vectors.shape[1]):
        gradient = vectors[GRADIENTS, i] * scale
        exp_avg, exp_avg_sq = vectors[EXP_AVG, i], vectors[EXP_AVG_SQ, i]
        exp_avg += first_rate * (gradient - exp_avg)
        exp_avg_sq += second_rate * (gradient * gradient - exp_avg_sq)
        vectors[PARAMETERS, i] -= step_size * exp_avg / (math.sqrt(exp_avg_sq) + eps)
        vectors[EXP_AVG, i] = ZERO if abs(exp_avg) < _MIN_MOMENT else exp_avg
        vectors[EXP_AVG_SQ, i] = ZERO if exp_avg_sq < _MIN_MOMENT else exp_avg_sq
