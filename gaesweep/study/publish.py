"""Regenerating results/published from its tables. Run it at the root of a clone.

python -m gaesweep.study.publish [STUDY_DIRECTORY] [--task NAME]...
"""

import re
import sys
import textwrap
from pathlib import Path
from typing import Annotated

import typer

from gaesweep.errors import InputError
from gaesweep.files import write_atomically
from gaesweep.study.agreement import PUBLISHED_SCORES, format_published_scores
from gaesweep.study.design import FULL, Study, Task
from gaesweep.study.page import Report, write_report
from gaesweep.study.scores import read_pilot_scores, read_task_runs, write_task_runs
from gaesweep.terminal import print_text

# Relative to the root of a clone. The pilot's sweeps are directly in PUBLISHED_DIRECTORY.
PUBLISHED_DIRECTORY = Path("results/published")
TASKS_DIRECTORY = PUBLISHED_DIRECTORY / "tasks"
PAGE_PATH = PUBLISHED_DIRECTORY / "README.md"
SCORES_PATH = Path("gaesweep/study", PUBLISHED_SCORES.name)
README_PATH = Path("README.md")

_README_FINDING = re.compile(r"(?<=<!-- finding -->\n).*?(?=<!-- /finding -->)", re.DOTALL)


def copy_tasks(root: Path, study_directory: Path, tasks: list[Task]) -> None:
    """Copy the runs of `tasks` from `study_directory` into the clone at `root`.

    A task that has no runs there is skipped. If an incomplete one lacks a published run, this
    raises InputError before it writes anything.
    """
    started = [runs for task in tasks if (runs := read_task_runs(task, study_directory)).tables]
    if not started:
        expected = study_directory / tasks[0].directory_name
        raise InputError(f"{study_directory} has no run to publish. Expected one in {expected}.")
    for runs in started:
        lost = read_task_runs(runs.task, root / TASKS_DIRECTORY).run_ids - runs.run_ids
        if lost and not runs.is_complete:
            raise InputError(
                f"{study_directory / runs.task.directory_name} lacks {len(lost):,} of the "
                "published runs. Finish that task, or select others with --task."
            )
    for runs in started:
        write_task_runs(runs, root / TASKS_DIRECTORY)


def read_published_report(root: Path, study: Study = FULL) -> Report:
    """Return the report of `study` on the tables in the clone at `root`."""
    task_runs = [read_task_runs(task, root / TASKS_DIRECTORY) for task in study.tasks]
    return Report(study, task_runs, read_pilot_scores(study, root / PUBLISHED_DIRECTORY))


def format_derived_files(root: Path, report: Report) -> dict[Path, str]:
    """Return the packaged scores and the README of the clone at `root`, updated to `report`."""
    assert report.headline is not None
    is_finished = report.complete == report.task_runs
    finding = textwrap.fill(report.headline.format_sentence(), 110, break_on_hyphens=False)
    readme = (root / README_PATH).read_text("utf-8")
    return {
        SCORES_PATH: format_published_scores(report.scores, None if is_finished else report.pilot),
        README_PATH: _README_FINDING.sub(lambda _: f"{finding}\n", readme),
    }


def publish_report(root: Path, study: Study = FULL) -> None:
    """Regenerate every file of the clone at `root` that follows from the tables of `study`."""
    report = read_published_report(root, study)
    write_report(report, root / PAGE_PATH)
    for path, text in format_derived_files(root, report).items():
        write_atomically(root / path, text)
    for runs in report.task_runs:
        print_text(f"{runs.task.key}: {runs.progress}")
    print_text(f"Findings: {PAGE_PATH}")


def main(
    study_directory: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="First copy this study's tables.")
    ] = None,
    task_keys: Annotated[
        list[str] | None, typer.Option("--task", metavar="NAME", help="Copy only these tasks.")
    ] = None,
) -> None:
    """Regenerate the findings in results/published, and the README's finding, from the tables."""
    root = Path.cwd()
    try:
        if not (root / PUBLISHED_DIRECTORY).is_dir():
            raise InputError(f"{root} has no {PUBLISHED_DIRECTORY}. Run this at a clone's root.")
        if study_directory is not None:
            copy_tasks(root, study_directory, FULL.select_tasks(task_keys or []))
        elif task_keys:
            raise InputError("--task requires DIR, such as results/study/full.")
        publish_report(root)
    except InputError as error:
        print_text(f"Error: {error}", error=True)
        sys.exit(2)


if __name__ == "__main__":
    typer.run(main)
