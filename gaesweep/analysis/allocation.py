"""The next round of `seeds=auto`, from the runs that have ended."""

import math
from dataclasses import dataclass

import pandas as pd

from gaesweep.analysis.cells import summarize_cells
from gaesweep.analysis.groups import compare_group
from gaesweep.analysis.options import ScoringOptions
from gaesweep.analysis.scoring import score_runs
from gaesweep.stats.allocation import get_next_seed_count
from gaesweep.stats.labels import Verdict


@dataclass(frozen=True)
class SeedDecision:
    """The state of one group after a round.

    Attributes:
        leader: The id of the recommended cell, or None if there is none.
        p_within_margin: The probability that it is within the margin; NaN if unknown.
        certified: Whether it is `good`.
        extra_seeds: By cell id, the number of seeds to add. Empty once the goal is met, or once
            more seeds could not meet it.
        has_margin: False if no learning is shown and no margin is given.
    """

    leader: str | None
    p_within_margin: float
    certified: bool
    extra_seeds: dict[str, int]
    has_margin: bool = True


def decide_seeds(runs: pd.DataFrame, options: ScoringOptions, max_seeds: int) -> SeedDecision:
    """Return the leading cell and the seeds of the next round, as the report would.

    Args:
        runs: The rows of runs.csv of one group, in any order, with `cell`, `group` and
            `superseded`.
        options: The metric, margin, confidence and goal.
        max_seeds: The seed count at which a cell gets no more. Nor does a cell with a failed run.
    """
    if runs.empty:
        return SeedDecision(None, math.nan, False, {})
    cells = summarize_cells(score_runs(runs, options.metric, options.minimize), options, {})
    comparison = compare_group("", cells, options, max_seeds)
    extra_seeds = {
        cell.cell_id: min(get_next_seed_count(cell.n), max_seeds) - cell.n
        for cell in comparison.cells
        if cell.needs_seeds
    }
    if (leader := comparison.recommended) is None:
        return SeedDecision(None, math.nan, False, extra_seeds)
    certified = leader.verdict == Verdict.GOOD
    return SeedDecision(
        leader.cell_id, leader.p_within_margin, certified, extra_seeds, comparison.has_margin
    )
