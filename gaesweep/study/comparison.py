"""Comparing cells by normalised score, on one task or on the aggregate of several."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gaesweep.stats.aggregates import (
    Strata,
    estimate_stratified_difference,
    estimate_stratified_mean,
)
from gaesweep.stats.comparison import compare
from gaesweep.stats.intervals import ALPHA, Estimate
from gaesweep.stats.labels import Verdict

MARGIN = 0.1
RESAMPLE_COUNT = 2000


@dataclass(frozen=True)
class CellResult:
    """A cell's mean score, and its `gap`: the mean of the truly best cell minus its own."""

    gamma: float
    gae_lambda: float
    score: Estimate
    gap: Estimate
    could_be_best: bool
    verdict: Verdict


def normalize_scores(runs: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Return `runs` with `score`: on each task, 0 is the untrained policy and 1 the best cell.

    A task on which no cell's mean exceeds the untrained policy has no scale, and is left out.

    Args:
        runs: Rows of the table of scores.
        metric: The column to normalise. "drawdown" is a fraction already, and is only negated.
    """
    if metric == "drawdown":
        return runs.assign(score=-runs[metric])
    gains = runs[metric] - runs.groupby("task")["baseline"].transform("mean")
    cell_means = gains.groupby([runs["task"], runs["gamma"], runs["gae_lambda"]]).transform("mean")
    scales = cell_means.groupby(runs["task"]).transform("max")
    return runs.assign(score=gains / scales)[scales > 0]


def compare_runs(runs: pd.DataFrame, metric: str) -> list[CellResult]:
    """Compare the cells of `runs` by `metric`, in order of γ and λ. Tasks weigh equally."""
    runs = normalize_scores(runs, metric)
    if runs.empty:
        return []
    if runs["task"].nunique() > 1:
        return _compare_aggregates(runs)
    scores = runs.pivot(index="seed", columns=["gamma", "gae_lambda"], values="score")
    table = compare(scores.sort_index(axis=1), MARGIN, None if metric == "drawdown" else 0.0)
    return [
        CellResult(
            gamma=row.Index[0],
            gae_lambda=row.Index[1],
            score=Estimate(row.mean, row.ci_low, row.ci_high),
            gap=Estimate(table["mean"].max() - row.mean, row.gap_low, row.gap_high),
            could_be_best=row.could_be_best,
            verdict=Verdict(row.verdict),
        )
        for row in table.itertuples()
    ]


def estimate_fixed_lambda_loss(runs: pd.DataFrame) -> Estimate:
    """Return the score lost by using one λ at every γ, averaged over the tasks of `runs`.

    A task's loss is its best single λ's largest gap from the best λ of the same γ.

    Args:
        runs: Normalised runs, with a whole γ × λ grid for each task.
    """
    rng, losses = np.random.default_rng(0), []
    for _, task in runs.groupby("task"):
        means = np.array([_resample_means(row, "score", rng) for _, row in task.groupby("gamma")])
        losses.append((means.max(axis=1, keepdims=True) - means).max(axis=0).min(axis=0))
    loss = _summarize_resamples(np.mean(losses, axis=0))
    # Noise inflates a maximum, so the lower percentile is too high. The reflected upper one is not.
    return loss._replace(low=max(0.0, min(loss.low, 2 * loss.value - loss.high)))


def estimate_best_lambda_shift(before: pd.DataFrame, after: pd.DataFrame, metric: str) -> Estimate:
    """Return how many grid positions the best λ rises, averaged over tasks.

    Args:
        before: The runs at one setting, with a grid of λ for each task.
        after: The runs at the other setting, on the same tasks and grids.
        metric: The column that ranks the values of λ. The positions of tied values are averaged.
    """
    rng = np.random.default_rng(0)

    def sample_best_indices(task: pd.DataFrame) -> np.ndarray:
        means = _resample_means(task, metric, rng)
        is_best = np.isclose(means, means.max(axis=0), rtol=1e-9)
        return np.arange(len(means)) @ is_best / is_best.sum(axis=0)

    start, end = (
        np.mean([sample_best_indices(task) for _, task in runs.groupby("task")], axis=0)
        for runs in (before, after)
    )
    return _summarize_resamples(end - start)


def _resample_means(runs: pd.DataFrame, column: str, rng: np.random.Generator) -> np.ndarray:
    """A row for each λ: the mean of `column`, then its mean in each resample of the seeds."""
    return np.array(
        [
            np.append(seeds.mean(), rng.choice(seeds, (RESAMPLE_COUNT, len(seeds))).mean(axis=1))
            for _, seeds in runs.groupby("gae_lambda")[column]
        ]
    )


def _summarize_resamples(values: np.ndarray) -> Estimate:
    """The first of `values`, with the percentile interval of the others."""
    low, high = np.quantile(values[1:], [ALPHA / 2, 1 - ALPHA / 2], method="nearest")
    return Estimate(values[0], low, high)


def _compare_aggregates(runs: pd.DataFrame) -> list[CellResult]:
    cells = {
        key: [scores.to_numpy() for _, scores in cell.groupby("task")["score"]]
        for key, cell in runs.groupby(["gamma", "gae_lambda"])
    }
    results = []
    for (gamma, gae_lambda), strata in cells.items():
        gap = _estimate_gap(strata, [other for other in cells.values() if other is not strata])
        verdict = Verdict.WORSE if gap.low > MARGIN else Verdict.UNDECIDED
        verdict = Verdict.GOOD if gap.high <= MARGIN else verdict
        score = estimate_stratified_mean(strata)
        results.append(CellResult(gamma, gae_lambda, score, gap, gap.low == 0, verdict))
    return results


def _estimate_gap(strata: Strata, others: list[Strata]) -> Estimate:
    """The largest of the other cells' leads, with one-sided bounds at level `ALPHA`.

    The upper bound fails only if that on the truly best cell's lead fails. The lower bound fails
    if that on any lead fails, so it takes Bonferroni's correction.
    """
    plain, corrected = (
        [estimate_stratified_difference(other, strata, alpha) for other in others]
        for alpha in (2 * ALPHA, 2 * ALPHA / len(others))
    )
    return Estimate(
        max(0.0, *(lead.value for lead in plain)),
        max(0.0, *(lead.low for lead in corrected)),
        max(0.0, *(lead.high for lead in plain)),
    )
