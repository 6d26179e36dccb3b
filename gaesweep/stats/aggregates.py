"""Aggregates of normalised scores over environments (Agarwal et al., 2021).

A setting's `strata` are one array of seed scores per environment. Environments have equal
weight whatever their seed counts, and the intervals treat them as fixed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri
lazy from scipy.stats import bootstrap  # takes half a second, and the printed verdict omits it

from gaesweep.stats.intervals import (
    ALPHA,
    Estimate,
    compute_satterthwaite_df,
    compute_t_half_width,
)

RESAMPLE_COUNT = 1000
_MAX_BATCH_ELEMENTS = 2_000_000

type Strata = Sequence[np.ndarray]


@dataclass(frozen=True)
class SettingRanking:
    """Settings compared by their mean score over environments.

    Attributes:
        best_index: The setting with the highest mean; the first, if several tie.
        means: Each setting's mean.
        shortfalls: The mean of setting `best_index` minus each setting's own. The intervals are
            pointwise, and that of `best_index` is zero.
    """

    best_index: int
    means: list[Estimate]
    shortfalls: list[Estimate]


def rank_settings(settings: Sequence[Strata], alpha: float = ALPHA) -> SettingRanking:
    """Find the setting with the highest mean score, and each setting's shortfall from it.

    Args:
        settings: Each setting's strata, over the same environments.
        alpha: One minus the confidence level of the intervals.
    """
    means = [estimate_stratified_mean(strata, alpha) for strata in settings]
    best_index = int(np.argmax([mean.value for mean in means]))
    shortfalls = [
        Estimate(0.0, 0.0, 0.0)
        if index == best_index
        else estimate_stratified_difference(settings[best_index], strata, alpha)
        for index, strata in enumerate(settings)
    ]
    return SettingRanking(best_index, means, shortfalls)


def estimate_stratified_mean(strata: Strata, alpha: float = ALPHA) -> Estimate:
    """Return the mean of the environments' means, with a Welch–Satterthwaite interval.

    Args:
        strata: The scores. The interval is NaN if an environment has fewer than two.
        alpha: One minus the confidence level.
    """
    return _estimate_sum_of_means([scores / len(strata) for scores in strata], alpha)


def estimate_stratified_difference(
    strata: Strata, reference: Strata, alpha: float = ALPHA
) -> Estimate:
    """Return one stratified mean minus another, with a Welch–Satterthwaite interval.

    Args:
        strata: The scores of the minuend.
        reference: The scores of the subtrahend, on the same environments.
        alpha: One minus the confidence level.
    """
    terms = [*strata, *(-scores for scores in reference)]
    return _estimate_sum_of_means([scores / len(strata) for scores in terms], alpha)


def compute_iqm(*strata: np.ndarray, axis: int = -1) -> np.ndarray:
    """Return the interquartile mean: the mean of the middle half of all scores.

    Args:
        strata: The scores, with seeds on the last axis.
        axis: Always -1; `scipy.stats.bootstrap` passes it to a vectorised statistic.
    """
    scores = np.concatenate(strata, axis=axis)
    weights = np.concatenate([np.full(s.shape[-1], 1 / s.shape[-1]) for s in strata]) / len(strata)
    order = scores.argsort(axis=-1)
    trimmed_weights = np.diff(weights[order].cumsum(axis=-1).clip(0.25, 0.75), prepend=0.25)
    return 2 * (np.take_along_axis(scores, order, -1) * trimmed_weights).sum(axis=-1)


def estimate_iqm(strata: Strata, alpha: float = ALPHA) -> Estimate:
    """Return the interquartile mean, with a t interval on a stratified bootstrap standard error.

    Bootstrap percentiles are too narrow on few seeds, so the standard error is corrected for the
    bootstrap's factor (n − 1)/n and used with Satterthwaite's degrees of freedom.

    Args:
        strata: The scores. The interval is NaN if an environment has fewer than two.
        alpha: One minus the confidence level.
    """
    value = float(compute_iqm(*strata))
    sizes = np.array([len(scores) for scores in strata])
    if sizes.min() < 2:
        return Estimate(value, np.nan, np.nan)
    variances = np.array([scores.var(ddof=1) for scores in strata]) / sizes
    if not variances.any():
        return Estimate(value, value, value)
    standard_error = bootstrap(
        [np.sort(scores) for scores in strata],  # independent of the order of the seeds
        compute_iqm,
        n_resamples=RESAMPLE_COUNT,
        batch=max(1, _MAX_BATCH_ELEMENTS // sizes.sum()),
        method="percentile",
        rng=np.random.default_rng(0),
    ).standard_error / np.sqrt(np.average(1 - 1 / sizes, weights=variances))
    df = compute_satterthwaite_df(variances, sizes)
    half_width = float(compute_t_half_width(standard_error, df, alpha))
    return Estimate(value, value - half_width, value + half_width)


def estimate_improvement(strata: Strata, reference: Strata, alpha: float = ALPHA) -> Estimate:
    """Return the probability that a run beats a run of `reference` on a random environment.

    Ties count half. A bootstrap interval has no width at probability 1, so the interval is
    Wilson's, on the bound p(1 − p)/min(n, m) for the variance of a Mann–Whitney estimate.

    Args:
        strata: The scores. The interval is NaN if an environment has fewer than two.
        reference: The scores to compare with, on the same environments.
        alpha: One minus the confidence level.
    """
    probabilities, sizes = [], []
    for scores, sorted_reference in zip(strata, map(np.sort, reference), strict=True):
        below, at_most = (sorted_reference.searchsorted(scores, s) for s in ("left", "right"))
        probabilities.append((below + at_most).mean() / 2 / len(sorted_reference))
        sizes.append(min(len(scores), len(sorted_reference)))
    p = float(np.mean(probabilities))
    if min(sizes) < 2:
        return Estimate(p, np.nan, np.nan)
    k = ndtri(1 - alpha / 2) ** 2 * sum(1 / size for size in sizes) / len(sizes) ** 2
    half_width = np.sqrt(k * p * (1 - p) + k**2 / 4)
    low, high = np.clip((p + k / 2 + np.array([-half_width, half_width])) / (1 + k), 0, 1)
    return Estimate(p, float(low), float(high))


def _estimate_sum_of_means(samples: Strata, alpha: float) -> Estimate:
    value = float(sum(sample.mean() for sample in samples))
    sizes = np.array([len(sample) for sample in samples])
    if sizes.min() < 2:
        return Estimate(value, np.nan, np.nan)
    variances = np.array([sample.var(ddof=1) for sample in samples]) / sizes
    if not variances.any():
        return Estimate(value, value, value)
    df = compute_satterthwaite_df(variances, sizes)
    half_width = float(compute_t_half_width(np.sqrt(variances.sum()), df, alpha))
    return Estimate(value, value - half_width, value + half_width)
