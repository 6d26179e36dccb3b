"""`gaesweep.run`."""

from collections.abc import Iterable, Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any

from gaesweep.analysis.options import ScoringOptions
from gaesweep.config.defaults import DEFAULT_CONFIDENCE, DEFAULT_METRIC
from gaesweep.errors import InputError
from gaesweep.execution.driver import SweepOutcome, run_sweep
from gaesweep.execution.request import Request
from gaesweep.terminal import use_default_log_handler
lazy from gaesweep.integrations.tensorboard_writer import TensorBoardWriter, require_tensorboard
lazy from gaesweep.reporting.output import write_report
lazy from gaesweep.reporting.view import find_current_report
lazy from gaesweep.results import Results


def run(
    overrides: Iterable[str] | Mapping[str, Any] = (),
    *,
    out: str | Path | None = None,
    config: str | Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    timeout: float | None = None,
    time_limit: str | float | timedelta | None = None,
    metric: str = DEFAULT_METRIC,
    minimize: bool = False,
    margin: float | None = None,
    confidence: float = DEFAULT_CONFIDENCE,
    tensorboard: bool = False,
    accept_versions: bool = False,
    report: bool = True,
) -> Results:
    """Train what is missing from a sweep, as `gaesweep run` does, and return its results.

    A run that fails or diverges does not raise: see the `status` column of `Results.runs`.
    Progress goes to the `gaesweep` logger, and to standard error if logging is not configured.

    Args:
        overrides: Strings such as "gamma=0.9,0.99", or a dict such as {"gamma": [0.9, 0.99]}.
        out: The sweep directory. By default, results/sweeps/<environment names>.
        config: A YAML file with the same keys. `overrides` take precedence.
        jobs: The number of local workers. By default, the number of usable cores.
        scheduler: The address of a Dask scheduler whose workers train the runs.
        timeout: The seconds after which a run fails.
        time_limit: When to stop training and return the results so far: seconds, a `timedelta`,
            or text such as "10m".
        metric: The column of runs.csv that scores a run.
        minimize: Whether a lower score is better.
        margin: The shortfall from the best cell that still counts as good. By default, a tenth of
            the best cell's gain over an untrained policy.
        confidence: The probability that all verdicts hold.
        tensorboard: Whether to write TensorBoard event files while the runs train.
        accept_versions: Whether to pool runs although the simulator's version has changed.
        report: Whether to write the summary tables, the figures and the HTML report.

    Raises:
        InputError: An argument or the sweep directory is invalid.
    """
    is_iterable = isinstance(overrides, Iterable) and not isinstance(overrides, str)
    if is_iterable and not isinstance(overrides, Mapping):
        overrides = list(overrides)
    if not is_iterable or not all(isinstance(item, str) for item in overrides):
        raise InputError(
            "overrides must be a list of strings such as ['gamma=0.9,0.99'], or a dict such as "
            f"{{'gamma': [0.9, 0.99]}}, got {overrides!r:.60}."
        )
    request = Request(
        overrides,
        config=config,
        out=out,
        jobs=jobs,
        scheduler=scheduler,
        timeout=timeout,
        accept_versions=accept_versions,
        scoring=ScoringOptions(metric, minimize, margin, confidence),
        time_limit=time_limit,
        tensorboard=tensorboard,
    )
    with use_default_log_handler():
        outcome = run_request(request)
        results = Results.from_tables(outcome.tables, outcome.options)
        if report and not find_current_report(results):
            write_report(results)
    return results


def run_request(request: Request) -> SweepOutcome:
    """Run the sweep of `request`, with the integrations that it asks for."""
    if not request.tensorboard:
        return run_sweep(request)
    require_tensorboard()
    return run_sweep(request, TensorBoardWriter)
