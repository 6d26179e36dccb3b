"""How many seeds adaptive allocation is likely to train."""

from collections.abc import Callable

import numpy as np

from gaesweep.config.defaults import DEFAULT_MAX_SEEDS
from gaesweep.stats.allocation import get_next_seed_count
from gaesweep.stats.best import Comparison
from gaesweep.stats.samples import Samples

DRAW_COUNT = 512  # a rough estimate needs no more


def project_seed_counts(
    scores: np.ndarray, compare: Callable[[np.ndarray], Comparison]
) -> np.ndarray:
    """Return each cell's final seed count, if its new scores are distributed like its old ones.

    Args:
        scores: A row per seed and a column per cell, with NaN for no score.
        compare: Compares such a table. Cells without a score must not need seeds.
    """
    samples = Samples.from_table(scores)
    counts = samples.n.copy()
    while (needs_seeds := compare(scores).needs_seeds).any():
        # Two rounds at a time halve the cost.
        counts[needs_seeds] = [
            min(get_next_seed_count(get_next_seed_count(count)), DEFAULT_MAX_SEEDS)
            for count in counts[needs_seeds]
        ]
        probabilities = (np.arange(counts.max())[:, None] + 0.5) / np.maximum(counts, 1)
        indices = np.minimum(probabilities * samples.n, samples.n - 1).astype(int)
        quantiles = np.take_along_axis(samples.scores.T, indices, axis=0)
        scores = np.where(probabilities < 1, quantiles, np.nan)
    return counts
