"""`gaesweep.compare`: comparison with the best, for a table of scores."""

from collections.abc import Hashable, Iterable
from numbers import Real

import numpy as np
import pandas as pd

from gaesweep.config.defaults import DEFAULT_CONFIDENCE, DEFAULT_MAX_SEEDS, INITIAL_SEED_COUNT
from gaesweep.config.numbers import validate_integer, validate_number
from gaesweep.errors import InputError
from gaesweep.stats.best import compare_cells
from gaesweep.stats.labels import Goal

MAX_ABSOLUTE_SCORE = 1e150  # its square is finite


def compare(
    scores: pd.DataFrame,
    margin: float,
    baseline: float | None = None,
    confidence: float = DEFAULT_CONFIDENCE,
    goal: str = "best",
    *,
    failed: Iterable[Hashable] = (),
    max_seeds: int = DEFAULT_MAX_SEEDS,
) -> pd.DataFrame:
    """Compare cells with the best one. A cell's gap is the best true mean minus its own.

    The result is deterministic, and does not depend on the order of the rows or the columns.

    Args:
        scores: A row per seed and a column per cell, with NaN for a seed that a cell lacks.
            Higher is better.
        margin: The largest gap that still counts as good.
        baseline: The untrained score, to which a run may collapse. With None or NaN, no run is
            expected to fall below the lowest of `scores`.
        confidence: The probability that all the `good` and `worse` labels hold; 0.5 to 0.999.
        goal: What `needs_seeds` works towards: "best" for a good recommended cell, or "range"
            for a label on every cell.
        failed: The cells that lost runs to a crash. They cannot be good, and get no seeds.
        max_seeds: The seed count at which a cell gets no more.

    Returns:
        A row per cell, with these columns:

        - `n`, `mean`, `ci_low`, `ci_high`: its seed count, mean and own 95% t interval.
        - `gap_low`, `gap_high`: bounds on its gap.
        - `could_be_best`: whether it is not shown to be below another cell.
        - `verdict`: `good` if `gap_high <= margin`, `worse` if `gap_low > margin`, or `undecided`.
        - `recommended`: true for one cell, the likeliest to be within the margin.
        - `p_within_margin`: the probability that its gap is at most `margin`.
        - `needs_seeds`: whether to train it next. No cell does once `goal` is met, or once
          `max_seeds` rules that out.

        A cell with fewer than two scores is `undecided`, and has no bounds or probability.

    Raises:
        InputError: An argument is invalid.
    """
    check_margin(margin)
    check_confidence(confidence)
    max_seeds = validate_integer("max_seeds", max_seeds, ge=INITIAL_SEED_COUNT)
    table, cells = _convert_scores(scores)
    failed = [failed] if isinstance(failed, str) else list(failed)
    if unknown := [cell for cell in failed if cell not in cells]:
        raise InputError(f"failed must name columns of scores, got {unknown[0]!r}.")

    # Exact ties are broken by position, so the position must follow from the label.
    order = np.argsort([str(cell) for cell in cells], kind="stable")
    is_failed = cells.isin(failed)[order] if failed else np.zeros(len(cells), bool)
    comparison = compare_cells(
        table[:, order],
        float(margin),
        _convert_baseline(baseline),
        float(confidence),
        parse_goal(goal),
        ineligible=is_failed,
        max_seeds=np.where(is_failed, 0, max_seeds),
    )
    inverse = np.argsort(order)
    columns = {name: values[inverse] for name, values in vars(comparison).items()}
    columns["verdict"] = [verdict.value for verdict in columns["verdict"]]
    return pd.DataFrame(columns, index=cells, copy=False)


def check_margin(margin: float) -> None:
    """Raise `InputError` unless `margin` is a finite number >= 0."""
    validate_number("margin", margin, ge=0)


def check_confidence(confidence: float) -> None:
    """Raise `InputError` unless `confidence` is a level that the number of draws can resolve."""
    validate_number("confidence", confidence, ge=0.5, le=0.999)


def parse_goal(goal: str) -> Goal:
    """Return the `Goal` whose value is `goal`, or raise `InputError`."""
    if goal not in list(Goal):
        raise InputError(f"goal must be {' or '.join(Goal)}, got {goal!r}.")
    return Goal(goal)


def _convert_scores(scores: pd.DataFrame) -> tuple[np.ndarray, pd.Index]:
    try:
        frame = pd.DataFrame(scores)
        table = frame.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"scores must be numbers, in a column per cell: {error}.") from error
    if (np.abs(table) > MAX_ABSOLUTE_SCORE).any():
        raise InputError(
            f"scores must be finite and at most {MAX_ABSOLUTE_SCORE:g} in size. Give a diverged "
            "run the lowest score, and a missing run NaN."
        )
    return table, frame.columns


def _convert_baseline(baseline: float | None) -> float | None:
    if baseline is None or (isinstance(baseline, Real) and np.isnan(float(baseline))):
        return None
    return validate_number("baseline", baseline, ge=-MAX_ABSOLUTE_SCORE, le=MAX_ABSOLUTE_SCORE)
