"""Which cells get more seeds, and how many.

A label is withheld because of the draws in which it would be wrong. In each of those, the cell
and one competitor deviate from their observed means. Seeds go where that deviation, per seed
already trained, is largest, since it is what one more seed reduces.
"""

from dataclasses import dataclass

import numpy as np

from gaesweep.config.defaults import INITIAL_SEED_COUNT
from gaesweep.stats.bootstrap import MeanDraws
from gaesweep.stats.gaps import GapBounds
from gaesweep.stats.samples import Samples

# A cell gets seeds if one is worth at least this fraction of the most valuable seed.
MIN_RELATIVE_VALUE = 0.7
_TAIL_FRACTION = 0.05
_STANDARD_ERRORS_PER_BOUND = 3
_GROWTH_DIVISOR = 5


def get_next_seed_count(seed_count: int) -> int:
    """Return the number of seeds that a `needs_seeds` cell has after the next round.

    Args:
        seed_count: The number of seeds that it has now. A round adds a fifth, rounded up.
    """
    return max(INITIAL_SEED_COUNT, seed_count + -(-seed_count // _GROWTH_DIVISOR))


@dataclass(frozen=True)
class SeedSelector:
    """Selects the cells whose seeds would do most to label a given cell.

    Attributes:
        max_seeds: For each cell, the seed count at which it gets no more.
    """

    samples: Samples
    draws: MeanDraws
    bounds: GapBounds
    margin: float
    max_seeds: np.ndarray

    def select_for_label(self, index: int, may_be_good: bool) -> np.ndarray:
        """Return a mask of the cells to train so that cell `index` gets either label.

        It is empty if the cell is so near the margin that it would stay undecided at its
        `max_seeds`, even if its gap moved one standard error away from the margin.

        Args:
            index: The cell.
            may_be_good: False if it is barred from being good, so that only `worse` is of use.
        """
        mean, n = self.samples.mean, self.samples.n[index]
        gap = np.delete(mean, index).max() - mean[index]
        is_beyond = gap > self.margin
        width = abs((self.bounds.low if is_beyond else self.bounds.high)[index] - gap)
        final_width = width * np.sqrt(n / max(n, self.max_seeds[index]))
        is_reachable = abs(gap - self.margin) + width / _STANDARD_ERRORS_PER_BOUND >= final_width
        if is_reachable and is_beyond:
            return self._select_for_worse(index)
        if is_reachable and may_be_good:
            return self.select_for_good(index)
        return np.zeros(len(mean), bool)

    def select_for_good(self, index: int) -> np.ndarray:
        """Return a mask of the cells to train so that cell `index` can be shown good."""
        tail, mean = self._find_tail(self.bounds.high_draws[index]), self.samples.mean
        other_draws = self.draws.optimistic[:, tail]
        other_draws[index] = -np.inf
        winners = other_draws.argmax(axis=0)
        rises = (other_draws.max(axis=0) - mean[winners]).clip(0)
        deviations = np.bincount(winners, rises, len(mean)) / len(tail)
        deviations[index] = (mean[index] - self.draws.pessimistic[index, tail]).clip(0).mean()
        return self._select_cells(deviations, self.bounds.high[index] - self.margin)

    def _select_for_worse(self, index: int) -> np.ndarray:
        """Return a mask of the cells to train so that cell `index` can be shown worse."""
        tail = self._find_tail(-self.bounds.low_draws[index])
        mean = self.samples.mean
        # Every other cell is low in these draws, and raising the bound of one of them is enough.
        best_other = np.where(np.arange(len(mean)) == index, -np.inf, mean).argmax()
        deviations = np.zeros(len(mean))
        deviations[index] = (self.draws.optimistic[index, tail] - mean[index]).clip(0).mean()
        deviations[best_other] = (
            (mean[best_other] - self.draws.pessimistic[best_other, tail]).clip(0).mean()
        )
        return self._select_cells(deviations, self.margin - self.bounds.low[index])

    def _select_cells(self, deviations: np.ndarray, excess: float) -> np.ndarray:
        """Select no cell if the open ones cannot move the bound by `excess`, to the margin."""
        reducible = deviations * (self.samples.n < self.max_seeds)
        is_limited = deviations.sum() > 2 * reducible.sum()
        if not reducible.any() or (is_limited and reducible.sum() < excess):
            return np.zeros(len(deviations), bool)
        values = reducible / self.samples.n
        return values >= MIN_RELATIVE_VALUE * values.max()

    @staticmethod
    def _find_tail(values: np.ndarray) -> np.ndarray:
        """Return the indices of the largest `values`."""
        count = int(_TAIL_FRACTION * len(values))
        return np.argpartition(values, -count)[-count:]
