"""From a group's cells to their verdicts: the margin, and the rules for lost runs."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from gaesweep.analysis.cells import CellSummary
from gaesweep.analysis.options import ScoringOptions
from gaesweep.config.defaults import DEFAULT_MAX_SEEDS, INITIAL_SEED_COUNT
from gaesweep.stats import projection
from gaesweep.stats.best import Comparison, compare_cells
from gaesweep.stats.labels import Verdict
from gaesweep.stats.learning import detect_learning

MARGIN_FRACTION = 0.1
# Without learning there is no default margin to work towards, so promising cells stop here.
MAX_SEEDS_WITHOUT_LEARNING = 10
# A cell is promising above this t statistic of its gain. One success among n failures gives 1.
MIN_PROMISING_T_STATISTIC = 0.5
# Relative to the group's lowest rate, or chance would exclude cells where all diverge alike.
MAX_EXCESS_DIVERGENCE_RATE = 0.5
# Diverged runs must outnumber done ones by this many, since two of three is often chance.
MIN_EXCESS_DIVERGED_RUNS = 2


@dataclass(frozen=True)
class VerdictRules:
    """The inputs and rules of one group's comparison.

    Attributes:
        cells: The group's cells, of which at least one has a score.
        max_seeds: The seed count at which a cell gets no more.
    """

    cells: list[CellSummary]
    options: ScoringOptions
    max_seeds: int = DEFAULT_MAX_SEEDS

    @cached_property
    def contenders(self) -> list[CellSummary]:
        """The cells to compare: all but those that diverge always, or far more than another."""
        rate_limit = MAX_EXCESS_DIVERGENCE_RATE + min(c.divergence_rate for c in self.cells if c.n)
        return [c for c in self.cells if c.divergence_rate <= rate_limit and c.divergence_rate < 1]

    @cached_property
    def best(self) -> CellSummary:
        """The cell with the best mean. One seed does not outrank several."""
        return min(
            (cell for cell in self.contenders if cell.n),
            key=lambda c: (
                c.n < 2,
                -self._apply_sign(c.mean),
                c.diverged_count,
                c.failed_count,
                c.std,
            ),
        )

    @property
    def baseline(self) -> float:
        """The best cell's untrained score; NaN if unknown."""
        return self.best.mean - self._apply_sign(self.best.gain)

    @cached_property
    def margin(self) -> float:
        if self.options.margin is not None:
            return float(self.options.margin)
        if math.isnan(self.best.gain):
            return MARGIN_FRACTION * float(np.ptp([c.mean for c in self.contenders if c.n]))
        return MARGIN_FRACTION * max(self.best.gain, 0.0)

    @cached_property
    def learned(self) -> bool | None:
        """Whether any cell beats its untrained policies; None without enough runs to tell."""
        gains = [(c.gain_n, c.gain, c.gain_std) for c in self.contenders if c.gain_n >= 2]
        return detect_learning(*np.array(gains).T) if gains and self.best.gain_n else None

    def assign_verdicts(self) -> list[CellSummary]:
        """Return `cells` with the fields that the comparison sets."""
        comparison = self._compare_scores(self._scores)
        contenders = {
            cell.cell_id: replace(
                cell,
                verdict=comparison.verdict[index],
                is_best=cell is self.best,
                could_be_best=bool(comparison.could_be_best[index]),
                gap_low=float(comparison.gap_low[index]),
                gap_high=float(comparison.gap_high[index]),
                is_recommended=bool(comparison.recommended[index]),
                p_within_margin=float(comparison.p_within_margin[index]),
                needs_seeds=bool(comparison.needs_seeds[index]),
            )
            for index, cell in enumerate(self.contenders)
        }
        return [
            contenders.get(cell.cell_id)
            or label_unstable_cell(cell, self._is_within_margin(cell.mean), self.max_seeds)
            for cell in self.cells
        ]

    def project_seed_counts(self) -> dict[str, int]:
        """Return, by cell id, the seed count that `seeds=auto` is likely to end with."""
        compare = partial(self._compare_scores, draw_count=projection.DRAW_COUNT)
        counts = projection.project_seed_counts(self._scores, compare)
        return {c.cell_id: int(n) for c, n in zip(self.contenders, counts, strict=True)}

    @cached_property
    def _scores(self) -> np.ndarray:
        """A row per seed and a column per contender, in which higher is better."""
        scores = np.full((max(c.n for c in self.contenders), len(self.contenders)), np.nan)
        for column, cell in zip(scores.T, self.contenders, strict=True):
            column[: cell.n] = self.options.sign * cell.scores
        return scores

    def _compare_scores(self, scores: np.ndarray, draw_count: int | None = None) -> Comparison:
        cells, options = self.contenders, self.options
        # Where even the worst score is within the margin, taking it costs a diverged run nothing.
        is_penalty_small = self._is_within_margin(self._apply_sign(np.nanmin(self._scores)))
        lacks_margin = options.margin is None and self.learned is False
        max_seeds = np.array([self.max_seeds if c.accepts_seeds else 0 for c in cells])
        comparison = compare_cells(
            scores,
            self.margin,
            None if math.isnan(self.baseline) else self._apply_sign(self.baseline),
            options.confidence,
            options.goal,
            ineligible=[
                lacks_margin or c.failed_count > 0 or (c.diverged_count > 0 and is_penalty_small)
                for c in cells
            ],
            max_seeds=max_seeds,
            draw_count=draw_count,
        )
        if not lacks_margin:
            return comparison
        is_promising = [
            c.gain_n >= 2 and c.gain > MIN_PROMISING_T_STATISTIC * c.gain_std / c.gain_n**0.5
            for c in cells
        ]
        limits = np.where(is_promising, MAX_SEEDS_WITHOUT_LEARNING, INITIAL_SEED_COUNT)
        return replace(comparison, needs_seeds=comparison.n < np.minimum(limits, max_seeds))

    def _is_within_margin(self, score: float) -> bool:
        return self._apply_sign(self.best.mean - score) <= self.margin

    def _apply_sign(self, value: float) -> float:
        return self.options.sign * value


def label_unstable_cell(cell: CellSummary, is_within_margin: bool, max_seeds: int) -> CellSummary:
    """Return `cell`, most of whose runs diverged, with its verdict. It is never `good`.

    Args:
        cell: A cell that is not compared.
        is_within_margin: Whether its mean is within the margin of the best. That bars `worse`,
            unless every run diverged and the mean is therefore made of other cells' scores.
        max_seeds: The seed count at which it gets no more.
    """
    if cell.diverged_count - cell.done_count < MIN_EXCESS_DIVERGED_RUNS:
        needs_seeds = cell.accepts_seeds and cell.n < max_seeds
        return replace(cell, could_be_best=True, needs_seeds=needs_seeds)
    if is_within_margin and cell.done_count:
        return cell
    return replace(cell, verdict=Verdict.WORSE, p_within_margin=0.0)
