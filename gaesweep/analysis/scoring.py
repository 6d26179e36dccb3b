"""Scoring runs. The seed is the unit of analysis: a run gives one score."""

import numpy as np
import pandas as pd

from gaesweep.analysis.metrics import get_metric_definition
from gaesweep.storage.records import RunStatus


def score_runs(runs: pd.DataFrame, metric: str, minimize: bool = False) -> pd.DataFrame:
    """Return `runs` with `score`, the metric as it is compared, and the untrained `baseline`.

    A diverged run takes its group's worst score, so that no cell wins by losing its bad seeds.
    A failed run has no score.

    Args:
        runs: Rows of runs.csv, with `cell` and `group`.
        metric: The column to score by. No run has a score if it is absent.
        minimize: Whether a lower score is better.
    """
    missing = pd.Series(np.nan, runs.index)
    score = pd.to_numeric(runs.get(metric, missing)).where(runs["status"] == RunStatus.DONE)
    worst = score.groupby(runs["group"]).transform("max" if minimize else "min")
    baseline = missing
    for column in get_metric_definition(metric, runs.columns).baseline_columns:
        baseline = baseline.fillna(runs[column])
    baseline = baseline.where(np.isfinite(baseline))
    baseline = baseline.fillna(baseline.groupby(runs["cell"]).transform("mean"))
    return runs.assign(
        score=score.mask(runs["status"] == RunStatus.DIVERGED, worst), baseline=baseline
    )
