"""Groups of cells whose true means are known, for the calibration test and its benchmark."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

GAIN = 1.0
MARGIN = 0.1
_EPSILON = 1e-6


@dataclass(frozen=True)
class Scenario:
    """`draw(rng, seed_count)` returns scores with a row per seed and a column per cell."""

    name: str
    draw: Callable[[np.random.Generator, int], np.ndarray]
    gaps: np.ndarray
    margin: float
    baseline: float | None


def make_bank_scenario(name, bank, baseline):
    """Resample each column of `bank`, a table of seeds by cells, with replacement."""
    samples = [column.dropna().to_numpy() for _, column in bank.items()]
    means = bank.mean().to_numpy()

    def draw(rng, seed_count):
        return np.column_stack([rng.choice(sample, seed_count) for sample in samples])

    return Scenario(name, draw, means.max() - means, (means.max() - baseline) / 10, baseline)


def list_bank_scenarios(table):
    """Return a scenario for each bank, γ and metric in `table`, the rows of a bank file."""
    return [
        make_bank_scenario(
            f"{bank} γ={gamma:g} {metric}",
            runs.pivot(index="seed", columns="gae_lambda", values=metric),
            runs["baseline"].mean(),
        )
        for (bank, gamma), runs in table.groupby(["bank", "gamma"])
        for metric in ("auc", "final_return")
    ]


# Each family returns noise with mean 0 and a standard deviation near 1. Column 0 is the best cell.


def draw_normal(rng, shape):
    return rng.standard_normal(shape)


def draw_unequal_spread(rng, shape):
    return draw_normal(rng, shape) * np.geomspace(2, 0.5, shape[1])


def draw_left_skewed(rng, shape):
    return (1 - rng.standard_exponential(shape)) * np.geomspace(0.5, 2, shape[1])


def draw_right_skewed(rng, shape):
    return (rng.standard_exponential(shape) - 1) * np.geomspace(2, 0.5, shape[1])


def draw_unequal_counts(rng, shape):
    """Only the best cell has more than three seeds."""
    noise = draw_normal(rng, shape)
    noise[3:, 1:] = np.nan
    return noise


def draw_collapsing(rng, shape):
    """A fifth of the runs collapse, in every cell but the best."""
    noise = 0.125 * draw_normal(rng, shape)
    noise[:, 1:] += (0.2 - (rng.random(shape)[:, 1:] < 0.2)) / 0.4
    return noise


FAMILIES = {
    "normal": draw_normal,
    "normal, unequal spread": draw_unequal_spread,
    "left-skewed, unequal spread": draw_left_skewed,
    "right-skewed, unequal spread": draw_right_skewed,
    "three seeds in all cells but the best": draw_unequal_counts,
    "a fifth of runs collapse in all cells but the best": draw_collapsing,
}
# At this scale a collapsing run falls to about the untrained score.
COLLAPSE_SCALE = 0.45
NOISE_SCALES = (0.1, COLLAPSE_SCALE)


def make_boundary_scenarios(family, cell_count, baseline=0.0, scales=NOISE_SCALES):
    """Return the hardest cases of a family: those in which one of the two labels is barely wrong.

    The best cell's gain is 1. The other cells are just beyond the margin, or just within it.
    """
    is_inferior = np.arange(cell_count) > 0
    return [
        _make_scenario(family, scale, gap * is_inferior, baseline)
        for scale in scales
        for gap in (MARGIN + _EPSILON, MARGIN - _EPSILON)
    ]


def _make_scenario(family, scale, gaps, baseline):
    def draw(rng, seed_count):
        return GAIN - gaps + scale * FAMILIES[family](rng, (seed_count, len(gaps)))

    return Scenario(f"{family}, scale {scale}, gap {gaps[-1]}", draw, gaps, MARGIN, baseline)
