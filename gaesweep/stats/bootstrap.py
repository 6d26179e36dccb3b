"""Draws of each cell's true mean, allowing for outcomes that its seeds have not shown yet.

A draw is a weighted mean of the cell's scores with Dirichlet weights (Rubin's Bayesian bootstrap),
widened like Student's t. Two pseudo-observations take part of the weight: a *floor*, for a run
that collapses, and a *ceiling*, for a run that does far better than the rest.

All cells use one fixed table of stratified random numbers, each from a different offset, so the
draws are a deterministic function of the scores.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import gammaincinv, ndtri

from gaesweep.stats.intervals import compute_t_half_width
from gaesweep.stats.samples import Samples

# Dirichlet weights, where an observed score has weight 1.
FLOOR_WEIGHT = 0.4
FLOOR_WEIGHT_PER_COLLAPSE_RATE = 24.0
CEILING_WEIGHT = 0.2
# An unseen success may lift a run of a cell by this many gains, divided by its seed count.
UNSEEN_SUCCESS_GAINS = 4.0
# Where runs collapse, all three first seeds of some cell may do so, and hide its ordinary runs.
UNSEEN_SUCCESS_GAINS_PER_COLLAPSE_RATE = 60.0
# Without a baseline, the lowest score takes its role in a group of this many cells or more.
MIN_CELLS_FOR_SHARED_FLOOR = 4
# Without a baseline, the gain is taken as this multiple of the best mean's lead over the median.
GAINS_PER_LEAD = 5.0
# The pseudo-observations add variance too, so Student's n − 1 alone would count it twice.
PRIOR_DEGREES_OF_FREEDOM = 3
_PREDICTION_ALPHA = 0.005
_BLOCK_SIZE = 128
_OFFSET_STRIDE = 37  # odd, so that offsets modulo a power of two are distinct
_FLOOR_STREAM, _CEILING_STREAM, _SCALE_STREAM, _SCORE_STREAM = range(4)


@dataclass(frozen=True)
class MeanDraws:
    """Draws of the true means, with a row per cell and a column per draw.

    Attributes:
        central: With both pseudo-observations, for probabilities.
        pessimistic: With the floor alone, for lower bounds.
        optimistic: With the ceiling alone, for upper bounds.
    """

    central: np.ndarray
    pessimistic: np.ndarray
    optimistic: np.ndarray


@dataclass(frozen=True)
class _Prior:
    """Each cell's pseudo-observations. Probabilities use the plain ones and bounds the extended."""

    floor: np.ndarray
    ceiling: np.ndarray
    extended_floor: np.ndarray
    extended_ceiling: np.ndarray
    floor_weight: float


def draw_means(samples: Samples, baseline: float | None, draw_count: int) -> MeanDraws:
    """Draw the true mean of each cell.

    Args:
        samples: The scores; at least two for each cell.
        baseline: The untrained score, to which a run may collapse; None if unknown.
        draw_count: The number of draws, a power of two.
    """
    prior = _choose_prior(samples, baseline)
    sums, totals = _sum_weighted_residuals(samples, draw_count)
    sums *= np.array([_draw_scales(int(size), draw_count) for size in samples.n])
    floor_weights = _draw_gamma(prior.floor_weight, _FLOOR_STREAM, draw_count)
    ceiling_weights = _draw_gamma(CEILING_WEIGHT, _CEILING_STREAM, draw_count)

    draws = np.empty((3, *sums.shape))
    for output, (pseudo_scores, weights) in zip(
        draws,
        (
            ([prior.floor, prior.ceiling], np.array([floor_weights, ceiling_weights])),
            ([prior.extended_floor], floor_weights[None]),
            ([prior.extended_ceiling], ceiling_weights[None]),
        ),
        strict=True,
    ):
        np.dot((np.array(pseudo_scores) - samples.mean).T, weights, out=output)
        output += sums
        output /= totals + weights.sum(axis=0)
    draws += samples.mean[:, None]
    for index in range(len(sums)):
        draws[:, index] = np.roll(draws[:, index], _OFFSET_STRIDE * index, axis=1)
    return MeanDraws(*draws)


def _choose_prior(samples: Samples, baseline: float | None) -> _Prior:
    n, mean = samples.n, samples.mean
    medians = samples.compute_medians()
    deviations = (samples.scores - medians[:, None])[~np.isnan(samples.scores)]
    lowest, ceiling = samples.scores[:, 0].min(), np.full(len(n), np.nanmax(samples.scores))
    if baseline is None:
        max_fall = np.abs(deviations).max() if len(n) < MIN_CELLS_FOR_SHARED_FLOOR else np.inf
        floor = np.maximum(lowest, mean - max_fall)
        gain = GAINS_PER_LEAD * (mean.max() - np.median(mean))
    else:
        floor, gain = np.full(len(n), min(lowest, baseline)), mean.max() - baseline
    # The observed extremes say little about the tails of a cell that is noisy or has few seeds.
    fall = compute_t_half_width(samples.std, n - 1, _PREDICTION_ALPHA)
    collapse_rate = _estimate_collapse_rate(deviations, (medians - floor)[mean.argmax()])
    hidden_gains = UNSEEN_SUCCESS_GAINS_PER_COLLAPSE_RATE * collapse_rate * (n <= 3)
    rise = (UNSEEN_SUCCESS_GAINS + hidden_gains) * gain / n
    return _Prior(
        floor,
        ceiling,
        extended_floor=np.minimum(floor, mean - fall),
        extended_ceiling=np.maximum(ceiling, mean + rise),
        floor_weight=round(FLOOR_WEIGHT + FLOOR_WEIGHT_PER_COLLAPSE_RATE * collapse_rate, 1),
    )


def _estimate_collapse_rate(deviations: np.ndarray, collapse_depth: float) -> float:
    """Return the fraction of all runs that fell `collapse_depth` below their cell's median.

    Collapses in some cells make them likely in a cell that has shown none. A smaller fall counts
    by the fourth power of its relative size, so ordinary noise adds almost nothing. The first
    collapse is not counted, since `FLOOR_WEIGHT` allows for it.
    """
    falls = np.maximum(-deviations, 0)
    depth = max(collapse_depth, falls.max())
    return max(float(np.sum((falls / depth) ** 4)) - 1, 0) / len(falls) if depth > 0 else 0.0


def _sum_weighted_residuals(samples: Samples, draw_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the sums of weight × (score − mean) and of the weights, by cell and draw."""
    residuals = samples.scores - samples.mean[:, None]
    is_score = ~np.isnan(residuals)
    factors = np.vstack([np.where(is_score, residuals, 0), is_score])
    sums = np.zeros((len(factors), draw_count))
    for start in range(0, factors.shape[1], _BLOCK_SIZE):
        block = factors[:, start : start + _BLOCK_SIZE]
        sums += block @ _draw_score_weights(start, draw_count)[: block.shape[1]]
    return sums[: len(residuals)], sums[len(residuals) :]


@lru_cache(maxsize=6)
def _draw_score_weights(start: int, draw_count: int) -> np.ndarray:
    """Return exponential weights for the block of sorted scores that begins at index `start`."""
    quantiles = -np.log(_get_stratum_midpoints(draw_count))
    rng = np.random.default_rng([_SCORE_STREAM, start])
    return rng.permuted(np.tile(quantiles, (_BLOCK_SIZE, 1)), axis=1)


@lru_cache(maxsize=512)
def _draw_scales(sample_size: int, draw_count: int) -> np.ndarray:
    """Return factors that turn the bootstrap's variance into that of a t distribution."""
    df = sample_size - 1 + PRIOR_DEGREES_OF_FREEDOM
    # Wilson and Hilferty's approximation of χ²/df, since exact quantiles take 2 ms for each df.
    cube_roots = 1 - 2 / (9 * df) + np.sqrt(2 / (9 * df)) * _draw_normal(draw_count)
    return np.sqrt((sample_size + 1) / (sample_size - 1) / np.maximum(cube_roots, 0.1) ** 3)


@lru_cache(maxsize=8)
def _draw_normal(draw_count: int) -> np.ndarray:
    return ndtri(_draw_uniform(_SCALE_STREAM, draw_count))


@lru_cache(maxsize=64)
def _draw_gamma(shape: float, stream: int, draw_count: int) -> np.ndarray:
    return gammaincinv(shape, _draw_uniform(stream, draw_count))


def _draw_uniform(stream: int, draw_count: int) -> np.ndarray:
    return np.random.default_rng(stream).permutation(_get_stratum_midpoints(draw_count))


def _get_stratum_midpoints(draw_count: int) -> np.ndarray:
    return (np.arange(draw_count) + 0.5) / draw_count
