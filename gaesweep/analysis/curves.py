"""Learning curves and training diagnostics, averaged over each cell's seeds."""

import numpy as np
import pandas as pd

from gaesweep.config.columns import DIAGNOSTICS, RETURN
from gaesweep.stats.intervals import compute_mean_intervals


def compute_mean_curves(
    runs: pd.DataFrame, curves: pd.DataFrame, column: str = RETURN
) -> pd.DataFrame:
    """The mean of `column` of `curves` by cell and step, with the `lowest` and `highest` seed.

    Args:
        runs: Rows of runs.csv, with `cell`.
        curves: Their rows of curves.csv.
        column: The return or an info key.
    """
    values = curves[column].groupby([_get_cell_ids(runs, curves["run_id"]), curves["step"]])
    return compute_mean_intervals(values).join(values.agg(lowest="min", highest="max"))


def compute_mean_diagnostics(runs: pd.DataFrame, curves: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Average each diagnostic of `curves` over a run's training, then over a cell's `runs`."""
    finite = curves[list(DIAGNOSTICS)].replace([np.inf, -np.inf], np.nan)
    by_run = finite.groupby(curves["run_id"]).mean()
    cell_ids = _get_cell_ids(runs, by_run.index.to_series())
    return {name: compute_mean_intervals(by_run[name].groupby(cell_ids)) for name in DIAGNOSTICS}


def _get_cell_ids(runs: pd.DataFrame, run_ids: pd.Series) -> pd.Series:
    return run_ids.map(runs.set_index("run_id")["cell"]).rename("cell")
