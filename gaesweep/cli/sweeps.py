"""`gaesweep run` and `gaesweep status`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from gaesweep.cli.reports import Confidence, Margin, Metric, Minimize, print_and_write_report
from gaesweep.config.defaults import DEFAULT_CONFIDENCE, DEFAULT_METRIC
from gaesweep.terminal import format_count, print_text
lazy from gaesweep.analysis.options import ScoringOptions
lazy from gaesweep.api import run_request
lazy from gaesweep.config.grammar import format_value
lazy from gaesweep.execution import driver
lazy from gaesweep.execution.executor import StopReason
lazy from gaesweep.execution.request import Request
lazy from gaesweep.execution.status import MISSING, read_status
lazy from gaesweep.integrations.tensorboard_writer import require_tensorboard
lazy from gaesweep.results import Results
lazy from gaesweep.storage.records import RunStatus

EXIT_FAILED, EXIT_DIVERGED = 1, 3

Jobs = Annotated[
    int | None, typer.Option("-j", "--jobs", metavar="N", help="Workers; by default all cores.")
]
AcceptVersions = Annotated[
    bool,
    typer.Option("--accept-versions", help="Pool runs of two simulator versions."),
]


def run(
    overrides: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY=VALUES]...", show_default=False)
    ] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="YAML with the same keys.")
    ] = None,
    zoo: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Start from the environment's entry in an RL Zoo file."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="By default, results/sweeps/<environment names>."),
    ] = None,
    jobs: Jobs = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check, list the runs and estimate their time.")
    ] = False,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Train on this Dask cluster.")
    ] = None,
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Fail a run that takes longer.")
    ] = None,
    time_limit: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Such as 10m; then report the best answer so far."),
    ] = None,
    metric: Metric = DEFAULT_METRIC,
    minimize: Minimize = False,
    margin: Margin = None,
    confidence: Confidence = DEFAULT_CONFIDENCE,
    tensorboard: Annotated[
        bool, typer.Option("--tensorboard", help="Write live curves to DIR/tensorboard.")
    ] = False,
    accept_versions: AcceptVersions = False,
    json: Annotated[bool, typer.Option("--json", help="Print the verdict as JSON.")] = False,
) -> None:
    """Train a grid of γ and λ, and say which to use. The same command again resumes it.

    A comma list, range() or glob() on any key makes an axis.

    \b
    Examples:
      gaesweep run
      gaesweep run env=CartPole-v1 gamma=0.9,0.99 gae_lambda=0,0.95,1 seeds=3
      gaesweep run env=my_env.py:Slider env.max_episode_steps=60 sweep=lambda
      gaesweep run --zoo ppo.yml env=Pendulum-v1 sweep=lambda
    """
    request = Request(
        [*(overrides or []), *([] if zoo is None else [f"zoo={format_value(zoo)}"])],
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
    if dry_run:
        if tensorboard:
            require_tensorboard()
        print_text(driver.dry_run(request, estimate_time=True))
        return

    outcome = run_request(request)
    if not outcome.tables.records:
        print_text("No run finished within --time-limit.", error=True)
        sys.exit(EXIT_FAILED)
    print_and_write_report(Results.from_tables(outcome.tables, outcome.options), json=json)

    failed_count = outcome.counts[RunStatus.FAILED]
    if outcome.stop_reason is not StopReason.TIME_LIMIT:
        failed_count += outcome.counts[MISSING]
    if failed_count:
        runs = format_count(failed_count, "run")
        print_text(f"{runs} failed or did not start; the same command tries again.", error=True)
        sys.exit(EXIT_FAILED)
    if diverged_count := outcome.counts[RunStatus.DIVERGED]:
        print_text(f"{format_count(diverged_count, 'run')} diverged.", error=True)
        sys.exit(EXIT_DIVERGED)


def status(
    sweep_directory: Annotated[Path, typer.Argument(metavar="DIR", help="A sweep directory.")],
    json: Annotated[bool, typer.Option("--json", help="Print the status as JSON.")] = False,
) -> None:
    """Show what is done, failed and missing, and the command that continues."""
    sweep_status = read_status(sweep_directory)
    print_text(sweep_status.to_json() if json else sweep_status.to_text())
