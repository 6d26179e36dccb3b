"""Running means and variances, and normalising with them, as SB3's VecNormalize does."""

import math
from typing import Any

import numpy as np
from stable_baselines3.common.running_mean_std import RunningMeanStd

from gaesweep.algorithms.compiled.jit import Kernel
from gaesweep.algorithms.compiled.structs import DoubleMatrix, DoubleVector, Struct


class Moments(Struct):
    """The statistics of the columns that start at `first_column`."""

    first_column: int
    mean: DoubleVector
    var: DoubleVector
    count: float
    epsilon: float
    clip: float


@Kernel
def update_running_mean_std(moments: Moments, batch: DoubleMatrix) -> None:
    """Merge the rows of `batch` into `moments` (Chan, Golub and LeVeque, 1979)."""
    size, count = batch.shape[0], moments.count
    total = moments.count = count + size
    inverse_size, inverse_total = 1 / size, 1 / total
    for j in range(moments.mean.size):
        column, mean, squares = moments.first_column + j, 0.0, 0.0
        for n in range(size):
            mean += batch[n, column]
        mean *= inverse_size
        for n in range(size):
            squares += (batch[n, column] - mean) * (batch[n, column] - mean)
        shift = mean - moments.mean[j]
        moments.mean[j] += shift * size * inverse_total
        squares += shift * shift * count * size * inverse_total
        moments.var[j] = (moments.var[j] * count + squares) * inverse_total


@Kernel
def normalize_columns(moments: Moments, row: DoubleVector, centers: bool) -> None:
    """Divide by the standard deviation and clip, in place. Subtract the mean first if `centers`."""
    columns, epsilon, clip = row[moments.first_column :], moments.epsilon, moments.clip
    for j in range(moments.mean.size):
        z = (columns[j] - (moments.mean[j] if centers else 0)) / math.sqrt(moments.var[j] + epsilon)
        columns[j] = -clip if z < -clip else clip if z > clip else z


def share_moments(
    statistics: RunningMeanStd, first_column: int, epsilon: float, clip: Any
) -> Moments:
    """Return `statistics` for kernels. The two then share the mean and variance, but no count.

    Args:
        statistics: SB3's running mean and variance.
        first_column: Where the values that they describe start in a row.
        epsilon: Added to the variance before its square root is taken.
        clip: The limit on a normalised value's magnitude.
    """
    statistics.mean = np.array(statistics.mean, np.float64)
    statistics.var = np.array(statistics.var, np.float64)
    return Moments(
        first_column=first_column,
        mean=statistics.mean.reshape(-1, copy=False),
        var=statistics.var.reshape(-1, copy=False),
        count=statistics.count,
        epsilon=epsilon,
        clip=clip,
    )
