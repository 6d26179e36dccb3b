"""The columns of runs.csv that can score a run, and the columns that belong with each."""

from collections.abc import Collection
from dataclasses import dataclass

import pandas as pd

from gaesweep.config.columns import METRICS, RETURN, get_score_columns, select_setting_columns
from gaesweep.errors import InputError
from gaesweep.stats.comparison import MAX_ABSOLUTE_SCORE
from gaesweep.storage.records import RunStatus

_RESERVED_COLUMNS = ("run_id", "seed", "status", "versions", "error", "cell", "group", "superseded")
_BASELINE_PREFIX = "initial_"


@dataclass(frozen=True)
class MetricDefinition:
    """What is known about a metric. A column that the user added has the defaults.

    Attributes:
        baseline_columns: The columns with the untrained policy's score, in order of preference.
        counterpart: The metric of final performance for one of learning speed, and the reverse.
        is_from_curve: Whether it is measured on the episodes of training.
        key: What it measures in each episode: the return, or an info key.
    """

    baseline_columns: tuple[str, ...] = ()
    counterpart: str | None = None
    is_from_curve: bool = False
    key: str | None = None


# Training samples its actions, and so must its baseline. Old sweeps lack that column.
_RETURN_BASELINES = ("initial_sampled_return", "initial_return")
_RETURN_METRICS = {
    "auc": MetricDefinition(_RETURN_BASELINES, "final_return", True, RETURN),
    "final_return": MetricDefinition(_RETURN_BASELINES, "auc", True, RETURN),
    "eval_return": MetricDefinition(("initial_return",), "auc", False, RETURN),
}


def get_metric_definition(metric: str, columns: Collection[str]) -> MetricDefinition:
    """Return the definition of `metric`, given the `columns` of runs.csv."""
    if metric in _RETURN_METRICS:
        return _RETURN_METRICS[metric]
    for key in (metric, metric.partition("_")[2]):
        names = get_score_columns(key)
        if metric in names.metrics and key in columns and names.auc in columns:
            is_from_curve = metric != names.evaluation
            baseline = names.initial_sampled if is_from_curve else names.initial
            counterpart = names.final if metric == names.auc else names.auc
            baseline_columns = (baseline,) if baseline in columns else ()
            return MetricDefinition(baseline_columns, counterpart, is_from_curve, key)
    return MetricDefinition()


def check_metric(metric: str, runs: pd.DataFrame) -> None:
    """Raise `InputError` unless the column `metric` of `runs` can score the finished runs."""
    excluded = {*_RESERVED_COLUMNS, *select_setting_columns(runs.columns)}
    candidates = [name for name in runs.columns if name not in excluded]
    done = runs[runs["status"] == RunStatus.DONE]
    if metric in METRICS and done.empty:
        return
    if metric not in candidates or (len(done) and done[metric].isna().all()):
        numeric = done[candidates].select_dtypes("number").dropna(axis="columns", how="all")
        choices = [name for name in numeric if not name.startswith(_BASELINE_PREFIX)]
        cause = "is empty in runs.csv" if metric in candidates else "is not a score in runs.csv"
        raise InputError(f"metric {metric!r} {cause}. Choose from {', '.join(choices or METRICS)}.")
    values = runs[metric].dropna()
    invalid = values[~(pd.to_numeric(values, errors="coerce").abs() <= MAX_ABSOLUTE_SCORE)]
    if len(invalid):
        raise InputError(
            f"metric {metric!r} must be a finite number or empty in each row of runs.csv, got "
            f"{str(invalid.iloc[0])!r} for run {runs.at[invalid.index[0], 'run_id']}."
        )
