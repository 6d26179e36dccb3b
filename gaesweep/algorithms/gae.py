"""Generalised Advantage Estimation (Schulman, Moritz, Levine, Jordan and Abbeel, 2015)."""

import numpy as np
from numpy.typing import ArrayLike

from gaesweep.algorithms.compiled.gae_scan import make_gae_scan
from gaesweep.config.numbers import validate_number
from gaesweep.errors import InputError

_NAMES = ("rewards", "values", "next_values", "terminated", "truncated")


def gae(
    rewards: ArrayLike,
    values: ArrayLike,
    next_values: ArrayLike,
    terminated: ArrayLike,
    truncated: ArrayLike,
    *,
    gamma: float,
    gae_lambda: float,
) -> np.ndarray:
    """Estimate each step's advantage.

        δ[t] = rewards[t] + γ · next_values[t] − values[t]
        Â[t] = δ[t] + γλ · Â[t+1]

    Termination at t removes `next_values[t]`. Termination or truncation at t removes Â[t+1].

    Args:
        rewards: Time first, then any trailing shape. The other four arrays share its shape.
        values: V of the state that each step left.
        next_values: V of the state that each step reached; where an episode ends, V of its final
            observation and not of the next episode's first.
        terminated: True where the step reached a terminal state.
        truncated: True where the episode was cut short. Both at once is termination.
        gamma: The discount, in [0, 1].
        gae_lambda: 0 gives the one-step residual δ, and 1 the return minus `values`.

    Returns:
        A new array of that shape: float64 if any input is or none is floating-point, else float32.
    """
    validate_number("gamma", gamma, ge=0, le=1)
    validate_number("gae_lambda", gae_lambda, ge=0, le=1)
    inputs = rewards, values, next_values, terminated, truncated
    arrays = list(map(_convert_to_array, _NAMES, inputs, strict=True))
    shape = arrays[0].shape
    if not shape:
        raise InputError("rewards must have a time axis, not be a single number")
    for name, array in zip(_NAMES, arrays, strict=True):
        if array.shape != shape:
            raise InputError(f"{name} has shape {array.shape}, but rewards has shape {shape}")
        if array.dtype.kind not in "biuf":
            raise InputError(f"{name} must hold real numbers, not {array.dtype}")

    max_itemsize = max([x.itemsize for x in arrays[:3] if x.dtype.kind == "f"], default=8)
    dtype = np.float32 if max_itemsize <= 4 else np.float64
    advantages = np.empty(shape, dtype)
    if advantages.size:
        floats = [np.ascontiguousarray(x, dtype).ravel() for x in arrays[:3]]
        flags = [np.ascontiguousarray(x, np.bool_).ravel().view(np.uint8) for x in arrays[3:]]
        width = advantages.size // shape[0]
        make_gae_scan([*floats, *flags], advantages.ravel(), width, gamma, gae_lambda)()
    return advantages


def _convert_to_array(name: str, values: ArrayLike) -> np.ndarray:
    try:
        return np.asarray(values)
    except ValueError:
        raise InputError(f"{name} has rows of different lengths") from None
