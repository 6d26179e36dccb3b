"""From episodes to a learning curve that estimates the expected return at each step."""

from collections.abc import Mapping

import numpy as np

from gaesweep.config.columns import BINS, FINAL_BINS, get_score_columns

SCORE_DIGITS = 8
# A mean over the episodes in a window of T steps is biased by about Cov(return, length) / T.
_MIN_WINDOW_STEPS = 2000


def compute_bin_ends(steps: int) -> np.ndarray:
    """Return the last step of each of the equal bins up to `steps`."""
    return np.arange(1, BINS + 1) * steps // BINS


def compute_bin_means(ends: np.ndarray, values: np.ndarray, steps: int) -> np.ndarray:
    """Return the mean, in each bin up to `steps`, of the function that is `values[i]` until
    `ends[i]`."""
    edges = np.linspace(0, steps, BINS + 1)
    cuts = np.union1d(edges, ends[ends < steps])
    levels = values[np.searchsorted(ends, cuts[:-1], side="right")]
    integrals = np.add.reduceat(levels * np.diff(cuts), np.searchsorted(cuts, edges[:-1]))
    return integrals / np.diff(edges)


def compute_episode_curve(
    starts: np.ndarray, ends: np.ndarray, values: np.ndarray, steps: int, rollout_size: int = 1
) -> np.ndarray:
    """Return the mean of an episode's value in each of the equal bins up to `steps`.

    Every episode counts once: it is shared among the windows that it spans, in proportion to its
    steps in each. A window is a bin, widened where it would hold few episodes.

    Args:
        starts: The step count, over all environments together, before each episode's first step.
        ends: The step count after each episode's last step.
        values: Each episode's return, or another measure of it.
        steps: The end of the last bin.
        rollout_size: The steps between updates. Windows consist of whole rollouts.

    Returns:
        One value for each bin. Where no episode reaches a window, the previous value is repeated.
    """
    edges = _choose_window_edges(steps, rollout_size)
    lengths = ends - starts
    means, previous = np.full(len(edges), np.nan), np.zeros(len(values))
    for index, edge in enumerate(edges):
        elapsed = ((edge - starts) / lengths).clip(0, 1)
        weights, previous = elapsed - previous, elapsed
        total = weights.sum()
        means[index] = (weights * values).sum() / total if total else means[index - 1]
    return compute_bin_means(edges, means, steps)


def summarize_episodes(
    starts: np.ndarray,
    ends: np.ndarray,
    values: Mapping[str, np.ndarray],
    steps: int,
    rollout_size: int,
) -> tuple[dict[str, float], dict[str, list[float]]]:
    """Return a run's training scores by column of runs.csv, and its curves by column of curves.csv.

    `values` holds each episode's RETURN and info keys. The other parameters are those of
    `compute_episode_curve`.
    """
    scores = {}
    curves: dict[str, list[float]] = {"step": compute_bin_ends(steps).tolist()}
    for key, column in values.items():
        curve = compute_episode_curve(starts, ends, column, steps, rollout_size)
        names = get_score_columns(key)
        scores[names.auc] = round_score(curve.mean())
        scores[names.final] = round_score(curve[-FINAL_BINS:].mean())
        curves[key] = list(map(round_score, curve.tolist()))
    return scores, curves


def round_score(value: float, digit_count: int = SCORE_DIGITS) -> float:
    """Return `value` with the `digit_count` significant digits that the tables store."""
    return float(f"{value:.{digit_count}g}")


def _choose_window_edges(steps: int, rollout_size: int) -> np.ndarray:
    """The policy is constant within a rollout, so pooling over one loses no resolution."""
    window_count = min(max(steps // _MIN_WINDOW_STEPS, BINS // FINAL_BINS), BINS)
    # Whole windows make up the final bins, so that `final_return` mixes in no earlier steps.
    window_count -= window_count % (BINS // FINAL_BINS)
    inner = np.round(np.arange(1, window_count) * steps / window_count / rollout_size)
    return np.union1d(inner[inner > 0], -(-steps // rollout_size)) * rollout_size
