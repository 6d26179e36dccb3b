"""The rules of claims 4 to 11, which docs/study.md states in words.

They were fixed before the study's runs. Changing one to suit a result would void the findings.
"""

from collections.abc import Callable, Iterable
from enum import StrEnum
from functools import partial
from typing import NamedTuple

import pandas as pd

from gaesweep.stats.labels import Verdict
from gaesweep.study.comparison import (
    MARGIN,
    CellResult,
    compare_runs,
    estimate_best_lambda_shift,
    estimate_fixed_lambda_loss,
    normalize_scores,
)
from gaesweep.study.design import DEFAULT_GAMMA
from gaesweep.study.scores import select_runs

STATEMENTS = {
    1: "λ=0 is the TD residual, λ=1 the return minus the baseline, and the scan equals the sum",
    2: "Raising λ lowers bias and raises variance",
    3: "A value baseline lowers variance, and GAE lowers it further",
    4: "Intermediate λ trains better and more stably than either extreme",
    5: "λ from 0.95 to 0.99 works well across a wide range of continuous-control tasks",
    6: "λ is a control independent of γ",
    7: "Cart-pole is best at γ in [0.96, 0.99] and λ in [0.92, 0.99]",
    8: "A 3D biped is best at γ in [0.99, 0.995] and λ in [0.96, 0.99]",
    9: "λ in [0.9, 0.99] is usually best",
    10: "λ=0.9 is the default to use",
    11: "A larger batch raises the best λ",
}
COMMON_RANGE = (0.95, 0.99)

_VERDICT_PHRASES = {
    Verdict.GOOD: "within the margin of the best",
    Verdict.UNDECIDED: "undecided",
    Verdict.WORSE: "short of the best by more than the margin",
}


class Outcome(StrEnum):
    SUPPORTED = "supported"
    CONTRADICTED = "contradicted"
    UNDECIDED = "undecided"
    INCOMPLETE = "incomplete"  # some of the required runs exist
    NOT_TESTED = "not tested"  # none of them exists


class Decision(NamedTuple):
    """An outcome, and its evidence in plain sentences."""

    outcome: Outcome
    evidence: str


# Each rule takes `runs`, rows of the table of scores, and `metric`, the column that scores a run.
type Rule = Callable[[pd.DataFrame, str], Decision]

_NO_LEARNING = Decision(Outcome.UNDECIDED, "No cell beats an untrained policy.")


def decide_intermediate(runs: pd.DataFrame, metric: str) -> Decision:
    """Claim 4: neither λ=0 nor λ=1 could have the best score, or the lowest drawdown."""
    best, steadiest = (
        [cell.gae_lambda for cell in compare_runs(select_runs(runs), column) if cell.could_be_best]
        for column in (metric, "drawdown")
    )
    if not best:
        return _NO_LEARNING
    halves = [{0 < value < 1 for value in lambdas} for lambdas in (best, steadiest)]
    return Decision(
        _get_outcome(halves == [{True}, {True}], {False} in halves),
        f"The best λ is {_format_choice(best)}; the most stable is {_format_choice(steadiest)}.",
    )


def decide_works_well(runs: pd.DataFrame, metric: str) -> Decision:
    """Claim 5: every λ of the range is within the margin of the best."""
    if not (cells := _select_cells(compare_runs(select_runs(runs), metric), COMMON_RANGE)):
        return _NO_LEARNING
    verdicts = {cell.verdict for cell in cells}
    outcome = _get_outcome(verdicts == {Verdict.GOOD}, Verdict.WORSE in verdicts)
    return Decision(outcome, " ".join(map(_describe_cell, cells)))


def decide_range(
    runs: pd.DataFrame,
    metric: str,
    lambdas: tuple[float, float],
    gammas: tuple[float, float] | None = None,
) -> Decision:
    """Claims 7 to 10: the range contains a cell that is within the margin of the best.

    Args:
        runs: Rows of the table of scores.
        metric: The column that scores a run.
        lambdas: The range of λ, with both ends.
        gammas: The range of γ, judged against the whole grid. None compares the default γ's cells.
    """
    compared = compare_runs(select_runs(runs, None if gammas else DEFAULT_GAMMA), metric)
    if not (cells := _select_cells(compared, lambdas, gammas or (0, 1))):
        return _NO_LEARNING
    verdicts = {cell.verdict for cell in cells}
    closest = min(cells, key=lambda cell: (cell.verdict != Verdict.GOOD, cell.gap.value))
    return Decision(
        _get_outcome(Verdict.GOOD in verdicts, verdicts == {Verdict.WORSE}),
        _describe_cell(closest, with_gamma=gammas is not None),
    )


def decide_independence(runs: pd.DataFrame, metric: str) -> Decision:
    """Claim 6: one λ for all γ loses at most the margin, against the best λ of each γ."""
    if (runs.groupby("task")["gamma"].nunique() < 2).any():
        return Decision(Outcome.NOT_TESTED, "A task has only one γ.")
    if (runs := normalize_scores(select_runs(runs, gamma=None), metric)).empty:
        return _NO_LEARNING
    loss = estimate_fixed_lambda_loss(runs)
    return Decision(
        _get_outcome(loss.high <= MARGIN, loss.low > MARGIN),
        f"Using one λ at every γ loses {loss.value:.2f} "
        f"({loss.low:.2f} to {loss.high:.2f}) at its worst γ, against tuning λ for each.",
    )


def decide_batch_effect(runs: pd.DataFrame, metric: str) -> Decision:
    """Claim 11: the best λ is higher at the largest `n_steps` than at the smallest."""
    smallest, largest = runs["n_steps"].min(), runs["n_steps"].max()
    before, after = (select_runs(runs, n_steps=size) for size in (smallest, largest))
    shift = estimate_best_lambda_shift(before, after, metric)
    return Decision(
        _get_outcome(shift.low > 0, shift.high <= 0),
        f"From {smallest:,} to {largest:,} steps a batch, the best λ moves by {shift.value:+z.1f} "
        f"grid positions ({shift.low:+z.1f} to {shift.high:+z.1f}).",
    )


RULES: dict[int, Rule] = {
    4: decide_intermediate,
    5: decide_works_well,
    6: decide_independence,
    7: partial(decide_range, lambdas=(0.92, 0.99), gammas=(0.96, 0.99)),
    8: partial(decide_range, lambdas=(0.96, 0.99), gammas=(0.99, 0.995)),
    9: partial(decide_range, lambdas=(0.9, 0.99)),
    10: partial(decide_range, lambdas=(0.9, 0.9)),
    11: decide_batch_effect,
}


def _select_cells(
    cells: Iterable[CellResult], lambdas: tuple[float, float], gammas: tuple[float, float] = (0, 1)
) -> list[CellResult]:
    return [
        cell
        for cell in cells
        if lambdas[0] <= cell.gae_lambda <= lambdas[1] and gammas[0] <= cell.gamma <= gammas[1]
    ]


def _get_outcome(supported: bool, contradicted: bool) -> Outcome:
    if supported:
        return Outcome.SUPPORTED
    return Outcome.CONTRADICTED if contradicted else Outcome.UNDECIDED


def _format_choice(lambdas: list[float]) -> str:
    return "one of " * (len(lambdas) > 1) + ", ".join(f"{value:g}" for value in lambdas)


def _describe_cell(cell: CellResult, with_gamma: bool = False) -> str:
    name = f"γ={cell.gamma:g}, " * with_gamma + f"λ={cell.gae_lambda:g}"
    gap = f"gap {cell.gap.low:.2f} to {cell.gap.high:.2f}"
    return f"{name} is {_VERDICT_PHRASES[cell.verdict]} ({gap})."
