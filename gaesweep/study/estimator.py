"""The rules of claims 1 to 3, which are about the estimator and need no training."""

from functools import cache
from math import ceil, log10

import numpy as np
import pandas as pd

from gaesweep.algorithms.gae import gae
from gaesweep.diagnostics.tabular.bias_variance import Estimator, compute_bias_variance
from gaesweep.study.claims import Decision, Outcome
from gaesweep.study.design import DEFAULT_GAMMA, DEFAULT_LAMBDA

TOLERANCE = 1e-9
TABULAR_TASKS = ("delayed", "FrozenLake-v1", "CliffWalking-v1")
CRITIC_ERRORS = (0.1, 0.3, 1.0)

_TRAJECTORY_COUNT, _STEP_COUNT = 50, 40
_ROUNDING_ERROR = 1e-12  # smaller errors differ between machines


@cache
def decide_estimator_claims() -> dict[int, Decision]:
    """Return the decisions on claims 1 to 3, by claim."""
    rng = np.random.default_rng(0)
    errors = [_measure_identity_errors(rng) for _ in range(_TRAJECTORY_COUNT)]
    gradients = pd.concat(
        # Only the exact columns are used, so the sample is the smallest possible.
        compute_bias_variance(
            task, gammas=[DEFAULT_GAMMA], critic_errors=CRITIC_ERRORS, batches=[1], steps=1
        ).query("quantity == 'gradient'")
        for task in TABULAR_TASKS
    )
    return {
        1: decide_identities(np.max(errors)),
        2: decide_trade_off(gradients),
        3: decide_variance_reduction(gradients),
    }


def decide_identities(largest_error: float) -> Decision:
    """Claim 1: `largest_error`, between `gae` and the three formulas, is within the tolerance."""
    if not largest_error <= TOLERANCE:
        return Decision(Outcome.CONTRADICTED, f"An identity fails by {largest_error:.1e}.")
    exponent = ceil(log10(max(largest_error, _ROUNDING_ERROR)))
    evidence = f"All three hold to 1e{exponent} on {_TRAJECTORY_COUNT} random trajectories."
    return Decision(Outcome.SUPPORTED, evidence)


def decide_trade_off(gradients: pd.DataFrame) -> Decision:
    """Claim 2: bias² falls with λ, and variance rises from its minimum to above its start.

    Args:
        gradients: The gradient's rows of `compute_bias_variance`, at one γ and batch size.
    """
    rows = gradients[gradients["estimator"] == Estimator.GAE]
    cases = rows.pivot(index="gae_lambda", columns=["task", "critic_error"])
    holds, dips = [], {}
    for case, variance in cases["variance"].items():
        rising = variance.loc[variance.idxmin() :]
        ends_higher = variance.iloc[-1] > variance.iloc[0]
        holds.append(_is_falling(cases["bias2"][case]) and _is_falling(-rising) and ends_higher)
        if len(rising) < len(variance):
            dips[case, rising.index[0]] = 1 - variance.min() / variance.iloc[0]
    evidence = "the gradient's bias falls with λ, and its variance rises towards λ=1."
    if dips:
        (task, error), gae_lambda = largest = max(dips, key=dips.__getitem__)
        evidence += (
            f" In {len(dips)}, the variance first dips, by {min(dips.values()):.0%} to "
            f"{dips[largest]:.0%} (the most at λ={gae_lambda:g} on {task}, critic error {error:g})."
        )
    return _require_all(holds, evidence)


def decide_variance_reduction(gradients: pd.DataFrame) -> Decision:
    """Claim 3: the variance in `gradients` falls with a value baseline, and again with GAE."""
    rows = gradients[gradients["gae_lambda"].fillna(DEFAULT_LAMBDA) == DEFAULT_LAMBDA]
    variances = rows.pivot(index=["task", "critic_error"], columns="estimator", values="variance")
    baseline = 1 - variances[Estimator.VALUE_BASELINE] / variances[Estimator.NO_BASELINE]
    further = 1 - variances[Estimator.GAE] / variances[Estimator.VALUE_BASELINE]
    return _require_all(
        list((baseline > TOLERANCE) & (further > TOLERANCE)),
        f"both lower the gradient's variance: the baseline by {baseline.min():.0%} to "
        f"{baseline.max():.0%}, and λ={DEFAULT_LAMBDA} by a further {further.min():.0%} to "
        f"{further.max():.0%}.",
    )


def _require_all(holds: list[bool], evidence: str) -> Decision:
    outcome = Outcome.SUPPORTED if all(holds) else Outcome.CONTRADICTED
    return Decision(outcome, f"In {sum(holds)} of {len(holds)} exact tabular cases, {evidence}")


def _is_falling(values: pd.Series) -> bool:
    """Whether `values` never rise and end below their start, apart from rounding."""
    rounding = TOLERANCE * values.abs().max()
    return bool(values.diff().max() <= rounding and values.iloc[-1] < values.iloc[0] - rounding)


def _measure_identity_errors(rng: np.random.Generator) -> list[float]:
    """The distance of `gae` from each formula, written out as a sum, on one random trajectory."""
    rewards, values, next_values = rng.standard_normal((3, _STEP_COUNT))
    terminated, truncated = rng.random((2, _STEP_COUNT)) < 0.08
    ended = terminated | truncated
    next_values[:-1] = np.where(ended[:-1], next_values[:-1], values[1:])
    gamma, gae_lambda = rng.uniform(0.5, 1, 2)

    bootstrap = np.where(terminated, 0, next_values)
    residuals = rewards + gamma * bootstrap - values
    returns, sums = np.empty((2, _STEP_COUNT))
    for t in range(_STEP_COUNT):
        last = next((u for u in range(t, _STEP_COUNT) if ended[u]), _STEP_COUNT - 1)
        delays = np.arange(last + 1 - t)
        returns[t] = gamma**delays @ rewards[t : last + 1] + gamma ** len(delays) * bootstrap[last]
        sums[t] = (gamma * gae_lambda) ** delays @ residuals[t : last + 1]

    arrays = rewards, values, next_values, terminated, truncated
    return [
        np.abs(gae(*arrays, gamma=gamma, gae_lambda=value) - expected).max()
        for value, expected in ((0.0, residuals), (1.0, returns - values), (gae_lambda, sums))
    ]
