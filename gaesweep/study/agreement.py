"""The published scores, which ship with the package, and their agreement with new runs."""

from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu

from gaesweep.stats.aggregates import estimate_stratified_difference
from gaesweep.stats.intervals import ALPHA, Estimate
from gaesweep.study.findings import HEADLINE_LAMBDAS, Headline
from gaesweep.study.scores import CELL_COLUMNS, SCORE_COLUMNS

PUBLISHED_SCORES = Path(__file__).with_name("published_scores.csv")


class Agreement(NamedTuple):
    """How one task's learning speed compares with the published runs of the same cells.

    Attributes:
        cell_count: The cells that both have.
        differing_count: Those whose distributions differ by a Mann–Whitney test.
        difference: The mean of the cells' differences, in units of the best published gain.
        is_identical: Whether all the scores are equal, as those of copied tables are.
    """

    cell_count: int
    differing_count: int
    difference: Estimate
    is_identical: bool

    @property
    def agrees(self) -> bool:
        return not self.differing_count and self.difference.low <= 0 <= self.difference.high


def format_published_scores(scores: pd.DataFrame, pilot: pd.DataFrame | None) -> str:
    """Return the text of `PUBLISHED_SCORES`, from the study's `scores` and the `pilot`'s."""
    frames = [] if pilot is None else [pilot.assign(is_pilot=1)]
    table = pd.concat([*frames, scores.assign(is_pilot=0)] if len(scores) else frames)
    return table.round({"drawdown": 6}).to_csv(index=False, lineterminator="\n")


def read_published_scores(path: Path = PUBLISHED_SCORES) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the scores of the study and of the pilot in `path`. Either may have no rows."""
    table = pd.read_csv(path)
    is_pilot = table["is_pilot"] == 1
    return table.loc[~is_pilot, SCORE_COLUMNS], table.loc[is_pilot, SCORE_COLUMNS]


def measure_agreement(
    runs: pd.DataFrame, published: pd.DataFrame, alpha: float = ALPHA
) -> Agreement | None:
    """Test whether one task's `runs` have the distribution of its `published` runs.

    If they do, the result disagrees with probability at most `alpha`. It is None if the two have
    no cell in common.
    """
    new_cells, published_cells = (
        {key: scores.to_numpy() for key, scores in table.groupby(CELL_COLUMNS)["auc"]}
        for table in (runs, published)
    )
    if not (
        pairs := [(v, published_cells[k]) for k, v in new_cells.items() if k in published_cells]
    ):
        return None
    scale = max(map(np.mean, published_cells.values())) - published["baseline"].mean()
    strata, reference = ([scores / scale for scores in side] for side in zip(*pairs, strict=True))
    return Agreement(
        cell_count=len(pairs),
        differing_count=sum(mannwhitneyu(*pair).pvalue < alpha / 2 / len(pairs) for pair in pairs),
        difference=estimate_stratified_difference(strata, reference, alpha / 2),
        is_identical=all(np.array_equal(*pair) for pair in pairs),
    )


def compare_orderings(headline: Headline, published: Headline) -> list[bool]:
    """Return whether `headline` repeats the order of each pair of λ that `published` separates.

    The pairs are those of `HEADLINE_LAMBDAS` whose intervals of learning speed do not overlap.
    """
    speeds = {cell.gae_lambda: cell.score.value for cell in headline.cells["auc"]}
    cells = [c for c in published.cells["auc"] if c.gae_lambda in speeds.keys() & HEADLINE_LAMBDAS]
    return [
        speeds[slower.gae_lambda] < speeds[faster.gae_lambda]
        for slower, faster in combinations(sorted(cells, key=lambda cell: cell.score.value), 2)
        if slower.score.high < faster.score.low
    ]
