"""Estimates, and their standard errors, from totals over independent folds of a sample.

An estimate is held as its *replicates*: row 0 uses every fold, and row k all but the k-th. Any
smooth function of replicates is the replicates of that function.
"""

import numpy as np


def estimate_mean(totals: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return replicates of the mean.

    Args:
        totals: The sum of each fold's observations.
        sizes: The number of observations in each fold.
    """
    return _subtract_folds(totals.sum(), totals) / _subtract_folds(sizes.sum(), sizes)


def estimate_dot_product(left: np.ndarray, right: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return replicates of E[left] · E[right].

    No fold is multiplied by itself, so noise adds nothing to the expectation. A squared norm near
    zero can therefore come out negative.

    Args:
        left: A row per fold, with the sum of its vectors.
        right: The same for the second vector.
        sizes: The number of observations in each fold.
    """
    return _sum_off_diagonal(left @ right.T) / _sum_off_diagonal(np.outer(sizes, sizes))


def compute_standard_error(replicates: np.ndarray) -> float:
    """Return the jackknife standard error of the estimate `replicates[0]`."""
    fold_count = len(replicates) - 1
    return float(np.sqrt((fold_count - 1) * replicates[1:].var()))


def compute_null_standard_error(totals: np.ndarray, sizes: np.ndarray) -> float:
    """Return the standard error of an estimated squared norm when the true mean is zero.

    The jackknife underestimates it when the sample's mean happens to be small.

    Args:
        totals: A row per fold, with the sum of its vectors.
        sizes: The number of observations in each fold.
    """
    deviations = totals - np.outer(sizes, totals.sum(0) / sizes.sum())
    squares = _sum_off_diagonal((deviations @ deviations.T) ** 2)[0]
    return float(np.sqrt(2 * squares) / _sum_off_diagonal(np.outer(sizes, sizes))[0])


def _sum_off_diagonal(products: np.ndarray) -> np.ndarray:
    """Return replicates of the sum over pairs of different folds."""
    products = products - np.diag(np.diag(products))
    return _subtract_folds(products.sum(), products.sum(0) + products.sum(1))


def _subtract_folds(total: float, parts: np.ndarray) -> np.ndarray:
    return total - np.append(0, parts)
