"""The output of `gaesweep status` and of `gaesweep run --dry-run`."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from gaesweep.config.settings import Run
from gaesweep.execution.plan import Plan
from gaesweep.storage.completeness import (
    get_run_statuses,
    list_missing_run_ids,
    list_unfinished_commands,
)
from gaesweep.storage.directory import RUNS
from gaesweep.storage.locking import is_locked
from gaesweep.storage.reading import Tables, read_tables
from gaesweep.storage.records import RunRecord, RunStatus
from gaesweep.terminal import format_count

MISSING = "missing"
MAX_LISTED_RUNS = 10


@dataclass(frozen=True)
class SweepStatus:
    """The progress of a sweep.

    Attributes:
        sweep_directory: The sweep.
        is_running: Whether a process is writing to it.
        counts: The number of current runs with each status, and of missing runs.
        superseded_count: The number of superseded runs, which `counts` leaves out.
        imported_count: The number of imported runs, which `counts` includes.
        unsuccessful_runs: The current runs that diverged or failed.
        commands: The command lines that continue the sweep.
    """

    sweep_directory: Path
    is_running: bool
    counts: dict[str, int]
    superseded_count: int
    imported_count: int
    unsuccessful_runs: list[RunRecord]
    commands: list[str]

    @property
    def is_finished(self) -> bool:
        """Whether nothing is left to train. An imported run that failed cannot be retried."""
        return not self.commands and not any(
            run.status is RunStatus.FAILED and not run.is_imported for run in self.unsuccessful_runs
        )

    def to_json(self) -> str:
        """Return the output of `gaesweep status --json`."""
        content = {
            "folder": str(self.sweep_directory),
            "running": self.is_running,
            "finished": self.is_finished,
            "counts": self.counts,
            "superseded": self.superseded_count,
            "imported": self.imported_count,
            "troubles": [
                {"run_id": run.run_id, "status": run.status, "error": run.error}
                for run in self.unsuccessful_runs
            ],
            "commands": self.commands,
        }
        return json.dumps(content, indent=2)

    def to_text(self) -> str:
        """Return the output of `gaesweep status`."""
        state = "running" if self.is_running else "finished" if self.is_finished else "unfinished"
        counts = ", ".join(f"{count:,} {name}" for name, count in self.counts.items())
        lines = [f"{self.sweep_directory} is {state}: {counts}."]
        if self.imported_count:
            lines.append(f"Imported: {format_count(self.imported_count, 'run')} of these.")
        if self.superseded_count:
            superseded = format_count(self.superseded_count, "run")
            lines.append(f"Not counted: {superseded} superseded by a later source or numerics.")
        for run in self.unsuccessful_runs[:MAX_LISTED_RUNS]:
            lines.append(f"  {run.run_id} {run.status}: {run.error}")
        if (unlisted_count := len(self.unsuccessful_runs) - MAX_LISTED_RUNS) > 0:
            lines.append(f"  and {unlisted_count:,} more in {RUNS}")
        if state == "unfinished":
            commands = self.commands or ["the original command, with this directory as --out"]
            lines += ["To continue:", *(f"  {command}" for command in commands)]
        return "\n".join(lines)


def count_statuses(run_ids: Iterable[str], tables: Tables) -> dict[str, int]:
    """Return how many of `run_ids` have each status in `tables`, and how many are missing."""
    statuses = get_run_statuses(tables)
    counts = Counter(statuses.get(run_id, MISSING) for run_id in run_ids)
    return {str(name): counts[name] for name in (*RunStatus, MISSING)}


def read_status(sweep_directory: Path) -> SweepStatus:
    """Return the status of the sweep in `sweep_directory`, which may be running."""
    tables = read_tables(sweep_directory)
    runs = zip(tables.derived_run_ids, tables.records, tables.runs["superseded"], strict=True)
    current = {run_id: record for run_id, record, is_superseded in runs if not is_superseded}
    commands = list_unfinished_commands(tables)
    return SweepStatus(
        sweep_directory=sweep_directory,
        is_running=is_locked(sweep_directory),
        counts=count_statuses([*current, *list_missing_run_ids(tables)], tables),
        superseded_count=len(tables.records) - len(current),
        imported_count=sum(record.is_imported for record in current.values()),
        unsuccessful_runs=[run for run in current.values() if run.status is not RunStatus.DONE],
        commands=[command.format_command_line(sweep_directory) for command in commands],
    )


def format_dry_run(sweep_directory: Path, plan: Plan, remaining_runs: list[Run]) -> str:
    """Return the output of `--dry-run`: the settings that all runs share, then a line per run.

    Args:
        sweep_directory: The directory that the sweep would write to.
        plan: The sweep's cells and seeds.
        remaining_runs: The runs that would be trained. The plan's other runs are reused.
    """
    remaining_ids = {run.id for run in remaining_runs}
    axes = [key for key, value in plan.command.settings.items() if isinstance(value, list)]
    axes += [key for key in ("gamma", "gae_lambda") if key not in axes]
    axes = ["env", *(key for key in axes if key not in ("env", "source"))]
    shared = [f"{k}={text}" for k, text in plan.cells[0].columns.items() if text and k not in axes]
    labels = {
        cell.id: " ".join(f"{key}={cell.columns[key]}" for key in axes if cell.columns.get(key))
        for cell in plan.cells
    }
    runs = plan.list_runs()
    reused_count = sum(run.id not in remaining_ids for run in runs)
    return "\n".join(
        [
            f"Every run: {' '.join(shared)}",
            *(
                f"{run.id} {labels[run.cell.id]} seed={run.seed}"
                + ("" if run.id in remaining_ids else " (reused)")
                for run in runs
            ),
            *plan.notes,
            f"{format_count(len(runs), 'run')} in {sweep_directory}: {reused_count:,} reused, "
            f"{len(runs) - reused_count:,} to train.",
        ]
    )
