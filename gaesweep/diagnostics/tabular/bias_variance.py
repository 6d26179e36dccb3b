"""The table of GAE's exact and sampled bias and variance on a tabular task."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from gaesweep.diagnostics.options import DEFAULT_LAMBDAS, MAX_SEED, parse_integers, parse_numbers
from gaesweep.diagnostics.tabular import exact
from gaesweep.diagnostics.tabular.simulation import FOLD_COUNT, EpisodeSample, SampledError
from gaesweep.diagnostics.tabular.tasks import DEFAULT_TASK, TabularTask, load_task
from gaesweep.errors import InputError
from gaesweep.stats import jackknife

DEFAULT_GAMMAS = (0.9, 0.99, 1.0)
DEFAULT_CRITIC_ERRORS = (0.0, 0.1, 0.3, 1.0)
DEFAULT_BATCHES = (1, 10, 100, 1000, 10_000)
DEFAULT_STEPS = 200_000
MAX_STEPS = 10_000_000
MAX_COMBINATIONS = 2_000


class Estimator(StrEnum):
    """The values of the `estimator` column."""

    NO_BASELINE = "no baseline"
    VALUE_BASELINE = "value baseline only"
    GAE = "gae"


# On a loaded machine BLAS threads contend, which slows these small products severalfold.
@threadpool_limits.wrap(1)
def compute_bias_variance(
    task: str | TabularTask = DEFAULT_TASK,
    *,
    gammas: Iterable[float | str] = DEFAULT_GAMMAS,
    lambdas: Iterable[float | str] = DEFAULT_LAMBDAS,
    critic_errors: Iterable[float | str] = DEFAULT_CRITIC_ERRORS,
    batches: Iterable[float | str] = DEFAULT_BATCHES,
    steps: float | str = DEFAULT_STEPS,
    seed: int = 0,
    discount_steps: bool = False,
) -> pd.DataFrame:
    """Return the bias, variance and mean squared error of the advantage and of the gradient.

    Args:
        task: "delayed", the id of a toy-text environment, or a task.
        gammas: The discounts.
        lambdas: The values of GAE's λ.
        critic_errors: Sizes of the critic's error, as in `make_critic`.
        batches: Numbers of whole episodes that a gradient is averaged over.
        steps: The approximate number of steps to sample. Every row uses the same sample.
        seed: Seeds the critic's error and the episodes.
        discount_steps: Weight step t's gradient by γ^t, which PPO does not. The target is then
            the gradient of the discounted return from the initial state.

    Returns:
        A row for each `gamma`, `critic_error`, `estimator` (GAE at each `gae_lambda`) and
        `quantity` ("advantage", or "gradient" at each `batch`). docs/gae.md defines the columns.
    """
    gamma_axis = parse_numbers("--gamma", gammas, 0, 1)
    lambda_axis = parse_numbers("--lambda", lambdas, 0, 1)
    error_axis = parse_numbers("--critic-error", critic_errors, 0, 100)
    batch_axis = parse_integers("--batch", batches, 1, 10**9)
    [steps] = parse_integers("--steps", [steps], 1, MAX_STEPS)
    [seed] = parse_integers("--seed", [seed], 0, MAX_SEED)
    if (size := len(gamma_axis) * len(lambda_axis) * len(error_axis)) > MAX_COMBINATIONS:
        raise InputError(
            f"--gamma, --lambda and --critic-error have {size:,} combinations; "
            f"the limit is {MAX_COMBINATIONS:,}."
        )
    if isinstance(task, str):
        task = load_task(task)
    episode_count = max(round(steps / exact.compute_visit_counts(task).sum()), FOLD_COUNT)
    sample = EpisodeSample(task, episode_count, np.random.default_rng([seed, 1]))

    estimators = [(Estimator.NO_BASELINE, 1.0), (Estimator.VALUE_BASELINE, 1.0)]
    estimators += [(Estimator.GAE, gae_lambda) for gae_lambda in lambda_axis]
    undiscounted = _Target.from_task(task, 1.0, 1.0)
    rows = []
    for gamma in gamma_axis:
        target = _Target.from_task(task, gamma, gamma if discount_steps else 1.0)
        for (estimator, gae_lambda), error in product(estimators, error_axis):
            critic = make_critic(task, gamma, error, seed) * (estimator != Estimator.NO_BASELINE)
            settings = {
                "task": task.name,
                "gamma": gamma,
                "critic_error": error,
                "estimator": estimator.value,
                "gae_lambda": gae_lambda if estimator == Estimator.GAE else np.nan,
            }
            errors = _measure_errors(sample, critic, gae_lambda, batch_axis, target, undiscounted)
            rows += [settings | columns for columns in errors]
    return pd.DataFrame(rows).sort_values(["gamma", "critic_error"], ignore_index=True)


def make_critic(task: TabularTask, gamma: float, error: float, seed: int) -> np.ndarray:
    """Return V^π plus an independent Gaussian error in each state.

    Args:
        task: The decision process and its policy.
        gamma: The discount of V^π.
        error: The error's root mean square over visited states, in standard deviations of V^π.
            At 1 the critic is as inaccurate as the best constant.
        seed: Seeds the error.
    """
    values, visits = exact.compute_values(task, gamma), exact.compute_visit_counts(task).sum(1)
    variance = np.average((values - np.average(values, weights=visits)) ** 2, weights=visits)
    noise = np.random.default_rng([seed, 0]).standard_normal(values.size)
    return values + error * noise * np.sqrt(variance / np.average(noise**2, weights=visits))


def select_best_lambdas(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table`'s GAE row of lowest gradient error, by γ, critic error and batch size."""
    rows = table[(table.estimator == Estimator.GAE) & (table.quantity == "gradient")]
    return rows.loc[rows.groupby(["gamma", "critic_error", "batch"]).mse.idxmin()]


@dataclass(frozen=True)
class _Target:
    """The true advantages and gradient at one discount."""

    gamma: float
    step_discount: float
    advantage: np.ndarray
    gradient: np.ndarray

    @classmethod
    def from_task(cls, task: TabularTask, gamma: float, step_discount: float) -> Self:
        gradient = exact.compute_gradient(task, gamma, step_discount)
        return cls(gamma, step_discount, exact.compute_advantages(task, gamma), gradient)


def _measure_errors(
    sample: EpisodeSample,
    critic: np.ndarray,
    gae_lambda: float,
    batches: list[int],
    target: _Target,
    undiscounted: _Target,
) -> Iterator[dict[str, Any]]:
    """The columns of the advantage's row, then those of the gradient's row at each batch size."""
    task = sample.task
    moments = exact.compute_moments(task, critic, target.gamma, gae_lambda, target.step_discount)
    estimates = sample.estimate_advantages(critic, target.gamma, gae_lambda)

    visits = exact.compute_visit_counts(task)
    frequencies = visits / visits.sum()
    variance = (frequencies * moments.advantage_variance).sum()
    action_bias = exact.remove_state_mean(task, moments.advantage - target.advantage)
    yield {
        "quantity": "advantage",
        "batch": np.nan,
        **_compute_exact_columns(
            moments.advantage, variance, target.advantage, undiscounted.advantage, frequencies
        ),
        "action_bias2": (frequencies * action_bias**2).sum(),
        **_compute_sampled_columns(sample.measure_advantage_error(estimates, target.advantage)),
    }

    error = sample.measure_gradient_error(estimates, target.gradient, target.step_discount)
    for batch in batches:
        variance = moments.gradient_variance / batch
        yield {
            "quantity": "gradient",
            "batch": batch,
            **_compute_exact_columns(
                moments.gradient, variance, target.gradient, undiscounted.gradient, 1.0
            ),
            **_compute_sampled_columns(error._replace(variance=error.variance / batch)),
        }


def _compute_exact_columns(
    mean: np.ndarray,
    variance: float,
    truth: np.ndarray,
    undiscounted: np.ndarray,
    weights: np.ndarray | float,
) -> dict[str, float]:
    def compute_norm2(table: np.ndarray) -> float:
        return (weights * table**2).sum()

    # A variance is a difference of moments, and rounding can leave it just below zero.
    variance = max(variance, 0.0)
    return {
        "bias2": compute_norm2(mean - truth),
        "variance": variance,
        "mse": compute_norm2(mean - truth) + variance,
        "truth2": compute_norm2(truth),
        "undiscounted2": compute_norm2(undiscounted),
        "gamma_bias2": compute_norm2(truth - undiscounted),
        "total_mse": compute_norm2(mean - undiscounted) + variance,
    }


def _compute_sampled_columns(error: SampledError) -> dict[str, float]:
    # The part of the noise floor that the jackknife's standard error of bias² does not cover.
    excess = np.sqrt(
        max(error.noise_floor**2 - jackknife.compute_standard_error(error.bias2) ** 2, 0)
    )
    columns = {}
    for name, replicates, extra_error in (
        ("bias2", error.bias2, excess),
        ("variance", error.variance, 0.0),
        ("mse", error.bias2 + error.variance, excess),
    ):
        columns[f"sampled_{name}"] = replicates[0]
        columns[f"sampled_{name}_se"] = np.hypot(
            jackknife.compute_standard_error(replicates), extra_error
        )
    return columns
