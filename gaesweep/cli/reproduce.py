"""`gaesweep reproduce`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from gaesweep.cli.sweeps import EXIT_FAILED, AcceptVersions, Jobs
lazy from gaesweep.study.design import FULL, REDUCED
lazy from gaesweep.study.reproduce import reproduce_study


def reproduce(
    full: Annotated[
        bool, typer.Option("--full", help="The whole study. It needs the mujoco extra.")
    ] = False,
    task_keys: Annotated[
        list[str] | None,
        typer.Option("--task", metavar="NAME", help="Train only these, such as hopper,swimmer."),
    ] = None,
    output_directory: Annotated[
        Path | None,
        typer.Option(
            "--out", metavar="DIR", help="By default, results/study/reduced or results/study/full."
        ),
    ] = None,
    resume_from: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Reuse the runs in DIR, such as results/published/tasks."),
    ] = None,
    jobs: Jobs = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check, state the expected time, and stop.")
    ] = False,
    accept_versions: AcceptVersions = False,
) -> None:
    """Run the study of λ and test the published claims. The same command again resumes it.

    Without --full the study is reduced to about ten minutes on two cores. The whole takes hours.
    Both state the expected time first, and end by comparing their findings with the published ones.
    """
    study = FULL if full else REDUCED
    is_complete = reproduce_study(
        study,
        study.select_tasks(task_keys or []),
        (output_directory or Path("results/study", study.name)).expanduser(),
        resume_from=resume_from.expanduser() if resume_from else None,
        jobs=jobs,
        accept_versions=accept_versions,
        dry_run=dry_run,
    )
    if not is_complete:
        sys.exit(EXIT_FAILED)
