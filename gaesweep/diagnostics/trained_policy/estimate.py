"""The error of a training batch's gradient, estimated from samples alone.

The true gradient g is known only through a noisy, unbiased reference. The sample consists of
independent folds, and only vectors of different folds are multiplied. So a batch shares no step
with its reference, and the reference's noise biases no product.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gaesweep.algorithms.gae import gae
from gaesweep.stats import jackknife
from gaesweep.stats.intervals import ALPHA, compute_t_half_width


@dataclass(frozen=True)
class Fold:
    """Consecutive steps as training would collect them: a whole number of batches."""

    rewards: np.ndarray
    values: np.ndarray
    next_values: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    returns: np.ndarray  # discounted, without bootstrapping, and continued past the time limit
    # Maps step indices, and rows with a weight for each, to the rows of Σ weight · ∇ log π.
    compute_gradients: Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class BatchSettings:
    """The settings by which training turns steps into a batch of advantages."""

    gamma: float
    n_steps: int
    n_envs: int
    centred: bool  # whether the batch's mean advantage is subtracted

    @property
    def size(self) -> int:
        return self.n_steps * self.n_envs


def compare_lambdas(
    folds: Sequence[Fold], settings: BatchSettings, lambdas: Sequence[float]
) -> pd.DataFrame:
    """Estimate the error of ĝ, the mean of Â · ∇ log π over one batch, at each λ.

    Args:
        folds: Independent samples from one policy.
        settings: How the folds are split into batches.
        lambdas: The values of GAE's λ.

    Returns:
        A row for each λ. `cosine` is E[cos(ĝ, g)], `variance` is E|ĝ − Eĝ|², `bias2` is |Eĝ − g|²,
        `mse` is their sum and `truth2` is |g|². Each has a 95% interval, `*_low` to `*_high`.
        `could_be_best` means that no other λ is shown to have a higher cosine. If the interval of
        `truth2` includes zero, g has no known direction: `cosine` is NaN and every λ could be best.
    """
    sizes = np.array([len(fold.rewards) // settings.size for fold in folds])
    # A constant error in the critic would only add noise to the reference.
    offset = np.concatenate([fold.returns - fold.values for fold in folds]).mean()
    totals, directions, squares = zip(
        *(_sum_batches(fold, settings, lambdas, offset) for fold in folds), strict=True
    )

    reference = _stack_row(totals, -1)
    truth2 = jackknife.estimate_dot_product(reference, reference, sizes)
    truth_columns = _compute_interval(
        "truth2", truth2, jackknife.compute_null_standard_error(reference, sizes)
    )
    is_significant = truth_columns["truth2_low"] > 0 and truth2.min() > 0
    truth_norm = np.sqrt(truth2) if is_significant else np.nan

    rows, projections = [], []
    for index, gae_lambda in enumerate(lambdas):
        total = _stack_row(totals, index)
        errors = total - reference
        bias2, floor = (
            jackknife.estimate_dot_product(errors, errors, sizes),
            jackknife.compute_null_standard_error(errors, sizes),
        )
        norm2 = jackknife.estimate_mean(_stack_row(squares, index), sizes)
        variance = norm2 - jackknife.estimate_dot_product(total, total, sizes)
        projections.append(
            jackknife.estimate_dot_product(_stack_row(directions, index), reference, sizes)
        )
        rows.append(
            {
                "gae_lambda": gae_lambda,
                **_compute_interval("cosine", projections[-1] / truth_norm, limits=(-1, 1)),
                **_compute_interval("variance", variance),
                **_compute_interval("bias2", bias2, floor),
                **_compute_interval("mse", bias2 + variance, floor),
                **truth_columns,
            }
        )
    could_be_best = _find_candidates(np.array(projections)) | (not is_significant)
    return pd.DataFrame(rows).assign(batches=sizes.sum(), could_be_best=could_be_best)


def _stack_row(arrays: Sequence[np.ndarray], index: int) -> np.ndarray:
    """Row `index` of each fold's array. Stacking all rows at once would double the memory."""
    return np.array([array[index] for array in arrays], np.float64)


def _sum_batches(
    fold: Fold, settings: BatchSettings, lambdas: Sequence[float], offset: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sums of ĝ, of ĝ/|ĝ| and of |ĝ|², with a row for each λ and a last row for the reference."""
    # Each environment takes one contiguous segment of the fold, split into rollouts.
    rollouts = np.arange(len(fold.rewards)).reshape(settings.n_envs, -1, settings.n_steps)
    truncated = fold.truncated.copy()
    truncated[rollouts[..., -1]] = True
    arrays = fold.rewards, fold.values, fold.next_values, fold.terminated, truncated
    advantages = np.array(
        [gae(*arrays, gamma=settings.gamma, gae_lambda=gae_lambda) for gae_lambda in lambdas]
        + [fold.returns - fold.values - offset]
    )
    total = direction = square = np.zeros(())
    for batch in rollouts.swapaxes(0, 1).reshape(-1, settings.size):
        weights = advantages[:, batch] / settings.size
        if settings.centred:
            weights[:-1] -= weights[:-1].mean(1, keepdims=True)
        gradients = fold.compute_gradients(batch, weights).astype(np.float64)
        norms = np.linalg.norm(gradients, axis=1)
        total, square = total + gradients, square + norms**2
        direction = direction + gradients / np.where(norms > 0, norms, 1)[:, None]
    return total, direction.astype(np.float32), square


def _compute_interval(
    name: str,
    replicates: np.ndarray,
    noise_floor: float = 0.0,
    limits: tuple[float, float] = (0, np.inf),
) -> dict[str, float]:
    standard_error = max(jackknife.compute_standard_error(replicates), noise_floor)
    half_width = compute_t_half_width(standard_error, len(replicates) - 2)
    value = np.clip(replicates[0], *limits)
    low, high = np.clip([value - half_width, value + half_width], *limits)
    return {name: value, f"{name}_low": low, f"{name}_high": high}


def _find_candidates(projections: np.ndarray) -> np.ndarray:
    """Whether each λ passes paired t tests against all others, with Bonferroni's correction.

    All cosines share the denominator |g|, so the tests use the numerators, `projections`.
    """
    lambda_count, replicate_count = projections.shape
    one_sided_alpha = ALPHA / max(lambda_count - 1, 1)
    critical_value = compute_t_half_width(1.0, replicate_count - 2, 2 * one_sided_alpha)
    return np.array(
        [
            all(
                difference[0] <= critical_value * jackknife.compute_standard_error(difference)
                for difference in projections - projection
            )
            for projection in projections
        ]
    )
