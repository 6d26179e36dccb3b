"""The scores of several cells, with their descriptive statistics."""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Samples:
    """Samples of unequal size. Every array has a row or an element per cell.

    Attributes:
        scores: Each row is ascending, and padded at the end with NaN.
        n: The number of scores.
        mean: NaN for an empty sample.
        std: The standard deviation; NaN below two scores.
    """

    scores: np.ndarray
    n: np.ndarray
    mean: np.ndarray
    std: np.ndarray

    @classmethod
    def from_table(cls, table: np.ndarray) -> Self:
        """Summarise `table`, which has a row per seed, a column per cell and NaN for no score."""
        n = (~np.isnan(table)).sum(axis=0)
        scores = np.sort(np.ascontiguousarray(table.T), axis=1)[:, : n.max(initial=0)]
        # Relative to the minimum, so that a constant sample has an exact mean and no variance.
        minimum = np.fmin.reduce(scores, axis=1, initial=np.nan)
        mean = minimum + np.nansum(scores - minimum[:, None], axis=1) / np.maximum(n, 1)
        sum_of_squares = np.nansum((scores - mean[:, None]) ** 2, axis=1)
        return cls(scores, n, mean, np.sqrt(sum_of_squares / np.where(n > 1, n - 1, np.nan)))

    def select_cells(self, indices: np.ndarray) -> Self:
        """Return the samples at `indices`, in that order."""
        return type(self)(*(values[indices] for values in vars(self).values()))

    def compute_medians(self) -> np.ndarray:
        """Return each sample's median. No sample may be empty."""
        rows = np.arange(len(self.n))
        return (self.scores[rows, (self.n - 1) // 2] + self.scores[rows, self.n // 2]) / 2
