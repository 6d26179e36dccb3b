"""Bounds on each cell's *gap*: the true mean of the best cell minus its own.

A bound is a quantile of the drawn gaps, plus a *selection allowance* for the number of cells and
for repeated looks at the data. The constants are calibrated by simulation, with
tests/benchmarks/calibration.py.
"""

from dataclasses import dataclass

import numpy as np

from gaesweep.stats.bootstrap import MeanDraws
from gaesweep.stats.samples import Samples

# The tail probability of each bound, as a fraction of the error rate of the whole group.
UPPER_TAIL_FRACTION = 0.3
LOWER_TAIL_FRACTION = 0.4
# Above this many cells, the tail probabilities fall as Bonferroni's would.
REFERENCE_CELL_COUNT = 12
# The selection allowance, in standard errors, grows with the logarithm of each count.
ALLOWANCE_PER_LOG_CELLS = 0.4
ALLOWANCE_PER_LOG_SEEDS = 0.3
_REFERENCE_SEED_COUNT = 5


@dataclass(frozen=True)
class GapBounds:
    """Bounds with an element per cell, and the drawn gaps whose quantiles they are.

    A gap here is to the best *other* cell, so it is negative for a cell that leads.
    """

    low: np.ndarray
    high: np.ndarray
    low_draws: np.ndarray
    high_draws: np.ndarray


def compute_gap_bounds(samples: Samples, draws: MeanDraws, alpha: float) -> GapBounds:
    """Bound each cell's gap. The bounds do not depend on a margin.

    Args:
        samples: The scores of two cells or more.
        draws: Draws of their means.
        alpha: The accepted probability that any label derived from the bounds is wrong.
    """
    cell_count = len(samples.n)
    alpha *= min(1, REFERENCE_CELL_COUNT / cell_count)
    log_seeds = np.log(np.maximum(samples.n / _REFERENCE_SEED_COUNT, 1))
    multiples = ALLOWANCE_PER_LOG_CELLS * np.log(cell_count) + ALLOWANCE_PER_LOG_SEEDS * log_seeds
    # Selection favours cells whose variance is underestimated, so none counts as below average.
    typical_allowance = multiples * samples.std.mean() / np.sqrt(samples.n)
    allowance = np.maximum(typical_allowance, multiples * samples.std / np.sqrt(samples.n))

    high_draws = _compute_max_of_others(draws.optimistic) - draws.pessimistic
    high = -_compute_quantiles(-high_draws, UPPER_TAIL_FRACTION * alpha)
    # The leader is one claim, and the others are one claim each.
    high += np.where(high == high.min(), 0, allowance)

    best_other = _compute_max_of_others(draws.pessimistic - allowance[:, None])
    low_draws = best_other - draws.optimistic - typical_allowance[:, None]
    low = _compute_quantiles(low_draws, LOWER_TAIL_FRACTION * alpha)
    return GapBounds(low, high, low_draws, high_draws)


def _compute_max_of_others(draws: np.ndarray) -> np.ndarray:
    """Return, for each cell and draw, the maximum over the other cells."""
    first, second = np.full((2, draws.shape[1]), -np.inf)
    for row in draws:
        np.maximum(second, np.minimum(first, row), out=second)
        np.maximum(first, row, out=first)
    return np.where(draws == first, second, first)


def _compute_quantiles(draws: np.ndarray, probability: float) -> np.ndarray:
    index = int(probability * draws.shape[1])
    return np.partition(draws, index, axis=1)[:, index]
