"""Simulated sweeps, judged by `gaesweep.compare` and checked against the true means."""

from typing import NamedTuple

import numpy as np
import pandas as pd

import gaesweep
from gaesweep.config.defaults import DEFAULT_MAX_SEEDS, INITIAL_SEED_COUNT
from gaesweep.stats.allocation import get_next_seed_count

_KN_INITIAL_SEEDS = 5


class Outcome(NamedTuple):
    """One sweep's result, or the mean of several."""

    has_wrong_label: float
    is_certified: float
    is_within_margin: float  # the recommended cell, in truth
    stated_probability: float
    labelled_fraction: float
    runs_per_cell: float


def average_replays(replay, scenario, replay_count, **options):
    """Return the mean outcome of `replay(scenario, rng, **options)`. It is seeded."""
    rng = np.random.default_rng(0)
    return Outcome(*np.mean([replay(scenario, rng, **options) for _ in range(replay_count)], 0))


def replay_fixed(scenario, rng, seed_count, confidence=0.95):
    """Give every cell `seed_count` seeds."""
    return _check_labels(scenario, _compare(scenario, scenario.draw(rng, seed_count), confidence))


def replay_auto(scenario, rng, goal="best", get_next_count=get_next_seed_count):
    """Add seeds to the `needs_seeds` cells until there are none, as `seeds=auto` does."""
    scores = scenario.draw(rng, DEFAULT_MAX_SEEDS)
    counts, indices = np.full(scores.shape[1], INITIAL_SEED_COUNT), np.arange(len(scores))[:, None]
    while True:
        table = _compare(scenario, np.where(indices < counts, scores, np.nan), goal=goal)
        if not (needs_seeds := table["needs_seeds"].to_numpy()).any():
            return _check_labels(scenario, table)
        counts[needs_seeds] = list(map(get_next_count, counts[needs_seeds]))


def replay_uniform(scenario, rng):
    """Add seeds to every cell until the recommended one is good."""
    for outcome in _look_repeatedly(scenario, rng, DEFAULT_MAX_SEEDS):
        if outcome.is_certified:
            break
    return outcome


def replay_looks(scenario, rng, max_seeds=100):
    """Add seeds to every cell up to `max_seeds`. A label that is wrong at any look counts."""
    outcomes = list(_look_repeatedly(scenario, rng, max_seeds))
    return outcomes[-1]._replace(has_wrong_label=any(o.has_wrong_label for o in outcomes))


def replay_kn(scenario, rng, alpha=0.05):
    """Kim and Nelson's KN++, with the margin as its indifference zone. It labels one cell."""
    scores = scenario.draw(rng, DEFAULT_MAX_SEEDS)
    cell_count, delta = scores.shape[1], scenario.margin
    beta = 1 - (1 - alpha) ** (1 / (cell_count - 1))
    survivors, counts = np.arange(cell_count), np.zeros(cell_count)
    for n in range(_KN_INITIAL_SEEDS, len(scores) + 1):
        counts[survivors] = n
        differences = scores[:n, survivors, None] - scores[:n, None, survivors]
        h_squared = ((2 * beta) ** (-2 / (n - 1)) - 1) * (n - 1)
        widths = (h_squared * differences.var(axis=0, ddof=1) / (2 * delta * n) - delta / 2).clip(0)
        survives = (differences.mean(axis=0) >= -widths).all(axis=1)
        survivors = survivors[survives]
        if is_certified := not widths[np.ix_(survives, survives)].any():
            break
    is_within = scenario.gaps[survivors[scores[:n, survivors].mean(axis=0).argmax()]] <= delta
    is_wrong = is_certified and not is_within
    return Outcome(is_wrong, is_certified, is_within, 1 - alpha, np.nan, counts.mean())


def _look_repeatedly(scenario, rng, max_seeds):
    scores, seed_count = scenario.draw(rng, max_seeds), 0
    while seed_count < max_seeds:
        seed_count = get_next_seed_count(seed_count)
        yield _check_labels(scenario, _compare(scenario, scores[:seed_count]))


def _compare(scenario, scores, confidence=0.95, goal="best"):
    frame = pd.DataFrame(scores)
    return gaesweep.compare(frame, scenario.margin, scenario.baseline, confidence, goal)


def _check_labels(scenario, table):
    verdicts, index = table["verdict"].to_numpy(), table["recommended"].to_numpy().argmax()
    is_within = scenario.gaps <= scenario.margin
    return Outcome(
        has_wrong_label=(verdicts == np.where(is_within, "worse", "good")).any(),
        is_certified=verdicts[index] == "good",
        is_within_margin=is_within[index],
        stated_probability=table["p_within_margin"].iloc[index],
        labelled_fraction=(verdicts != "undecided").mean(),
        runs_per_cell=table["n"].mean(),
    )
