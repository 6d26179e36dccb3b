"""Training a study, and comparing its findings with the published ones."""

import logging
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from gaesweep.config.settings import NUMERICS
from gaesweep.errors import InputError
from gaesweep.execution import driver
from gaesweep.execution.durations import format_duration
from gaesweep.execution.local import count_usable_cores
from gaesweep.execution.request import Request
from gaesweep.files import require_directory
from gaesweep.stats.intervals import ALPHA
from gaesweep.storage.directory import is_sweep
from gaesweep.study.agreement import compare_orderings, measure_agreement, read_published_scores
from gaesweep.study.claims import STATEMENTS
from gaesweep.study.design import FULL, Study, Task
from gaesweep.study.findings import OVERALL, Headline, build_headline, list_findings
from gaesweep.study.page import Report, write_report
from gaesweep.study.scores import TaskRuns, read_task_runs, write_task_runs
from gaesweep.terminal import format_count, print_text

logger = logging.getLogger(__name__)

PAGE_NAME = "findings.md"
_STARTUP_SECONDS = 10  # for each task's workers


def reproduce_study(
    study: Study,
    tasks: list[Task],
    study_directory: Path,
    *,
    resume_from: Path | None = None,
    jobs: int | None = None,
    accept_versions: bool = False,
    dry_run: bool = False,
) -> bool:
    """Train the missing runs and report the findings. Return whether `tasks` are complete.

    Args:
        study: The study to report on.
        tasks: Those of its tasks to train.
        study_directory: Where each task's sweep and the findings go.
        resume_from: A directory of sweeps to copy, for tasks that `study_directory` lacks.
        jobs: The number of workers; by default all cores.
        accept_versions: Whether to pool the runs of two simulator versions.
        dry_run: Whether to stop after the checks and the time estimate, and return True.
    """
    _check_directory(study, study_directory)
    copies = _read_copies(study, study_directory, resume_from) if resume_from else {}
    existing = [copies.get(t) or read_task_runs(t, study_directory, NUMERICS) for t in tasks]
    print_text("\n".join(_iter_plan_lines(study, existing, study_directory, jobs)))
    requests = [
        Request(
            runs.task.overrides,
            out=study_directory / runs.task.directory_name,
            jobs=jobs,
            accept_versions=accept_versions,
        )
        for runs in existing
        if runs.remaining_count
    ]
    # A missing simulator must stop the study now, and not hours later. `run_sweep` checks its own.
    for request in requests if dry_run else requests[1:]:
        driver.dry_run(request)
    if dry_run:
        return True
    for runs in copies.values():
        write_task_runs(runs, study_directory)
    try:
        for request in requests:
            driver.run_sweep(request)
    except KeyboardInterrupt:
        logger.warning("The same `gaesweep reproduce` command continues the study.")
        raise

    report = Report(study, [read_task_runs(t, study_directory, NUMERICS) for t in study.tasks])
    write_report(report, study_directory / PAGE_NAME)
    print_text(format_comparison(report, *read_published_scores()))
    print_text(f"Evidence and figures: {study_directory / PAGE_NAME}")
    return all(runs.is_complete for runs in report.task_runs if runs.task in tasks)


def format_comparison(report: Report, published: pd.DataFrame, pilot: pd.DataFrame) -> str:
    """Return `report` next to the `published` scores, or the `pilot`'s where those are missing."""
    reference = build_headline(FULL, published) or build_headline(FULL, pilot, is_pilot=True)
    sections = [_iter_outcome_lines(report, published), _iter_task_lines(report, published, pilot)]
    if report.headline and reference:
        sections.append(_iter_headline_lines(report.headline, reference))
    return "".join("\n" + "".join(f"{line}\n" for line in lines) for lines in sections)


def _check_directory(study: Study, directory: Path) -> None:
    require_directory("--out", directory)
    has_task = any((directory / task.directory_name).exists() for task in study.tasks)
    if any(directory.glob("[!.]*")) and not has_task:
        raise InputError(
            f"--out: {directory} has other files and no {study.name} study. Use a new directory."
        )


def _read_copies(study: Study, study_directory: Path, source: Path) -> dict[Task, TaskRuns]:
    started = [runs for t in study.tasks if (runs := read_task_runs(t, source, NUMERICS)).tables]
    if not started:
        raise InputError(
            f"--resume-from: {source} has no run of the {study.name} study at numerics {NUMERICS}."
        )
    return {r.task: r for r in started if not is_sweep(study_directory / r.task.directory_name)}


def _iter_plan_lines(
    study: Study, task_runs: list[TaskRuns], directory: Path, jobs: int | None
) -> Iterator[str]:
    core_count = max(1, min(jobs or count_usable_cores(), count_usable_cores()))
    yield f"The {study.name} study, in {directory}."
    width, total_seconds = max(len(runs.task.key) for runs in task_runs), 0.0
    for runs in task_runs:
        state = "complete"
        if count := runs.remaining_count:
            seconds = count * runs.task.run_seconds / min(core_count, count) + _STARTUP_SECONDS
            total_seconds += seconds
            state = f"{count:>5,} to train, {format_duration(seconds)}"
        yield f"  {runs.task.key:<{width}}  {state}"
    duration = f"{format_duration(total_seconds)} on {format_count(core_count, 'core')}"
    yield f"Expected time: about {duration}." if total_seconds else "Nothing is left to train."


def _iter_outcome_lines(report: Report, published: pd.DataFrame) -> Iterator[str]:
    references = list_findings(FULL, published, set(published["task"]))
    outcomes = {(f.claim, f.aspect): f.outcome for f in references if f.task == OVERALL}
    yield f"{'':<20}{'this study':<15}published"
    for claim, statement in STATEMENTS.items():
        yield f"{claim}. {statement}"
        for f in (f for f in report.findings if (f.claim, f.task) == (claim, OVERALL)):
            yield f"    {f.aspect:<16}{f.outcome:<15}{outcomes[claim, f.aspect]}"
    if report.study.name != FULL.name:
        yield "This study is reduced, so its outcomes apply to its own tasks alone."


def _iter_task_lines(report: Report, published: pd.DataFrame, pilot: pd.DataFrame) -> Iterator[str]:
    yield "Agreement of learning speed, in units of the best published gain"
    alpha = ALPHA / max(report.scores["task"].nunique(), 1)
    for runs in report.task_runs:
        name, is_pilot = runs.task.name, runs.task.name not in set(published["task"])
        reference = pilot if is_pilot else published
        source = "the pilot's runs" if is_pilot else "the published runs"
        new_runs, old_runs = (table[table["task"] == name] for table in (report.scores, reference))
        if not runs.is_complete:
            yield f"  {name} is incomplete, with {runs.progress}."
        elif (result := measure_agreement(new_runs, old_runs, alpha)) is None:
            yield f"  {name} has no cell in common with {source}."
        elif result.is_identical:
            yield f"  {name} has exactly the scores of {source}."
        else:
            yield f"  {name} {'agrees with' if result.agrees else 'differs from'} {source}:"
            difference = "{:+z.3f} ({:+z.3f} to {:+z.3f})".format(*result.difference)
            cells = f"{result.differing_count} of {result.cell_count} cells"
            yield f"    the mean difference is {difference}, and {cells} differ."
            if is_pilot and not result.agrees:
                yield "    The pilot weighted episodes by their length, so it can differ."


def _iter_headline_lines(headline: Headline, reference: Headline) -> Iterator[str]:
    yield f"Normalised learning speed on {headline.scope}, and as published for {reference.scope}"
    scores = {cell.gae_lambda: f"{cell.score.value:.2f}" for cell in reference.cells["auc"]}
    cells = headline.cells["auc"]
    for label, texts in {
        "λ": [f"{cell.gae_lambda:g}" for cell in cells],
        "this study": [f"{cell.score.value:.2f}" for cell in cells],
        "published": [scores.get(cell.gae_lambda, "") for cell in cells],
    }.items():
        yield f"  {label:<12}" + "".join(f"{text:>7}" for text in texts)
    matches = compare_orderings(headline, reference)
    yield (
        f"The published ordering is {'' if all(matches) else 'not '}reproduced: {sum(matches)} of "
        f"the {len(matches)} pairs of λ that it separates have the same order here."
    )
