"""Activation functions, written with plain arithmetic so that they vectorise.

Each replaces values[:count] with their activations, and stores its derivative there in
`derivatives`. Each maps 0 to 0, which keeps a layer's padding at zero, and lets NaN through.
"""

import math
from collections.abc import Callable

import numpy as np

from gaesweep.algorithms.compiled.jit import Kernel, jit
from gaesweep.algorithms.compiled.structs import Vector

Activation = Callable[[Vector, Vector, int], None]

ZERO, HALF, ONE = np.array([0, 0.5, 1], np.float32)
# A minimax fit of tanh(x) / x in x², good to float32's precision.
_P1, _P2, _P3, _P4 = np.array(
    [0.134467949, 3.57431287e-3, 2.19391168e-5, 1.52924505e-8], np.float32
)
_Q1, _Q2, _Q3, _Q4 = np.array(
    [0.467801242, 2.61748021e-2, 3.41571787e-4, 8.54769012e-7], np.float32
)
# Here the fit is exactly 1, so a saturated unit passes no gradient however large its input.
_TANH_LIMIT = np.float32(8.28125)
# Below this, exp is taken as 0. Its products would be subnormal, which many CPUs handle slowly.
_MIN_EXPONENT = np.float32(-60)
_LOG2_E, _LN2_HIGH, _LN2_LOW = np.array([1 / math.log(2), 0.693359375, -2.12194440e-4], np.float32)
# Adding this rounds to an integer, and leaves that integer's biased exponent in the low bits.
_ROUNDING_OFFSET = np.float32(1.5 * 2**23 + 127)
_E3, _E4, _E5, _E6, _E7 = np.array([1 / math.factorial(n) for n in range(3, 8)], np.float32)
# Abramowitz and Stegun's formula 26.2.17 for the normal distribution's tail.
_TAIL_SCALE, _INVERSE_SQRT_2PI = np.array([0.2316419, 1 / math.sqrt(2 * math.pi)], np.float32)
_B1, _B2, _B3, _B4, _B5 = np.array(
    [0.319381530, -0.356563782, 1.781477937, -1.821255978, 1.330274429], np.float32
)
_NEGATIVE_SLOPE = np.float32(0.01)


@jit
def exp_nonpositive(x: np.float32) -> np.float32:
    """exp(x) for x <= 0, as 2ⁿ exp(r) with |r| <= ln(2) / 2."""
    rounded = np.float32(x * _LOG2_E + _ROUNDING_OFFSET)
    n = rounded - _ROUNDING_OFFSET
    r = x - n * _LN2_HIGH - n * _LN2_LOW
    series = ONE + r * (ONE + r * (HALF + r * (_E3 + r * (_E4 + r * (_E5 + r * (_E6 + r * _E7))))))
    result = series * np.int32(rounded.view(np.int32) << 23).view(np.float32)
    return ZERO if x < _MIN_EXPONENT else result


@Kernel
def apply_tanh(values: Vector, derivatives: Vector, count: int) -> None:
    for i in range(count):
        x = values[i]
        x = _TANH_LIMIT if x > _TANH_LIMIT else x
        x = -_TANH_LIMIT if x < -_TANH_LIMIT else x
        u = x * x
        numerator = ONE + u * (_P1 + u * (_P2 + u * (_P3 + u * _P4)))
        denominator = ONE + u * (_Q1 + u * (_Q2 + u * (_Q3 + u * _Q4)))
        y = x * numerator / denominator
        values[i], derivatives[i] = y, ONE - y * y


@Kernel
def apply_relu(values: Vector, derivatives: Vector, count: int) -> None:
    for i in range(count):
        x = values[i]
        values[i], derivatives[i] = ZERO if x < ZERO else x, ONE if x > ZERO else ZERO


@Kernel
def apply_leaky_relu(values: Vector, derivatives: Vector, count: int) -> None:
    for i in range(count):
        slope = ONE if values[i] > ZERO else _NEGATIVE_SLOPE
        values[i], derivatives[i] = values[i] * slope, slope


@Kernel
def apply_elu(values: Vector, derivatives: Vector, count: int) -> None:
    for i in range(count):
        x = values[i]
        exponential = exp_nonpositive(ZERO if x > ZERO else x)
        values[i], derivatives[i] = x if x > ZERO else exponential - ONE, exponential


@Kernel
def apply_silu(values: Vector, derivatives: Vector, count: int) -> None:
    for i in range(count):
        x = values[i]
        exponential = exp_nonpositive(-abs(x))
        sigmoid = (ONE if x > ZERO else exponential) / (ONE + exponential)
        y = x * sigmoid
        values[i], derivatives[i] = y, sigmoid + y * (ONE - sigmoid)


@Kernel
def apply_gelu(values: Vector, derivatives: Vector, count: int) -> None:
    for i in range(count):
        x = values[i]
        density = _INVERSE_SQRT_2PI * exp_nonpositive(-HALF * x * x)
        t = ONE / (ONE + _TAIL_SCALE * abs(x))
        tail = density * t * (_B1 + t * (_B2 + t * (_B3 + t * (_B4 + t * _B5))))
        cdf = ONE - tail if x > ZERO else tail
        values[i], derivatives[i] = x * cdf, cdf + x * density
