"""One cell's statistics over its seeds, and its row of summary.csv."""

import math
from collections.abc import Mapping
from dataclasses import MISSING, dataclass, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from gaesweep.analysis.metrics import get_metric_definition
from gaesweep.analysis.options import ScoringOptions
from gaesweep.analysis.settings import Settings, is_number, sort_by_settings
from gaesweep.config.columns import select_group_columns, select_setting_columns
from gaesweep.stats.intervals import compute_mean_intervals
from gaesweep.stats.labels import Verdict
from gaesweep.storage.records import RunStatus


@dataclass(frozen=True, eq=False)
class CellSummary:
    """The runs that differ only in their seed.

    Attributes:
        n: The seeds with a score: the done and the diverged runs.
        scores: Those scores, in the metric's units.
        ci_low, ci_high: The cell's own t interval of `mean`.
        gain: The mean improvement on the untrained score, over the `gain_n` runs that have both.
        missing_count: The runs that were requested and have not ended.
        precedes_update: Whether the scores were measured before any update of the policy.
        verdict: This and the later fields are set by `compare_group`.
        gap_low, gap_high: Bounds on its shortfall from the truly best cell.
        p_within_margin: The probability that this shortfall is at most the margin.
        needs_seeds: Whether `seeds=auto` would train it next.
    """

    cell_id: str
    group_id: str
    settings: Settings
    superseded: bool
    scores: np.ndarray
    n: int
    mean: float
    std: float
    ci_low: float
    ci_high: float
    gain_n: int
    gain: float
    gain_std: float
    done_count: int
    diverged_count: int
    failed_count: int
    missing_count: int
    precedes_update: bool
    verdict: Verdict = Verdict.UNDECIDED
    is_best: bool = False
    could_be_best: bool = False
    gap_low: float = math.nan
    gap_high: float = math.nan
    is_recommended: bool = False
    p_within_margin: float = math.nan
    needs_seeds: bool = False

    @property
    def gamma(self) -> float:
        return self.settings["gamma"]

    @property
    def gae_lambda(self) -> float:
        return self.settings["gae_lambda"]

    @property
    def divergence_rate(self) -> float:
        """The fraction of its done and diverged runs that diverged; 0 without any."""
        return self.diverged_count / max(self.done_count + self.diverged_count, 1)

    @property
    def accepts_seeds(self) -> bool:
        """Whether every run has a score. Otherwise more runs would not have one either."""
        return not self.failed_count and self.n == self.done_count + self.diverged_count

    def clear_comparison(self) -> Self:
        """Return the cell without the results of an earlier comparison."""
        return replace(
            self, **{f.name: f.default for f in fields(self) if f.default is not MISSING}
        )

    def to_row(self, metric: str, margin: float) -> dict[str, Any]:
        """The cell's row of summary.csv, given the `metric` and its group's `margin`."""
        return {
            **self.settings,
            "metric": metric,
            "margin": margin,
            "n": self.n,
            "failed": self.failed_count,
            "mean": self.mean,
            "ci_low": self.ci_low,
            "ci_high": self.ci_high,
            "verdict": self.verdict.value,
            "diverged": self.diverged_count,
            "missing": self.missing_count,
            "best": self.is_best,
            "could_be_best": self.could_be_best,
            "gap_low": self.gap_low,
            "gap_high": self.gap_high,
            "recommended": self.is_recommended,
            "p_within_margin": self.p_within_margin,
            "needs_seeds": self.needs_seeds,
            "cell": self.cell_id,
            "group": self.group_id,
        }


def summarize_cells(
    runs: pd.DataFrame, options: ScoringOptions, missing_counts: Mapping[str, int]
) -> list[CellSummary]:
    """Return a summary of each cell, in the order of the grid.

    Args:
        runs: The result of `score_runs`.
        options: What it was scored by.
        missing_counts: The number of missing runs, by cell id.
    """
    runs = runs.sort_values(["cell", "seed"])  # sums then round alike in any order of the rows
    cell_ids = runs["cell"]
    gains = (options.sign * (runs["score"] - runs["baseline"])).groupby(cell_ids)
    counts = pd.DataFrame({f"{status}_count": runs["status"] == status for status in RunStatus})
    statistics = pd.concat(
        [
            compute_mean_intervals(runs["score"].groupby(cell_ids)),
            gains.agg(gain_n="count", gain="mean", gain_std="std"),
            counts.groupby(cell_ids).sum(),
        ],
        axis="columns",
    ).to_dict("index")
    scores, indices = runs["score"].to_numpy(), runs.groupby("cell").indices
    first_runs, keys = runs.drop_duplicates("cell"), select_setting_columns(runs.columns)
    is_from_curve = get_metric_definition(options.metric, runs.columns).is_from_curve
    cells = [
        CellSummary(
            cell_id,
            group_id,
            settings,
            superseded,
            scores[indices[cell_id]][~np.isnan(scores[indices[cell_id]])],
            missing_count=missing_counts.get(cell_id, 0),
            precedes_update=is_from_curve and _is_single_rollout(settings),
            **statistics[cell_id],
        )
        for (cell_id, group_id, superseded), settings in zip(
            first_runs[["cell", "group", "superseded"]].itertuples(index=False),
            first_runs[keys].to_dict("records"),
            strict=True,
        )
    ]
    return sort_by_settings(cells, dict.fromkeys([*select_group_columns(keys), *keys]))


def _is_single_rollout(settings: Settings) -> bool:
    steps, n_steps, n_envs = (
        settings.get(key, math.nan) for key in ("steps", "ppo.n_steps", "n_envs")
    )
    return all(map(is_number, (steps, n_steps, n_envs))) and bool(steps <= n_steps * n_envs)
