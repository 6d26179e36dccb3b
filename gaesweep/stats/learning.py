"""Whether training improved on the untrained policy."""

import numpy as np

from gaesweep.stats.intervals import ALPHA, compute_t_half_width


def detect_learning(n: np.ndarray, gain: np.ndarray, std: np.ndarray) -> bool:
    """Return whether any cell's mean gain is positive, by one-sided t tests.

    Each cell is tested with its own variance, so that another cell's outlier cannot hide its gain,
    and with the pooled variance, since two or three seeds alone have too few degrees of freedom.
    The tests share `ALPHA` by Bonferroni's inequality.

    Args:
        n: The number of runs in each cell; at least two.
        gain: The mean, over those runs, of the score minus the untrained score.
        std: The standard deviation of that difference.
    """
    two_sided_alpha = ALPHA / len(n)  # two one-sided tests for each cell
    pooled_std = np.sqrt(np.average(std**2, weights=n - 1))
    own = compute_t_half_width(std / np.sqrt(n), n - 1, two_sided_alpha)
    pooled = compute_t_half_width(pooled_std / np.sqrt(n), (n - 1).sum(), two_sided_alpha)
    return bool((gain > np.minimum(own, pooled)).any())
