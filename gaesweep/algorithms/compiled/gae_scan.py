"""The backward scan that computes GAE, in float32 and in float64."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gaesweep.algorithms.compiled.jit import Kernel, jit
from gaesweep.algorithms.compiled.structs import DoubleVector, FlagVector, Struct, Vector


class SingleScan(Struct):
    rewards: Vector
    values: Vector
    next_values: Vector
    terminated: FlagVector
    truncated: FlagVector
    advantages: Vector
    next_advantages: Vector  # one step's
    gamma: float
    decay: float  # γλ


class DoubleScan(SingleScan):
    rewards: DoubleVector
    values: DoubleVector
    next_values: DoubleVector
    advantages: DoubleVector
    next_advantages: DoubleVector


@jit
def _scan_backward(scan: SingleScan, gamma: Any, decay: Any) -> None:
    next_advantages, zero = scan.next_advantages, np.float32(0)
    width = next_advantages.size
    for column in range(width):
        next_advantages[column] = zero
    for start in range(scan.advantages.size - width, -1, -width):
        for column in range(width):
            # An unsigned index skips the check for negative ones, which lets the loop vectorise.
            i = np.uint64(start + column)
            bootstrap, tail = gamma * scan.next_values[i], decay * next_advantages[column]
            # Selected and not multiplied by a mask: NaN beyond an episode's end must not leak in.
            delta = scan.rewards[i] + (zero if scan.terminated[i] else bootstrap) - scan.values[i]
            advantage = delta + (zero if scan.terminated[i] | scan.truncated[i] else tail)
            scan.advantages[i] = next_advantages[column] = advantage


@Kernel
def scan_single(scan: SingleScan) -> None:
    _scan_backward(scan, np.float32(scan.gamma), np.float32(scan.decay))


@Kernel
def scan_double(scan: DoubleScan) -> None:
    _scan_backward(scan, scan.gamma, scan.decay)


def make_gae_scan(
    steps: Sequence[np.ndarray], advantages: np.ndarray, width: int, gamma: float, gae_lambda: float
) -> Callable[[], None]:
    """Return a function that fills `advantages` from the current contents of `steps`.

    Args:
        steps: The five arrays that `gae` takes, flattened, with the flags as uint8.
        advantages: Flat, and of the same floating-point type.
        width: The number of elements in one time step.
        gamma: The discount.
        gae_lambda: GAE's λ.
    """
    is_single = advantages.dtype == np.float32
    rewards, values, next_values, terminated, truncated = steps
    scan = (SingleScan if is_single else DoubleScan)(
        rewards=rewards,
        values=values,
        next_values=next_values,
        terminated=terminated,
        truncated=truncated,
        advantages=advantages,
        next_advantages=np.empty(width, advantages.dtype),
        gamma=gamma,
        decay=gamma * gae_lambda,
    )
    kernel: Kernel = scan_single if is_single else scan_double
    return kernel.bind(scan)
