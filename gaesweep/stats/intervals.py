"""Student's t intervals."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api.typing import SeriesGroupBy
from scipy.special import stdtrit

ALPHA = 0.05


class Estimate(NamedTuple):
    """A point estimate and its confidence interval."""

    value: float
    low: float
    high: float


def compute_t_half_width(
    standard_error: ArrayLike, degrees_of_freedom: ArrayLike, alpha: float = ALPHA
) -> np.ndarray:
    """Return the half-width of a two-sided t interval, elementwise.

    Args:
        standard_error: The standard error of each estimate.
        degrees_of_freedom: Its degrees of freedom. The result is NaN where they are <= 0.
        alpha: The probability of both tails together. For a one-sided bound at level `a`,
            pass `2 * a`.
    """
    # The quantile is slow, and a table of curves has few distinct seed counts.
    distinct, indices = np.unique(degrees_of_freedom, return_inverse=True)
    return stdtrit(distinct, 1 - alpha / 2)[indices] * np.asarray(standard_error)


def compute_satterthwaite_df(variances: np.ndarray, sample_sizes: np.ndarray) -> float:
    """Return the degrees of freedom of a sum of independent sample means.

    Args:
        variances: The estimated variance of each mean. At least one must be positive.
        sample_sizes: The number of observations in each mean.
    """
    fractions = variances / variances.sum()
    return float(1 / (fractions**2 / (sample_sizes - 1)).sum())


def compute_mean_intervals(values: SeriesGroupBy) -> pd.DataFrame:
    """Return `n`, `mean`, `std` and the 95% interval `ci_low`, `ci_high` of each group.

    Args:
        values: Grouped values, one per seed. A group of fewer than two has no interval.
    """
    table = values.agg(n="count", mean="mean", std="std")
    half_width = compute_t_half_width(table["std"] / np.sqrt(table["n"]), table["n"] - 1)
    return table.assign(ci_low=table["mean"] - half_width, ci_high=table["mean"] + half_width)
