"""Comparison with the best, on arrays: verdicts, a recommendation, and the cells to train next."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gaesweep.config.defaults import DEFAULT_CONFIDENCE, DEFAULT_MAX_SEEDS, INITIAL_SEED_COUNT
from gaesweep.stats.allocation import SeedSelector
from gaesweep.stats.bootstrap import draw_means
from gaesweep.stats.gaps import compute_gap_bounds
from gaesweep.stats.intervals import compute_t_half_width
from gaesweep.stats.labels import Goal, Verdict
from gaesweep.stats.samples import Samples

# Differences below this fraction of the largest mean are floating-point error.
_RELATIVE_TOLERANCE = 1e-12
_DRAWS_PER_INVERSE_ALPHA = 200
_MIN_DRAW_COUNT, _MAX_DRAW_COUNT = 512, 32_768
_MAX_DRAWN_VALUES = 2_000_000


@dataclass(frozen=True)
class Comparison:
    """The columns of `gaesweep.compare`, as arrays with an element per cell."""

    n: np.ndarray
    mean: np.ndarray
    ci_low: np.ndarray
    ci_high: np.ndarray
    gap_low: np.ndarray
    gap_high: np.ndarray
    could_be_best: np.ndarray
    verdict: np.ndarray
    recommended: np.ndarray
    p_within_margin: np.ndarray
    needs_seeds: np.ndarray


def compare_cells(
    scores: np.ndarray,
    margin: float,
    baseline: float | None = None,
    confidence: float = DEFAULT_CONFIDENCE,
    goal: Goal = Goal.BEST,
    *,
    ineligible: ArrayLike = False,
    max_seeds: ArrayLike = DEFAULT_MAX_SEEDS,
    draw_count: int | None = None,
) -> Comparison:
    """Compare cells with the best. `gaesweep.compare` validates and describes the arguments.

    Args:
        scores: A row per seed and a column per cell, with NaN for no score. Higher is better.
        margin: The largest gap of a good cell.
        baseline: The untrained score, or None if it is unknown.
        confidence: The probability that all the labels hold.
        goal: What `needs_seeds` works towards.
        ineligible: For each cell, whether it is barred from being good.
        max_seeds: The seed count at which a cell gets no more; one number, or one for each cell.
        draw_count: A power of two, in place of the number of draws that `confidence` needs.
    """
    samples = Samples.from_table(scores)
    n, mean = samples.n, samples.mean
    eligible = ~np.broadcast_to(np.asarray(ineligible, bool), n.shape)
    max_seeds = np.broadcast_to(max_seeds, n.shape)
    gap_low, gap_high, probability = np.full((3, len(n)), np.nan)

    # A cell's random numbers follow its position, so positions must follow from the scores.
    order = np.lexsort((samples.std, n, mean))
    order = order[n[order] >= 2]
    selector = None
    if len(order) > 1:
        compared, alpha = samples.select_cells(order), 1 - confidence
        draws = draw_means(compared, baseline, draw_count or _choose_draw_count(len(order), alpha))
        bounds = compute_gap_bounds(compared, draws, alpha)
        tolerance = _RELATIVE_TOLERANCE * np.abs(compared.mean).max()
        gaps = draws.central.max(axis=0) - draws.central
        for output, values in (
            (gap_low, np.where(bounds.low > tolerance, bounds.low, 0)),
            (gap_high, np.where(bounds.high > tolerance, bounds.high, 0)),
            (probability, (gaps <= margin + tolerance).mean(axis=1)),
        ):
            output[order] = _equalize_duplicates(compared, values)
        selector = SeedSelector(compared, draws, bounds, margin, max_seeds[order])
    elif len(n) == 1:
        gap_low[order], gap_high[order], probability[order] = 0, 0, 1

    verdict = np.array([Verdict.UNDECIDED] * len(n), object)
    verdict[is_good := (gap_high <= margin) & eligible] = Verdict.GOOD
    verdict[is_worse := gap_low > margin] = Verdict.WORSE
    # An ineligible cell is recommended only if it is twice as likely as any other.
    merit = np.nan_to_num(probability) * np.where(eligible, 1, 0.5)
    recommended = _select_top_cell(n > 0, is_good, n >= 2, merit, eligible, mean)

    is_undecided = ~is_good & ~is_worse & (n >= 2)
    to_certify = is_undecided & eligible & ~is_good.any() & (merit >= merit.max(initial=0) / 2)
    to_label = is_undecided & (goal == Goal.RANGE)
    min_seeds = INITIAL_SEED_COUNT if (to_certify | to_label).any() else 2
    needs_seeds = n < np.minimum(min_seeds, max_seeds)
    if selector and not needs_seeds.any():
        priority = (to_certify * (1 + merit + recommended))[order]
        needs_seeds[order] = _allocate_for_best(selector, priority)
        for index in np.flatnonzero(to_label[order]).tolist():
            needs_seeds[order] |= selector.select_for_label(index, eligible[order[index]])

    half_width = compute_t_half_width(samples.std / np.sqrt(np.maximum(n, 1)), n - 1)
    return Comparison(
        n=n,
        mean=mean,
        ci_low=mean - half_width,
        ci_high=mean + half_width,
        gap_low=gap_low,
        gap_high=gap_high,
        could_be_best=~(gap_low > 0),
        verdict=verdict,
        recommended=recommended,
        p_within_margin=probability,
        needs_seeds=needs_seeds,
    )


def _choose_draw_count(cell_count: int, alpha: float) -> int:
    count = min(_DRAWS_PER_INVERSE_ALPHA / alpha, _MAX_DRAWN_VALUES / cell_count)
    return int(np.clip(2 ** np.ceil(np.log2(count)), _MIN_DRAW_COUNT, _MAX_DRAW_COUNT))


def _equalize_duplicates(samples: Samples, values: np.ndarray) -> np.ndarray:
    """Give adjacent cells with equal statistics their median, since they differ by noise alone."""
    keys = np.array([samples.mean, samples.n, samples.std])
    starts = np.flatnonzero(np.append(True, (keys[:, 1:] != keys[:, :-1]).any(axis=0)))
    sizes = np.diff(starts, append=len(values))
    ascending = values[np.lexsort((values, starts.repeat(sizes)))]
    return ascending[starts + (sizes - 1) // 2].repeat(sizes)


def _select_top_cell(candidates: np.ndarray, *criteria: np.ndarray) -> np.ndarray:
    """Return a mask of the candidate that is highest by `criteria`, in order of priority.

    Of cells that tie on all of them, the middle one is the furthest from the grid's edges.
    """
    indices, mask = np.flatnonzero(candidates), np.zeros(len(candidates), bool)
    if len(indices):
        for criterion in criteria:
            indices = indices[criterion[indices] == criterion[indices].max()]
        mask[indices[len(indices) // 2]] = True
    return mask


def _allocate_for_best(selector: SeedSelector, priority: np.ndarray) -> np.ndarray:
    """Work on the cell of highest positive `priority` that the seed limit lets be shown good."""
    for index in np.argsort(-priority, kind="stable")[: np.count_nonzero(priority)]:
        if (selected := selector.select_for_good(index)).any():
            return selected
    return np.zeros(len(priority), bool)
