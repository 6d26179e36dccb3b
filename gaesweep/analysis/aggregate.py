"""Settings compared across environments, on normalised scores."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gaesweep.analysis.groups import GroupComparison, choose_swept_axis
from gaesweep.analysis.settings import (
    GRID,
    Settings,
    find_varying_keys,
    group_by_settings,
    make_settings_key,
    sort_by_settings,
)
from gaesweep.stats.aggregates import (
    Strata,
    compute_iqm,
    estimate_improvement,
    estimate_iqm,
    rank_settings,
)
from gaesweep.stats.intervals import Estimate

PPO_DEFAULTS = {"gamma": 0.99, "gae_lambda": 0.95}

Group = tuple[GroupComparison, pd.DataFrame]  # a comparison and its scored runs


@dataclass(frozen=True, eq=False)
class AggregateRow:
    """One setting that every environment was trained with.

    Attributes:
        strata: Its normalised scores in each environment.
        mean: Their mean, with equal weight for each environment.
        shortfall: The highest `mean` of any setting, minus its own.
        improvement: The probability that its run beats the reference's; NaN for the reference.
    """

    settings: Settings
    strata: Strata
    mean: Estimate
    shortfall: Estimate
    improvement: Estimate

    @property
    def run_count(self) -> int:
        return sum(map(len, self.strata))

    @cached_property
    def iqm(self) -> Estimate:
        """The interquartile mean. Its bootstrap is slow, so it is computed on demand."""
        return estimate_iqm(self.strata)

    def to_row(self) -> dict[str, Any]:
        """Its row of environments.csv."""
        return {
            **self.settings,
            "runs": self.run_count,
            "iqm": self.iqm.value,
            "iqm_low": self.iqm.low,
            "iqm_high": self.iqm.high,
            "improvement": self.improvement.value,
            "improvement_low": self.improvement.low,
            "improvement_high": self.improvement.high,
            "mean": self.mean.value,
            "mean_low": self.mean.low,
            "mean_high": self.mean.high,
            "shortfall": self.shortfall.value,
            "shortfall_low": self.shortfall.low,
            "shortfall_high": self.shortfall.high,
        }


@dataclass(frozen=True)
class AggregateMetrics:
    """`rows` has the settings `keys` that every one of `environments` was trained with."""

    environments: list[str]
    left_out: dict[str, str]  # a reason by group name
    keys: list[str]
    rows: list[AggregateRow]
    reference: AggregateRow  # what `improvement` is measured against
    best: AggregateRow  # the highest mean

    @property
    def swept(self) -> str:
        return choose_swept_axis(find_varying_keys(self.rows, self.keys))


def aggregate_environments(groups: list[Group]) -> AggregateMetrics | None:
    """Compare settings across `groups`; None unless two that learned share two settings."""
    left_out = _find_excluded_groups([comparison for comparison, _ in groups])
    comparisons = [comparison for comparison, _ in groups if comparison.name not in left_out]
    if len(comparisons) < 2:
        return None
    axes = dict.fromkeys(key for comparison in comparisons for key in comparison.axes)
    keys = [*GRID, *(key for key in axes if key not in GRID)]
    scores = [_normalize_scores(comparison, keys) for comparison in comparisons]
    shared = [
        ({key: cell.settings.get(key) for key in keys}, [by_key[name] for by_key in scores])
        for cell in sort_by_settings(comparisons[0].cells, keys)
        for name in [make_settings_key(cell.settings, keys)]
        if all(name in by_key for by_key in scores)
    ]
    if len(shared) < 2:
        return None

    ranking = rank_settings([strata for _, strata in shared])
    defaults = [i for i, (settings, _) in enumerate(shared) if _is_default(settings)]
    reference = max(defaults or range(len(shared)), key=lambda i: float(compute_iqm(*shared[i][1])))
    undefined = Estimate(math.nan, math.nan, math.nan)
    rows = [
        AggregateRow(
            settings,
            strata,
            ranking.means[i],
            ranking.shortfalls[i],
            undefined if i == reference else estimate_improvement(strata, shared[reference][1]),
        )
        for i, (settings, strata) in enumerate(shared)
    ]
    names = [comparison.name for comparison in comparisons]
    return AggregateMetrics(names, left_out, keys, rows, rows[reference], rows[ranking.best_index])


def _find_excluded_groups(comparisons: list[GroupComparison]) -> dict[str, str]:
    """Return, by group name, why a group is left out."""
    reasons = {}
    for comparison in comparisons:
        if comparison.best and math.isnan(comparison.baseline):
            reasons[comparison.name] = "no untrained score is recorded, so there is no scale"
        elif comparison.learned is False or not (comparison.best and comparison.best.gain > 0):
            reasons[comparison.name] = "no learning was shown, so there is no scale"
    # Two budgets of one environment share seeds and would count it twice.
    included = [comparison for comparison in comparisons if comparison.name not in reasons]
    env_keys = sorted({key for comparison in included for key in comparison.settings} - {"steps"})
    for budgets in group_by_settings(included, env_keys):
        for comparison in sort_by_settings(budgets, ["steps"])[:-1]:
            reasons[comparison.name] = "a longer budget of it is included"
    return reasons


def _normalize_scores(
    comparison: GroupComparison, keys: list[str]
) -> dict[tuple[str, ...], np.ndarray]:
    """Seed scores by setting, where 0 is the untrained policy and 1 the best cell's mean."""
    assert comparison.best is not None
    scale = comparison.best.mean - comparison.baseline
    return {
        make_settings_key(cell.settings, keys): (cell.scores - comparison.baseline) / scale
        for cell in comparison.cells
        if cell.n
    }


def _is_default(settings: Settings) -> bool:
    return all(settings[key] == value for key, value in PPO_DEFAULTS.items())
